//===- Estimate.cpp - The time and the bytes of a region ------------------===//
// Foresees what reuse in place, bufferization and streaming will make of the
// strips. The budget's pass checks the outcome against a real plan.
//===----------------------------------------------------------------------===//

#include "Estimate.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

/// A driver takes time and host memory for each kernel, though only once. It
/// counts as so many dispatches.
constexpr double kernelDispatches = 4;
/// Slices below the first share of the limit save little, for many dispatches.
/// Those below the second save nothing that counts.
constexpr int64_t thinSliceShare = 8, minSliceShare = 64;
constexpr int64_t maxSlices = 4096;

Prices::Prices(const Target &target)
    : movedElement(target.tiling == Tiling::Cpu ? 8 : 16),
      copiedByte(target.tiling == Tiling::Cpu ? 2 : 250),
      dispatch(target.tiling == Tiling::Cpu ? 3e5 : 5e7) {}

double Prices::ofCopies(double sizeBytes, double count) const {
  // Each may end a submission.
  return sizeBytes * copiedByte + count * dispatch;
}

int64_t budget::countRows(const Member &member, const Datum &result,
                          const Pace &pace) {
  return std::clamp<int64_t>(
      std::llround(std::ceil(member.rate * double(pace.rows) - 1e-6)), 1,
      result.whole.sizes[member.dim]);
}

namespace {
/// One member at one pace.
struct Share {
  Share(const StripRegion &region, const Member &member, const Lives &lives,
        const Pace &pace)
      : region(region), member(member), lives(lives), pace(pace),
        step(lives.graph.steps[member.step]) {
    if (step.kind == Step::Fixed)
      return;
    result = &lives.graph.getResult(member.step);
    count = result->whole.countElements();
    if (member.isWhole()) {
      probe = &step.probe();
      return;
    }
    int64_t extent = result->whole.sizes[member.dim];
    int64_t rows = countRows(member, *result, pace);
    probe = &step.probe(member.dim, rows);
    trips = double(extent) / double(rows);
    keptCount = count / extent * std::min(member.keptRows, extent - rows);
    count = count / extent * rows;
  }

  const Datum &getInput(size_t input) const {
    return lives.graph.data[step.inputs[input]];
  }
  bool isFetched(size_t input) const {
    return member.sources[input] == absent &&
           lives.lives[step.inputs[input]].storage == Storage::Spilled;
  }
  /// In a loop, a dispatch first takes the trip's part out of a whole tensor.
  bool isTakenOut(size_t input) const {
    int source = member.sources[input];
    return pace.isLoop && !member.isWhole() && !isFetched(input) &&
           (source == absent || region.members[source].isWhole()) &&
           (*step.getAccesses(member.dim))[input].moves;
  }
  /// A loop or a branch only passes its inputs on to its body.
  bool readsItself(size_t input) const {
    return !isControlFlow(step.op) ||
           cast<DestinationStyleOpInterface>(step.op).isDpsInit(
               &step.op->getOpOperand(input));
  }
  bool isSpilled() const {
    return member.isResult && result &&
           lives.lives[step.results.front()].storage == Storage::Spilled;
  }
  /// Its result is not written straight into its place among the held tensors.
  bool hasOwnBuffer() const {
    if (!result)
      return false;
    if (!member.isResult || isSpilled())
      return true;
    return !member.isWhole() && (pace.isLoop || member.lastReader != absent);
  }

  /// What one trip reads of a constant.
  int64_t getSpannedBytes(size_t input) const {
    const Datum &datum = getInput(input);
    return !probe || isTakenOut(input) ? datum.sizeBytes
                                       : datum.getBytes((*probe)->spans[input]);
  }

  /// What comes from the host for one input, in one trip.
  int64_t getCopiedBytes(size_t input, const Terms &terms) const {
    const Datum &datum = getInput(input);
    if (isFetched(input))
      return datum.getBytes((*probe)->counts[input]);
    if (!terms.isStreamed(datum) || !readsItself(input) ||
        isa<UploadOp>(step.op))
      return 0;
    return getSpannedBytes(input);
  }

  const StripRegion &region;
  const Member &member;
  const Lives &lives;
  const Pace &pace;
  Step &step;
  /// Null for a fixed step.
  const Datum *result = nullptr;
  const std::optional<Probe> *probe = nullptr;
  double trips = 1;
  /// The elements that it computes in a trip, and those that it keeps.
  int64_t count = 0, keptCount = 0;
};

struct Shares {
  Shares(const StripRegion &region, const Lives &lives, const Pace &pace) {
    for (const Member &member : region.members) {
      const Share &share = all.emplace_back(region, member, lives, pace);
      if (share.probe && !*share.probe)
        return;
    }
    liveBytes.resize(all.size() + 1);
    liveBytes.front() = region.heldBytes;
    size_t firstCut =
        llvm::count_if(region.members, std::mem_fn(&Member::isWhole));
    for (size_t position = 0; position < all.size(); ++position)
      addBuffers(position, firstCut);
    std::partial_sum(liveBytes.begin(), liveBytes.end(), liveBytes.begin());
    liveBytes.pop_back();
  }

  void add(int64_t sizeBytes, size_t first, size_t last) {
    liveBytes[first] += sizeBytes;
    liveBytes[last + 1] -= sizeBytes;
  }

  void addBuffers(size_t position, size_t firstCut) {
    const Share &share = all[position];
    const Member &member = share.member;
    size_t end = all.size() - 1;
    size_t last = member.lastReader == absent ? position : member.lastReader;
    if (share.hasOwnBuffer())
      add(share.result->getBytes(share.count + share.keptCount), position,
          member.isWhole() && last >= firstCut ? end : last);
    if (member.isWhole())
      return;
    add(share.result->getBytes(share.keptCount), firstCut, end);
    if (member.isResult && share.result->isVariable)
      add(share.result->sizeBytes, firstCut, end);
    // The launcher copies only dense buffers.
    if (share.isSpilled() && share.keptCount != 0)
      add(share.result->getBytes(share.count), position, position);
    for (size_t input = 0; input < share.step.inputs.size(); ++input)
      if (share.isTakenOut(input))
        add(share.getInput(input).getBytes((*share.probe)->counts[input]),
            position, position);
  }

  /// What the member at `position` saves by overwriting an input.
  int64_t countReusedBytes(size_t position) const {
    const Share &share = all[position];
    if (share.member.isWhole())
      return position + 1 == all.size()
                 ? share.lives.countReusedBytes(share.member.step)
                 : 0;
    bool overwrites =
        share.hasOwnBuffer() && share.keptCount == 0 &&
        llvm::any_of(share.step.getOverwritable(), [&](unsigned input) {
          int source = share.member.sources[input];
          return source != absent && !all[source].member.isWhole() &&
                 !all[source].member.isResult && all[source].keptCount == 0 &&
                 all[source].member.lastReader == int(position);
        });
    return overwrites ? share.result->getBytes(share.count) : 0;
  }

  SmallVector<Share, 8> all;
  /// By member. Empty if one cannot be cut at this pace.
  SmallVector<int64_t> liveBytes;
};
} // namespace

/// How many slices of the result, and perhaps of the sum, bring `copiedBytes`
/// of the inputs down to `roomBytes`. None if no number does.
static std::optional<int64_t> countSlices(const Share &share,
                                          ArrayRef<int64_t> copiedBytes,
                                          int64_t roomBytes) {
  if (share.step.kind != Step::Dispatch)
    return std::nullopt;
  const Probe &whole = *share.step.probe();
  auto fits = [&](int dim, int64_t size, int64_t sumParts) {
    const std::optional<Probe> &slice = share.step.probe(dim, size, sumParts);
    if (!slice)
      return false;
    double sizeBytes = 0;
    for (auto [input, allBytes] : llvm::enumerate(copiedBytes)) {
      auto measure = share.isFetched(input) ? &Probe::counts : &Probe::spans;
      if (allBytes != 0)
        sizeBytes += double(allBytes) * double(((*slice).*measure)[input]) /
                     double((whole.*measure)[input]);
    }
    int64_t parts = dim == absent ? 1 : share.result->whole.sizes[dim] / size;
    if (sumParts > 1)
      sizeBytes += 2 * double(share.result->getBytes(share.count / parts));
    return sizeBytes <= double(roomBytes);
  };
  int64_t fewest = INT64_MAX;
  int64_t mostParts = share.step.canSplitSum() ? maxSumParts : 1;
  for (int64_t sumParts = 1; sumParts <= mostParts && fewest == INT64_MAX;
       sumParts *= 2) {
    if (sumParts > 1 && fits(absent, 0, sumParts))
      return sumParts;
    for (auto [dim, extent] : llvm::enumerate(share.result->whole.sizes)) {
      auto size = int64_t(llvm::PowerOf2Ceil(extent / maxSlices + 1));
      if (int(dim) == share.member.dim)
        continue;
      // A thin slice may not be possible where a thicker one is.
      while (size < extent && !share.step.probe(int(dim), size, sumParts))
        size *= 2;
      for (; size < extent && fits(int(dim), size, sumParts); size *= 2)
        fewest =
            std::min(fewest, llvm::divideCeilSigned(extent, size) * sumParts);
    }
  }
  return fewest == INT64_MAX ? std::nullopt : std::optional(fewest);
}

/// Of one trip, without what comes from the host.
static double estimateWork(const Share &share, const Prices &prices,
                           int64_t &dispatchCount) {
  const Step &step = share.step;
  dispatchCount = isCommand(step.op);
  if (!share.probe)
    return double(dispatchCount) * prices.dispatch;
  if (step.kind == Step::Assembly && !share.hasOwnBuffer() &&
      share.member.isWhole())
    return 0;
  const Probe &probe = **share.probe;
  int64_t moved = share.count + 4 * share.keptCount;
  dispatchCount += (step.kind == Step::Assembly ? std::ssize(step.inputs) : 0) +
                   2 * int64_t(share.keptCount != 0);
  for (auto [input, count] : llvm::enumerate(probe.counts)) {
    // A gather touches no more than it computes.
    moved += std::min(count, std::max(probe.work, share.count));
    if (share.isTakenOut(input)) {
      moved += 2 * count;
      ++dispatchCount;
    }
  }
  if (share.pace.isLoop && share.member.isResult && !share.isSpilled()) {
    moved += 2 * share.count;
    ++dispatchCount;
  }
  return double(probe.work) + double(moved) * prices.movedElement +
         double(dispatchCount) * prices.dispatch;
}

int64_t budget::estimateTensorBytes(const StripRegion &region,
                                    const Lives &lives, const Pace &pace) {
  Shares shares(region, lives, pace);
  int64_t peakBytes = 0;
  for (auto [position, liveBytes] : llvm::enumerate(shares.liveBytes))
    peakBytes =
        std::max(peakBytes, liveBytes - shares.countReusedBytes(position));
  return peakBytes;
}

std::optional<Estimate> budget::estimate(const StripRegion &region,
                                         const Lives &lives, const Pace &pace,
                                         const Terms &terms,
                                         const Prices &prices,
                                         int64_t roomBytes) {
  Shares shares(region, lives, pace);
  if (shares.liveBytes.empty())
    return std::nullopt;
  Estimate total;
  total.sliceBytes.resize(shares.all.size());
  for (auto [position, share] : llvm::enumerate(shares.all)) {
    int64_t dispatchCount = 0;
    double cost = estimateWork(share, prices, dispatchCount);
    SmallVector<int64_t> copiedBytes;
    for (size_t input = 0; input < share.step.inputs.size(); ++input) {
      int64_t sizeBytes = share.getCopiedBytes(input, terms);
      cost += sizeBytes == 0 ? 0 : prices.ofCopies(double(sizeBytes), 1);
      copiedBytes.push_back(sizeBytes *
                            (share.isFetched(input) ? 1 : 1 + terms.lookahead));
    }
    if (share.isSpilled())
      cost += prices.ofCopies(double(share.result->getBytes(share.count)), 1);

    int64_t liveBytes = shares.liveBytes[position];
    int64_t passingBytes = llvm::sum_of(copiedBytes);
    int64_t neededBytes =
        liveBytes + passingBytes - shares.countReusedBytes(position);
    if (neededBytes > roomBytes) {
      if (share.result && share.result->isVariable && share.member.isWhole())
        liveBytes += share.result->sizeBytes;
      int64_t sliceBytes = roomBytes - liveBytes;
      auto isBelow = [&](int64_t part) {
        return sliceBytes < std::min(passingBytes / 4, terms.limitBytes / part);
      };
      total.hasThinSlices |= isBelow(thinSliceShare);
      if (sliceBytes <= 0 ||
          isBelow(terms.allowsThinSlices ? minSliceShare : thinSliceShare))
        return std::nullopt;
      std::optional<int64_t> sliceCount =
          countSlices(share, copiedBytes, sliceBytes);
      if (!sliceCount)
        return std::nullopt;
      int64_t added = *sliceCount - 1;
      int64_t reread = 0;
      for (auto [count, sizeBytes] :
           llvm::zip_equal((*share.probe)->counts, copiedBytes))
        reread += sizeBytes == 0 ? count : 0;
      cost += double(added) * (2 * prices.dispatch + double(reread));
      dispatchCount += added;
      total.sliceBytes[position] = sliceBytes;
      neededBytes = roomBytes;
    }
    // The first and the last strip of a halo differ, and so does an odd one.
    int kernelCount = share.member.isWhole()
                          ? 0
                          : 1 + 2 * int(share.keptCount != 0) +
                                int(share.trips != std::ceil(share.trips));
    total.cost +=
        cost * share.trips + kernelCount * kernelDispatches * prices.dispatch;
    total.peakBytes = std::max(total.peakBytes, neededBytes);
    // The trips before and after a loop are those in which some member waits.
    double written = std::ceil(share.trips);
    if (pace.isLoop && !share.member.isWhole())
      written = std::min(
          written,
          1 + int(share.trips != std::ceil(share.trips)) +
              2 * double(std::abs(share.member.lead) + share.member.keptRows) *
                  share.trips /
                  double(share.result->whole.sizes[share.member.dim]));
    total.dispatchCount += int64_t(double(dispatchCount) * written);
  }
  // Each dispatch of the program takes the compiler and the driver time too.
  total.cost += 2 * double(total.dispatchCount) * prices.dispatch;
  return total;
}

void budget::listUploads(const StripRegion &region, const Lives &lives,
                         const Pace &pace,
                         function_ref<void(int, double, double)> visit) {
  for (const Member &member : region.members) {
    Share share(region, member, lives, pace);
    for (size_t input = 0; input < share.step.inputs.size(); ++input) {
      const Datum &datum = share.getInput(input);
      if (datum.constant == absent || !share.readsItself(input))
        continue;
      int64_t sizeBytes = isa<UploadOp>(share.step.op)
                              ? lives.graph.getResult(member.step).sizeBytes
                              : share.getSpannedBytes(input);
      visit(datum.constant, double(sizeBytes) * share.trips, share.trips);
    }
  }
}
