//===- ContractionTerms.cpp - What all tilings compute --------------------===//

#include "snug/Schedules/Schedules.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace snug;

ContractionTerms::ContractionTerms(KernelContext &kernel,
                                   const Contraction &contraction,
                                   const RowMap &rows)
    : kernel(kernel), contraction(contraction), rows(rows),
      type(contraction.rows.factor.getType()),
      batchCount(contraction.nest.countIterations(contraction.batch)),
      stepCount(contraction.nest.countIterations(contraction.nest.serial)) {}

Index ContractionTerms::getLoops(const Contraction::Side &side,
                                 const IndexExpr &batch,
                                 const IndexExpr &position,
                                 const IndexExpr &step) const {
  const LoopNest &nest = contraction.nest;
  Index loops(nest.extents.size());
  nest.setLoops(loops, contraction.batch, batch);
  nest.setLoops(loops, side.loops, position);
  nest.setLoops(loops, nest.serial, step);
  return loops;
}

Value ContractionTerms::readFactor(const Contraction::Side &side,
                                   const IndexExpr &batch,
                                   const IndexExpr &position,
                                   const IndexExpr &step) {
  return kernel.reader.evaluate(contraction.nest.op, side.factor,
                                getLoops(side, batch, position, step));
}

bool ContractionTerms::areAdjacent(const Contraction::Side &side,
                                   bool inSteps) const {
  if ((inSteps ? stepCount : side.size) < 4)
    return false;
  linalg::GenericOp op = contraction.nest.op;
  auto trace = [&](int64_t number) {
    Index loops =
        inSteps ? getLoops(side, 0, 0, number) : getLoops(side, 0, number, 0);
    return tracePosition(
        side.operand->get(),
        applyMap(op.getMatchingIndexingMap(side.operand), loops));
  };
  std::optional<IndexExpr> first = trace(0), last = trace(3);
  return first && last && *last - *first == 3;
}

StringRef ContractionTerms::getAdditionName() const {
  return type.isFloat() ? arith::AddFOp::getOperationName()
                        : arith::AddIOp::getOperationName();
}

Value ContractionTerms::add(Value left, Value right) {
  if (type.isFloat())
    return arith::AddFOp::create(kernel.builder, left, right);
  return arith::AddIOp::create(kernel.builder, left, right);
}

Value ContractionTerms::multiplyAdd(Value left, Value right, Value sum) {
  if (type.isFloat())
    return math::FmaOp::create(kernel.builder, left, right, sum);
  return add(sum, arith::MulIOp::create(kernel.builder, left, right));
}

void ContractionTerms::store(const IndexExpr &batch, const IndexExpr &row,
                             const IndexExpr &column, Value sum) {
  const LoopNest &nest = contraction.nest;
  Index loops = getLoops(contraction.rows, batch, row, 0);
  nest.setLoops(loops, contraction.columns.loops, column);

  Value initial = kernel.reader.readInitial(nest.op, 0, loops);
  Value product = nest.op->getResult(0);
  kernel.reader.provide(product, add(initial, sum));
  kernel.storeResult(rows.getIndex(
      kernel.result, rows.getRow(product, applyMap(nest.outputMap, loops))));
}
