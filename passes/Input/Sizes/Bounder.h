//===- Bounder.h - Make one function static at its bounds -------*- C++ -*-===//
// Ops are changed in place, in program order. A tensor gets a static shape that
// is at least its real one, and keeps its elements at the same indices. Those
// past its sizes are dirty and may be NaN, so an op that would mix them into
// real ones selects them away first. Nothing here saves time:
// snug-limit-dispatches later finds from those selections what need not be
// computed.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_INPUT_SIZES_BOUNDER_H
#define SNUG_PASSES_INPUT_SIZES_BOUNDER_H

#include "Bounds.h"
#include "SizeTable.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Dialect/Snug.h"
#include "snug/Transforms/Scalar/ArithValue.h"

namespace snug {

class Bounder {
public:
  Bounder(mlir::func::FuncOp function, Bounds &bounds);

  /// After a failure, the function is no longer valid.
  mlir::LogicalResult run();

private:
  using Shape = llvm::SmallVector<int64_t>;

  // Bounder.cpp: the walk, the signature, loops and branches.
  void boundArguments();
  void boundResults(mlir::func::ReturnOp op);
  void visit(mlir::Block &block);
  void visit(mlir::Operation *op);
  void boundOp(mlir::Operation *op);
  void bound(mlir::scf::ForOp op);
  void bound(mlir::scf::WhileOp op);
  void bound(mlir::scf::IfOp op);
  void passOn(mlir::ValueRange values, mlir::ValueRange receivers);
  void conformAll(mlir::MutableOperandRange operands, mlir::ValueRange models);
  mlir::InFlightDiagnostic refuse(mlir::Location location);
  mlir::InFlightDiagnostic refuse() { return refuse(builder.getLoc()); }

  // ScalarSizes.cpp: sizes from scalars, their bounds and their checks.
  SizeExpr getSize(mlir::OpFoldResult scalar);
  /// Likewise, unless that takes a new size from data.
  std::optional<SizeExpr> findSize(mlir::OpFoldResult scalar);
  std::optional<SizeExpr> evaluate(mlir::Value scalar, bool addsData);
  std::optional<SizeExpr> evaluateOp(mlir::Operation *op, bool addsData);
  SizeExpr evaluate(mlir::AffineExpr expr, const Sizes &dims,
                    const Sizes &symbols);
  SizeExpr compare(mlir::arith::CmpIPredicate predicate, const SizeExpr &left,
                   const SizeExpr &right);
  bool replaceDivision(mlir::Operation *op);
  SizeExpr addData(mlir::Value scalar);
  /// The most that a dimension of this size can be.
  int64_t getBound(const SizeExpr &size);
  Shape getBounds(const Sizes &sizes);
  void require(const SizeExpr &condition, const llvm::Twine &message);
  /// Returns the simpler of the two.
  SizeExpr requireEqual(const SizeExpr &left, const SizeExpr &right);
  void requireAtMost(const SizeExpr &left, const SizeExpr &right,
                     llvm::StringRef subject);
  ArithValue createValue(const SizeExpr &size);

  // BoundTensors.cpp: what the rules for ops are made of.
  Sizes getSizes(mlir::Value tensor);
  bool varies(mlir::Value value) const;
  mlir::Value record(mlir::Value tensor, const Sizes &sizes);
  /// Gives a result or an argument a static type, and its real sizes.
  void retype(mlir::Value tensor, llvm::ArrayRef<int64_t> shape,
              const Sizes &sizes);
  /// Checks and fits each dimension that `declared` has static.
  mlir::Value settle(mlir::Value tensor, mlir::RankedTensorType declared);
  void replace(mlir::Operation *op, mlir::Value tensor, const Sizes &sizes);
  /// The same real elements, in another static shape.
  mlir::Value fit(mlir::Value tensor, llvm::ArrayRef<int64_t> shape);
  /// Also takes it to have these sizes.
  mlir::Value relabel(mlir::Value tensor, llvm::ArrayRef<int64_t> shape,
                      const Sizes &sizes);
  /// Also checks that it has them.
  mlir::Value conform(mlir::Value tensor, llvm::ArrayRef<int64_t> shape,
                      const Sizes &sizes);
  /// With `filler` past the sizes of `dims`.
  mlir::Value mask(mlir::Value tensor, llvm::ArrayRef<unsigned> dims,
                   mlir::Value filler);
  mlir::Value mask(mlir::Value tensor, llvm::ArrayRef<unsigned> dims,
                   mlir::TypedAttr filler);
  /// With `filler` past all its sizes.
  mlir::Value maskAll(mlir::Value tensor, mlir::TypedAttr filler);
  /// With zeros past all its sizes, for a reader whose needs are not traced.
  mlir::Value confine(mlir::Value tensor);
  /// In a generic's body: whether each of `loops` is below its size.
  mlir::Value createIsReal(llvm::ArrayRef<unsigned> loops,
                           llvm::ArrayRef<mlir::Value> ends);
  /// A tensor whose elements `compute` gives from their indices.
  mlir::Value
  generate(llvm::ArrayRef<int64_t> shape, mlir::Type element,
           llvm::function_ref<mlir::Value(ArithValues index)> compute);
  /// The nearest real element.
  mlir::Value read(mlir::Value tensor, const ArithValues &index);
  mlir::Value clampIndex(mlir::Value index, const SizeExpr &size);

  // BoundLinalg.cpp
  void boundLinalg(mlir::linalg::LinalgOp op);
  void boundElementwise(mlir::Operation *op);
  void fitOperands(mlir::linalg::LinalgOp op, const Sizes &loops,
                   const Shape &extents);
  void maskReduction(mlir::linalg::GenericOp op, const Sizes &loops,
                     llvm::ArrayRef<unsigned> reduced);
  bool maskFactors(mlir::linalg::GenericOp op, mlir::Value term,
                   llvm::ArrayRef<unsigned> reduced);
  void guardLoops(mlir::linalg::GenericOp op, const Sizes &loops);

  // BoundViews.cpp
  struct Box;
  Box getBox(mlir::OffsetSizeAndStrideOpInterface op, mlir::Value whole);
  void boundCreation(mlir::Operation *op, mlir::MutableOperandRange operands);
  void boundAccess(mlir::Value tensor, mlir::MutableOperandRange indices);
  void bound(mlir::tensor::ExtractSliceOp op);
  void bound(mlir::tensor::InsertSliceOp op);
  void bound(mlir::tensor::PadOp op);
  void bound(mlir::tensor::ConcatOp op);

  // BoundReshapes.cpp
  void bound(mlir::tensor::CollapseShapeOp op);
  void bound(mlir::tensor::ExpandShapeOp op);
  void bound(mlir::tensor::ReshapeOp op);
  mlir::Value reshape(mlir::Value tensor, const Sizes &sizes);

  // BoundAlgorithms.cpp
  void bound(ScanOp op);
  void bound(ScatterOp op);
  void bound(FftOp op);
  template <typename Op>
  void boundSort(Op op, bool isDescending, std::optional<int64_t> count);
  void bound(SortOp op);
  void bound(TopKOp op);
  mlir::Value flip(mlir::Value tensor, unsigned axis);

  mlir::func::FuncOp function;
  Bounds &bounds;
  SizePool pool;
  SizeTable table;
  mlir::ImplicitLocOpBuilder builder;
  /// The op that is being changed, for messages.
  mlir::Operation *current = nullptr;
  /// The condition under which that op runs, as far as sizes tell.
  SizeExpr isReached = 1;
  /// Of each tensor that has been changed or made.
  llvm::DenseMap<mlir::Value, Sizes> tensorSizes;
  /// Those whose users knew them by a dynamic type.
  llvm::DenseSet<mlir::Value> madeStatic;
  llvm::DenseMap<mlir::Value, SizeExpr> scalarSizes;
  llvm::DenseSet<mlir::Value> unknownScalars;
  /// What each reshape started from, so that one can undo another.
  llvm::DenseMap<mlir::Value, mlir::Value> reshapeSources;
  /// Erased last, since the maps above still name their values.
  llvm::SmallVector<mlir::Operation *> replaced;
  bool hasFailed = false;
};

} // namespace snug

#endif // SNUG_PASSES_INPUT_SIZES_BOUNDER_H
