//===- SliceInputs.cpp - Bring in less of the inputs at a time ------------===//
// Cuts a dispatch's result, so that each part needs only a slice of a streamed
// weight or a spilled tensor. That repeats no work. As the last resort it cuts
// the sum too.
//===----------------------------------------------------------------------===//

#include "Apply.h"

#include "snug/Analysis/Index/Reductions.h"
#include "snug/Passes/SplitReductions.h"
#include "snug/Schedules/ScheduleRules.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

constexpr int64_t maxSliceCount = 4096;

namespace {
class Slicer {
public:
  Slicer(DispatchOp dispatch, const Layout &layout, int64_t roomBytes)
      : dispatch(dispatch), cutter(dispatch), layout(layout),
        whole(Box::ofWhole(dispatch.getResult(0))), roomBytes(roomBytes) {
    for (Value input : dispatch.getInputs()) {
      int constant = layout.module->findConstant(input);
      isStreamed.push_back(constant != absent &&
                           !layout.terms.resident[constant]);
    }
  }

  Slices run() {
    Slices best = choose();
    if (best.dim == absent && best.sumParts == 1)
      return best;
    SmallVector<DispatchOp> slices = {dispatch};
    if (best.dim != absent) {
      FailureOr<SmallVector<DispatchOp>> made =
          replace(whole.cut(best.dim, best.size));
      if (failed(made))
        return {};
      slices = *made;
    }
    if (best.sumParts != 1)
      for (DispatchOp slice : slices)
        splitReductions(slice, best.sumParts, layout.module->target);
    return best;
  }

private:
  FailureOr<SmallVector<DispatchOp>> replace(ArrayRef<Box> boxes) {
    SmallVector<Strip> strips;
    for (const Box &box : boxes) {
      std::optional<StripNeeds> needs = cutter.findNeeds(box);
      if (!needs)
        return failure();
      strips.push_back({box, needs->windows});
    }
    return cutter.replace(strips, rescheduleStrip);
  }

  int64_t getBytes(Value tensor, int64_t count) const {
    return int64_t(
        llvm::alignTo(count * getElementBytes(getElementTypeOrSelf(tensor)),
                      layout.module->target.alignmentBytes));
  }

  int64_t measure(const Box &box, int64_t sumParts) {
    std::optional<StripNeeds> needs = cutter.findNeeds(box, sumParts);
    if (!needs)
      return INT64_MAX;
    int64_t sizeBytes = sumParts == 1 ? 0
                                      : 2 * getBytes(dispatch.getResult(0),
                                                     box.countElements());
    for (const auto &[position, read] : needs->windows) {
      Value input = dispatch->getOperand(position);
      if (input.getDefiningOp<FetchOp>())
        sizeBytes += getBytes(input, read.countElements());
      else if (isStreamed[position])
        sizeBytes +=
            getBytes(input, read.countSpanned(getShape(getSliced(input)))) *
            (1 + layout.terms.lookahead);
    }
    return sizeBytes;
  }

  /// The most that a slice takes; some lie across two panels of a weight. If
  /// that is too much, the first few stand for all.
  int64_t measure(const Slices &slices) {
    if (slices.dim == absent)
      return measure(whole, slices.sumParts);
    int64_t sizeBytes = 0, extent = whole.sizes[slices.dim];
    for (int64_t start = 0;
         start < extent && (start < 3 * slices.size || sizeBytes <= roomBytes);
         start += slices.size)
      sizeBytes = std::max(
          sizeBytes,
          measure(whole.withRange(slices.dim, start,
                                  std::min(slices.size, extent - start)),
                  slices.sumParts));
    return sizeBytes;
  }

  /// The fewest dispatches that fit; or else those that take least.
  Slices choose() {
    Slices best;
    auto bestRank = rank(best, measure(best));
    auto offer = [&](const Slices &slices) {
      int64_t sizeBytes = measure(slices);
      if (auto found = rank(slices, sizeBytes); found < bestRank)
        std::tie(best, bestRank) = std::tie(slices, found);
      return sizeBytes <= roomBytes;
    };
    auto offerCuts = [&](int64_t sumParts) {
      if (offer({.sumParts = sumParts}))
        return;
      for (auto [dim, extent] : llvm::enumerate(whole.sizes)) {
        SmallVector<int64_t> sizes = listStripSizes(extent, maxSliceCount);
        // Most dimensions do not matter to any input from the host.
        if (sizes.empty() || measure({int(dim), sizes.back(), 2, sumParts}) ==
                                 measure(whole, sumParts))
          continue;
        for (int64_t size : sizes)
          if (Slices slices{int(dim), size,
                            llvm::divideCeilSigned(extent, size), sumParts};
              offer(slices) && shareKernel(slices))
            break;
      }
    };
    offerCuts(1);
    if (getReductions(dispatch.getBody().front()).size() == 1)
      for (int64_t parts = 2;
           parts <= maxSumParts && bestRank.first > roomBytes;
           parts += std::max<int64_t>(llvm::bit_floor<uint64_t>(parts) / 2, 1))
        offerCuts(parts);
    return best;
  }

  /// They do not if the last is odd, or if they cut the panels of a weight.
  bool shareKernel(const Slices &slices) {
    if (slices.dim == absent)
      return true;
    auto findNeeds = [&](int64_t start) {
      return cutter.findNeeds(whole.withRange(slices.dim, start, slices.size));
    };
    if (whole.sizes[slices.dim] % slices.size != 0)
      return false;
    std::optional<StripNeeds> first = findNeeds(0),
                              second = findNeeds(slices.size);
    return first && second && first->form == second->form;
  }

  std::pair<int64_t, int64_t> rank(const Slices &slices, int64_t sizeBytes) {
    bool isEven = sizeBytes > roomBytes || shareKernel(slices);
    return {std::max(sizeBytes, roomBytes),
            slices.count * slices.sumParts * (isEven ? 1 : 2)};
  }

  DispatchOp dispatch;
  StripCutter cutter;
  const Layout &layout;
  Box whole;
  int64_t roomBytes;
  SmallVector<bool> isStreamed;
};
} // namespace

Slices budget::sliceInputs(Value &result, const Layout &layout,
                           int64_t roomBytes) {
  auto dispatch = result.getDefiningOp<DispatchOp>();
  OpBuilder builder(result.getContext());
  builder.setInsertionPointAfter(dispatch);
  // A user, to learn what has taken the result's place.
  auto anchor = UnrealizedConversionCastOp::create(builder, result.getLoc(),
                                                   result.getType(), result);
  Slices slices = Slicer(dispatch, layout, roomBytes).run();
  result = anchor.getOperand(0);
  anchor.erase();
  return slices;
}
