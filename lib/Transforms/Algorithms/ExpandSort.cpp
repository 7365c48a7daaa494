//===- ExpandSort.cpp - Sorts and top-k as merges of records --------------===//
// A record holds an element's bits and its index, so ties are broken by index
// and no two records are equal. A sort orders short runs, and then merges
// them until one is left.
// Top-k finds the best of each chunk in one pass. The k best elements all lie
// in the k chunks with the best such records, so only those two short lists are
// sorted: about 2 sqrt(nk) elements, in merges that keep k of each run.
//===----------------------------------------------------------------------===//

#include "Expansions.h"

#include "snug/Analysis/Index/Reductions.h"

using namespace mlir;
using namespace snug;

/// Shorter chunks would save too little, and longer ones idle a GPU.
constexpr int64_t minChunk = 4, maxChunk = 256;
/// The lanes of a few of lavapipe's threads.
constexpr int64_t enoughCpuMerges = 128;

/// The shortest run that takes the fewest merges to reach `length`.
static int64_t chooseFirstRun(int64_t length) {
  int64_t run = length;
  while (run > maxRankedRun)
    run = llvm::divideCeilSigned(run, 2);
  return std::min<int64_t>(llvm::alignTo(run, 4), length);
}

namespace {
struct SortExpansion {
  int64_t getLength(Value tensor) const { return getShape(tensor)[axis]; }

  /// The records that `sweep` is to merge in `ways`, or the chunks that it is
  /// to take its elements from.
  struct Source {
    Value tensor;
    int64_t ways = 0;
    Value among = nullptr;
    int64_t chunk = 0;
  };

  int64_t getLength(const Source &source) const {
    return source.among ? getLength(source.among) * source.chunk
                        : getLength(source.tensor);
  }

  Value sweep(const Source &source, int64_t run, int64_t keep) {
    SmallVector<int64_t> shape = withLength(
        getShape(input), axis, countKept(getLength(source), run, keep));
    Type element = getElementTypeOrSelf(input);
    shape.push_back(countRecordWords(element));
    auto unlessZero = [&](int64_t number) {
      return number ? builder.getI64IntegerAttr(number) : nullptr;
    };
    return SortRunsOp::create(
        builder, RankedTensorType::get(shape, builder.getI32Type()), axis, run,
        keep, element, isDescending, isUnsigned, source.tensor, source.among,
        unlessZero(source.chunk), unlessZero(source.ways));
  }

  /// A merge of more parts saves a pass, but one invocation must do all of it.
  int64_t chooseWays(Value records, int64_t part, int64_t maxRun) const {
    int64_t run = part * maxMergedParts;
    int64_t count = countElements(records) / getShape(records).back();
    return target.tiling == Tiling::Cpu && getLength(records) > 2 * part &&
                   run <= std::min(maxRun, maxSerialIterations) &&
                   count / run >= enoughCpuMerges
               ? maxMergedParts
               : 2;
  }

  /// Records of the first `count` of `source`, or of each `maxRun` of it.
  Value sort(const Source &source, int64_t count, int64_t maxRun = INT64_MAX) {
    int64_t run = chooseFirstRun(std::min(getLength(source), maxRun));
    int64_t kept = std::min(run, count);
    Value records = sweep(source, run, kept);
    while (kept < getLength(records) && kept < maxRun) {
      int64_t ways = chooseWays(records, kept, maxRun);
      run = ways * kept;
      kept = std::min(run, count);
      records = sweep({records, ways}, run, kept);
    }
    return records;
  }

  Value select(int64_t count) {
    if (count == 1) {
      Value best = input;
      do
        best = sweep({best}, std::min(getLength(best), maxChunk), 1);
      while (getLength(best) > 1);
      return best;
    }
    int64_t chunk = std::min<int64_t>(
        llvm::bit_floor(uint64_t(std::sqrt(getLength(input) / count))),
        maxChunk);
    if (chunk < minChunk)
      return sort({input}, count);
    Value bestChunks = sort({sweep({input}, chunk, 1)}, count);
    return sort({.tensor = input, .among = bestChunks, .chunk = chunk}, count);
  }

  /// The `type` that `count` words of each record hold, from `first` on.
  Value unpack(Value records, int64_t first, int64_t count, Type type) {
    ArrayRef<int64_t> shape = getShape(records).drop_back();
    SmallVector<AffineMap> maps;
    for (int64_t word = first; word < first + count; ++word)
      maps.push_back(getWordMap(builder, shape.size(), shape.size(), word));
    return createElementwise(
        builder, shape, type, Tensors(count, records), maps,
        [&](ImplicitLocOpBuilder &body, ValueRange words) -> Value {
          ArithValue bits(body, words[0]);
          if (count == 2)
            bits = bits.resize(64) | ArithValue(body, words[1]).resize(64)
                                         << 32;
          if (type.isIndex())
            return bits.to<arith::IndexCastOp>(type);
          return bits.resize(type.getIntOrFloatBitWidth())
              .to<arith::BitcastOp>(type);
        });
  }

  /// The values and the indices that `op` gives.
  Tensors run(Operation *op) {
    Type element = getElementTypeOrSelf(input);
    if (element.isIndex())
      input = mapElements(builder, input, builder.getI64Type(),
                          [](ArithValue index) { return index.resize(64); });
    Value records = select(getLength(op->getResult(0)));
    int64_t words = getShape(records).back() - 1;
    return {unpack(records, 0, words, element),
            unpack(records, words, 1, getElementTypeOrSelf(op->getResult(1)))};
  }

  ImplicitLocOpBuilder &builder;
  const Target &target;
  Value input;
  uint64_t axis;
  bool isDescending = false, isUnsigned = false;
};
} // namespace

Tensors snug::expand(ImplicitLocOpBuilder &builder, SortOp op,
                     const Target &target) {
  return SortExpansion{builder,
                       target,
                       op.getInput(),
                       op.getAxis(),
                       op.getDescending(),
                       op.getIsUnsigned()}
      .run(op);
}

Tensors snug::expand(ImplicitLocOpBuilder &builder, TopKOp op,
                     const Target &target) {
  return SortExpansion{builder,           target,
                       op.getInput(),     op.getAxis(),
                       !op.getSmallest(), op.getIsUnsigned()}
      .run(op);
}

Value snug::sortKeys(ImplicitLocOpBuilder &builder, Value keys, unsigned axis,
                     int64_t run, const Target &target) {
  return SortExpansion{builder, target, keys, axis}.sort(
      {keys}, getShape(keys)[axis], run);
}
