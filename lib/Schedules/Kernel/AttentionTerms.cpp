//===- AttentionTerms.cpp - What all attention kernels compute ------------===//

#include "AttentionTerms.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

/// A bias this low swallows any product below 10^22 when the two are added, so
/// its key has a weight of exactly 0 beside any key with a higher bias.
constexpr double hidingBias = -1e30;
/// The power of anything lower is 0 in f32.
constexpr double leastExponent = -104;

AttentionSpace::AttentionSpace(Block &body)
    : attention(*Attention::ofBody(body)) {
  const LoopNest &mixing = attention.mixing.nest,
                 &scoring = attention.scoring.nest;
  batchCount = mixing.countIterations(attention.mixing.batch);
  queryCount = attention.getWeights().size;
  keyCount = mixing.countIterations(mixing.serial);
  headSize = scoring.countIterations(scoring.serial);
  valueSize = attention.getValues().size;
}

AttentionTerms::AttentionTerms(KernelContext &kernel, IndexExpr batch)
    : AttentionSpace(kernel.body), mixing(kernel), builder(kernel.builder),
      reader(kernel.reader), batch(std::move(batch)),
      keyEnd(attention.keyEnd
                 ? builder.bindClamped(reader.getScalar(attention.keyEnd),
                                       keyCount + 1)
                 : keyCount) {}

Value AttentionTerms::getFloat(float value) {
  return builder.getConstant(builder.getF32FloatAttr(value));
}

Value AttentionTerms::getLowest() {
  return getFloat(std::numeric_limits<float>::lowest());
}

Score AttentionTerms::getScore(const IndexExpr &query,
                               const IndexExpr &key) const {
  Element element = attention.getScore(mixing.getLoops(
      attention.getWeights(), batch, query, key.max(0).min(keyCount - 1)));
  return {element, attention.getScoringLoops(element)};
}

Value AttentionTerms::readInitial(const Score &score) {
  return reader.readInitial(attention.scoring.nest.op, 0, score.loops);
}

Value AttentionTerms::readFactor(const Contraction::Side &side,
                                 const Score &score, const IndexExpr &step) {
  const LoopNest &nest = attention.scoring.nest;
  Index loops = score.loops;
  nest.setLoops(loops, nest.serial, step);
  return reader.evaluate(nest.op, side.factor, loops);
}

Value AttentionTerms::read(Element element) {
  auto &[value, index] = element;
  if (isa<TensorType>(value.getType()))
    return reader.read(value, index);
  return reader.evaluate(
      dyn_cast<linalg::GenericOp>(value.getParentBlock()->getParentOp()), value,
      index);
}

Value AttentionTerms::finishScore(const Score &score, Value product) {
  reader.provide(attention.scoring.nest.op->getResult(0), product);
  Value value = read(score.element);
  if (value.getType().isF32())
    return value;
  return arith::ExtFOp::create(builder, builder.getF32Type(), value);
}

Value AttentionTerms::selectByKey(const IndexExpr &key, Value ifCounts,
                                  Value otherwise) {
  return builder.select(builder.isLess(key, keyEnd), ifCounts, otherwise);
}

Value AttentionTerms::readValue(const IndexExpr &key, const IndexExpr &column) {
  Value value = mixing.readFactor(attention.getValues(), batch, column,
                                  key.min(keyCount - 1));
  return builder.selectOften(builder.isLess(key, keyEnd), value, getFloat(0));
}

Value AttentionTerms::getPower(Value score, Value maximum) {
  // The difference of two finite numbers may be -inf, which a device need not
  // take the power of.
  ArithValue exponent =
      ArithValue(builder, score) - ArithValue(builder, maximum);
  return (exponent < leastExponent).select(0, exponent.apply<math::ExpOp>());
}

Value AttentionTerms::hides(const Mask &mask) {
  if (mask.kind == Mask::None)
    return builder.getZero(builder.getI1Type());
  if (mask.kind == Mask::Bias) {
    Value bias = read(mask.element);
    return builder.createOrFold<arith::CmpFOp>(
        arith::CmpFPredicate::OLE, bias,
        builder.getConstant(builder.getFloatAttr(bias.getType(), hidingBias)));
  }
  Value first = hides(mask.parts[0]), second = hides(mask.parts[1]);
  return mask.kind == Mask::Sum
             ? builder.createOrFold<arith::OrIOp>(first, second)
             : builder.select(read(mask.element), first, second);
}

Value AttentionTerms::isHidden(const IndexExpr &query, const IndexExpr &key) {
  Value hidden = hides(attention.findMask(getScore(query, key).element));
  return attention.keyEnd && !matchPattern(hidden, m_Zero())
             ? builder.createOrFold<arith::OrIOp>(
                   hidden, builder.isLess(keyEnd, key + 1))
             : hidden;
}

IndexExpr AttentionTerms::countTurns(
    Team &team, const Index &queries, int64_t keysPerTurn,
    function_ref<Index(const IndexExpr &)> listKeys, Team *together) {
  IndexExpr turns = (keyEnd + keysPerTurn - 1).floorDiv(keysPerTurn);
  int64_t all = turns.getHighest();
  Value endsHidden = builder.getConstant(builder.getBoolAttr(true));
  for (const IndexExpr &query : queries)
    endsHidden = builder.both(endsHidden, isHidden(query, keyEnd - 1));
  if (all == 1 || matchPattern(endsHidden, m_Zero()))
    return turns;

  Value none = builder.emit(0), every = builder.emit(turns);
  Values found = builder.loopUpTo(
      builder.bind(builder.select(endsHidden, every, none), all + 1),
      Values(queries.size(), none), [&](const IndexExpr &turn, Values lasts) {
        for (auto [query, last] : llvm::zip_equal(queries, lasts))
          for (const IndexExpr &key : listKeys(turn))
            last = builder.select(isHidden(query, key), last,
                                  builder.emit(turn + 1));
        return lasts;
      });
  auto joinMost = [&](Team &members, Values counts) {
    for (Value &count : counts)
      count = arith::IndexCastOp::create(builder, builder.getI32Type(), count);
    counts = members.join(arith::MaxSIOp::getOperationName(), counts);
    for (Value &count : counts)
      count =
          arith::IndexCastOp::create(builder, builder.getIndexType(), count);
    return counts;
  };
  // A row with no visible key takes all turns, since a finite bias then leaves
  // every key a weight.
  Value most = none;
  for (Value count : joinMost(team, found))
    most = builder.createOrFold<arith::MaxSIOp>(
        most, builder.select(ArithValue(builder, count) < 1, every, count));
  if (together && together->size > team.size)
    most = joinMost(*together, {most}).front();
  return builder.bind(most, all + 1);
}

Values AttentionTerms::walk(const IndexExpr &turns, const Values &state,
                            function_ref<Values(IndexExpr, Values)> takeTurn) {
  return turns.isConstant()
             ? builder.loop(turns.getConstant(), 1, state, takeTurn)
             : builder.loopUpTo(turns, state, takeTurn);
}

Value AttentionTerms::getScale(Value totalPower) {
  // The largest score has a power of 1, so only a masked row sums to 0.
  Value ofMaskedRow = getFloat(
      attention.zeroesMaskedRows ? 0 : std::numeric_limits<float>::quiet_NaN());
  if (attention.keyEnd)
    ofMaskedRow =
        builder.select(builder.isLess(0, keyEnd), ofMaskedRow, getFloat(0));
  return builder.select(
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, totalPower,
                            getFloat(0)),
      ofMaskedRow, arith::DivFOp::create(builder, getFloat(1), totalPower));
}

void AttentionTerms::store(const IndexExpr &query, const IndexExpr &column,
                           Value sum, Value scale) {
  bool isRow = attention.weightsAreRows;
  mixing.store(batch, isRow ? query : column, isRow ? column : query,
               arith::MulFOp::create(builder, sum, scale));
}
