//===- Reductions.cpp - Sums, products and contractions -------------------===//

#include "snug/Analysis/Index/Reductions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "snug/Dialect/Algorithms.h"

using namespace mlir;
using namespace snug;

OpResult snug::getUsedResult(Operation *op) {
  for (OpResult result : op->getResults())
    if (!result.use_empty())
      return result;
  return op->getOpResult(0);
}

bool snug::isReduction(Operation *op) {
  return isa<linalg::GenericOp>(op) &&
         !LoopNest(getUsedResult(op)).isElementwise();
}

SmallVector<linalg::GenericOp> snug::getReductions(Block &body) {
  return llvm::filter_to_vector(body.getOps<linalg::GenericOp>(), isReduction);
}

static TypedAttr getNeutralElement(Operation *combiner) {
  if (!isa<arith::AddFOp, arith::MulFOp, arith::MaximumFOp, arith::MinimumFOp,
           arith::MaxNumFOp, arith::MinNumFOp, arith::AddIOp, arith::MulIOp,
           arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::MaxSIOp,
           arith::MinSIOp, arith::MaxUIOp, arith::MinUIOp>(combiner))
    return nullptr;
  return arith::getNeutralElement(combiner).value_or(nullptr);
}

std::optional<Accumulation> Accumulation::match(linalg::GenericOp op) {
  if (op.getNumResults() != 1)
    return std::nullopt;
  LoopNest nest(op->getOpResult(0));
  Type type = op.getRegionOutputArgs().front().getType();
  // Partial results pass through workgroup memory, in their own type.
  if (!nest.isDense || nest.countIterations(nest.serial) < 2 ||
      !(type.isF32() || type.isF64() || type.isInteger(32)))
    return std::nullopt;
  return matchBody(op);
}

std::optional<Accumulation> Accumulation::matchBody(linalg::GenericOp op) {
  Value running = op.getRegionOutputArgs().front();
  if (op.getNumResults() != 1 || !running.hasOneUse())
    return std::nullopt;
  Operation *combiner = *running.user_begin();
  TypedAttr neutral = getNeutralElement(combiner);
  if (!neutral ||
      op.getBody()->getTerminator()->getOperand(0) != combiner->getResult(0))
    return std::nullopt;
  Value term = combiner->getOperand(combiner->getOperand(0) == running ? 1 : 0);
  return Accumulation{combiner, term, neutral};
}

OpOperand *snug::getFactorInput(linalg::GenericOp op, Value factor) {
  while (auto conversion = factor.getDefiningOp<CastOpInterface>())
    factor = conversion->getOperand(0);
  auto argument = dyn_cast<BlockArgument>(factor);
  if (!argument || argument.getOwner() != op.getBody())
    return nullptr;
  OpOperand *input = op.getMatchingOpOperand(argument);
  return op.isScalar(input) ? nullptr : input;
}

std::optional<Contraction> Contraction::match(linalg::GenericOp op) {
  std::optional<Accumulation> sum = Accumulation::match(op);
  if (!sum || !isa<arith::AddFOp, arith::AddIOp>(sum->combiner) ||
      sum->term.getType().isF64())
    return std::nullopt;
  Operation *product = sum->term.getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;
  Side rows{getFactorInput(op, product->getOperand(0)), product->getOperand(0)};
  Side columns{getFactorInput(op, product->getOperand(1)),
               product->getOperand(1)};
  if (!rows.operand || !columns.operand)
    return std::nullopt;

  LoopNest nest(op->getOpResult(0));
  SmallVector<unsigned> batch;
  bool endsInRows = false;
  for (AffineExpr expr : nest.outputMap.getResults()) {
    auto dim = dyn_cast<AffineDimExpr>(expr);
    if (!dim || nest.extents[dim.getPosition()] == 1)
      continue;
    unsigned loop = dim.getPosition();
    bool inRows = op.getMatchingIndexingMap(rows.operand).isFunctionOfDim(loop);
    bool inColumns =
        op.getMatchingIndexingMap(columns.operand).isFunctionOfDim(loop);
    endsInRows = inRows && !inColumns;
    if (inRows == inColumns)
      batch.push_back(loop);
    else
      (inRows ? rows : columns).loops.push_back(loop);
  }
  rows.size = nest.countIterations(rows.loops);
  columns.size = nest.countIterations(columns.loops);
  if (endsInRows)
    std::swap(rows, columns);
  return Contraction{nest, batch, rows, columns};
}

int64_t snug::countWork(Block &body) {
  int64_t work = 0;
  if (Operation *sweep = findSweep(body)) {
    work = countElements(sweep->getOperand(0)) * workPerSweptElement;
    if (isa<ApplyUpdatesOp>(sweep))
      return work;
  }
  for (Value result : body.getTerminator()->getOperands())
    work += countElements(result);
  for (linalg::GenericOp op : getReductions(body))
    work += llvm::product_of(op.getStaticLoopRanges());
  return work;
}
