//===- Attention.cpp - Find attention by its structure --------------------===//
// Follows one symbolic weight back through views, casts and generics, however
// an exporter has cut the softmax into ops. Two reads count as the same only if
// the index arithmetic proves it.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Index/Attention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "snug/Analysis/Graph/Subgraph.h"

using namespace mlir;
using namespace snug;

/// A query stays in registers, and its products with a key are unrolled.
constexpr int64_t maxHeadSize = 256;
/// Of the ops between a product and its score, scalar ones included.
constexpr unsigned maxScoreOps = 64;

/// What `element` is a copy of, one op back.
static std::optional<Element> stepBack(const Element &element) {
  const auto &[value, index] = element;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto op = dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
    if (!op)
      return std::nullopt;
    OpOperand *operand = op.getMatchingOpOperand(argument);
    if (op.isDpsInit(operand) && isReduction(op))
      return std::nullopt;
    return Element{operand->get(),
                   applyMap(op.getMatchingIndexingMap(operand), index)};
  }
  Operation *op = value.getDefiningOp();
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return Element{op->getOperand(0), index};
  if (std::optional<Index> source = getViewSourceIndex(op, index))
    return Element{op->getOperand(0), *source};
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || op->getNumResults() != 1 || isReduction(op))
    return std::nullopt;
  return Element{generic.getBody()->getTerminator()->getOperand(0),
                 LoopNest(op->getOpResult(0)).getLoops(index)};
}

static Element resolve(Element element) {
  while (std::optional<Element> earlier = stepBack(element))
    element = *earlier;
  return element;
}

/// The resolved operands of `element`, if an `Op` computes it; else none.
template <typename Op>
static SmallVector<Element, 3> matchOp(const Element &element) {
  auto op = element.value.getDefiningOp<Op>();
  if (!op)
    return {};
  return llvm::map_to_vector<3>(op->getOperands(), [&](Value operand) {
    return resolve({operand, element.index});
  });
}

static bool dependsOn(const Index &index, const IndexExpr &variable) {
  auto uses = [&](auto &self, const IndexExpr &expr) -> bool {
    return llvm::any_of(expr.getTerms(), [&](const IndexExpr::Term &term) {
      return term.atom == variable.getTerms().front().atom ||
             self(self, term.atom->operand);
    });
  };
  return llvm::any_of(index,
                      [&](const IndexExpr &expr) { return uses(uses, expr); });
}

namespace {
/// An element that is replaced by `filler` from the index `end` on.
struct SizeMask {
  /// `end` is null, and `element` is `masked` itself, if there is no such mask.
  explicit SizeMask(const Element &masked) : element(masked) {
    auto choice = masked.value.getDefiningOp<arith::SelectOp>();
    auto test =
        choice ? choice.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
    auto loop = test ? test.getLhs().getDefiningOp<linalg::IndexOp>() : nullptr;
    if (!loop || test.getPredicate() != arith::CmpIPredicate::slt ||
        test.getRhs().getParentBlock() == choice->getBlock() ||
        matchPattern(test.getRhs(), m_Constant()) ||
        !matchPattern(choice.getFalseValue(), m_Constant(&filler)))
      return;
    element = resolve({choice.getTrueValue(), masked.index});
    index = masked.index[loop.getDim()];
    end = test.getRhs();
  }

  Element element;
  IndexExpr index;
  Value end;
  Attribute filler;
};

/// exp(score - maximum) / sum, and perhaps 0 where a guard holds.
struct Softmax {
  static std::optional<Softmax> match(const Element &weight) {
    Softmax softmax;
    SizeMask mask(resolve(weight));
    if (mask.end && !matchPattern(mask.filler, m_AnyZeroFloat()))
      return std::nullopt;
    softmax.keyEnd = mask.end;
    softmax.maskedKey = mask.index;
    Element quotient = mask.element;
    if (auto choice = matchOp<arith::SelectOp>(quotient); !choice.empty()) {
      if (!matchPattern(choice[1].value, m_AnyZeroFloat()))
        return std::nullopt;
      softmax.guard = choice[0];
      quotient = choice[2];
    }
    SmallVector<Element, 3> parts = matchDivision(quotient);
    if (parts.empty())
      return std::nullopt;
    softmax.power = parts[0];
    softmax.sum = parts[1];
    parts = matchOp<math::ExpOp>(softmax.power);
    if (!parts.empty())
      parts = matchOp<arith::SubFOp>(parts[0]);
    if (parts.empty())
      return std::nullopt;
    softmax.score = parts[0];
    softmax.maximum = parts[1];
    return softmax;
  }

  /// TOSA multiplies by a reciprocal.
  static SmallVector<Element, 3> matchDivision(const Element &quotient) {
    SmallVector<Element, 3> factors = matchOp<arith::MulFOp>(quotient);
    for (size_t side = 0; side < factors.size(); ++side)
      if (auto reciprocal = matchOp<arith::DivFOp>(factors[side]);
          !reciprocal.empty() &&
          matchPattern(reciprocal[0].value, m_OneFloat()))
        return {factors[1 - side], reciprocal[1]};
    return matchOp<arith::DivFOp>(quotient);
  }

  Element score, maximum, power, sum;
  std::optional<Element> guard;
  /// If the weights are 0 from a run-time size on: that size, and their index.
  Value keyEnd;
  IndexExpr maskedKey;
};

/// A reduction along the keys, as it takes in one key.
struct KeyReduction {
  template <typename... Combiners>
  static std::optional<KeyReduction> match(const Element &total,
                                           const IndexExpr &key, Value keyEnd) {
    auto op = total.value.getDefiningOp<linalg::GenericOp>();
    if (!op || op.getNumResults() != 1 || dependsOn(total.index, key))
      return std::nullopt;
    LoopNest nest(op->getOpResult(0));
    Operation *combiner =
        op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
    Value running = op.getRegionOutputArgs().front();
    if (!nest.isDense ||
        nest.countIterations(nest.serial) != key.getHighest() + 1 ||
        !isa_and_nonnull<Combiners...>(combiner) || !running.hasOneUse() ||
        *running.user_begin() != combiner)
      return std::nullopt;
    Index loops = nest.getLoops(total.index);
    nest.setLoops(loops, nest.serial, key);
    Value term = combiner->getOperand(combiner->getOperand(0) == running);
    Element element = resolve({term, loops});
    if (keyEnd) {
      SizeMask mask(element);
      if (mask.end != keyEnd || mask.index != key ||
          mask.filler != arith::getNeutralElement(combiner))
        return std::nullopt;
      element = mask.element;
    }
    return KeyReduction{element,
                        resolve({op.getOutputs().front(), total.index}).value};
  }

  Element term;
  Value initial;
};
} // namespace

static bool isAllMasked(const Softmax &softmax, const IndexExpr &key) {
  auto all =
      KeyReduction::match<arith::AndIOp>(*softmax.guard, key, softmax.keyEnd);
  if (!all || !matchPattern(all->initial, m_One()))
    return false;
  SmallVector<Element, 3> compared = matchOp<arith::CmpFOp>(all->term);
  return !compared.empty() && compared[0] == softmax.score &&
         all->term.value.getDefiningOp<arith::CmpFOp>().getPredicate() ==
             arith::CmpFPredicate::OEQ &&
         matchPattern(compared[1].value, m_NegInfFloat());
}

static bool runsAlong(const Softmax &softmax, const IndexExpr &key) {
  auto sum =
      KeyReduction::match<arith::AddFOp>(softmax.sum, key, softmax.keyEnd);
  auto maximum = KeyReduction::match<arith::MaximumFOp, arith::MaxNumFOp>(
      softmax.maximum, key, softmax.keyEnd);
  return (!softmax.keyEnd || softmax.maskedKey == key) && sum &&
         sum->term == softmax.power &&
         matchPattern(sum->initial, m_AnyZeroFloat()) && maximum &&
         maximum->term == softmax.score &&
         matchPattern(maximum->initial, m_Constant()) &&
         (!softmax.guard || isAllMasked(softmax, key));
}

/// The elements of reductions that `score` is computed from, nearest first.
static SmallVector<Element> findSums(const Element &score) {
  SmallVector<Element> sums, found = {score};
  for (size_t next = 0; next < found.size() && next < maxScoreOps; ++next) {
    Element element = found[next];
    Operation *op = element.value.getDefiningOp();
    if (op && isReduction(op))
      sums.push_back(element);
    if (!op || !isa<linalg::GenericOp>(op->getParentOp()) ||
        isa<tensor::ExtractOp>(op))
      continue;
    for (Value operand : op->getOperands())
      if (Element earlier = resolve({operand, element.index});
          !llvm::is_contained(found, earlier))
        found.push_back(earlier);
  }
  return sums;
}

/// The ops from `first` to `last`; none if anything else uses their results.
static SetVector<Operation *> findPrivateOps(Operation *first,
                                             Operation *last) {
  SetVector<Operation *> ops;
  ops.insert(first);
  for (size_t next = 0; next < ops.size(); ++next) {
    if (ops[next] == last)
      continue;
    for (Operation *user : ops[next]->getUsers()) {
      if (user->getBlock() != last->getBlock() || last->isBeforeInBlock(user) ||
          !(isReshape(user) || isa<linalg::GenericOp>(user)) ||
          ops.size() > maxScoreOps)
        return {};
      ops.insert(user);
    }
  }
  SmallVector<Operation *> sorted = ops.takeVector();
  llvm::sort(sorted,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return {sorted.begin(), sorted.end()};
}

static std::optional<Attention> matchSides(const Contraction &mixing,
                                           bool weightsAreRows) {
  const LoopNest &nest = mixing.nest;
  IndexPool pool;
  Index loops = addVariables(pool, nest.extents);
  int64_t keyCount = nest.countIterations(nest.serial);
  IndexExpr key = pool.addVariable(keyCount);
  nest.setLoops(loops, nest.serial, key);
  const Contraction::Side &weights =
      weightsAreRows ? mixing.rows : mixing.columns;
  const Contraction::Side &values =
      weightsAreRows ? mixing.columns : mixing.rows;
  std::optional<Softmax> softmax = Softmax::match({weights.factor, loops});
  if (!softmax || !runsAlong(*softmax, key) ||
      getElementTypeOrSelf(softmax->score.value).isF64())
    return std::nullopt;

  SmallVector<Element> sums = findSums(softmax->score);
  for (const Element &sum : sums) {
    auto op = sum.value.getDefiningOp<linalg::GenericOp>();
    std::optional<Contraction> scoring = Contraction::match(op);
    if (!scoring || !scoring->rows.factor.getType().isF32() ||
        scoring->nest.countIterations(scoring->nest.serial) > maxHeadSize ||
        countElements(sum.value) !=
            nest.countIterations(mixing.batch) * weights.size * keyCount ||
        llvm::count_if(sums, [&](const Element &other) {
          return other.value == sum.value;
        }) != 1)
      continue;
    SetVector<Operation *> ops = findPrivateOps(op, nest.op);
    bool isGuarded = softmax->guard.has_value();
    if (llvm::count_if(ops, isReduction) == 4 + isGuarded &&
        !ops.contains(values.operand->get().getDefiningOp()) &&
        !ops.contains(nest.op->getOperands().back().getDefiningOp()))
      return Attention{*scoring,  mixing, weightsAreRows,
                       isGuarded, ops,    softmax->keyEnd};
  }
  return std::nullopt;
}

std::optional<Attention> Attention::match(linalg::GenericOp op) {
  std::optional<Contraction> mixing = Contraction::match(op);
  if (!mixing || !mixing->rows.factor.getType().isF32())
    return std::nullopt;
  std::optional<Attention> found = matchSides(*mixing, true);
  return found ? found : matchSides(*mixing, false);
}

std::optional<Attention> Attention::ofBody(Block &body) {
  SmallVector<linalg::GenericOp> reductions = getReductions(body);
  std::optional<Attention> found =
      reductions.empty() ? std::nullopt : match(reductions.back());
  if (found && llvm::all_of(reductions, [&](linalg::GenericOp op) {
        return found->ops.contains(op);
      }))
    return found;
  return std::nullopt;
}

Element Attention::getScore(const Index &loops) const {
  return Softmax::match({getWeights().factor, loops})->score;
}

Index Attention::getScoringLoops(const Element &score) const {
  SmallVector<Element> sums = findSums(score);
  return scoring.nest.getLoops(llvm::find_if(sums, [&](const Element &sum) {
                                 return sum.value.getDefiningOp() ==
                                        scoring.nest.op;
                               })->index);
}

bool Attention::usesProduct(Value value) const {
  SetVector<Value> found;
  found.insert(value);
  for (size_t next = 0; next < found.size(); ++next) {
    Value used = found[next];
    auto body =
        dyn_cast<linalg::GenericOp>(used.getParentBlock()->getParentOp());
    if (!body && ops.contains(used.getDefiningOp()))
      return true;
    if (!body)
      continue;
    if (auto argument = dyn_cast<BlockArgument>(used))
      found.insert(body.getMatchingOpOperand(argument)->get());
    else
      found.insert_range(getUsedValues(used.getDefiningOp()));
  }
  return false;
}

Mask Attention::findMask(const Element &score) const {
  unsigned opsLeft = maxScoreOps;
  auto find = [&](auto &self, const Element &element) -> Mask {
    if (!usesProduct(element.value))
      return {Mask::Bias, element};
    if (opsLeft == 0)
      return {};
    --opsLeft;
    if (auto terms = matchOp<arith::AddFOp>(element); !terms.empty())
      return {Mask::Sum, {}, {self(self, terms[0]), self(self, terms[1])}};
    if (auto choice = matchOp<arith::SelectOp>(element);
        !choice.empty() && !usesProduct(choice[0].value))
      return {Mask::Choice,
              choice[0],
              {self(self, choice[1]), self(self, choice[2])}};
    return {};
  };
  return find(find, score);
}
