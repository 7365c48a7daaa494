//===- QueryBlocks.cpp - Attention for a GPU ------------------------------===//
// A team takes a few queries through the keys, a block at a time. First each
// member scores a few keys, in a loop along the head, and leaves their powers
// in shared memory. Then each sums a few columns of the values. So no
// invocation ever holds a whole head. Where a workgroup has several teams, it
// stages the keys and the values for all of them. Work past an end is clamped
// and dropped, and all teams take equally many blocks, so all invocations reach
// all barriers.
//===----------------------------------------------------------------------===//

#include "AttentionTerms.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace snug;

/// The words that one trip of an inner loop loads, to have several in flight.
constexpr int64_t tripWords = 24;

/// The neighbours that one access moves.
static int64_t getWidth(int64_t length) { return std::gcd(length, 4); }

/// An odd number of accesses, so that neighbouring rows use other banks.
static int64_t getPitch(int64_t depth) {
  return (depth / getWidth(depth) | 1) * getWidth(depth);
}

int64_t QueryBlocks::countColumns(const AttentionSpace &space) const {
  return int64_t(llvm::alignTo(llvm::divideCeil(space.valueSize, spread),
                               getWidth(space.valueSize)));
}

int64_t QueryBlocks::getDepth(const AttentionSpace &space) const {
  if (stagedWords == 0)
    return space.headSize;
  int64_t width = getWidth(space.headSize);
  return width * findDivisor(space.headSize / width,
                             std::max<int64_t>(
                                 stagedWords / getBlockKeys() / width, 1));
}

int64_t QueryBlocks::getSliceKeys(const AttentionSpace &space) const {
  if (stagedWords == 0)
    return getBlockKeys();
  return std::clamp<int64_t>(
      llvm::bit_floor(uint64_t(stagedWords / space.valueSize)), getKeyGroups(),
      getBlockKeys());
}

static int64_t countStagedWords(const QueryBlocks &shape,
                                const AttentionSpace &space) {
  if (shape.stagedWords == 0)
    return 0;
  return std::max(shape.getBlockKeys() * getPitch(shape.getDepth(space)),
                  shape.getSliceKeys(space) * space.valueSize);
}

static int64_t getPowersPitch(const QueryBlocks &shape) {
  return getPitch(shape.getBlockKeys() * shape.queries);
}

static int64_t countStepsPerTrip(const QueryBlocks &shape, int64_t depth) {
  int64_t width = getWidth(depth);
  return width *
         findDivisor(depth / width,
                     std::max<int64_t>(
                         tripWords / width / (shape.queries + shape.keys), 1));
}

static int64_t countKeysPerTrip(const QueryBlocks &shape,
                                const AttentionSpace &space) {
  return int64_t(llvm::bit_floor(std::max<uint64_t>(
      tripWords / (shape.queries + shape.countColumns(space)), 1)));
}

int64_t QueryBlocks::countSharedBytes(const AttentionSpace &space) const {
  // Joins of floats share their memory, and those of turns have their own.
  int64_t joined =
      std::min(getKeyGroups() == 1 ? queries : Team::maxBatch, Team::maxBatch) +
      queries;
  return int64_t(sizeof(float)) *
         (countStagedWords(*this, space) + teams * getPowersPitch(*this) +
          joined * getInvocations());
}

int64_t QueryBlocks::countStages(const AttentionSpace &space) const {
  return space.headSize / getDepth(space) +
         getBlockKeys() / getSliceKeys(space);
}

int64_t QueryBlocks::countTrips(const AttentionSpace &space) const {
  int64_t staging = stagedWords == 0
                        ? 0
                        : getBlockKeys() * (space.headSize + space.valueSize) /
                              getInvocations();
  return space.headSize / countStepsPerTrip(*this, getDepth(space)) +
         getBlockKeys() / getKeyGroups() / countKeysPerTrip(*this, space) +
         staging + 4 * countStages(space) + 4;
}

namespace {
/// What an invocation carries from block to block, for each of its queries.
struct Running {
  static Running unpack(ArrayRef<Value> state, size_t queries) {
    return {Values(state.take_front(queries)),
            Values(state.slice(queries, queries)),
            Values(state.drop_front(2 * queries))};
  }
  Values pack() const {
    return llvm::to_vector_of<Value>(
        llvm::concat<const Value>(maxima, totals, sums));
  }

  /// The totals are the powers of this member's keys alone.
  Values maxima, totals, sums;
};

class QueryBlock {
public:
  QueryBlock(AttentionTerms &terms, const QueryBlocks &shape,
             const IndexExpr &block, const IndexExpr &invocation)
      : terms(terms), builder(terms.builder), shape(shape),
        invocation(invocation), team(builder, invocation, shape.teams,
                                     shape.teamSize, Team::Neighbours::Members),
        keyGroups(builder, invocation, shape.getInvocations(),
                  shape.getKeyGroups(), shape.spread),
        firstQuery((block * shape.teams + team.number) * shape.queries),
        columnCount(shape.countColumns(terms)),
        powers(builder.allocateShared(shape.teams * getPowersPitch(shape),
                                      builder.getF32Type())) {
    for (int64_t number = 0; number < shape.queries; ++number)
      queries.push_back(builder.bind(
          builder.emit((firstQuery + number).min(terms.queryCount - 1)),
          terms.queryCount));
    if (shape.stagedWords == 0)
      return;
    staged = builder.allocateShared(countStagedWords(shape, terms),
                                    builder.getF32Type());
    stagedSide = findKeySide();
  }

  void build() {
    Team everyone(builder, invocation, 1, shape.getInvocations(),
                  Team::Neighbours::Members);
    IndexExpr turns = terms.countTurns(
        team, queries, shape.getBlockKeys(),
        [&](const IndexExpr &turn) { return listKeys(turn); }, &everyone);
    Value zero = terms.getFloat(0);
    Running start{Values(shape.queries, terms.getLowest()),
                  Values(shape.queries, zero),
                  Values(shape.queries * columnCount, zero)};
    Values state = terms.walk(
        turns, start.pack(), [&](const IndexExpr &turn, const Values &carried) {
          Running running = Running::unpack(carried, shape.queries);
          sharePowers(turn, computeScores(turn), running);
          running.sums = addValues(turn, running.sums);
          return running.pack();
        });
    store(Running::unpack(state, shape.queries));
  }

private:
  /// The side of the scores' product that all queries share, if there is one.
  const Contraction::Side *findKeySide() {
    IndexExpr key = builder.bind(builder.emit(0), terms.keyCount);
    const Contraction &scoring = terms.attention.scoring;
    linalg::GenericOp op = scoring.nest.op;
    for (const Contraction::Side *side : {&scoring.columns, &scoring.rows}) {
      auto locate = [&](const IndexExpr &query) {
        return applyMap(op.getMatchingIndexingMap(side->operand),
                        terms.getScore(query, key).loops);
      };
      if (locate(builder.bind(builder.emit(0), terms.queryCount)) == locate(0))
        return side;
    }
    return nullptr;
  }

  IndexExpr getKeyInBlock(int64_t number) const {
    return team.member + number * shape.teamSize;
  }

  Index listKeys(const IndexExpr &turn) const {
    Index keys;
    for (int64_t number = 0; number < shape.keys; ++number)
      keys.push_back(turn * shape.getBlockKeys() + getKeyInBlock(number));
    return keys;
  }

  /// Which run of neighbours this member's `number`th column lies in.
  IndexExpr getRun(int64_t number) const {
    return team.member.mod(shape.spread) +
           number / getWidth(terms.valueSize) * shape.spread;
  }

  IndexExpr getColumn(int64_t number) const {
    int64_t width = getWidth(terms.valueSize);
    return getRun(number).min(terms.valueSize / width - 1) * width +
           number % width;
  }

  IndexExpr getPowerSlot(const IndexExpr &keyInBlock, int64_t query) const {
    return team.number * getPowersPitch(shape) + keyInBlock * shape.queries +
           query;
  }

  Value load(Value shared, const IndexExpr &slot) {
    return memref::LoadOp::create(builder, shared, builder.emit(slot));
  }

  /// The workgroup replaces what is staged by `rows` rows of `length`.
  void stage(int64_t rows, int64_t length, int64_t pitch,
             function_ref<Value(IndexExpr row, IndexExpr place)> read) {
    int64_t width = getWidth(length), runs = rows * length / width;
    builder.barrier();
    builder.loop(
        llvm::divideCeilSigned(runs, shape.getInvocations()), 2, {},
        [&](const IndexExpr &trip, const Values &) {
          IndexExpr run = trip * shape.getInvocations() + invocation;
          builder.when(builder.isLess(run, runs), [&] {
            Index start =
                builder.bindEach(run.min(runs - 1), {rows, length / width});
            for (int64_t lane = 0; lane < width; ++lane) {
              IndexExpr place = start[1] * width + lane;
              Value element = read(start[0], place);
              memref::StoreOp::create(builder, element, staged,
                                      builder.emit(start[0] * pitch + place));
            }
          });
          return Values();
        });
    builder.barrier();
  }

  /// By query, and then by key.
  Values computeScores(const IndexExpr &turn) {
    SmallVector<Score> scores;
    Values products;
    for (const IndexExpr &query : queries)
      for (const IndexExpr &key : listKeys(turn))
        products.push_back(
            terms.readInitial(scores.emplace_back(terms.getScore(query, key))));

    const Contraction &scoring = terms.attention.scoring;
    int64_t depth = stagedSide ? shape.getDepth(terms) : terms.headSize;
    auto addStep = [&](const IndexExpr &first, const IndexExpr &step,
                       Values sums) {
      Values fromStage;
      for (int64_t key = 0; stagedSide && key < shape.keys; ++key)
        fromStage.push_back(
            load(staged, getKeyInBlock(key) * getPitch(depth) + step));
      for (auto [number, score, sum] : llvm::enumerate(scores, sums)) {
        auto read = [&](const Contraction::Side &side) {
          return &side == stagedSide
                     ? fromStage[number % shape.keys]
                     : terms.readFactor(side, score, first + step);
        };
        Value left = read(scoring.rows);
        sum = terms.mixing.multiplyAdd(left, read(scoring.columns), sum);
      }
      return sums;
    };
    products = builder.loop(
        terms.headSize / depth, 1, products,
        [&](const IndexExpr &part, const Values &sums) {
          if (stagedSide)
            stage(shape.getBlockKeys(), depth, getPitch(depth),
                  [&](const IndexExpr &key, const IndexExpr &step) {
                    return terms.readFactor(
                        *stagedSide,
                        terms.getScore(0, turn * shape.getBlockKeys() + key),
                        part * depth + step);
                  });
          return builder.loop(depth, countStepsPerTrip(shape, depth), sums,
                              [&](const IndexExpr &step, Values running) {
                                return addStep(part * depth, step,
                                               std::move(running));
                              });
        });
    for (auto [score, product] : llvm::zip_equal(scores, products))
      product = terms.finishScore(score, product);
    return products;
  }

  /// Raises the maxima, and leaves the block's powers in shared memory.
  void sharePowers(const IndexExpr &turn, const Values &scores,
                   Running &running) {
    Index keys = listKeys(turn);
    Values maxima = running.maxima;
    for (auto [number, score] : llvm::enumerate(scores)) {
      Value &maximum = maxima[number / shape.keys];
      maximum = arith::MaximumFOp::create(
          builder, maximum,
          terms.selectByKey(keys[number % shape.keys], score, maximum));
    }
    // Its barrier also ends the reading of the last block's powers.
    maxima = team.join(arith::MaximumFOp::getOperationName(), maxima);

    for (int64_t query = 0; query < shape.queries; ++query) {
      Value factor = terms.getPower(running.maxima[query], maxima[query]);
      for (Value &sum : MutableArrayRef(running.sums)
                            .slice(query * columnCount, columnCount))
        sum = arith::MulFOp::create(builder, sum, factor);
      Value &total = running.totals[query];
      total = arith::MulFOp::create(builder, total, factor);
      for (int64_t key = 0; key < shape.keys; ++key) {
        Value power = terms.selectByKey(
            keys[key],
            terms.getPower(scores[query * shape.keys + key], maxima[query]),
            terms.getFloat(0));
        total = terms.mixing.add(total, power);
        memref::StoreOp::create(
            builder, power, powers,
            builder.emit(getPowerSlot(getKeyInBlock(key), query)));
      }
    }
    running.maxima = maxima;
  }

  Values addValues(const IndexExpr &turn, const Values &start) {
    int64_t sliceKeys = shape.getSliceKeys(terms);
    auto addSlice = [&](const IndexExpr &slice, const Values &sliceStart) {
      IndexExpr firstKey = turn * shape.getBlockKeys() + slice * sliceKeys;
      if (staged)
        stage(sliceKeys, terms.valueSize, terms.valueSize,
              [&](const IndexExpr &key, const IndexExpr &column) {
                return terms.readValue(firstKey + key, column);
              });
      else
        builder.barrier();
      return builder.loop(
          sliceKeys / keyGroups.size, countKeysPerTrip(shape, terms),
          sliceStart, [&](const IndexExpr &step, Values sums) {
            IndexExpr key = step * keyGroups.size + keyGroups.member;
            Values weights;
            for (int64_t query = 0; query < shape.queries; ++query)
              weights.push_back(
                  load(powers, getPowerSlot(slice * sliceKeys + key, query)));
            for (int64_t number = 0; number < columnCount; ++number) {
              IndexExpr column = getColumn(number);
              Value value = staged
                                ? load(staged, key * terms.valueSize + column)
                                : terms.readValue(firstKey + key, column);
              for (auto [query, weight] : llvm::enumerate(weights)) {
                Value &sum = sums[query * columnCount + number];
                sum = terms.mixing.multiplyAdd(weight, value, sum);
              }
            }
            return sums;
          });
    };
    return builder.loop(shape.getBlockKeys() / sliceKeys, 1, start, addSlice);
  }

  void store(const Running &running) {
    StringRef addition = arith::AddFOp::getOperationName();
    Values totals = team.join(addition, running.totals);
    Values sums = keyGroups.join(addition, running.sums);
    int64_t width = getWidth(terms.valueSize);
    Value isFirstGroup = builder.isLess(keyGroups.member, 1);
    for (int64_t query = 0; query < shape.queries; ++query) {
      Value scale = terms.getScale(totals[query]);
      Value hasRow = builder.both(
          isFirstGroup, builder.isLess(firstQuery + query, terms.queryCount));
      for (int64_t first = 0; first < columnCount; first += width) {
        Value hasRun = builder.isLess(getRun(first), terms.valueSize / width);
        builder.when(builder.both(hasRow, hasRun), [&] {
          for (int64_t number = first; number < first + width; ++number)
            terms.store(queries[query], getColumn(number),
                        sums[query * columnCount + number], scale);
        });
      }
    }
  }

  AttentionTerms &terms;
  KernelBuilder &builder;
  const QueryBlocks &shape;
  IndexExpr invocation;
  Team team, keyGroups;
  IndexExpr firstQuery;
  /// Those past the last stand for the last.
  Index queries;
  int64_t columnCount;
  Value powers, staged;
  const Contraction::Side *stagedSide = nullptr;
};
} // namespace

void snug::buildQueryBlocks(KernelContext &kernel, const QueryBlocks &shape) {
  KernelBuilder &builder = kernel.builder;
  builder.forbidUnrolling();
  AttentionSpace space(kernel.body);
  SmallVector<int64_t> grid = {
      space.batchCount,
      llvm::divideCeilSigned(space.queryCount, shape.teams * shape.queries)};
  builder.launch(llvm::product_of(grid), shape.getInvocations(),
                 [&](const IndexExpr &workgroup, const IndexExpr &invocation) {
                   Index place = builder.bindEach(workgroup, grid);
                   AttentionTerms terms(kernel, place[0]);
                   QueryBlock(terms, shape, place[1], invocation).build();
                 });
}
