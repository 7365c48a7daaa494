//===- ContractionTerms.cpp - What all contractions compute ---------------===//

#include "ContractionTerms.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <set>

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

static bool addsLoops(AffineMap map) {
  return !map.isProjectedPermutation(/*allowZeroInResults=*/true);
}

bool snug::hasWindow(const Contraction &contraction) {
  linalg::GenericOp op = contraction.nest.op;
  return llvm::any_of(op.getIndexingMapsArray(), addsLoops);
}

bool snug::hasWindow(const Contraction &contraction,
                     const Contraction::Side &side) {
  linalg::GenericOp op = contraction.nest.op;
  return addsLoops(op.getMatchingIndexingMap(side.operand));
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

static int64_t countTermsPerStep(const Contraction &contraction,
                                 const Target &target) {
  const LoopNest &nest = contraction.nest;
  // Lavapipe offers the instruction, but takes the bytes apart again.
  return target.hasIntegerDot && target.tiling == Tiling::Gpu &&
                 nest.extents[nest.serial.back()] % 4 == 0 &&
                 findByteSign(contraction.rows.factor) &&
                 findByteSign(contraction.columns.factor)
             ? 4
             : 1;
}

ContractionSpace::ContractionSpace(Block &body, const Target &target)
    : contraction(*Contraction::match(getReductions(body).back())),
      termsPerStep(countTermsPerStep(contraction, target)),
      batchCount(contraction.nest.countIterations(contraction.batch)),
      stepCount(contraction.nest.countIterations(contraction.nest.serial) /
                termsPerStep) {}

ContractionTerms::ContractionTerms(KernelContext &kernel)
    : ContractionSpace(kernel.body, kernel.builder.getTarget()), kernel(kernel),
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
  nest.setLoops(loops, nest.serial, step * termsPerStep);
  return loops;
}

Value ContractionTerms::readFactor(const Contraction::Side &side,
                                   const IndexExpr &batch,
                                   const IndexExpr &position,
                                   const IndexExpr &step) {
  Index loops = getLoops(side, batch, position, step);
  Values factors;
  for (int64_t term = 0; term < termsPerStep; ++term) {
    factors.push_back(
        kernel.reader.evaluate(contraction.nest.op, side.factor, loops));
    IndexExpr &innermost = loops[contraction.nest.serial.back()];
    innermost = innermost + 1;
  }
  return termsPerStep == 1 ? factors.front()
                           : packBytes(kernel.builder, factors);
}

Index ContractionSpace::getElement(const Contraction::Side &side,
                                   int64_t position, int64_t step) const {
  linalg::GenericOp op = contraction.nest.op;
  return applyMap(op.getMatchingIndexingMap(side.operand),
                  getLoops(side, 0, position, step));
}

SmallVector<StoredWord>
ContractionSpace::findWords(const Contraction::Side &side, int64_t position,
                            int64_t step) const {
  return findCodeWords(side.operand->get(), getElement(side, position, step));
}

int64_t ContractionSpace::countInnermostSteps() const {
  return contraction.nest.extents[contraction.nest.serial.back()] /
         termsPerStep;
}

int64_t ContractionSpace::chooseStepsPerTrip(const Target &target) const {
  int64_t innermost = countInnermostSteps();
  return innermost < 8 ? innermost : getRunLength(target);
}

int64_t
ContractionSpace::countStepsInWord(const Contraction::Side &side) const {
  SmallVector<StoredWord> first = findWords(side, 0, 0);
  if (first.empty())
    return 0;
  int64_t count = 1;
  while (count < 32 && countInnermostSteps() % (2 * count) == 0 &&
         findWords(side, 0, 2 * count - 1).front().position ==
             first.front().position)
    count *= 2;
  return count;
}

int64_t ContractionSpace::countDistinct(const Contraction::Side &side,
                                        int64_t positions,
                                        int64_t steps) const {
  std::set<Index> elements;
  for (int64_t position = 0; position < positions; ++position)
    for (int64_t step = 0; step < steps; ++step)
      elements.insert(getElement(side, position, step));
  return std::ssize(elements);
}

bool ContractionSpace::areAdjacent(const Contraction::Side &side,
                                   bool inSteps) const {
  if ((inSteps ? stepCount : side.size) < 4)
    return false;
  if (int64_t inWord = inSteps ? countStepsInWord(side) : 0; inWord != 0)
    return inWord == stepCount ||
           findWords(side, 0, inWord).front().position ==
               findWords(side, 0, 0).front().position + 1;
  auto trace = [&](int64_t number) {
    return tracePosition(side.operand->get(),
                         inSteps ? getElement(side, 0, number)
                                 : getElement(side, number, 0));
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

Value ContractionTerms::multiplyAdd(const Contraction::Side &side, Value own,
                                    Value other, Value sum) {
  if (termsPerStep == 1)
    return multiplyAdd(own, other, sum);
  const Contraction::Side &otherSide =
      &side == &contraction.rows ? contraction.columns : contraction.rows;
  return add(sum, createByteDot(kernel.builder, own, *findByteSign(side.factor),
                                other, *findByteSign(otherSide.factor)));
}

Value ContractionTerms::addProducts(const Contraction::Side &side, Values own,
                                    Values other, Value sum) {
  Value scale = takeOutScale(other);
  if (!scale)
    scale = takeOutScale(own);
  Value part = scale ? kernel.builder.getZero(type) : sum;
  for (auto [left, right] : llvm::zip_equal(own, other))
    part = multiplyAdd(side, left, right, part);
  return scale ? multiplyAdd(part, scale, sum) : part;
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
