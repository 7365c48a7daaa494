//===- Planner.cpp - Give live ranges their offsets -----------------------===//

#include "snug/Planner/Planner.h"

#include "Baselines/Baselines.h"
#include "Best.h"
#include "snug/Support/Try.h"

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

static Status validate(const std::vector<Buffer> &buffers) {
  for (size_t index = 0; index < buffers.size(); ++index) {
    const Buffer &buffer = buffers[index];
    auto refuse = [&](const char *reason) {
      return Error{"buffer " + std::to_string(index) + reason};
    };
    if (buffer.upper < buffer.lower)
      return refuse(" ends before it starts");
    if (buffer.alignmentBytes == 0)
      return refuse(" has alignment 0");
    if (buffer.mayOverwrite && *buffer.mayOverwrite >= buffers.size())
      return refuse(" overwrites a buffer that does not exist");
  }
  return {};
}

namespace {
struct JoinedProblem {
  Problem problem;
  uint64_t lowerBoundBytes = 0;
  /// For each buffer, the first of its chain of in-place pairs. Only those are
  /// in the problem.
  std::vector<uint32_t> hosts;
};
} // namespace

static Result<JoinedProblem> joinInPlacePairs(std::vector<Buffer> buffers) {
  SNUG_TRY(validate(buffers));
  JoinedProblem joined;
  std::vector<uint32_t> &hosts = joined.hosts;
  hosts.resize(buffers.size());
  std::iota(hosts.begin(), hosts.end(), 0U);
  std::vector<std::pair<int64_t, uint32_t>> writers;
  for (uint32_t index = 0; index < buffers.size(); ++index)
    if (buffers[index].mayOverwrite)
      writers.emplace_back(buffers[index].lower, index);
  std::sort(writers.begin(), writers.end());

  std::vector<uint32_t> lastOfChain = hosts;
  for (auto [lower, index] : writers) {
    Buffer &buffer = buffers[index];
    uint32_t operand = *buffer.mayOverwrite, first = hosts[operand];
    Buffer &host = buffers[first];
    if (std::pair(host.lower, first) >= std::pair(lower, index) ||
        lastOfChain[first] != operand || lastOfChain[index] != index ||
        buffer.upper == lower || host.upper != lower + 1 ||
        host.sizeBytes != buffer.sizeBytes ||
        host.alignmentBytes != buffer.alignmentBytes)
      continue;
    hosts[index] = first;
    lastOfChain[first] = index;
    host.upper = buffer.upper;
    buffer.sizeBytes = 0;
  }
  joined.problem = makeProblem(buffers);
  joined.lowerBoundBytes = computePeakLoad(joined.problem);
  if (joined.lowerBoundBytes == overflowed)
    return Error{"the bytes live at once overflow 64 bits"};
  return joined;
}

Result<uint64_t> computeLowerBound(const std::vector<Buffer> &buffers) {
  SNUG_TRY_LET(joined, joinInPlacePairs(buffers));
  return joined.lowerBoundBytes;
}

static BestPlacement runMethod(const Problem &problem, const Options &options) {
  switch (options.method) {
  case Method::None:
    return {placeWithoutReuse(problem)};
  case Method::Greedy:
    return {placeGreedily(problem, Cutoff())};
  case Method::Nnvm:
    return {planAsNnvm(problem, options.nnvmRange).placement};
  case Method::ExecuTorch:
    return {
        placeAsExecuTorch(problem, options.executorchSubAllocates, Cutoff())};
  case Method::Nntrainer:
    return {placeAsNntrainer(problem, options.nntrainerFillsGaps, Cutoff())};
  case Method::Best:
    break;
  }
  return placeBest(problem, options.effort);
}

Result<Plan> plan(const std::vector<Buffer> &buffers, const Options &options) {
  SNUG_TRY_LET(joined, joinInPlacePairs(buffers));
  auto &[problem, bound, hosts] = joined;
  if (options.method == Method::None) {
    problem = makeProblem(buffers);
    std::iota(hosts.begin(), hosts.end(), 0U);
  }
  auto [placement, provenBound] = runMethod(problem, options);
  if (placement.height == overflowed)
    return Error{"the arena overflows 64 bits"};

  Plan result{std::vector<uint64_t>(buffers.size()), placement.height, bound,
              placement.height == std::max(bound, provenBound)};
  for (size_t index = 0; index < problem.items.size(); ++index)
    result.offsets[problem.items[index].buffer] = placement.offsets[index];
  for (size_t index = 0; index < buffers.size(); ++index)
    result.offsets[index] = result.offsets[hosts[index]];
  return result;
}

Result<uint64_t>
computeNnvmPoolBytes(const std::vector<std::vector<Buffer>> &problems,
                     const Options &options) {
  std::vector<uint64_t> pool;
  for (const std::vector<Buffer> &buffers : problems) {
    SNUG_TRY_LET(joined, joinInPlacePairs(buffers));
    drawFromPool(planAsNnvm(joined.problem, options.nnvmRange), pool);
  }
  uint64_t total =
      std::accumulate(pool.begin(), pool.end(), uint64_t(0), addSaturating);
  if (total == overflowed)
    return Error{"the pool overflows 64 bits"};
  return total;
}

} // namespace snug::planner
