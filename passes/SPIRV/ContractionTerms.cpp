//===- ContractionTerms.cpp - What both tilings compute -------------------===//

#include "Schedules.h"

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

Value ContractionTerms::multiplyAdd(Value left, Value right, Value sum) {
  KernelBuilder &builder = kernel.builder;
  if (type.isFloat() && getenv("NOFMA"))
    return arith::AddFOp::create(builder, sum,
                                 arith::MulFOp::create(builder, left, right));
  if (type.isFloat())
    return math::FmaOp::create(builder, left, right, sum);
  return arith::AddIOp::create(builder, sum,
                               arith::MulIOp::create(builder, left, right));
}

void ContractionTerms::store(const IndexExpr &batch, const IndexExpr &row,
                             const IndexExpr &column, Value sum) {
  const LoopNest &nest = contraction.nest;
  Index loops = getLoops(contraction.rows, batch, row, 0);
  nest.setLoops(loops, contraction.columns.loops, column);

  Value initial = kernel.reader.readInitial(nest.op, 0, loops);
  Value product = nest.op->getResult(0);
  if (type.isFloat())
    kernel.reader.provide(product,
                          arith::AddFOp::create(kernel.builder, initial, sum));
  else
    kernel.reader.provide(product,
                          arith::AddIOp::create(kernel.builder, initial, sum));
  kernel.storeResult(rows.getIndex(
      kernel.result, rows.getRow(product, applyMap(nest.outputMap, loops))));
}
