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
                            BlockIndex block = Constants);
  void write(const std::string &path);

  format::Program program;
  std::vector<std::vector<float>> constantValues;
};

format::Dispatch makeDispatch(KernelIndex kernel, uint32_t step,
                              format::Range left, format::Range right,
                              format::Range destination);

/// An f32 vector over `range`.
format::Tensor makeVector(format::Range range);

/// `main` gives 2 * (x + w) in two dispatches, where w is `countUp(count)`, and
/// `twice` gives 2 * x.
Draft makeChain(uint64_t count);

/// 0, step, 2 * step, ...
std::vector<float> countUp(uint64_t count, float step = 1);

} // namespace snug::test

#endif // SNUG_TEST_UNIT_RUNTIME_PROGRAMS_H
