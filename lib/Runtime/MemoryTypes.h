//===- MemoryTypes.h - Where buffers live -----------------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_MEMORYTYPES_H
#define SNUG_LIB_RUNTIME_MEMORYTYPES_H

#include "Vulkan.h"

namespace snug::runtime {

struct MemoryTypes {
  /// For the program's blocks.
  uint32_t device = 0;
  /// Host-visible. It is coherent, unless it serves only `readsThroughStaging`.
  uint32_t staging = 0;
  /// The host maps `device` memory, which is coherent.
  bool isUnified = false;
  /// But it does not cache it, while it does cache `staging`.
  bool readsThroughStaging = false;

  bool needsStaging() const { return !isUnified || readsThroughStaging; }
};

/// `allowedTypes` is the buffers' `memoryTypeBits`.
Result<MemoryTypes>
chooseMemoryTypes(const VkPhysicalDeviceMemoryProperties &memory,
                  uint32_t allowedTypes, bool mayBeUnified);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_MEMORYTYPES_H
