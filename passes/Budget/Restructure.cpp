//===- Restructure.cpp - Split and recompute around the peak --------------===//
// Takes the step that needs most bytes, prices every move that lowers it, makes
// the best, and looks again. A move is a chain of dispatches run in strips, or
// a value that is computed again after the peak. A chain of one dispatch slices
// its streamed weights.
// Weakness: it is greedy, and a chain does not grow through an earlier split.
//===----------------------------------------------------------------------===//

#include "TradeOffs.h"

#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Passes/SplitReductions.h"
#include "snug/Schedules/ScheduleRules.h"
#include "snug/Transforms/Rewrites.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

/// Sweeps do not count, since a sort is worth cutting only as a whole.
/// The longer chains are tried only where no shorter one fits.
constexpr std::array<size_t, 2> maxChainLengths = {16, 32};
constexpr size_t maxRecomputedLength = 4;
constexpr int64_t maxStrips = 256;
/// Bounds the size of the program, and the time to find it.
constexpr int64_t maxAddedDispatches = 3000;

namespace {
struct Move {
  /// From best to worst.
  enum Outlook : uint8_t { Fits, FitsOnceWeightsAreSliced, Helps };

  Outlook outlook = Fits;
  /// Lower is better, within an outlook.
  std::pair<int64_t, double> rank;
  double cost = 0;
  /// In program order.
  SmallVector<DispatchOp> chain;
  /// A split has these.
  unsigned dim = 0;
  int64_t stripSize = 0;
  /// A recomputation goes before this.
  Operation *nextUser = nullptr;
};

/// A step that needs too much, and the moves that would lower it, best first.
struct Remedy {
  Operation *peak;
  int64_t liveBytes, streamedBytes;
  std::vector<Move> moves;
};

/// What one strip of a chain takes.
struct Strip {
  /// With its uploads, and without.
  int64_t sizeBytes = 0, tensorBytes = 0;
  double cost = 0;
};

} // namespace

static std::optional<Strip>
measureStrip(BudgetModel &model, ArrayRef<DispatchOp> chain, const Box &box) {
  // The results that later dispatches of the chain are waiting for.
  llvm::SmallDenseMap<Value, Box> wanted;
  Strip strip;
  for (DispatchOp dispatch : llvm::reverse(chain)) {
    Value result = dispatch.getResult(0);
    if (auto part = wanted.find(result); part != wanted.end())
      part->second = coverLines(dispatch, part->second);
    else if (!endsChain(chain, dispatch))
      continue;
    Box own = wanted.lookup_or(result, box);
    const std::optional<StripNeeds> &needs = model.getNeeds(dispatch, own);
    if (!needs)
      return std::nullopt;
    int64_t streamedBytes = 0, liveBytes = 0;
    for (auto [input, read] :
         llvm::zip_equal(dispatch.getInputs(), needs->inputs)) {
      if (read && llvm::is_contained(chain, input.getDefiningOp()))
        wanted.try_emplace(input, *read).first->second.include(*read);
      else if (read)
        streamedBytes += model.getStreamedBytes(input, *read);
    }
    for (const auto &[value, part] : wanted)
      liveBytes += model.getBytes(value, part.countElements());
    wanted.erase(result);
    streamedBytes *= 1 + model.lookahead;
    strip.sizeBytes = std::max(strip.sizeBytes, liveBytes + streamedBytes);
    strip.tensorBytes = std::max(strip.tensorBytes, liveBytes);
    strip.cost += model.estimateCost(dispatch, own);
  }
  return strip;
}

namespace {
class MoveFinder {
public:
  MoveFinder(BudgetModel &model, const ArenaForecast &forecast, size_t peak,
             int64_t limitBytes, Preference preference)
      : model(model), forecast(forecast), limitBytes(limitBytes),
        preference(preference), peak(peak),
        excessBytes(forecast.getNeededBytes(peak) - limitBytes) {}

  std::vector<Move> find() {
    // Slicing weights repeats no work, so nothing is cheaper.
    if (forecast.streamedBytes[peak] != 0)
      addSplits(peak, 1);
    if (!hasMoveAsGoodAs(Move::Fits)) {
      addChains(maxChainLengths.front());
      if (!hasMoveAsGoodAs(Move::FitsOnceWeightsAreSliced))
        addChains(maxChainLengths.back());
      for (const ArenaForecast::Buffer &buffer : forecast.buffers)
        if (buffer.first < peak && peak < buffer.last)
          addRecomputation(buffer);
    }
    llvm::stable_sort(moves, [](const Move &a, const Move &b) {
      return std::tie(a.outlook, a.rank) < std::tie(b.outlook, b.rank);
    });
    return std::move(moves);
  }

private:
  bool hasMoveAsGoodAs(Move::Outlook outlook) const {
    return llvm::any_of(
        moves, [&](const Move &move) { return move.outlook <= outlook; });
  }

  void addChains(size_t maxLength) {
    for (size_t last = peak, length = 0;
         last < forecast.steps.size() && length < maxLength; ++last) {
      addSplits(last, maxLength);
      length += !findSweep(forecast.steps[last]);
    }
  }

  size_t getStep(Operation *op) const { return forecast.stepOf.at(op); }

  /// The cost of curing the whole excess at this move's rate.
  double scale(double cost, int64_t gainBytes) const {
    return cost * double(excessBytes) /
           double(std::min(gainBytes, excessBytes));
  }

  /// The latest producer that only `chain` uses; null if there is none.
  DispatchOp findPrivateProducer(ArrayRef<DispatchOp> chain) const {
    DispatchOp latest;
    for (DispatchOp dispatch : chain)
      for (Value input : dispatch.getInputs())
        if (Operation *source = input.getDefiningOp();
            canCutIntoStrips(source) && !llvm::is_contained(chain, source) &&
            (!latest || getStep(latest) < getStep(source)) &&
            llvm::all_of(input.getUsers(), [&](Operation *user) {
              return llvm::is_contained(chain, user);
            }))
          latest = cast<DispatchOp>(source);
    return latest;
  }

  /// Another reader of a sweep that `chain` reads, which can end the chain too:
  /// one unpacks the values of a sort, say, and the other its indices.
  DispatchOp findOtherEnd(ArrayRef<DispatchOp> chain) const {
    Operation *last = chain.back();
    auto canEnd = [&](Operation *op) {
      return canCutIntoStrips(op) && op->isBeforeInBlock(last) &&
             getShape(op->getResult(0)) == getShape(last->getResult(0)) &&
             llvm::all_of(op->getUsers(), [&](Operation *user) {
               return last->isBeforeInBlock(user);
             });
    };
    for (DispatchOp dispatch : chain)
      for (Value input : dispatch.getInputs())
        if (findSweep(input.getDefiningOp()))
          for (Operation *user : input.getUsers())
            if (!llvm::is_contained(chain, user) && canEnd(user))
              return cast<DispatchOp>(user);
    return nullptr;
  }

  /// The bytes at `step` besides those of a strip, if `chain` runs in its last
  /// dispatch's place. It then needs its inputs until there.
  int64_t countOtherBytes(ArrayRef<DispatchOp> chain, size_t step) const {
    int64_t sizeBytes = forecast.liveBytes[step];
    DenseSet<const ArenaForecast::Buffer *> seen;
    for (DispatchOp dispatch : chain) {
      for (Value input : dispatch.getInputs())
        if (const auto *buffer = forecast.find(input);
            buffer && seen.insert(buffer).second && buffer->last < step)
          sizeBytes += buffer->sizeBytes;
      const ArenaForecast::Buffer *own = forecast.find(dispatch.getResult(0));
      seen.insert(own);
      if (!endsChain(chain, dispatch))
        sizeBytes -= own && own->isLiveAt(step) ? own->sizeBytes : 0;
      else if (getStep(dispatch) == step && (!own || !own->isLiveAt(step)))
        sizeBytes += model.getBytes(dispatch.getResult(0));
    }
    return sizeBytes;
  }

  void addSplits(size_t last, size_t maxLength) {
    if (!canCutIntoStrips(forecast.steps[last]))
      return;
    SmallVector<DispatchOp> chain = {cast<DispatchOp>(forecast.steps[last])};
    for (size_t length = 1;;) {
      addSplitsOf(chain);
      DispatchOp producer = findPrivateProducer(chain);
      if (!producer)
        producer = findOtherEnd(chain);
      if (!producer || length == maxLength)
        return;
      length += !findSweep(producer);
      chain.insert(llvm::partition_point(chain,
                                         [&](DispatchOp other) {
                                           return getStep(other) <
                                                  getStep(producer);
                                         }),
                   producer);
    }
  }

  void addSplitsOf(ArrayRef<DispatchOp> chain) {
    int64_t otherBytes = countOtherBytes(chain, getStep(chain.back()));
    bool holdsPeak = llvm::is_contained(chain, forecast.steps[peak]);
    if (otherBytes > limitBytes ||
        (!holdsPeak && countOtherBytes(chain, peak) +
                               forecast.getNeededBytes(peak) -
                               forecast.liveBytes[peak] >
                           limitBytes))
      return;
    Move move{.chain = SmallVector<DispatchOp>(chain)};
    double oldCost = 0;
    for (DispatchOp dispatch : chain) {
      oldCost +=
          model.estimateCost(dispatch, Box::ofWhole(dispatch.getResult(0)));
      if (preference == Preference::Longest)
        move.rank.first -=
            forecast.getNeededBytes(getStep(dispatch)) > limitBytes;
    }
    Box whole = Box::ofWhole(chain.back()->getResult(0));
    // Slices of weights, and their partial sums, need room too.
    auto leavesRoomForSlices = [&](const std::optional<Strip> &strip) {
      int64_t share = preference == Preference::Cheapest ? 2 : 4;
      return strip && otherBytes + strip->tensorBytes * share <= limitBytes;
    };
    bool lacksRoomForSlices =
        chain.size() > 1 &&
        !leavesRoomForSlices(measureStrip(model, chain, whole));
    for (auto [dim, extent] : llvm::enumerate(whole.sizes)) {
      move.dim = dim;
      for (int64_t size : listStripSizes(extent, maxStrips)) {
        // One from the middle has a halo on both sides.
        int64_t count = llvm::divideCeilSigned(extent, size);
        Box box = whole;
        box.offsets[dim] = (count - 1) / 2 * size;
        box.sizes[dim] = size;
        std::optional<Strip> strip = measureStrip(model, chain, box);
        if (!strip)
          continue;
        int64_t gainBytes =
            limitBytes + excessBytes - otherBytes - strip->sizeBytes;
        move.stripSize = size;
        move.cost = std::max(strip->cost * double(count) - oldCost, 1.0);
        move.rank.second = move.cost;
        if (gainBytes >= excessBytes) {
          move.outlook = Move::Fits;
          moves.push_back(move);
          break;
        }
        if (lacksRoomForSlices && leavesRoomForSlices(strip)) {
          move.outlook = Move::FitsOnceWeightsAreSliced;
          moves.push_back(move);
        } else if (gainBytes * 2 >= excessBytes) {
          move.outlook = Move::Helps;
          move.rank.second = scale(move.cost, gainBytes);
          moves.push_back(move);
        }
      }
    }
  }

  /// The first step after the peak that uses `value`, if it is a dispatch and
  /// nothing but dispatches would keep the value until then.
  Operation *findNextUser(Value value) const {
    Operation *next = nullptr;
    for (Operation *user : value.getUsers()) {
      if (user->isBeforeInBlock(forecast.steps[peak]) &&
          isa<DispatchOp, UploadOp>(user))
        continue;
      if (user == forecast.steps[peak] ||
          user->isBeforeInBlock(forecast.steps[peak]) ||
          isa<ExposeOp, StoreOp>(user))
        return nullptr;
      if (!next || user->isBeforeInBlock(next))
        next = user;
    }
    return next;
  }

  /// Adds what it takes to compute `value` before `move.nextUser`, and returns
  /// the bytes that this would keep live across the peak.
  int64_t addSources(Value value, Move &move) const {
    if (model.findConstant(value) ||
        llvm::is_contained(move.chain, value.getDefiningOp()))
      return 0;
    const ArenaForecast::Buffer *buffer = forecast.find(value);
    if (!buffer) {
      // A state that is overwritten before then would need a copy.
      bool lasts = llvm::any_of(value.getUsers(), [&](Operation *user) {
        return !user->isBeforeInBlock(move.nextUser);
      });
      return lasts ? 0 : model.getBytes(value);
    }
    if (!move.chain.empty() && buffer->last >= peak)
      return 0;
    if (!canCutIntoStrips(value.getDefiningOp()) ||
        move.chain.size() == maxRecomputedLength)
      return buffer->sizeBytes;
    auto producer = value.getDefiningOp<DispatchOp>();
    move.chain.push_back(producer);
    int64_t keptBytes = 0;
    for (Value input : producer.getInputs())
      keptBytes += addSources(input, move);
    return keptBytes;
  }

  void addRecomputation(const ArenaForecast::Buffer &buffer) {
    if (!canCutIntoStrips(buffer.value.getDefiningOp()))
      return;
    Move move{.nextUser = findNextUser(buffer.value)};
    int64_t gainBytes =
        move.nextUser ? buffer.sizeBytes - addSources(buffer.value, move) : 0;
    if (gainBytes <= 0 || gainBytes * 64 < excessBytes)
      return;
    llvm::sort(move.chain, [&](DispatchOp a, DispatchOp b) {
      return getStep(a) < getStep(b);
    });
    for (DispatchOp dispatch : move.chain)
      move.cost +=
          model.estimateCost(dispatch, Box::ofWhole(dispatch.getResult(0)));
    move.rank.second = scale(move.cost, gainBytes);
    moves.push_back(move);
  }

  BudgetModel &model;
  const ArenaForecast &forecast;
  int64_t limitBytes;
  Preference preference;
  size_t peak;
  int64_t excessBytes;
  std::vector<Move> moves;
};

struct Restructurer {
  LogicalResult fit(Block &body, int64_t outerBytes) {
    while (addedDispatches <= maxAddedDispatches) {
      ArenaForecast forecast(body, model, outerBytes);
      std::vector<Remedy> remedies = findRemedies(forecast);
      if (remedies.empty())
        return success();
      if (failed(apply(remedies)))
        break;
      for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body))) {
        if (isOpTriviallyDead(&op)) {
          model.forget(&op);
          op.erase();
        }
      }
    }
    return failure();
  }

  /// For the highest peak, and for the next ones as long as they lie apart. A
  /// forecast for each would take time quadratic in the number of strips.
  /// None if every step fits.
  std::vector<Remedy> findRemedies(const ArenaForecast &forecast) {
    SmallVector<size_t> peaks;
    for (size_t step = 0; step < forecast.steps.size(); ++step)
      if (forecast.getNeededBytes(step) > limitBytes)
        peaks.push_back(step);
    llvm::stable_sort(peaks, [&](size_t a, size_t b) {
      return forecast.getNeededBytes(a) > forecast.getNeededBytes(b);
    });
    std::vector<Remedy> remedies;
    llvm::BitVector changed(forecast.steps.size());
    for (size_t peak : peaks) {
      if (changed[peak])
        continue;
      Remedy remedy{
          forecast.steps[peak], forecast.liveBytes[peak],
          forecast.streamedBytes[peak],
          MoveFinder(model, forecast, peak, limitBytes, preference).find()};
      size_t first = peak, last = peak;
      if (!remedy.moves.empty()) {
        const Move &best = remedy.moves.front();
        first = best.nextUser
                    ? 0
                    : std::min(peak, forecast.stepOf.at(best.chain.front()));
        last = best.nextUser ? changed.size() - 1
                             : forecast.stepOf.at(best.chain.back());
      }
      if (changed.find_first_in(first, last + 1) >= 0)
        break;
      changed.set(first, last + 1);
      remedies.push_back(std::move(remedy));
    }
    return remedies;
  }

  LogicalResult apply(ArrayRef<Remedy> remedies) {
    auto make = [&](const Move &move) {
      return succeeded(move.nextUser ? recompute(move) : split(move));
    };
    for (const Remedy &remedy : remedies) {
      if (addedDispatches > maxAddedDispatches)
        break;
      if (remedy.moves.empty()) {
        if (failed(splitSum(remedy)))
          return failure();
      } else if (!make(remedy.moves.front())) {
        // Other moves may reach into the places of other remedies.
        return success(&remedy != remedies.begin() ||
                       llvm::any_of(llvm::drop_begin(remedy.moves), make) ||
                       succeeded(splitSum(remedy)));
      }
    }
    return success();
  }

  static std::string describe(ArrayRef<DispatchOp> chain) {
    return llvm::formatv("{0} dispatch{1} up to a {2}", chain.size(),
                         chain.size() == 1 ? "" : "es",
                         chain.back()->getResult(0).getType());
  }

  LogicalResult split(const Move &move) {
    std::vector<Box> boxes = Box::ofWhole(move.chain.back()->getResult(0))
                                 .cut(move.dim, move.stripSize);
    TakenStep step{"split", move.chain.back()->getLoc(),
                   llvm::formatv("{0}, in {1} strips along dimension {2}",
                                 describe(move.chain), boxes.size(), move.dim),
                   move.cost};
    for (DispatchOp dispatch : move.chain)
      model.forget(dispatch);
    if (failed(replaceByStrips(move.chain, boxes, rescheduleStrip)))
      return failure();
    addedDispatches += int64_t(move.chain.size() * (boxes.size() - 1));
    taken.push_back(step);
    return success();
  }

  /// The last resort, for a weight whose slices run along the reduction.
  LogicalResult splitSum(const Remedy &remedy) {
    Operation *op = remedy.peak;
    int64_t streamedBytes = remedy.streamedBytes;
    if (streamedBytes == 0 || !canCutIntoStrips(op))
      return failure();
    Value result = op->getResult(0);
    int64_t roomBytes =
        (limitBytes - remedy.liveBytes - model.getBytes(result)) /
        (1 + model.lookahead);
    if (roomBytes <= 0 || streamedBytes / roomBytes >= maxStrips)
      return failure();
    auto dispatch = cast<DispatchOp>(op);
    TakenStep step{"split", op->getLoc(), describe(dispatch),
                   -model.estimateCost(dispatch, Box::ofWhole(result))};
    model.forget(op);
    SmallVector<ReductionPart> parts =
        splitReductions(dispatch, streamedBytes / roomBytes + 1, model.target);
    for (auto [part, isPartial] : parts) {
      // As its own strip, a part takes only the slices that it reads.
      Box whole = Box::ofWhole(part.getResult(0));
      std::optional<Strip> strip = measureStrip(model, part, whole);
      model.forget(part);
      if (!strip || part.getNumOperands() > model.target.maxBindings ||
          strip->sizeBytes * 4 > streamedBytes * (1 + model.lookahead) * 3 ||
          failed(replaceByStrips(part, whole, rescheduleStrip)))
        return failure();
      step.cost += strip->cost;
    }
    step.description +=
        llvm::formatv(", in {0} parts of its sum", parts.size());
    addedDispatches += int64_t(parts.size());
    taken.push_back(step);
    return success(!parts.empty());
  }

  LogicalResult recompute(const Move &move) {
    if (recomputations++ > maxAddedDispatches / 8)
      return failure();
    OpBuilder builder(move.nextUser);
    IRMapping copies;
    for (DispatchOp dispatch : move.chain) {
      Value destination = createEmptyLike(builder, dispatch.getResult(0));
      cast<DispatchOp>(builder.clone(*dispatch, copies))
          .getOutputsMutable()
          .assign(destination);
    }
    Value value = move.chain.back()->getResult(0);
    value.replaceUsesWithIf(copies.lookup(value), [&](OpOperand &use) {
      return !use.getOwner()->isBeforeInBlock(move.nextUser);
    });
    addedDispatches += int64_t(move.chain.size());
    taken.push_back(
        {"recompute", value.getLoc(), describe(move.chain), move.cost});
    return success();
  }

  BudgetModel &model;
  int64_t limitBytes;
  Preference preference;
  std::vector<TakenStep> &taken;
  int64_t addedDispatches = 0, recomputations = 0;
};
} // namespace

LogicalResult snug::restructure(BudgetModel &model, int64_t limitBytes,
                                Preference preference,
                                std::vector<TakenStep> &taken) {
  Restructurer restructurer{model, limitBytes, preference, taken};
  return forEachBody(model, [&](Block &body, int64_t outerBytes) {
    return restructurer.fit(body, outerBytes);
  });
}
