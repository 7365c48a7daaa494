//===- SortSchedule.cpp - Pick, rank or merge the records of each run -----===//
// An invocation finds the best record of a run; or ranks a short run in
// registers; or makes `span` records of a merge, whose start in the two halves
// it finds by bisection. Records are compared by an integer key that is
// computed from their bits, so the elements come out exactly as they went in.
//===----------------------------------------------------------------------===//

#include "Kernel/Sweeps.h"

using namespace mlir;
using namespace snug;

namespace {
struct Record {
  static Record from(KernelBuilder &builder, ArrayRef<Value> values) {
    return {{builder, values[0]}, {builder, values[1]}, {builder, values[2]}};
  }
  Values flatten() const { return {key, bits, index}; }

  ArithValue precedes(const Record &other) const {
    return (key < other.key) | (key.equals(other.key) & (index < other.index));
  }
  Record replaceIf(ArithValue condition, const Record &other) const {
    return {condition.select(other.key, key),
            condition.select(other.bits, bits),
            condition.select(other.index, index)};
  }

  /// `bits` is the element, extended with zeros to 32 or 64 bits.
  ArithValue key, bits, index;
};

/// The first record that is left of a sorted part.
struct Head {
  static Head from(KernelBuilder &builder, ArrayRef<Value> values) {
    return {Record::from(builder, values), {builder, values[3]}};
  }
  Values flatten() const {
    return {record.key, record.bits, record.index, place};
  }

  Head replaceIf(ArithValue condition, const Head &other) const {
    return {record.replaceIf(condition, other.record),
            condition.select(other.place, place)};
  }

  Record record;
  ArithValue place;
};

class RunSorter {
public:
  RunSorter(KernelContext &kernel, SortRunsOp op, Index line, int64_t width)
      : kernel(kernel), builder(kernel.builder), op(op), line(std::move(line)),
        axis(op.getAxis()), length(op.getLength()), run(op.getRun()),
        keep(op.getKeep()), width(width),
        elementBits(op.getElement().getIntOrFloatBitWidth()),
        wordBits(elementBits > 32 ? 64 : 32),
        isUnsigned(op.getIsUnsigned() || elementBits == 1) {}

  void pickBest(const IndexExpr &number) {
    Values best = builder.loop(
        run, width, getLast().flatten(),
        [&](const IndexExpr &step, const Values &state) {
          Record known = Record::from(builder, state);
          Record next = read(number * run + step);
          return known.replaceIf(next.precedes(known), next).flatten();
        });
    store(number, Record::from(builder, best));
  }

  void rank(const IndexExpr &number) {
    SmallVector<Record> records;
    for (int64_t step = 0; step < run; ++step)
      records.push_back(read(number * run + step));
    SmallVector<ArithValue> ranks;
    for (int64_t step = 0; step < run; ++step)
      ranks.push_back(emitI32(builder, step));
    bool isInIndexOrder = !op.getAmong() && !op.takesRecords();
    for (int64_t later = 1; later < run; ++later) {
      for (int64_t earlier = 0; earlier < later; ++earlier) {
        ArithValue passes =
            (isInIndexOrder ? records[later].key < records[earlier].key
                            : records[later].precedes(records[earlier]))
                .resize(32);
        ranks[earlier] = ranks[earlier] + passes;
        ranks[later] = ranks[later] - passes;
      }
    }
    for (auto [record, place] : llvm::zip_equal(records, ranks))
      storeIfKept(number, bindPosition(builder, place, run), record);
  }

  /// Makes `span` records of the merged run `number`, from `first` on. Only a
  /// merge of two parts can start past its beginning.
  void merge(const IndexExpr &number, const IndexExpr &first, int64_t span) {
    int64_t ways = *op.getWays();
    ArithValues bounds;
    for (int64_t way = 0; way <= ways; ++way)
      bounds.push_back(
          emitI32(builder, (number * run + way * (run / ways)).min(length)));
    ArithValues starts(bounds.begin(), bounds.end() - 1);
    if (span < keep) {
      ArithValue sum = bounds[0] + bounds[1] + emitI32(builder, first);
      starts[0] = bisect(bounds[0], bounds[1], bounds[2], sum);
      starts[1] = sum - starts[0];
    }

    Values state;
    for (int64_t way = 0; way < ways; ++way)
      state.append(readHead(starts[way], bounds[way + 1]).flatten());
    builder.loop(span, 1, state, [&](const IndexExpr &step, const Values &now) {
      SmallVector<Head> heads;
      for (int64_t way = 0; way < ways; ++way)
        heads.push_back(Head::from(builder, ArrayRef(now).slice(way * 4)));
      Head best = heads[0];
      ArithValue bestWay = bounds[0].like(0), end = bounds[1];
      for (int64_t way = 1; way < ways; ++way) {
        ArithValue leads = heads[way].record.precedes(best.record);
        best = best.replaceIf(leads, heads[way]);
        bestWay = leads.select(way, bestWay);
        end = leads.select(bounds[way + 1], end);
      }
      storeIfKept(number, first + step, best.record);
      Head next = readHead(best.place + 1, end);
      Values later;
      for (auto [way, head] : llvm::enumerate(heads))
        later.append(head.replaceIf(bestWay.equals(way), next).flatten());
      return later;
    });
  }

private:
  /// The first place in the left half whose record comes after that just before
  /// its partner in the right half. The places of partners add up to `sum`.
  ArithValue bisect(ArithValue start, ArithValue middle, ArithValue end,
                    ArithValue sum) {
    Values bounds = builder.loop(
        llvm::bit_width<uint64_t>(std::min(run / 2, keep)), 1,
        {start.apply<arith::MaxSIOp>(sum - end),
         middle.apply<arith::MinSIOp>(sum - middle)},
        [&](const IndexExpr &, const Values &known) -> Values {
          ArithValue low(builder, known[0]), high(builder, known[1]);
          ArithValue probe = (low + high) >> 1;
          Record own = read(probe);
          ArithValue isTaken =
              (low < high) & ~read(sum - probe - 1).precedes(own);
          return {isTaken.select(probe + 1, low), isTaken.select(high, probe)};
        });
    return {builder, bounds[0]};
  }

  Record createRecord(ArithValue bits, ArithValue index) {
    unsigned spare = wordBits - elementBits;
    uint64_t sign = uint64_t(1) << (wordBits - 1);
    ArithValue key = spare ? bits << spare : bits;
    if (auto real = dyn_cast<FloatType>(op.getElement())) {
      ArithValue magnitude = key & (sign - 1);
      uint64_t infinity = getInfinityBits(real, /*isNegative=*/false) << spare;
      key = (magnitude > infinity)
                .select(sign - 1, (key < 0).select(-magnitude, magnitude));
    } else if (isUnsigned) {
      key = key ^ sign;
    }
    return {op.getDescending() ? ~key : key, bits, index};
  }

  static uint64_t getInfinityBits(FloatType type, bool isNegative) {
    return APFloat::getInf(type.getFloatSemantics(), isNegative)
        .bitcastToAPInt()
        .getZExtValue();
  }

  /// A record that comes after every real one.
  Record getLast() {
    uint64_t sign = uint64_t(1) << (elementBits - 1);
    uint64_t bits = isUnsigned ? sign | (sign - 1) : sign - 1;
    if (auto real = dyn_cast<FloatType>(op.getElement());
        real && op.getDescending())
      bits = getInfinityBits(real, /*isNegative=*/true);
    else if (op.getDescending())
      bits = isUnsigned ? 0 : sign;
    ArithValue zero(builder, builder.getZero(builder.getIntegerType(wordBits)));
    return createRecord(zero.like(bits), emitI32(builder, INT32_MAX));
  }

  ArithValue readWord(Value records, const IndexExpr &position, int64_t word) {
    return {builder,
            kernel.reader.read(records,
                               addWord(moveAlong(line, axis, position), word))};
  }

  Record readRecord(const IndexExpr &position) {
    ArithValue bits = readWord(op.getInput(), position, 0);
    if (wordBits == 64)
      bits = bits.resize(64) | readWord(op.getInput(), position, 1).resize(64)
                                   << 32;
    return createRecord(bits, readWord(op.getInput(), position, wordBits / 32));
  }

  Record readElement(const IndexExpr &position) {
    Value bits = builder.createOrFold<arith::BitcastOp>(
        builder.getIntegerType(elementBits),
        kernel.reader.read(op.getInput(), moveAlong(line, axis, position)));
    return createRecord(ArithValue(builder, bits).resize(wordBits),
                        emitI32(builder, position));
  }

  /// Any record will do for a place past the end.
  Record read(ArithValue place) {
    return readRecord(bindPosition(builder, place, length));
  }

  Head readHead(ArithValue place, ArithValue end) {
    return {getLast().replaceIf(place < end, read(place)), place};
  }

  /// Gives the last record for a position past the end.
  Record read(IndexExpr position) {
    Value exists = builder.isLess(position, length);
    int64_t inputLength = getShape(op.getInput())[axis];
    if (op.getAmong()) {
      int64_t chunk = *op.getChunk();
      position = position.min(length - 1);
      ArithValue member =
          readWord(op.getAmong(), position.floorDiv(chunk), wordBits / 32);
      position = bindPosition(builder, member.apply<arith::DivUIOp>(chunk),
                              llvm::divideCeilSigned(inputLength, chunk)) *
                     chunk +
                 position.mod(chunk);
      exists = builder.both(exists, builder.isLess(position, inputLength));
    }
    position = position.floorDiv(width).min(inputLength / width - 1) * width +
               position.mod(width);
    Record record =
        op.takesRecords() ? readRecord(position) : readElement(position);
    return getLast().replaceIf({builder, exists}, record);
  }

  void store(const IndexExpr &position, const Record &record) {
    Values words = {record.bits.resize(32)};
    if (wordBits == 64)
      words.push_back((record.bits >> 32).resize(32));
    words.push_back(record.index);
    for (auto [number, word] : llvm::enumerate(words))
      kernel.buffers.store(kernel.body.getNumArguments(),
                           addWord(moveAlong(line, axis, position), number),
                           word);
  }

  void storeIfKept(const IndexExpr &number, const IndexExpr &place,
                   const Record &record) {
    IndexExpr position = number * keep + place;
    Value isKept = builder.isLess(place, keep);
    builder.when(
        builder.both(isKept, builder.isLess(position, getShape(op)[axis])),
        [&] { store(position, record); });
  }

  KernelContext &kernel;
  KernelBuilder &builder;
  SortRunsOp op;
  Index line;
  unsigned axis;
  int64_t length, run, keep, width;
  unsigned elementBits, wordBits;
  bool isUnsigned;
};

class SortRules : public SweepRules<SortRunsOp> {
  bool canRun(SortRunsOp op) const override {
    if (int64_t ways = op.getWays().value_or(0))
      return ways == 2 || (ways <= maxMergedParts &&
                           int64_t(op.getKeep()) <= maxSerialIterations);
    return int64_t(op.getRun()) <=
           (op.getKeep() == 1 ? maxSerialIterations : maxRankedRun);
  }

  Config chooseConfig(SortRunsOp op, const Target &target) const override {
    if (!op.getWays())
      return {{"width", op.takesRecords() || op.getAmong()
                            ? 1
                            : chooseWidth(op.getInput(), op.getAxis(),
                                          op.getRun(), target)}};
    // A longer span shares its bisection among more records, and lets a CPU
    // fetch ahead, but leaves fewer invocations.
    uint64_t most = target.tiling == Tiling::Cpu ? 2048 : 32;
    uint64_t parts =
        op.getWays() == 2 ? llvm::divideCeil(op.getKeep(), most) : 1;
    return {{"span", llvm::divideCeil(op.getKeep(), parts)}};
  }

  void buildSweep(KernelContext &kernel, SortRunsOp op,
                  ConfigReader &config) const override {
    unsigned axis = op.getAxis();
    int64_t runs = llvm::divideCeil(op.getLength(), op.getRun());
    int64_t width = 1, span = op.getKeep();
    if (op.getWays())
      span = config.read("span", {.most = std::min(span, maxSerialIterations),
                                  .least = op.getWays() == 2 ? 1 : span});
    else
      width = config.read("width", {.most = maxSweepWidth,
                                    .divides = getShape(op.getInput())[axis]});
    int64_t parts = llvm::divideCeil(op.getKeep(), span);
    launchOver(kernel, config,
               withLength(getShape(op).drop_back(), axis, runs * parts),
               [&](const Index &index) {
                 RunSorter sorter(kernel, op, index, width);
                 Index place =
                     kernel.builder.bindEach(index[axis], {runs, parts});
                 if (op.getWays())
                   sorter.merge(place[0], place[1] * span, span);
                 else if (op.getKeep() == 1)
                   sorter.pickBest(place[0]);
                 else
                   sorter.rank(place[0]);
               });
  }
};
} // namespace

const ScheduleRules &snug::getSortRules() {
  static const SortRules rules;
  return rules;
}
