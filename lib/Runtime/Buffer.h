//===- Buffer.h - One allocation with one buffer on it ----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_BUFFER_H
#define SNUG_LIB_RUNTIME_BUFFER_H

#include "Context.h"

#include <cstddef>

namespace snug::runtime {

enum class Placement : uint8_t { Device, Staging };

class Buffer {
public:
  /// Size 0 gives a buffer with no Vulkan objects, as the default one is.
  static Result<Buffer> create(Context &context, uint64_t sizeBytes,
                               Placement placement);
  Buffer() = default;
  Buffer(Buffer &&other) noexcept { *this = std::move(other); }
  Buffer &operator=(Buffer &&other) noexcept;
  ~Buffer();

  VkBuffer get() const { return buffer.get(); }
  uint64_t getSizeBytes() const { return sizeBytes; }

  /// Null unless it is staging or unified memory.
  std::byte *getMapping() const { return mapping; }
  /// Shows the device's writes in a mapping that is not coherent.
  Status invalidate() const;

private:
  Status allocate(uint64_t allocationBytes, uint32_t memoryType);

  Context *context = nullptr;
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  uint64_t sizeBytes = 0;
  uint64_t allocatedBytes = 0;
  std::byte *mapping = nullptr;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_BUFFER_H
