//===- Needs.cpp - Which elements a run-time size leaves needed -----------===//

#include "snug/Analysis/Index/Needs.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"

#include <numeric>

using namespace mlir;
using namespace snug;

/// A kernel computes each limit before it starts.
constexpr size_t maxLimits = 3;
/// Of the numbers in a limit, so that 32 bits hold the work on them.
constexpr int64_t maxLimitNumber = 1 << 24;

/// Each limit becomes (`factor` * limit + `addend`) / `divisor`, rounded up.
/// None are left if a number grows too large.
static Limits transformLimits(Limits limits, int64_t factor, int64_t addend,
                              int64_t divisor = 1) {
  if (std::max({factor, std::abs(addend), divisor}) > maxLimitNumber)
    return {};
  for (Limit &limit : limits) {
    limit.scale *= factor;
    limit.offset =
        limit.offset * factor + (addend + divisor - 1) * limit.divisor;
    limit.divisor *= divisor;
    int64_t common = std::gcd(limit.scale, limit.divisor);
    limit.scale /= common;
    limit.offset = llvm::divideFloorSigned(limit.offset, common);
    limit.divisor /= common;
    if (std::max({limit.scale, std::abs(limit.offset), limit.divisor}) >
        maxLimitNumber)
      return {};
  }
  return limits;
}

static void joinLimits(Limits &limits, const Limits &others) {
  if (limits.empty() || others.empty())
    return limits.clear();
  for (const Limit &other : others) {
    Limit *alike = llvm::find_if(limits, [&](const Limit &own) {
      return std::tie(own.holder, own.position, own.scale, own.divisor) ==
             std::tie(other.holder, other.position, other.scale, other.divisor);
    });
    if (alike == limits.end())
      limits.push_back(other);
    else
      alike->offset = std::max(alike->offset, other.offset);
  }
  if (limits.size() > maxLimits)
    limits.clear();
}

void Needs::add(Value tensor, const Need &need) {
  auto [known, isNew] = needs.try_emplace(tensor, need);
  if (!isNew)
    for (auto [limits, others] : llvm::zip_equal(known->second, need))
      joinLimits(limits, others);
}

void Needs::addWhole(Value tensor) {
  if (isa<TensorType>(tensor.getType()))
    add(tensor, Need(getShape(tensor).size()));
}

Need Needs::get(Value tensor) const {
  auto found = needs.find(tensor);
  return found == needs.end() ? Need(getShape(tensor).size()) : found->second;
}

/// The limits of `expr`, if each of `variables` stays within its item of
/// `need`.
static Limits findLimits(const IndexExpr &expr, const Index &variables,
                         const Need &need) {
  Limits best;
  int64_t bestSpan = 0;
  for (auto [atom, factor] : expr.getTerms()) {
    IndexExpr own({atom, 1});
    Limits limits;
    if (auto variable = llvm::find(variables, own); variable != variables.end())
      limits = need[variable - variables.begin()];
    else if (atom->kind == IndexAtom::FloorDiv)
      limits = transformLimits(findLimits(atom->operand, variables, need), 1, 0,
                               atom->parameter);
    int64_t span = factor * atom->highest;
    if (limits.empty() || factor < 0 || span <= bestSpan)
      continue;
    best = transformLimits(limits, factor,
                           (expr - own * factor).getHighest() - factor + 1);
    bestSpan = span;
  }
  return best;
}

static Need findNeed(const Index &index, const Index &variables,
                     const Need &need) {
  return llvm::map_to_vector<4>(index, [&](const IndexExpr &expr) {
    return findLimits(expr, variables, need);
  });
}

/// `scalar`, if it is a size that a body loads from an input, plus a constant.
static Limits matchSize(Value scalar) {
  Operation *op = scalar.getDefiningOp();
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    std::optional<int64_t> addend = getConstantIntValue(op->getOperand(1));
    return addend && scalar.getType().isIndex()
               ? transformLimits(matchSize(op->getOperand(0)), 1,
                                 isa<arith::AddIOp>(op) ? *addend : -*addend)
               : Limits();
  }
  if (isa_and_present<arith::IndexCastOp>(op) &&
      op->getOperand(0).getType().isInteger(32))
    op = op->getOperand(0).getDefiningOp();
  auto load = dyn_cast_if_present<tensor::ExtractOp>(op);
  if (!load || !isa<BlockArgument>(load.getTensor()) ||
      load.getIndices().size() > 1)
    return {};
  std::optional<int64_t> position =
      load.getIndices().empty() ? 0 : getConstantIntValue(load.getIndices()[0]);
  if (!position || *position < 0 ||
      *position >= countElements(load.getTensor()))
    return {};
  return {{load.getTensor(), *position}};
}

namespace {
/// The loops of one generic, and the limits that its body puts on them.
struct LoopLimits {
  explicit LoopLimits(linalg::GenericOp op)
      : op(op), loops(addVariables(pool, op.getStaticLoopRanges())) {}

  /// `scalar`, if it is linear in the loops.
  std::optional<IndexExpr> matchIndex(Value scalar) const {
    if (!scalar.getType().isIndex())
      return std::nullopt;
    if (std::optional<int64_t> constant = getConstantIntValue(scalar))
      return std::abs(*constant) <= maxLimitNumber
                 ? std::optional<IndexExpr>(*constant)
                 : std::nullopt;
    Operation *defining = scalar.getDefiningOp();
    if (auto index = dyn_cast_if_present<linalg::IndexOp>(defining))
      return loops[index.getDim()];
    // A strip shifts its indices so.
    if (auto apply = dyn_cast_if_present<affine::AffineApplyOp>(defining);
        apply && apply->getNumOperands() == 1) {
      std::optional<IndexExpr> operand = matchIndex(apply->getOperand(0));
      AffineExpr only = getAffineDimExpr(0, apply.getContext());
      AffineMap map =
          apply.getMap().replaceDimsAndSymbols({only}, {only}, 1, 0);
      return operand && map.getResult(0).isPureAffine()
                 ? std::optional(applyMap(map, *operand).front())
                 : std::nullopt;
    }
    if (!isa_and_present<arith::AddIOp>(defining) ||
        !matchPattern(defining->getOperand(1), m_Constant()))
      return std::nullopt;
    auto left = matchIndex(defining->getOperand(0));
    auto right = matchIndex(defining->getOperand(1));
    return left && right ? std::optional(*left + *right) : std::nullopt;
  }

  /// Limits the loops in `need` to the iterations in which `condition` holds.
  void narrow(Value condition, Need &need) const {
    if (auto both = condition.getDefiningOp<arith::AndIOp>()) {
      // Only a chain is followed, so that shared conditions cost no more.
      narrow(both.getLhs(), need);
      condition = both.getRhs();
    }
    auto test = condition.getDefiningOp<arith::CmpIOp>();
    if (!test || test.getPredicate() != arith::CmpIPredicate::slt)
      return;
    std::optional<IndexExpr> index = matchIndex(test.getLhs());
    if (!index || index->isConstant())
      return;
    auto loop = llvm::find(loops, *index - index->getConstant());
    Limits limits =
        transformLimits(matchSize(test.getRhs()), 1, -index->getConstant());
    if (loop != loops.end() && !limits.empty())
      need[loop - loops.begin()] = limits;
  }

  Need findRead(tensor::ExtractOp read, const Need &need) const {
    return llvm::map_to_vector<4>(read.getIndices(), [&](Value scalar) {
      std::optional<IndexExpr> index = matchIndex(scalar);
      Limits limits;
      if (auto clamp = scalar.getDefiningOp<arith::MinSIOp>())
        limits = transformLimits(matchSize(clamp.getRhs()), 1, 1);
      else if (index)
        limits = findLimits(*index, loops, need);
      return limits;
    });
  }

  linalg::GenericOp op;
  IndexPool pool;
  Index loops;
};
} // namespace

void Needs::addOperands(linalg::GenericOp op) {
  LoopLimits nest(op);
  // In which iterations each scalar of the body is needed.
  Needs scalars;
  Block *body = op.getBody();
  for (OpResult result : op.getResults()) {
    Need need = get(result), iterations(nest.loops.size());
    for (auto [expr, limits] : llvm::zip_equal(
             op.getIndexingMapMatchingResult(result).getResults(), need))
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        iterations[dim.getPosition()] = limits;
    // An output that is not used may still feed one that is.
    if (op.getNumResults() > 1 && result.use_empty())
      continue;
    for (Value yielded : body->getTerminator()->getOperands())
      scalars.add(yielded, iterations);
    for (Value init : op.getOutputs())
      op.getNumResults() == 1 ? add(init, need) : addWhole(init);
  }

  for (Operation &scalarOp : llvm::reverse(body->without_terminator())) {
    for (Value result : scalarOp.getResults()) {
      auto found = scalars.needs.find(result);
      if (found == scalars.needs.end())
        continue;
      Need need = found->second;
      if (auto read = dyn_cast<tensor::ExtractOp>(scalarOp))
        add(read.getTensor(), nest.findRead(read, need));
      if (auto choice = dyn_cast<arith::SelectOp>(scalarOp)) {
        scalars.add(choice.getCondition(), need);
        scalars.add(choice.getFalseValue(), need);
        nest.narrow(choice.getCondition(), need);
        scalars.add(choice.getTrueValue(), need);
        continue;
      }
      for (Value used : getUsedValues(&scalarOp))
        if (!isa<TensorType>(used.getType()))
          scalars.add(used, need);
        else if (!isa<tensor::ExtractOp>(scalarOp))
          addWhole(used);
    }
  }

  for (OpOperand *input : op.getDpsInputOperands())
    if (auto found = scalars.needs.find(op.getMatchingBlockArgument(input));
        found != scalars.needs.end() && !op.isScalar(input))
      add(input->get(),
          findNeed(applyMap(op.getMatchingIndexingMap(input), nest.loops),
                   nest.loops, found->second));
}

void Needs::addOperands(DispatchOp op) {
  Block &body = op.getBody().front();
  Needs inner;
  // A limit's holder is a value of this body or, inside, of the dispatch's.
  for (auto [yielded, result] :
       llvm::zip_equal(op.getYieldedValues(), op.getResults()))
    inner.add(yielded, get(result));
  for (Operation &part : llvm::reverse(body.without_terminator()))
    inner.addOperands(&part);

  OperandRange read = op.getReadOperands();
  for (auto [argument, operand] : llvm::zip_equal(body.getArguments(), read)) {
    Need need = inner.get(argument);
    for (Limits &limits : need)
      for (Limit &limit : limits)
        if (limit.holder.getParentBlock() == &body)
          limit.holder = read[cast<BlockArgument>(limit.holder).getArgNumber()];
    add(operand, need);
  }
}

/// Whether `op` puts the elements of its operands at places that are known.
bool Needs::addViewed(Operation *op) {
  Value result = op->getResult(0);
  if (!isa<TensorType>(result.getType()) || countElements(result) == 0)
    return false;
  IndexPool pool;
  Index variables = addVariables(pool, getShape(result));
  Need need = get(result);
  if (std::optional<Index> source = getViewSourceIndex(op, variables)) {
    add(op->getOperand(0), findNeed(*source, variables, need));
    return true;
  }

  // A kernel may load the nearest element of a part, but then drops it.
  auto addPart = [&](Value part, ArrayRef<int64_t> offsets) {
    Need own = need;
    for (auto [limits, offset] : llvm::zip_equal(own, offsets))
      limits = ShapedType::isDynamic(offset)
                   ? Limits()
                   : transformLimits(limits, 1, -offset);
    add(part, own);
  };
  if (auto pad = dyn_cast<tensor::PadOp>(op);
      pad && pad.getConstantPaddingValue()) {
    addPart(pad.getSource(), pad.getStaticLow());
    return true;
  }
  if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    SmallVector<int64_t> offsets(need.size(), 0);
    for (Value part : concat.getInputs()) {
      addPart(part, offsets);
      offsets[concat.getDim()] += getShape(part)[concat.getDim()];
    }
    return true;
  }
  auto insert = dyn_cast<tensor::InsertSliceOp>(op);
  if (!insert || !insert.hasUnitStride() ||
      getShape(insert.getSource()).size() != need.size())
    return false;
  addPart(insert.getSource(), insert.getStaticOffsets());
  add(insert.getDest(), need);
  return true;
}

void Needs::addOperands(Operation *op) {
  // Nothing reads a slice that only serves as a destination.
  if (isa<tensor::ExtractSliceOp>(op) && !needs.contains(op->getResult(0)))
    return;
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return addOperands(generic);
  if (auto dispatch = dyn_cast<DispatchOp>(op);
      dispatch && !dispatch.getBody().empty() &&
      dispatch.getNumResults() == dispatch.getOutputs().size())
    return addOperands(dispatch);
  if (op->getNumResults() != 1 || !addViewed(op))
    for (Value used : getUsedValues(op))
      addWhole(used);
}
