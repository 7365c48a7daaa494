//===- ScatterSchedule.cpp - Apply updates in place, in their order -------===//
// An invocation walks the updates of `width` neighbouring lines that share
// their indices. If the indices are sorted, there is an invocation for each
// update instead, and one in each group of equal indices does that group's
// work. Either way no two invocations touch the same element.
//===----------------------------------------------------------------------===//

#include "Kernel/Sweeps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace snug;

constexpr int64_t updatesPerTrip = 8;
/// Up to so many lines would keep only one or two of lavapipe's threads busy.
constexpr int64_t maxLoneLines = 32;
/// A walk of this many updates makes up for a workgroup of its own.
constexpr int64_t minLoneUpdates = 1024;

static int64_t countUpdates(ApplyUpdatesOp op) {
  return getShape(op.getIndices())[op.getAxis()];
}

namespace {
class UpdateApplier {
public:
  /// `line` counts groups of `width` in its last dimension.
  UpdateApplier(KernelContext &kernel, ApplyUpdatesOp op, Index line,
                int64_t width)
      : kernel(kernel), builder(kernel.builder), op(op), line(std::move(line)),
        axis(op.getAxis()), count(countUpdates(op)), width(width) {}

  /// A trip loads the old elements of all its `steps` before it stores any, so
  /// that their misses in the cache overlap.
  void walkLine(int64_t steps) {
    builder.loop(
        count / steps, 1, {}, [&](const IndexExpr &trip, const Values &) {
          SmallVector<Place> places;
          for (int64_t step = 0; step < steps; ++step)
            places.push_back(findPlace(readIndex(trip * steps + step)));
          SmallVector<Values> elements;
          for (const Place &place : places)
            elements.push_back(readOld(place));
          for (int64_t step = 0; step < steps; ++step) {
            for (int64_t earlier = 0; earlier < step; ++earlier)
              for (auto [old, newer] :
                   llvm::zip(elements[step], elements[earlier]))
                old = builder.select(
                    places[step].index.equals(places[earlier].index), newer,
                    old);
            elements[step] = combine(elements[step], trip * steps + step);
          }
          for (auto [place, lanes] : llvm::zip_equal(places, elements))
            store(place, lanes);
          return Values();
        });
  }

  void applyGroup() {
    IndexExpr own = line[axis];
    ArithValue index = readIndex(own);
    // The last of a group overwrites; the first combines them all.
    bool overwrites = op.getCombiner().empty();
    IndexExpr other = own + (overwrites ? 1 : -1);
    ArithValue hasOther(builder, builder.isWithin(other, count));
    ArithValue isShared =
        hasOther & readIndex(other.max(0).min(count - 1)).equals(index);
    Place place = findPlace(index);
    builder.when(~isShared & (place.index >= 0), [&] {
      store(place, overwrites ? combine({}, readSource(own))
                              : combineGroup(readOld(place), own, index));
    });
  }

private:
  struct Place {
    /// An i32, which is -1 outside the destination.
    ArithValue index;
    /// The nearest position inside.
    IndexExpr position;
  };

  Values combineGroup(const Values &old, const IndexExpr &first,
                      ArithValue index) {
    Values state = old;
    state.push_back(emitI32(builder, first));
    auto loop = scf::WhileOp::create(builder, ValueRange(state).getTypes(),
                                     state, nullptr, nullptr);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBeforeBody());
    ArithValue place(builder, loop.getBeforeArguments().back());
    ArithValue next = readIndex(bindPosition(builder, place, count));
    scf::ConditionOp::create(builder, (place < count) & next.equals(index),
                             loop.getBeforeArguments());

    builder.setInsertionPointToStart(loop.getAfterBody());
    place = {builder, loop.getAfterArguments().back()};
    state = combine(Values(loop.getAfterArguments().drop_back()),
                    readSource(bindPosition(builder, place, count)));
    state.push_back(place + 1);
    scf::YieldOp::create(builder, state);
    return loop.getResults().drop_back();
  }

  ArithValue readIndex(const IndexExpr &position, int64_t word = 0) {
    Index index = moveAlong(line, axis, position);
    for (auto [coordinate, extent] :
         llvm::zip_first(index, getShape(op.getIndices())))
      if (extent == 1)
        coordinate = 0;
    return {builder,
            kernel.reader.read(op.getIndices(),
                               op.isSorted() ? addWord(index, word) : index)};
  }

  /// Where the update of a sorted record lies.
  IndexExpr readSource(const IndexExpr &position) {
    return bindPosition(builder, readIndex(position, 1),
                        getShape(op.getUpdates())[axis]);
  }

  Index getIndex(const IndexExpr &position, int64_t lane) const {
    Index index = moveAlong(line, axis, position);
    index.back() = index.back() * width + lane;
    return index;
  }

  Values readLanes(Value tensor, const IndexExpr &position) {
    Values lanes;
    for (int64_t lane = 0; lane < width; ++lane)
      lanes.push_back(kernel.reader.read(tensor, getIndex(position, lane)));
    return lanes;
  }

  Values combine(const Values &old, const IndexExpr &position) {
    Values lanes = readLanes(op.getUpdates(), position);
    for (auto [element, lane] : llvm::zip(old, lanes))
      lane = kernel.reader.apply(op.getCombiner().front(), {element, lane})[0];
    return lanes;
  }

  Place findPlace(ArithValue index) {
    int64_t length = getShape(op)[axis];
    index = index - op.getOffset();
    index = index.isBelowUnsigned(length).select(index.resize(32), -1);
    return {index, bindPosition(builder, index, length)};
  }

  /// None without a combiner.
  Values readOld(const Place &place) {
    return op.getCombiner().empty()
               ? Values()
               : readLanes(op.getDestination(), place.position);
  }

  void store(const Place &place, const Values &lanes) {
    builder.when(place.index >= 0, [&] {
      for (auto [lane, element] : llvm::enumerate(lanes))
        kernel.buffers.store(kernel.body.getNumArguments(),
                             getIndex(place.position, lane), element);
    });
  }

  KernelContext &kernel;
  KernelBuilder &builder;
  ApplyUpdatesOp op;
  Index line;
  unsigned axis;
  int64_t count, width;
};

class ScatterRules : public SweepRules<ApplyUpdatesOp> {
  /// The lines that share each index, and are neighbours.
  static int64_t countSharingLines(ApplyUpdatesOp op) {
    size_t last = getShape(op).size() - 1;
    return last != op.getAxis() && getShape(op.getIndices())[last] == 1
               ? getShape(op)[last]
               : 1;
  }

  int64_t getMaxReductionLength(const Target &) const override {
    return maxSerialIterations * updatesPerTrip;
  }

  bool canRun(ApplyUpdatesOp op) const override {
    int64_t trips = countUpdates(op);
    if (!op.isSorted())
      trips /= findDivisor(trips, updatesPerTrip);
    else if (op.getCombiner().empty())
      trips = 0;
    auto old = dyn_cast<BlockArgument>(op.getDestination());
    auto kernel = dyn_cast<KernelOp>(op->getParentOp());
    return trips <= maxSerialIterations && old && kernel && old.hasOneUse() &&
           coincide(kernel, old.getArgNumber(),
                    kernel.getBody().getNumArguments());
  }

  Config chooseConfig(ApplyUpdatesOp op, const Target &target) const override {
    int64_t width = getRunLength(target), count = countUpdates(op);
    Config config = {{"width", countSharingLines(op) % width == 0 ? width : 1}};
    if (op.isSorted())
      return config;
    config["steps"] = findDivisor(count, updatesPerTrip);
    // Each line then has a thread, and that thread's cache, to itself.
    if (target.tiling == Tiling::Cpu && countSharingLines(op) == 1 &&
        count >= minLoneUpdates &&
        countElements(op.getUpdates()) / count <= maxLoneLines)
      config["invocations"] = 1;
    return config;
  }

  void buildSweep(KernelContext &kernel, ApplyUpdatesOp op,
                  ConfigReader &config) const override {
    int64_t width = config.read(
        "width", {.most = maxSweepWidth, .divides = countSharingLines(op)});
    unsigned axis = op.getAxis();
    SmallVector<int64_t> shape =
        withLength(getShape(op), axis, op.isSorted() ? countUpdates(op) : 1);
    shape.back() /= width;
    int64_t steps = op.isSorted()
                        ? 1
                        : config.read("steps", {.most = maxSweepWidth,
                                                .divides = countUpdates(op)});
    launchOver(kernel, config, shape, [&](const Index &line) {
      UpdateApplier applier(kernel, op, line, width);
      if (op.isSorted())
        applier.applyGroup();
      else
        applier.walkLine(steps);
    });
  }
};
} // namespace

const ScheduleRules &snug::getScatterRules() {
  static const ScatterRules rules;
  return rules;
}
