//===- ContractionTerms.cpp - What all contractions compute ---------------===//

#include "ContractionTerms.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace snug;

std::optional<Contraction> snug::matchForTiles(linalg::GenericOp op,
                                               const Target &target) {
  std::optional<Contraction> contraction = Contraction::match(op);
  // A tile would leave more idle than it uses.
  if (!contraction ||
      std::max(contraction->rows.size, contraction->columns.size) < 8)
    return std::nullopt;
  // A GPU's tiles count on what Vulkan promises, which a target file may deny.
  if (target.tiling != Tiling::Cpu &&
      (target.maxInvocations < 128 || target.maxSharedBytes < 16 << 10))
    return std::nullopt;
  return contraction;
}

bool snug::isNarrow(const Contraction &contraction, const Target &target) {
  return target.tiling != Tiling::Cpu &&
         std::min(contraction.rows.size, contraction.columns.size) < 4;
}

bool snug::hasWindow(const Contraction &contraction) {
  linalg::GenericOp op = contraction.nest.op;
  return !llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
    return map.isProjectedPermutation(/*allowZeroInResults=*/true);
  });
}

static std::optional<RowMap> followLastReduction(Block &body) {
  return RowMap::ofBody(body, ArrayRef(getReductions(body)).take_back());
}

bool snug::followsLastReduction(Block &body) {
  std::optional<RowMap> rows = followLastReduction(body);
  return rows &&
         llvm::all_of(body.getTerminator()->getOperands(), [&](Value result) {
           return rows->getColumnCount(result) == 1;
         });
}

ContractionSpace::ContractionSpace(Block &body)
    : contraction(*Contraction::match(getReductions(body).back())),
      batchCount(contraction.nest.countIterations(contraction.batch)),
      stepCount(contraction.nest.countIterations(contraction.nest.serial)) {}

ContractionTerms::ContractionTerms(KernelContext &kernel)
    : ContractionSpace(kernel.body), kernel(kernel),
      rows(*followLastReduction(kernel.body)),
      type(contraction.rows.factor.getType()) {}

Index ContractionSpace::getLoops(const Contraction::Side &side,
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

bool ContractionSpace::areAdjacent(const Contraction::Side &side,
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
  IndexExpr number = rows.getRow(product, applyMap(nest.outputMap, loops));
  for (auto [position, result] : llvm::enumerate(kernel.results))
    kernel.storeResult(position, rows.getIndex(result, number));
}
