//===- AttentionSchedule.cpp - Attention without its scores ---------------===//
// An invocation takes one query through the keys, a few at a time. It keeps the
// largest score so far, and the sums of the powers and of the weighted values
// relative to that; a new maximum scales both down. Neighbouring invocations
// have neighbouring queries, so they load the same keys and values. Where there
// are few queries, a team shares the keys of each. The walk ends at the last
// key that the mask leaves visible, so a cache costs only what is filled.
//===----------------------------------------------------------------------===//

#include "Kernel/ContractionTerms.h"
#include "Kernel/Team.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "snug/Analysis/Index/Attention.h"

using namespace mlir;
using namespace snug;

/// The sums that an invocation keeps. Wider values are done in parts, each of
/// which computes the scores again.
constexpr int64_t maxPartSize = 128;
/// The multiply-adds of one trip; lavapipe slows down on longer loops.
constexpr int64_t maxTripTerms = 256;
constexpr int64_t maxKeysPerTrip = 4;
/// Enough invocations to occupy a large GPU.
constexpr int64_t enoughAttentionInvocations = 1 << 15;
/// A bias this low swallows any product below 10^22 when the two are added, so
/// its key has a weight of exactly 0 beside any key with a higher bias.
constexpr double hidingBias = -1e30;

namespace {
struct AttentionShape {
  AttentionShape(const ContractionSpace &space, const Attention &attention)
      : keyCount(space.stepCount), queryCount(attention.getWeights().size),
        headSize(attention.scoring.nest.countIterations(
            attention.scoring.nest.serial)),
        valueSize(attention.getValues().size) {}

  int64_t keyCount, queryCount, headSize, valueSize;
  int64_t partSize = 1, keysPerTrip = 1, lanes = 1, teamSize = 1;
};

/// The work of one invocation. Its state is the weighted values, then the sum
/// of the powers, then the maximum.
class QueryRow {
public:
  QueryRow(ContractionTerms &terms, const Attention &attention,
           const AttentionShape &shape, IndexExpr batch, IndexExpr query,
           IndexExpr firstColumn)
      : terms(terms), builder(terms.kernel.builder),
        reader(terms.kernel.reader), attention(attention), shape(shape),
        batch(std::move(batch)), query(std::move(query)),
        firstColumn(std::move(firstColumn)),
        masked(getFloat(-std::numeric_limits<float>::infinity())),
        keyEnd(attention.keyEnd
                   ? builder.bindClamped(reader.getScalar(attention.keyEnd),
                                         shape.keyCount + 1)
                   : shape.keyCount) {}

  Values walkKeys(Team &team) {
    // Ahead of the loop, which then reuses all that depends on no key.
    computeScore(0);
    Values state(shape.partSize + 1, getFloat(0));
    state.push_back(masked);
    auto takeTurn = [&](const IndexExpr &turn, Values carried) {
      return addKeys(getFirstKey(team, turn), std::move(carried));
    };
    IndexExpr turns = countTurns(team);
    return turns.isConstant()
               ? builder.loop(turns.getConstant(), 1, state, takeTurn)
               : builder.loopUpTo(turns, state, takeTurn);
  }

  /// Gives the weighted values and the sum of the powers, of all keys.
  Values join(Team &team, Values state) {
    Value own = state.pop_back_val();
    if (team.size == 1)
      return state;
    rescale(
        state, own,
        getBase(team.join(arith::MaximumFOp::getOperationName(), {own})[0]));
    return team.join(arith::AddFOp::getOperationName(), state);
  }

  void store(Values sums) {
    Value total = sums.pop_back_val();
    // The largest score has a power of 1, so only a masked row sums to 0.
    Value ofMaskedRow = getFloat(attention.zeroesMaskedRows
                                     ? 0
                                     : std::numeric_limits<float>::quiet_NaN());
    if (attention.keyEnd)
      ofMaskedRow =
          builder.select(builder.isLess(0, keyEnd), ofMaskedRow, getFloat(0));
    Value scale = builder.select(
        arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, total,
                              getFloat(0)),
        ofMaskedRow, arith::DivFOp::create(builder, getFloat(1), total));
    int64_t width = findDivisor(shape.partSize, 4);
    builder.forEachRun(sums, width, [&](const IndexExpr &run, ValueRange own) {
      for (auto [lane, sum] : llvm::enumerate(own)) {
        IndexExpr row = query, column = firstColumn + run * width + lane;
        if (!attention.weightsAreRows)
          std::swap(row, column);
        terms.store(batch, row, column,
                    arith::MulFOp::create(builder, sum, scale));
      }
    });
  }

private:
  Value getFloat(float value) {
    return builder.getConstant(builder.getF32FloatAttr(value));
  }

  IndexExpr getFirstKey(const Team &team, const IndexExpr &turn) const {
    return (turn * team.size + team.member) * shape.keysPerTrip;
  }

  Element getScore(const IndexExpr &key) const {
    return attention.getScore(
        terms.getLoops(attention.getWeights(), batch, query, key));
  }

  Value read(Element element) {
    auto &[value, index] = element;
    if (isa<TensorType>(value.getType()))
      return reader.read(value, index);
    return reader.evaluate(
        dyn_cast<linalg::GenericOp>(value.getParentBlock()->getParentOp()),
        value, index);
  }

  Value hides(const Mask &mask) {
    if (mask.kind == Mask::None)
      return builder.getZero(builder.getI1Type());
    if (mask.kind == Mask::Bias) {
      Value bias = read(mask.element);
      return builder.createOrFold<arith::CmpFOp>(
          arith::CmpFPredicate::OLE, bias,
          builder.getConstant(
              builder.getFloatAttr(bias.getType(), hidingBias)));
    }
    Value first = hides(mask.parts[0]), second = hides(mask.parts[1]);
    return mask.kind == Mask::Sum
               ? builder.createOrFold<arith::OrIOp>(first, second)
               : builder.select(read(mask.element), first, second);
  }

  Value isHidden(const IndexExpr &key) {
    Value hidden =
        hides(attention.findMask(getScore(key.max(0).min(shape.keyCount - 1))));
    return attention.keyEnd && !matchPattern(hidden, m_Zero())
               ? builder.createOrFold<arith::OrIOp>(
                     hidden, builder.isLess(keyEnd, key + 1))
               : hidden;
  }

  /// How many turns the team needs to reach its last visible key. A row without
  /// one takes them all, since a finite bias then leaves every key a weight.
  IndexExpr countTurns(Team &team) {
    int64_t keysPerTurn = shape.keysPerTrip * team.size;
    IndexExpr turns = (keyEnd + keysPerTurn - 1).floorDiv(keysPerTurn);
    int64_t all = turns.getHighest();
    Value endsHidden = isHidden(keyEnd - 1);
    if (all == 1 || matchPattern(endsHidden, m_Zero()))
      return turns;
    Value none = builder.emit(0), every = builder.emit(turns);
    IndexExpr searched =
        builder.bind(builder.select(endsHidden, every, none), all + 1);
    Values found = builder.loopUpTo(
        searched, {none}, [&](const IndexExpr &turn, Values last) {
          for (int64_t number = 0; number < shape.keysPerTrip; ++number)
            last[0] = builder.select(isHidden(getFirstKey(team, turn) + number),
                                     last[0], builder.emit(turn + 1));
          return last;
        });
    Value own =
        arith::IndexCastOp::create(builder, builder.getI32Type(), found[0]);
    Value count = arith::IndexCastOp::create(
        builder, builder.getIndexType(),
        team.join(arith::MaxSIOp::getOperationName(), {own})[0]);
    Value isEmpty = builder.isLess(builder.bind(count, all + 1), 1);
    return builder.bind(builder.select(isEmpty, every, count), all + 1);
  }

  Value computeScore(const IndexExpr &key) {
    Element score = getScore(key);
    const Contraction &scoring = attention.scoring;
    const LoopNest &nest = scoring.nest;
    Index loops = attention.getScoringLoops(score);
    Value product = reader.readInitial(nest.op, 0, loops);
    for (int64_t step = 0; step < shape.headSize; ++step) {
      nest.setLoops(loops, nest.serial, step);
      Value left = reader.evaluate(nest.op, scoring.rows.factor, loops);
      product = terms.multiplyAdd(
          left, reader.evaluate(nest.op, scoring.columns.factor, loops),
          product);
    }
    reader.provide(nest.op->getResult(0), product);
    Value value = read(score);
    if (value.getType().isF32())
      return value;
    return arith::ExtFOp::create(builder, builder.getF32Type(), value);
  }

  /// What to subtract from scores. While all are -inf, that would give NaN.
  Value getBase(Value maximum) {
    return builder.select(arith::CmpFOp::create(builder,
                                                arith::CmpFPredicate::OEQ,
                                                maximum, masked),
                          getFloat(0), maximum);
  }

  Value getPower(Value score, Value base) {
    return math::ExpOp::create(builder,
                               arith::SubFOp::create(builder, score, base));
  }

  void rescale(Values &sums, Value oldMaximum, Value base) {
    Value factor = getPower(oldMaximum, base);
    for (Value &sum : sums)
      sum = arith::MulFOp::create(builder, sum, factor);
  }

  Values addKeys(const IndexExpr &first, Values state) {
    Value oldMaximum = state.pop_back_val(), maximum = oldMaximum;
    Values scores;
    auto getKey = [&](int64_t number) {
      return (first + number).min(shape.keyCount - 1);
    };
    for (int64_t number = 0; number < shape.keysPerTrip; ++number) {
      Value score = computeScore(getKey(number));
      score =
          builder.select(builder.isLess(first + number, keyEnd), score, masked);
      // A NaN is passed over here, and reaches the sums through its power.
      maximum = builder.select(arith::CmpFOp::create(builder,
                                                     arith::CmpFPredicate::OGT,
                                                     score, maximum),
                               score, maximum);
      scores.push_back(score);
    }
    Value base = getBase(maximum);
    rescale(state, oldMaximum, base);
    for (auto [number, score] : llvm::enumerate(scores)) {
      Value power = getPower(score, base);
      state.back() = terms.add(state.back(), power);
      Value counts = builder.isLess(first + number, keyEnd);
      for (int64_t column = 0; column < shape.partSize; ++column) {
        Value value = terms.readFactor(attention.getValues(), batch,
                                       firstColumn + column, getKey(number));
        state[column] = terms.multiplyAdd(
            power, builder.select(counts, value, getFloat(0)), state[column]);
      }
    }
    state.push_back(maximum);
    return state;
  }

  ContractionTerms &terms;
  KernelBuilder &builder;
  ElementReader &reader;
  const Attention &attention;
  const AttentionShape &shape;
  IndexExpr batch, query, firstColumn;
  Value masked;
  IndexExpr keyEnd;
};
} // namespace

static void buildAttention(ContractionTerms &terms, const Attention &attention,
                           const AttentionShape &shape) {
  KernelBuilder &builder = terms.kernel.builder;
  SmallVector<int64_t> grid = {
      terms.batchCount, shape.valueSize / shape.partSize,
      llvm::divideCeilSigned(shape.queryCount, shape.lanes)};
  builder.launch(
      llvm::product_of(grid), shape.lanes * shape.teamSize,
      [&](const IndexExpr &workgroup, const IndexExpr &invocation) {
        Index place = builder.bindEach(workgroup, grid);
        Team team(builder, invocation, shape.lanes, shape.teamSize,
                  Team::Neighbours::Teams);
        IndexExpr query = place[2] * shape.lanes + team.number;
        QueryRow row(terms, attention, shape, place[0],
                     builder.bind(builder.emit(query.min(shape.queryCount - 1)),
                                  shape.queryCount),
                     place[1] * shape.partSize);
        Values sums = row.join(team, row.walkKeys(team));
        Value isFirstMember = builder.isLess(team.member, 1);
        builder.when(builder.both(isFirstMember,
                                  builder.isLess(query, shape.queryCount)),
                     [&] { row.store(sums); });
      });
}

namespace {
struct AttentionRules : ScheduleRules {
  SetVector<Operation *> claim(linalg::GenericOp op,
                               const Target &target) const override {
    std::optional<Attention> attention = Attention::match(op);
    if (!attention)
      return {};
    const LoopNest &nest = attention->mixing.nest;
    return nest.countIterations(nest.serial) <= getMaxReductionLength(target)
               ? attention->ops
               : SetVector<Operation *>();
  }

  /// Such as the scale of the keys, which would otherwise copy a whole cache.
  FusionRules getFusionRules() const override {
    return {.repeatsCheapWork = true};
  }

  bool suits(Block &body, const Target &target) const override {
    return followsLastReduction(body) && Attention::ofBody(body);
  }

  int64_t getMaxReductionLength(const Target &target) const override {
    return maxSerialIterations * getMaxTeamSize(target);
  }

  SmallVector<ConfigCandidate>
  listConfigs(KernelOp kernel, const Target &target) const override {
    Block &body = kernel.getBody().front();
    ContractionSpace space(body, target);
    AttentionShape shape(space, *Attention::ofBody(body));
    int64_t partSize = findDivisor(shape.valueSize, maxPartSize);
    int64_t keys = llvm::bit_floor(std::clamp<uint64_t>(
        maxTripTerms / (shape.headSize + partSize), 1, maxKeysPerTrip));
    bool isCpu = target.tiling == Tiling::Cpu;
    int64_t most = std::min<int64_t>(getMaxTeamSize(target), isCpu ? 8 : 128);
    int64_t teamSize = int64_t(llvm::PowerOf2Ceil(
        llvm::divideCeil(shape.keyCount, keys * maxSerialIterations)));
    most = std::max(most, teamSize);
    int64_t teams = std::min({shape.queryCount, most / teamSize, int64_t(32)});
    int64_t rows =
        space.batchCount * (shape.valueSize / partSize) * shape.queryCount;
    while (teams * teamSize * 2 <= most &&
           teamSize * keys * 4 <= shape.keyCount &&
           (isCpu || rows * teamSize < enoughAttentionInvocations))
      teamSize *= 2;
    Config config = {{"columns", partSize},
                     {"keys", keys},
                     {"team_size", teamSize},
                     {"teams", teams}};
    return {{config}};
  }

  void build(KernelContext &kernel, ConfigReader &config) const override {
    ContractionTerms terms(kernel);
    Attention attention = *Attention::ofBody(kernel.body);
    AttentionShape shape(terms, attention);
    int64_t most = kernel.builder.getTarget().maxInvocations;
    shape.partSize = config.read(
        "columns", {.most = maxPartSize, .divides = shape.valueSize});
    shape.keysPerTrip = config.read("keys", {maxKeysPerTrip});
    shape.teamSize =
        config.read("team_size", {.most = most, .isPowerOfTwo = true});
    shape.lanes = config.read("teams", {most / shape.teamSize});
    buildAttention(terms, attention, shape);
  }
};
} // namespace

const ScheduleRules &snug::getAttentionRules() {
  static const AttentionRules rules;
  return rules;
}
