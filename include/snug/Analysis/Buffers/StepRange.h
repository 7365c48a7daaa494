//===- StepRange.h - A span of a function's steps ---------------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_BUFFERS_STEPRANGE_H
#define SNUG_ANALYSIS_BUFFERS_STEPRANGE_H

#include <cstdint>

namespace snug {

/// Steps [lower, upper).
struct StepRange {
  uint32_t lower = 0;
  uint32_t upper = 0;
};

} // namespace snug

#endif // SNUG_ANALYSIS_BUFFERS_STEPRANGE_H
