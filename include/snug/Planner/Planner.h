//===- Planner.h - Give live ranges their offsets ---------------*- C++ -*-===//

#ifndef SNUG_PLANNER_PLANNER_H
#define SNUG_PLANNER_PLANNER_H

#include "snug/Format/Result.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace snug::planner {

/// `sizeBytes` that are live during steps [lower, upper).
struct Buffer {
  int64_t lower = 0;
  int64_t upper = 0;
  uint64_t sizeBytes = 0;
  uint64_t alignmentBytes = 1;
};

enum class Method : uint8_t { Best, None, Greedy, Nnvm, ExecuTorch, Nntrainer };

/// The spellings of `--planner=`.
std::optional<Method> parseMethod(std::string_view name);
std::string_view getMethodName(Method method);

struct Options {
  Method method = Method::Best;
  /// Scales the step budget of the search; 0 runs the heuristics alone.
  uint32_t effort = 1;
};

struct Plan {
  /// In the order of the buffers.
  std::vector<uint64_t> offsets;
  uint64_t arenaBytes = 0;
  uint64_t lowerBoundBytes = 0;
  /// No smaller arena exists.
  bool optimal = false;
};

/// The most bytes live at once. Fails if that overflows 64 bits.
Result<uint64_t> computeLowerBound(const std::vector<Buffer> &buffers);

/// Places the buffers so that those live together share no byte.
Result<Plan> plan(const std::vector<Buffer> &buffers,
                  const Options &options = {});

} // namespace snug::planner

#endif // SNUG_PLANNER_PLANNER_H
