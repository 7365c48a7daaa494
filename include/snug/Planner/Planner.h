//===- Planner.h - Give live ranges their offsets ---------------*- C++ -*-===//

#ifndef SNUG_PLANNER_PLANNER_H
#define SNUG_PLANNER_PLANNER_H

#include "snug/Support/Result.h"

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
  /// The position of a buffer that this one may overwrite in place. The two
  /// become one buffer, for the bound and for every method but `None`, if their
  /// sizes and alignments are equal, the other's last step is this one's first,
  /// and no earlier buffer has claimed it.
  std::optional<uint32_t> mayOverwrite = std::nullopt;
};

enum class Method : uint8_t { Best, None, Greedy, Nnvm, ExecuTorch, Nntrainer };

/// The spellings of `--planner=`.
std::optional<Method> parseMethod(std::string_view name);
std::string_view getMethodName(Method method);

struct Options {
  Method method = Method::Best;
  /// Scales the step budget of the search; 0 runs the heuristics alone.
  uint32_t effort = 1;
  /// `Nnvm` reuses a block within this factor of the size wanted. By default it
  /// keeps the best of 1, 2, 4, 8 and 16.
  std::optional<uint32_t> nnvmRange = std::nullopt;
  /// `ExecuTorch` stacks tensors inside one object. Its Vulkan backend does
  /// not.
  bool executorchSubAllocates = true;
  /// `Nntrainer` takes the lowest gap, as its version 3 does.
  bool nntrainerFillsGaps = false;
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

/// Places the buffers so that those live together share no byte. Each lies
/// inside the arena, even one that is never live. Fails on a life that ends
/// before it starts, on alignment 0, and if the arena overflows 64 bits.
Result<Plan> plan(const std::vector<Buffer> &buffers,
                  const Options &options = {});

/// The bytes that MXNet's pool holds after it has served NNVM's blocks for each
/// of `problems` in turn. Alignment is not counted.
Result<uint64_t>
computeNnvmPoolBytes(const std::vector<std::vector<Buffer>> &problems,
                     const Options &options = {});

} // namespace snug::planner

#endif // SNUG_PLANNER_PLANNER_H
