//===- ExpandRandom.cpp - Random numbers as a formula of the index --------===//
// Philox4x32-10 (Salmon and others, 2011) gives each block of four elements
// four words. As a generic, it fuses into its readers and takes no memory, and
// the neighbours in one invocation share their block.
//===----------------------------------------------------------------------===//

#include "Expansions.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "snug/Transforms/Scalar/ArithComplex.h"

using namespace mlir;
using namespace snug;

using PhiloxWords = std::array<ArithValue, 4>;

static PhiloxWords computePhilox(ArithValue block, ArithValue seed,
                                 ArithValue counter) {
  ImplicitLocOpBuilder &builder = block.getBuilder();
  PhiloxWords words = {block, block.like(0), counter.resize(32),
                       (counter >> 32).resize(32)};
  ArithValue lowKey = seed.resize(32), highKey = (seed >> 32).resize(32);
  for (int round = 0; round < 10; ++round) {
    auto first = arith::MulUIExtendedOp::create(builder, words[0],
                                                block.like(0xD2511F53));
    auto second = arith::MulUIExtendedOp::create(builder, words[2],
                                                 block.like(0xCD9E8D57));
    words = {ArithValue(builder, second.getHigh()) ^ words[1] ^ lowKey,
             ArithValue(builder, second.getLow()),
             ArithValue(builder, first.getHigh()) ^ words[3] ^ highKey,
             ArithValue(builder, first.getLow())};
    lowKey = lowKey + 0x9E3779B9;
    highKey = highKey + 0xBB67AE85;
  }
  return words;
}

static ArithValue drawNumber(Distribution distribution,
                             const PhiloxWords &words, ArithValue lane) {
  Type f32 = lane.getBuilder().getF32Type();
  ArithValue first = (lane < 2).select(words[0], words[2]);
  ArithValue second = (lane < 2).select(words[1], words[3]);
  ArithValue isEven = (lane & 1).equals(0);
  if (distribution == Distribution::Uniform)
    return (isEven.select(first, second) >> 8).to<arith::SIToFPOp>(f32) *
           0x1p-24;
  // Box and Muller's pair, from a number that is never 0.
  ArithValue share = ((first >> 1) | 1).to<arith::SIToFPOp>(f32) * 0x1p-31;
  ArithValue radius = (share.apply<math::LogOp>() * -2)
                          .apply<math::AbsFOp>()
                          .apply<math::SqrtOp>();
  ArithComplex direction = computeUnitRoot(second >> 8, 1 << 24, f32);
  return radius * isEven.select(direction.real, -direction.imaginary);
}

Tensors snug::expand(ImplicitLocOpBuilder &builder, RandomOp op) {
  Value generator = op.getGenerator();
  Value next = mapElements(
      builder, generator, builder.getI64Type(), [](ArithValue word) {
        return word + getLoopIndex(word.getBuilder(), 0).resize(64);
      });
  int64_t count = countElements(op.getValues());
  if (count == 0)
    return {createEmptyLike(builder, op.getValues()), next};

  int64_t blocks = llvm::divideCeil(count, 4);
  Value numbers = createElementwise(
      builder, {blocks, 4}, builder.getF32Type(), {generator, generator},
      {getWordMap(builder, 2, 0, 0), getWordMap(builder, 2, 0, 1)},
      [&](ImplicitLocOpBuilder &body, ValueRange state) -> Value {
        PhiloxWords words = computePhilox(getLoopIndex(body, 0),
                                          {body, state[0]}, {body, state[1]});
        return drawNumber(op.getDistribution(), words, getLoopIndex(body, 1));
      });
  numbers = createReshape(builder, op.getLoc(), numbers, blocks * 4);
  return {createReshape(builder, op.getLoc(),
                        sliceAxis(builder, numbers, 0, 0, count),
                        getShape(op.getValues())),
          next};
}
