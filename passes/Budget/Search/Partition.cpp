//===- Partition.cpp - The best regions under one policy ------------------===//
// What is live between two regions follows from the policy and from the place
// alone. So the quickest way to run the first n steps is the quickest way to
// run fewer, and then one region: a shortest path, found in one sweep.
// Weakness: regions are consecutive in the given order.
//===----------------------------------------------------------------------===//

#include "Partition.h"

#include "snug/Dialect/Annotations.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

constexpr int64_t maxTrips = 4096;
/// Bound the size of the program, and the time to compile it. Strips that could
/// be a loop are written out only while they are few.
constexpr int64_t maxRegionDispatches = 4096, maxUnrolledDispatches = 256;
constexpr int64_t maxDispatchesPerStep = 64, minDispatchLimit = 4096;
/// Thin slices are only for a program that stays this small.
constexpr int64_t maxThinDispatches = 768;
/// A region stops growing after so many steps that gain nothing.
constexpr int maxFruitlessSteps = 12;
/// Thinner strips leave more room for slices of weights. So many are tried.
constexpr size_t maxThinnerTries = 8;

namespace snug::budget {
class BodyPartitioner {
public:
  BodyPartitioner(Partitioner &owner, int body, const Terms &terms,
                  int64_t roomBytes, bool allowsLoops)
      : owner(owner), body(body), lives(owner.lives[body]), graph(lives.graph),
        terms(terms), prices(owner.module.target), roomBytes(roomBytes),
        allowsLoops(allowsLoops) {
    for (auto [number, step] : llvm::enumerate(graph.steps))
      if (step.kind == Step::Fixed ||
          lives.lives[step.results.front()].storage != Storage::Recomputed)
        steps.push_back(int(number));
  }

  std::optional<std::vector<PacedRegion>> run() {
    best.resize(steps.size() + 1);
    best.front().cost = 0;
    size_t reached = 0;
    for (size_t end = 1; end <= steps.size(); ++end) {
      addAlone(end);
      if (isFixed(end - 1) && !std::isfinite(best[end].cost))
        break;
      if (!isFixed(end - 1) &&
          lives.countHeldBytes(steps[end - 1] + 1, steps[end - 1]) <= roomBytes)
        addStrips(end, reached);
      reached = std::isfinite(best[end].cost) ? end : reached;
    }
    if (reached != steps.size()) {
      owner.stuckBody = body;
      owner.stuckStep = steps[reached];
      owner.progress += steps[reached];
      return std::nullopt;
    }
    owner.progress += std::ssize(graph.steps);
    std::vector<PacedRegion> chosen;
    for (size_t end = steps.size(); end != 0; end = best[end].begin)
      chosen.push_back({*best[end].region, best[end].pace, best[end].estimate});
    std::ranges::reverse(chosen);
    return chosen;
  }

private:
  /// The quickest way to run some first steps, by its last region.
  struct Way {
    double cost = INFINITY;
    size_t begin = 0;
    const StripRegion *region = nullptr;
    Pace pace;
    Estimate estimate;
  };

  bool isFixed(size_t position) const {
    return graph.steps[steps[position]].kind == Step::Fixed;
  }

  const StripRegion *form(size_t begin, size_t end, int dim) {
    int first = steps[begin], last = steps[end - 1];
    auto [known, isNew] = owner.formed.try_emplace({body, first, last, dim});
    if (isNew)
      known->second = formRegion(owner.module, lives, first, last, dim);
    return known->second ? &*known->second : nullptr;
  }

  bool offer(size_t end, Way way) {
    way.cost = best[way.begin].cost + way.estimate.cost;
    if (!(way.cost < best[end].cost))
      return false;
    best[end] = std::move(way);
    return true;
  }

  void addAlone(size_t end) {
    const StripRegion *region = form(end - 1, end, absent);
    std::optional<Estimate> found =
        region ? estimate(*region, lives, {}, terms, prices, roomBytes)
               : std::nullopt;
    if (found)
      offer(end, {0, end - 1, region, {}, *found});
    // Slices of weights gain from strips only if tensors take much of the room.
    if (!found || region->members.size() > 1 ||
        (found->sliceBytes.back() != 0 &&
         found->sliceBytes.back() < roomBytes / 2))
      lastTroubled = end;
  }

  void addStrips(size_t end, size_t reached) {
    if (lastTroubled == 0 || end - lastTroubled > maxFruitlessSteps)
      return;
    const Datum &result = graph.getResult(steps[end - 1]);
    for (int dim : llvm::seq(int(result.whole.sizes.size()))) {
      if (!graph.steps[steps[end - 1]].getAccesses(dim))
        continue;
      int fruitless = 0;
      for (size_t begin : llvm::reverse(llvm::seq(end))) {
        if (isFixed(begin) || fruitless >= maxFruitlessSteps)
          break;
        if (begin >= lastTroubled || begin > reached ||
            !std::isfinite(best[begin].cost))
          continue;
        const StripRegion *region =
            lives.countHeldBytes(steps[begin], steps[end - 1]) < roomBytes
                ? form(begin, end, dim)
                : nullptr;
        std::optional<Way> way =
            region ? choosePace(*region, result.whole.sizes[dim])
                   : std::nullopt;
        if (way)
          way->begin = begin;
        fruitless = way && offer(end, *way) ? 0 : fruitless + 1;
      }
    }
  }

  /// A loop keeps the program small. But it takes buffers for the strips that
  /// enter and leave it, and does not end early at a run-time size.
  std::optional<Way> tryRows(const StripRegion &region, int64_t extent,
                             int64_t rows) const {
    auto tryPace = [&](bool isLoop,
                       int64_t maxDispatches) -> std::optional<Way> {
      Pace pace{rows, isLoop};
      std::optional<Estimate> found =
          estimate(region, lives, pace, terms, prices, roomBytes);
      if (!found || found->dispatchCount > maxDispatches)
        return std::nullopt;
      return Way{0, 0, &region, pace, *found};
    };
    if (rows % region.unitRows != 0)
      return tryPace(false, maxUnrolledDispatches);
    if (!allowsLoops || !region.mayLoop || extent / rows < minLoopTrips)
      return tryPace(false, maxRegionDispatches);
    std::optional<Way> way;
    if (attr::sizes.isOn(graph.body->getParentOp()))
      way = tryPace(false, maxRegionDispatches / 4);
    if (!way)
      way = tryPace(true, maxRegionDispatches);
    return way ? way : tryPace(false, maxUnrolledDispatches);
  }

  /// Largest first: whole units, and then the parts of one.
  ArrayRef<int64_t> listRows(int64_t extent, int64_t unit) {
    auto [known, isNew] = owner.stripSizes.try_emplace({extent, unit});
    if (!isNew)
      return known->second;
    for (int64_t units :
         listStripSizes(llvm::divideCeilSigned(extent, unit), maxTrips))
      known->second.push_back(units * unit);
    llvm::append_range(known->second,
                       listStripSizes(std::min(unit, extent),
                                      maxUnrolledDispatches * unit / extent));
    return known->second;
  }

  std::optional<Way> choosePace(const StripRegion &region, int64_t extent) {
    ArrayRef<int64_t> sizes = listRows(extent, region.unitRows);
    auto isTooLarge = [&](int64_t size) {
      return estimateTensorBytes(region, lives, {size}) > roomBytes;
    };
    if (sizes.empty() || isTooLarge(sizes.back()))
      return std::nullopt;
    sizes = sizes.drop_front(llvm::partition_point(sizes, isTooLarge) -
                             sizes.begin());
    std::optional<Way> chosen;
    size_t tries = 0;
    for (int64_t size : sizes) {
      std::optional<Way> way = tryRows(region, extent, size);
      if (way && (!chosen || way->estimate.cost < chosen->estimate.cost))
        chosen = way;
      if ((way && llvm::sum_of(way->estimate.sliceBytes) == 0) ||
          (chosen && ++tries == maxThinnerTries))
        break;
    }
    return chosen;
  }

  Partitioner &owner;
  int body;
  const Lives &lives;
  StepGraph &graph;
  const Terms &terms;
  Prices prices;
  int64_t roomBytes;
  bool allowsLoops;
  /// Those that are not only recomputed.
  SmallVector<int> steps;
  /// By the number of those that have run.
  std::vector<Way> best;
  /// The number of steps up to the latest one that strips could help.
  size_t lastTroubled = 0;
};
} // namespace snug::budget

Partitioner::Partitioner(ModuleGraph &module, const Policy &policy)
    : module(module) {
  for (StepGraph &graph : module.bodies)
    lives.emplace_back(graph, policy);
}

std::optional<Layout> Partitioner::find(const Terms &terms, bool allowsLoops) {
  Layout layout{&module, lives, {}, terms};
  progress = 0;
  stuckBody = absent;
  SmallVector<int64_t> outerBytes;
  int64_t stepCount = 0, dispatchCount = 0;
  bool hasThinSlices = false;
  for (auto [body, graph] : llvm::enumerate(module.bodies)) {
    int64_t &aroundBytes = outerBytes.emplace_back();
    if (int outer = graph.outerGraph; outer != absent)
      aroundBytes =
          outerBytes[outer] +
          lives[outer].countHeldBytes(graph.outerStep, graph.outerStep) -
          lives[outer].countReusedBytes(graph.outerStep);
    std::optional<std::vector<PacedRegion>> regions =
        BodyPartitioner(*this, int(body), terms, terms.limitBytes - aroundBytes,
                        allowsLoops)
            .run();
    if (!regions)
      return std::nullopt;
    for (const PacedRegion &paced : *regions) {
      layout.cost += paced.estimate.cost * double(graph.runCount);
      layout.peakBytes =
          std::max(layout.peakBytes, aroundBytes + paced.estimate.peakBytes);
      dispatchCount += paced.estimate.dispatchCount;
      hasThinSlices |= paced.estimate.hasThinSlices;
    }
    stepCount += std::ssize(graph.steps);
    layout.regions.push_back(std::move(*regions));
  }
  if (hasThinSlices && dispatchCount > maxThinDispatches) {
    layout.terms.allowsThinSlices = false;
    return find(layout.terms, allowsLoops);
  }
  if (dispatchCount >
      std::max(minDispatchLimit, stepCount * maxDispatchesPerStep))
    return std::nullopt;
  return layout;
}

SmallVector<Value> Partitioner::listObstacles() const {
  SmallVector<const Datum *> held;
  for (int body = stuckBody, step = stuckStep; body != absent;) {
    const StepGraph &graph = lives[body].graph;
    for (auto [datum, life] : llvm::zip_equal(graph.data, lives[body].lives))
      if (!datum.isPinned && life.storage == Storage::Held &&
          life.homeFirst <= step && step <= life.last)
        held.push_back(&datum);
    std::tie(body, step) = std::tie(graph.outerGraph, graph.outerStep);
  }
  std::ranges::stable_sort(held, std::greater<>(), &Datum::sizeBytes);
  return llvm::map_to_vector(held,
                             [](const Datum *datum) { return datum->value; });
}
