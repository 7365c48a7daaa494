//===- Target.h - What the compiler may assume of a device ------*- C++ -*-===//

#ifndef SNUG_FORMAT_TARGET_H
#define SNUG_FORMAT_TARGET_H

#include "snug/Support/Result.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace snug {

/// Which family of tile shapes the kernels use.
enum class Tiling : uint8_t {
  Gpu,  ///< Tiles staged through workgroup memory.
  Cpu,  ///< Register tiles with uniform addresses, and few barriers.
  None, ///< Every kernel takes the elementwise schedule.
};

/// The defaults describe the `gpu` target.
struct Target {
  std::string name = "gpu";
  Tiling tiling = Tiling::Gpu;
  bool hasInt64 = false;
  bool hasFloat64 = false;
  bool hasFloat16 = false;
  uint32_t maxBindings = 8;
  uint32_t maxInvocations = 256;
  uint32_t maxSharedBytes = 16 << 10;
  /// In each of the three dimensions.
  uint32_t maxWorkgroupCount = 65535;
  /// Zero when kernels must work with any subgroup size.
  uint32_t subgroupSize = 0;
  uint64_t maxBindingBytes = 128 << 20;
  uint64_t maxAllocationBytes = 1 << 30;
  /// Every binding starts at a multiple of this; a power of two, at least 16.
  uint32_t alignmentBytes = 256;
  /// The device rounds a buffer's allocation up to a multiple of this.
  uint32_t allocationGranuleBytes = 64 << 10;
  /// Device memory is known to be host-visible, so no staging is needed.
  bool unifiedMemory = false;
  /// At once; the default is the least that Vulkan allows.
  uint32_t maxAllocationCount = 4096;
  /// Of four bytes in a word.
  bool hasIntegerDot = false;
  /// Buffers can be stored to 16 or 8 bits at a time.
  bool hasStorage16 = false;
  bool hasStorage8 = false;
  /// Subgroup arithmetic, at whatever size. A `subgroupSize` implies it.
  bool hasSubgroups = false;
  /// The words that an invocation can keep in registers while the device still
  /// runs enough others to hide its loads.
  uint32_t registerWords = 128;
  /// Kernels can read buffers through their addresses.
  bool hasAddresses = false;
  /// The driver runs a subgroup as the lanes of a CPU's vector, and joins loads
  /// through addresses that the lanes share into vector loads.
  bool joinsLoads = false;

  bool operator==(const Target &) const = default;
};

/// `gpu`, `mobile`, `desktop`, `minimal` or `cpu`.
std::optional<Target> getPresetTarget(std::string_view name);

/// The JSON that `snug-run --describe` prints.
std::string describeTarget(const Target &target);

/// Reads such JSON.
Result<Target> parseTarget(std::span<const std::byte> bytes);

/// A preset's name, or the path of a file that holds such a description.
/// Fields that the file leaves out keep the values of `gpu`.
Result<Target> loadTarget(const std::string &nameOrPath);

} // namespace snug

#endif // SNUG_FORMAT_TARGET_H
