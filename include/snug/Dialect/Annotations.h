//===- Annotations.h - The snug.* attributes, with their types --*- C++ -*-===//

#ifndef SNUG_DIALECT_ANNOTATIONS_H
#define SNUG_DIALECT_ANNOTATIONS_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// An attribute that an op may carry. The dialect verifies its type and place.
template <typename Value>
struct Annotation {
  /// Null if `op` does not have it.
  Value get(mlir::Operation *op) const {
    return op->getAttrOfType<Value>(name);
  }
  bool isOn(mlir::Operation *op) const { return op->hasAttr(name); }
  void set(mlir::Operation *op, Value value) const { op->setAttr(name, value); }
  void remove(mlir::Operation *op) const { op->removeAttr(name); }

  llvm::StringLiteral name;
};

/// One that has no value.
struct Mark : Annotation<mlir::UnitAttr> {
  void mark(mlir::Operation *op) const {
    set(op, mlir::UnitAttr::get(op->getContext()));
  }
};

namespace attr {

// On a module.

constexpr Annotation<TargetAttr> target{"snug.target"};
/// The names of the states that have become constants.
constexpr Annotation<mlir::ArrayAttr> frozen{frozenAttrName};
/// Of `BudgetStepAttr`s.
constexpr Annotation<mlir::ArrayAttr> budget{budgetAttrName};
/// How many kernels run between an upload and its use.
constexpr Annotation<mlir::IntegerAttr> lookahead{lookaheadAttrName};
constexpr Annotation<CompressionAttr> compression{"snug.compression"};
constexpr Annotation<CompressionAttr> stateCompression{
    "snug.state_compression"};

// On a function.

/// Its f64 is deliberate, and is not narrowed to f32.
constexpr Mark exactF64{{"snug.exact_f64"}};
/// Of `SizeAttr`s: the sizes that vary, and what the launcher computes of them.
constexpr Annotation<mlir::ArrayAttr> sizes{"snug.sizes"};
/// Of `SizeCheckAttr`s.
constexpr Annotation<mlir::ArrayAttr> sizeChecks{"snug.size_checks"};

// On an argument or a result. Bufferization moves them into `signature`.

constexpr llvm::StringLiteral tensorName = "snug.name";
/// Its integers are unsigned to the caller. Also on a state or an expose.
constexpr Mark isUnsigned{{"snug.unsigned"}};
/// Until import, the name of each dimension of an argument that varies.
constexpr llvm::StringLiteral shape = "snug.shape";
/// After import, the item of `sizes` that is each dimension, or -1. Also on an
/// expose.
constexpr Annotation<mlir::DenseI32ArrayAttr> dims{"snug.dims"};
/// The caller never sees it. It holds the items of `sizes` that it lists.
constexpr llvm::StringLiteral holdsSizes = "snug.holds_sizes";
/// On a receive or a deliver: a dictionary of those for each value.
constexpr Annotation<mlir::ArrayAttr> signature{"snug.signature"};

// On a constant.

/// It stays in the file, and is uploaded before each use.
constexpr Mark streamed{{streamedAttrName}};
/// Why work on it was left to run time, for the report.
constexpr Annotation<mlir::StringAttr> unfolded{unfoldedAttrName};

// On a state.

/// It is compressed, and callers see this type.
constexpr Annotation<mlir::TypeAttr> encodes{"snug.encodes"};

// On a dispatch, a kernel, and the `spirv.module` that a kernel becomes.

constexpr Mark accumulates{{"snug.accumulates"}};
constexpr Annotation<ConfigAttr> config{"snug.config"};
constexpr Annotation<mlir::DenseI32ArrayAttr> workgroups{"snug.workgroups"};
constexpr Annotation<mlir::IntegerAttr> invocations{"snug.invocations"};
constexpr Annotation<mlir::IntegerAttr> sharedBytes{"snug.shared_bytes"};
/// Roughly how many terms and elements it computes.
constexpr Annotation<mlir::IntegerAttr> work{"snug.work"};

// On other ops.

/// A generic that widens a compressed tensor, which each reader must compute in
/// its loads.
constexpr Mark widens{{widensAttrName}};
/// A generic that replaces the elements past a size, which each reader computes
/// in its loads.
constexpr Mark masks{{"snug.masks"}};
/// A part of a split reduction other than the last, while it is fused anew.
constexpr Mark partial{{"snug.partial"}};
/// Float arithmetic that a driver must neither reorder nor simplify.
constexpr Mark exact{{"snug.exact"}};
/// An arena than which the planner has proved none smaller.
constexpr Mark optimal{{"snug.optimal"}};
/// A stand-in for an op that did not parse, and the module around it. The error
/// has been reported.
constexpr Mark unparsed{{unparsedAttrName}};

} // namespace attr

/// Reports each wrong `snug.*` attribute in `root`. The verifier does too, but
/// only once the dialect is loaded.
mlir::LogicalResult verifyAnnotations(mlir::Operation *root);

} // namespace snug

#endif // SNUG_DIALECT_ANNOTATIONS_H
