//===- LowerToEmitC.h - The steps of snug-lower-to-emitc --------*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_EMITC_LOWERTOEMITC_H
#define SNUG_PASSES_MEMORY_EMITC_LOWERTOEMITC_H

#include "mlir/Dialect/EmitC/IR/EmitC.h"
#include "mlir/IR/BuiltinOps.h"

namespace snug {

/// Starts an error about what C cannot express.
mlir::InFlightDiagnostic refuseForC(mlir::Location location);

/// Empty for a type that is no scalar of C.
std::string getCTypeName(mlir::Type type);

/// The typedef of `element` through which any bytes may be accessed.
std::string getAliasingTypeName(mlir::Type element);

/// Rewrites ops that upstream's lowerings lack or get wrong into simpler ones.
void expandForC(mlir::ModuleOp module);

/// Makes private names identifiers, and refuses public ones that are not.
mlir::LogicalResult nameForC(mlir::ModuleOp module);

/// Turns each `memref.global` into a flat array.
mlir::LogicalResult lowerGlobals(mlir::ModuleOp module);

/// Turns each memref into a pointer, and the numbers that its type leaves open.
mlir::LogicalResult lowerMemRefs(mlir::ModuleOp module);

/// A function with several results stores them through new, last arguments.
void returnThroughPointers(mlir::ModuleOp module);

/// Puts headers, typedefs of `elements`, and prototypes before all definitions.
void declareForC(mlir::ModuleOp module, llvm::ArrayRef<mlir::Type> elements);

} // namespace snug

#endif // SNUG_PASSES_MEMORY_EMITC_LOWERTOEMITC_H
