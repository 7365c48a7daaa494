//===- Programs.h - Small programs for the launcher's tests -----*- C++ -*-===//

#ifndef SNUG_TEST_UNIT_RUNTIME_PROGRAMS_H
#define SNUG_TEST_UNIT_RUNTIME_PROGRAMS_H

#include "snug/Format/Program.h"

#include <span>

namespace snug::test {

/// Positions in `Program::kernels`. Each takes two operands and a destination,
/// all of f32, and runs one invocation per element of the destination.
enum KernelIndex : uint32_t {
  Add,
  /// Reads its first operand through a vec4 variable and a scalar one, and
  /// gives `a[4i] + a[4i + 1]`.
  AddPairs,
};

/// Positions in `Program::blocks`.
enum BlockIndex : uint32_t { Constants, Arena, State };

/// A program in the making, with the bytes of its constants.
struct Draft {
  explicit Draft(uint64_t arenaBytes);

  /// Appends to `block`, which grows.
  format::Range addConstant(const std::vector<float> &values,
                            uint32_t block = Constants);
  /// Gives its position among the streamed constants.
  uint32_t addStreamed(const std::vector<float> &values);
  /// Leaves the bytes of all constants to another program.
  void makeConstantsExternal();
  format::Dispatch &getDispatch(size_t entry, size_t command);
  void write(const std::string &path);

  format::Program program;
  std::vector<std::vector<float>> constantValues, streamedValues;
};

format::Dispatch makeDispatch(KernelIndex kernel, uint32_t step,
                              format::Range left, format::Range right,
                              format::Range destination);

/// An f32 vector over `range`.
format::Tensor makeVector(format::Range range);

/// `main` gives 2 * (x + w) in two dispatches, where w is `countUp(count)`, and
/// `twice` gives 2 * x.
Draft makeChain(uint64_t count);
enum ChainEntry : uint32_t { Main, Twice };

/// Has every kind of command but uploads. All tensors are two f32, and w is
/// {1, 2}. The states are `sum`, at first {10, 20}, and `bias`, all 0.5;
/// `scale` is frozen.
///
///     step(x): h = x + w; g = 2h + w; sum += g; total = sum + bias
///              expose h, g, total; return 2 * total
///     nest(n, flag): n[0] times, add 3w if flag[0], and else w - 1
Draft makeSample();
enum SampleEntry : uint32_t { Step, Nest };

/// Has both kinds of upload, in an arena of four segments. The streamed v and w
/// are {1, 2} and {3, 4}, and the table is {0, 10, 20, 30, 40}.
///
///     main(x, n: 2 i32): h = x + v; expose h
///                        return h + 2v + 2w + (table[n] if x[0] else 0)
Draft makeStreaming();

/// Adds 1 to both f32 of its input in two nested `Repeat`s.
Draft makeRepeat(uint64_t outerCount, uint64_t innerCount);

/// Has the sizes r in 0..`rows` and c in 1..`columns` but not 3, a size `kept`
/// from data in 0..`rows`, and a state.
///
///     main(x: r x c, y: r x c, kept: 1 i32): sum = x + y; expose sum
///       return 2 * sum[:kept], the five sizes as i32, all of sum's bound
Draft makeSized(uint64_t rows, uint64_t columns);

format::Kernel makeKernelThatCountsWorkgroups();

/// 0, step, 2 * step, ...
std::vector<float> countUp(uint64_t count, float step = 1);

} // namespace snug::test

#endif // SNUG_TEST_UNIT_RUNTIME_PROGRAMS_H
