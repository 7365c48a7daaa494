//===- FloatControls.h - Keep NaN, infinity and signed zero -----*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_FLOATCONTROLS_H
#define SNUG_LIB_RUNTIME_FLOATCONTROLS_H

#include <cstdint>
#include <span>
#include <vector>

namespace snug::runtime {

/// The types for which a device offers `SignedZeroInfNanPreserve`.
struct FloatControls {
  bool f16 = false;
  bool f32 = false;
  bool f64 = false;
};

/// The kernel with that execution mode, for those of its types that have it.
std::vector<uint32_t> preserveSpecialValues(std::span<const uint32_t> kernel,
                                            FloatControls offered);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_FLOATCONTROLS_H
