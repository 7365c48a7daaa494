//===- Planner.cpp - Give live ranges their offsets -----------------------===//

#include "snug/Planner/Planner.h"

#include "Heuristics.h"

#include <array>
#include <string>

namespace snug::planner {

static constexpr std::array<std::string_view, 6> methodNames = {
    "best", "none", "greedy", "nnvm", "executorch", "nntrainer"};

std::optional<Method> parseMethod(std::string_view name) {
  for (size_t index = 0; index < methodNames.size(); ++index)
    if (methodNames[index] == name)
      return Method(index);
  return std::nullopt;
}

std::string_view getMethodName(Method method) {
  return methodNames[size_t(method)];
}

Result<uint64_t> computeLowerBound(const std::vector<Buffer> &buffers) {
  for (size_t index = 0; index < buffers.size(); ++index) {
    if (buffers[index].upper < buffers[index].lower)
      return Error{"buffer " + std::to_string(index) +
                   " ends before it starts"};
    if (buffers[index].alignmentBytes == 0)
      return Error{"buffer " + std::to_string(index) + " has alignment 0"};
  }
  uint64_t bound = computePeakLoad(makeProblem(buffers));
  if (bound == overflowed)
    return Error{"the bytes live at once overflow 64 bits"};
  return bound;
}

Result<Plan> plan(const std::vector<Buffer> &buffers, const Options &options) {
  Result<uint64_t> bound = computeLowerBound(buffers);
  if (!bound.ok())
    return bound.error();
  Problem problem = makeProblem(buffers);
  const std::vector<Item> &items = problem.items;
  std::vector<uint32_t> bySize = sortPositions(items.size(), [&](uint32_t i) {
    return std::pair(~items[i].size, items[i].buffer);
  });
  Placement placement;
  if (options.method == Method::None) {
    std::vector<uint64_t> offsets;
    uint64_t top = 0;
    for (const Item &item : items) {
      offsets.push_back(alignUp(top, item.alignment));
      top = addSaturating(offsets.back(), item.size);
    }
    placement = makePlacement(problem, std::move(offsets));
  } else if (options.method == Method::Greedy) {
    placement = placeBestFit(problem, bySize);
  } else if (options.method == Method::Best) {
    placement = placeBestFit(problem, bySize);
    std::vector<uint32_t> byLife = sortPositions(
        items.size(), [&](uint32_t i) { return ~items[i].duration; });
    for (auto place : {placeLowestFirst, placeFirstFit})
      for (const std::vector<uint32_t> *order : {&bySize, &byLife})
        if (placement.height > *bound)
          if (Placement other = place(problem, *order);
              other.height < placement.height)
            placement = std::move(other);
  } else {
    return Error{"the planner '" + std::string(getMethodName(options.method)) +
                 "' is not available"};
  }
  if (placement.height == overflowed)
    return Error{"the arena overflows 64 bits"};
  Plan result{std::vector<uint64_t>(buffers.size()), placement.height, *bound,
              placement.height == *bound};
  for (size_t index = 0; index < items.size(); ++index)
    result.offsets[items[index].buffer] = placement.offsets[index];
  return result;
}

} // namespace snug::planner
