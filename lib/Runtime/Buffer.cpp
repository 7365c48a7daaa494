//===- Buffer.cpp - One allocation with one buffer on it ------------------===//
// The only caller of vkAllocateMemory. It asks for what `getDeviceBytes`
// counts, unless the driver needs more than its measured granule explains.
//===----------------------------------------------------------------------===//

#include "Buffer.h"

#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Try.h"

namespace snug::runtime {

Result<Buffer> Buffer::create(Context &context, uint64_t sizeBytes,
                              Placement placement) {
  Buffer result;
  if (sizeBytes == 0)
    return result;
  result.context = &context;
  result.sizeBytes = sizeBytes;
  uint64_t plannedBytes =
      format::getAllocationBytes(sizeBytes, context.getTarget());
  SNUG_TRY_LET(buffer, context.createBuffer(plannedBytes));
  result.buffer = std::move(buffer);

  const MemoryTypes &types = context.getMemoryTypes();
  bool isStaging = placement == Placement::Staging;
  SNUG_TRY(result.allocate(context.getMemoryRequirements(result.get()).size,
                           isStaging ? types.staging : types.device));
  SNUG_TRY(SNUG_VK_CALL(context.vk, vkBindBufferMemory, context.getDevice(),
                        result.get(), result.memory.get(), 0));
  if (isStaging || types.isUnified) {
    void *mapping = nullptr;
    SNUG_TRY(SNUG_VK_CALL(context.vk, vkMapMemory, context.getDevice(),
                          result.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapping));
    result.mapping = static_cast<std::byte *>(mapping);
  }
  return result;
}

Status Buffer::allocate(uint64_t allocationBytes, uint32_t memoryType) {
  VkMemoryAllocateFlagsInfo addressable{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT_KHR};
  VkMemoryAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .pNext = context->getTarget().hasAddresses ? &addressable : nullptr,
      .allocationSize = allocationBytes,
      .memoryTypeIndex = memoryType};
  Result<Owned<VkDeviceMemory>> allocated =
      context->create("vkAllocateMemory", context->vk.vkAllocateMemory,
                      context->vk.vkFreeMemory, info);
  if (!allocated.ok())
    return allocated.error().within(
        "cannot allocate " + std::to_string(allocationBytes) +
        " bytes beside the " + std::to_string(context->getAllocatedBytes()) +
        " already held, with a heap of " +
        std::to_string(context->getHeapBytes()));
  memory = std::move(*allocated);
  allocatedBytes = allocationBytes;
  context->countAllocated(allocatedBytes);
  return {};
}

Status Buffer::invalidate() const {
  VkMappedMemoryRange all{.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                          .memory = memory.get(),
                          .size = VK_WHOLE_SIZE};
  return SNUG_VK_CALL(context->vk, vkInvalidateMappedMemoryRanges,
                      context->getDevice(), 1, &all);
}

Buffer &Buffer::operator=(Buffer &&other) noexcept {
  std::swap(context, other.context);
  std::swap(memory, other.memory);
  std::swap(buffer, other.buffer);
  std::swap(sizeBytes, other.sizeBytes);
  std::swap(allocatedBytes, other.allocatedBytes);
  std::swap(mapping, other.mapping);
  return *this;
}

Buffer::~Buffer() {
  if (allocatedBytes != 0)
    context->countFreed(allocatedBytes);
}

} // namespace snug::runtime
