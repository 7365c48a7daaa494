//===- Snug.h - The snug dialect --------------------------------*- C++ -*-===//

#ifndef SNUG_DIALECT_SNUG_H
#define SNUG_DIALECT_SNUG_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "snug/Format/Target.h"

#include "snug/Dialect/SnugDialect.h.inc"
#include "snug/Dialect/SnugEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "snug/Dialect/SnugAttributes.h.inc"

#define GET_OP_CLASSES
#include "snug/Dialect/SnugOps.h.inc"

namespace snug {

/// Attributes that users put on arguments, results and ops; see snug-import.
constexpr llvm::StringLiteral weightAttrName = "snug.weight";
constexpr llvm::StringLiteral stateAttrName = "snug.state";
constexpr llvm::StringLiteral donateAttrName = "snug.donate";
constexpr llvm::StringLiteral exposeAttrName = "snug.expose";

/// Attributes that passes leave; docs/attributes.md says what they mean.
constexpr llvm::StringLiteral budgetAttrName = "snug.budget";
constexpr llvm::StringLiteral frozenAttrName = "snug.frozen";
constexpr llvm::StringLiteral lookaheadAttrName = "snug.lookahead";
constexpr llvm::StringLiteral streamedAttrName = "snug.streamed";
constexpr llvm::StringLiteral unfoldedAttrName = "snug.unfolded";
constexpr llvm::StringLiteral unparsedAttrName = "snug.unparsed";
constexpr llvm::StringLiteral widensAttrName = "snug.widens";

/// These accept null.
bool isConstantLoad(mlir::Operation *op);
bool isStateLoad(mlir::Operation *op);
bool isControlFlow(mlir::Operation *op);
/// A dispatch, or a copy that the launcher makes.
bool isCommand(mlir::Operation *op);

/// The bytes that one element takes in memory; an i1 takes one.
uint64_t getElementBytes(mlir::Type type);

/// The bytes of a dense value of this static shape; none if they pass 2^63.
std::optional<uint64_t> getSizeBytes(mlir::ShapedType type);

/// The buffer that `memref` is a view of: an allocation, a constant, a
/// state, or its own range of the arena (a `memref.view`).
mlir::Value getRootBuffer(mlir::Value memref);

} // namespace snug

#endif // SNUG_DIALECT_SNUG_H
