//===- Features.h - What a device may or may not offer ----------*- C++ -*-===//

#ifndef SNUG_FORMAT_FEATURES_H
#define SNUG_FORMAT_FEATURES_H

#include "snug/Format/Program.h"
#include "snug/Format/Target.h"

#include <array>
#include <string_view>

namespace snug {

struct Feature {
  /// In a `.snug` file. A target has it as `has_` and this name.
  std::string_view name;
  std::string_view vulkanName;
  std::string_view spirvCapability;
  bool Target::*isOffered;
  bool format::Requirements::*isNeeded;
};

inline constexpr auto deviceFeatures = std::to_array<Feature>({
    {"int64", "shaderInt64", "Int64", &Target::hasInt64,
     &format::Requirements::int64},
    {"float64", "shaderFloat64", "Float64", &Target::hasFloat64,
     &format::Requirements::float64},
    {"float16", "shaderFloat16", "Float16", &Target::hasFloat16,
     &format::Requirements::float16},
    {"integer_dot", "shaderIntegerDotProduct", "DotProduct",
     &Target::hasIntegerDot, &format::Requirements::integerDot},
    {"storage16", "storageBuffer16BitAccess", "StorageBuffer16BitAccess",
     &Target::hasStorage16, &format::Requirements::storage16},
    {"storage8", "storageBuffer8BitAccess", "StorageBuffer8BitAccess",
     &Target::hasStorage8, &format::Requirements::storage8},
    {"subgroups", "subgroup arithmetic", "GroupNonUniformArithmetic",
     &Target::hasSubgroups, &format::Requirements::subgroups},
    {"addresses", "bufferDeviceAddress", "PhysicalStorageBufferAddresses",
     &Target::hasAddresses, &format::Requirements::addresses},
});

} // namespace snug

#endif // SNUG_FORMAT_FEATURES_H
