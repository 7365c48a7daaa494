//===- SeparateBatch.cpp - Take the items of a batch one at a time --------===//
// A region is cut along one dimension. With the batch outside it, the search
// can cut each item along another.
//===----------------------------------------------------------------------===//

#include "Apply.h"

#include "snug/Dialect/Annotations.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

/// The items of a batch that cannot be a loop are written out.
constexpr int64_t maxUnrolledItems = 4;

/// All of steps [first, last] along the outermost dimension, if that has a
/// batch of images or sequences.
static std::optional<StripRegion>
formBatch(const ModuleGraph &module, const Lives &lives, int first, int last) {
  ArrayRef<int64_t> shape = lives.graph.getResult(last).whole.sizes;
  std::optional<StripRegion> region =
      shape.empty() ? std::nullopt : formRegion(module, lives, first, last, 0);
  if (!region || (!region->mayLoop && shape.front() > maxUnrolledItems))
    return std::nullopt;
  bool hasRows = false;
  for (const Member &member : region->members) {
    if (member.isWhole())
      continue;
    if (member.keptRows != 0 || member.rate < 1)
      return std::nullopt;
    hasRows |= lives.graph.getResult(member.step).whole.sizes.size() > 2;
  }
  return hasRows ? region : std::nullopt;
}

OwningOpRef<ModuleOp> budget::separateBatch(ModuleGraph &module,
                                            std::vector<TakenStep> &taken) {
  std::vector<Lives> lives;
  lives.reserve(module.bodies.size());
  for (StepGraph &graph : module.bodies)
    lives.emplace_back(graph, Policy{});
  Layout layout{&module, lives};
  for (ConstantOp constant : module.constants)
    layout.terms.resident.push_back(!attr::streamed.isOn(constant));
  bool hasBatch = false;
  for (const Lives &own : lives) {
    std::vector<PacedRegion> &regions = layout.regions.emplace_back();
    auto add = [&](StripRegion region, Pace pace) {
      Estimate unsliced;
      unsliced.sliceBytes.resize(region.members.size());
      regions.push_back({std::move(region), pace, unsliced});
    };
    int first = 0;
    for (auto [number, step] : llvm::enumerate(own.graph.steps)) {
      if (step.kind != Step::Fixed)
        continue;
      auto end = int(number);
      if (std::optional<StripRegion> batch =
              first < end ? formBatch(module, own, first, end - 1)
                          : std::nullopt) {
        add(*batch, {1, batch->mayLoop});
        hasBatch = true;
        first = end;
      }
      for (; first <= end; ++first)
        add(*formRegion(module, own, first, first, absent), {});
    }
  }
  OwningOpRef<ModuleOp> result =
      hasBatch ? applyLayout(layout, taken) : nullptr;
  llvm::erase_if(taken,
                 [](const TakenStep &step) { return step.kind == "stream"; });
  return result;
}
