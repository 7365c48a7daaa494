//===- StripNeeds.cpp - What one box of a dispatch takes ------------------===//

#include "OpTiler.h"

#include "snug/Dialect/Algorithms.h"

#include <set>

using namespace mlir;
using namespace snug;

namespace {
class NeedsFinder {
public:
  NeedsFinder(OpTiler &tiler, int64_t sumParts)
      : tiler(tiler), sumParts(sumParts) {}

  bool visit(Value value, const Box &box) {
    auto [known, isNew] =
        seen.try_emplace({value.getAsOpaquePointer(), box}, seen.size());
    needs.form.push_back(known->second);
    if (!isNew)
      return true;
    llvm::append_range(needs.form, box.sizes);
    if (auto input = dyn_cast<BlockArgument>(value)) {
      needs.reads.push_back({input.getArgNumber(), box});
      return true;
    }
    auto result = cast<OpResult>(value);
    Operation *op = result.getOwner();
    OpTile tile = tiler.plan(result, box, sumParts);
    bool isSliced = tile.kind == OpTile::Whole ? box != Box::ofWhole(value)
                                               : tile.kind == OpTile::Reshape &&
                                                     box != tile.places.front();
    if (isSliced && (isSweep(op) || tiler.followsReduction(op)))
      return false;
    add(result, box, tile);
    return llvm::all_of(tile.reads,
                        [&](const auto &read) {
                          return visit(read.first, read.second);
                        }) &&
           llvm::all_of(tiler.getUsedWhole(op, tile), [&](Value used) {
             return visit(used, Box::ofWhole(used));
           });
  }

  StripNeeds finish() && {
    SmallVector<StripRead> &windows = needs.windows;
    auto findWindow = [&](const StripRead &read) {
      return std::ranges::lower_bound(windows, read.input, {},
                                      &StripRead::input);
    };
    for (const StripRead &read : needs.reads) {
      StripRead *window = findWindow(read);
      if (window == windows.end() || window->input != read.input)
        windows.insert(window, read);
      else
        window->box.include(read.box);
    }
    for (const StripRead &read : needs.reads)
      llvm::append_range(needs.form,
                         read.box.relativeTo(findWindow(read)->box).offsets);
    return std::move(needs);
  }

private:
  void add(OpResult result, const Box &box, const OpTile &tile) {
    needs.form.push_back(tile.kind);
    if (tile.kind == OpTile::Generic)
      return addGeneric(tiler.getFacts(result), tile);
    if (tile.kind == OpTile::Sweep)
      needs.work +=
          tile.reads.front().second.countElements() * workPerSweptElement;
    if (tile.kind == OpTile::Whole)
      llvm::append_range(needs.form, box.offsets);
    for (const Box &place : tile.places)
      llvm::append_range(needs.form, tile.kind == OpTile::Reshape
                                         ? box.relativeTo(place).offsets
                                         : place.offsets);
    for (const auto &[source, read] : tile.reads)
      needs.form.push_back(int64_t(source.getAsOpaquePointer()));
  }

  void addGeneric(const GenericFacts &facts, const OpTile &tile) {
    const Box &loops = tile.places.front();
    if (!facts.nest.serial.empty())
      needs.work += loops.countElements();
    const auto *read = tile.reads.begin();
    for (auto [operand, map] :
         llvm::zip_equal(facts.nest.op->getOperands(), facts.maps))
      if (isa<RankedTensorType>(operand.getType()))
        needs.form.push_back(
            int64_t(shiftMap(map, loops, read++->second).getAsOpaquePointer()));
    for (unsigned loop : facts.countedLoops)
      needs.shifts.push_back(loops.offsets[loop]);
    for (tensor::ExtractOp gather : facts.gathers)
      for (auto [index, start] :
           llvm::zip_equal(gather.getIndices(), read++->second.offsets)) {
        std::optional<unsigned> loop = matchLoop(index);
        needs.shifts.push_back((loop ? loops.offsets[*loop] : 0) - start);
      }
  }

  OpTiler &tiler;
  int64_t sumParts;
  StripNeeds needs;
  std::map<std::pair<void *, Box>, int64_t> seen;
};
} // namespace

bool snug::canCutIntoStrips(Operation *op) {
  auto dispatch = dyn_cast_if_present<DispatchOp>(op);
  return dispatch && !dispatch.accumulates() && !dispatch.getBody().empty() &&
         dispatch.getNumResults() == 1 &&
         countElements(dispatch.getResult(0)) != 0;
}

StripCutter::StripCutter(DispatchOp dispatch)
    : dispatch(dispatch), tiler(std::make_unique<OpTiler>()) {}
StripCutter::StripCutter(StripCutter &&) noexcept = default;
StripCutter::~StripCutter() = default;

std::optional<StripNeeds> StripCutter::findNeeds(const Box &box,
                                                 int64_t sumParts) {
  NeedsFinder finder(*tiler, sumParts);
  if (!finder.visit(dispatch.getYieldedValues().front(), box))
    return std::nullopt;
  StripNeeds needs = std::move(finder).finish();
  needs.work += box.countElements();
  return needs;
}
