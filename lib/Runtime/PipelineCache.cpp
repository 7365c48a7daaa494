//===- PipelineCache.cpp - Compiled kernels, kept on disk -----------------===//
// Vulkan requires cache data to be exactly what it once gave out, and drivers
// crash on anything else. So the file starts with a checksum of the data and of
// the driver's identity, and data that fails it never reaches the driver.
//===----------------------------------------------------------------------===//

#include "PipelineCache.h"

#include "snug/Support/AtomicFile.h"
#include "snug/Support/MappedFile.h"
#include "snug/Support/Try.h"

#include <cstring>

namespace snug::runtime {
namespace {

Hash hashForDriver(const Context &context, std::span<const std::byte> data) {
  const VkPhysicalDeviceProperties &device = context.getProperties();
  std::array<Hash, 3> parts = {
      hashBytes(data),
      hashBytes(std::as_bytes(std::span(device.pipelineCacheUUID))),
      Hash{uint64_t{device.vendorID} << 32 | device.deviceID,
           device.driverVersion}};
  return hashBytes(std::as_bytes(std::span(parts)));
}

} // namespace

Status PipelineCache::open(const Context &context, const std::string &path) {
  this->path = path;
  VkPipelineCacheCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  Result<MappedFile> file = MappedFile::open(path);
  if (file.ok() && file->getBytes().size() > sizeof(Hash)) {
    std::span<const std::byte> data = file->getBytes().subspan(sizeof(Hash));
    Hash hash = hashForDriver(context, data);
    if (std::memcmp(&hash, file->getBytes().data(), sizeof(Hash)) == 0) {
      savedHash = hash;
      info.initialDataSize = data.size();
      info.pInitialData = data.data();
    }
  }
  SNUG_TRY_LET(created, SNUG_VK_CREATE(context, PipelineCache, info));
  cache = std::move(created);
  return {};
}

Status PipelineCache::save(const Context &context) {
  if (!get())
    return {};
  size_t sizeBytes = 0;
  SNUG_TRY(SNUG_VK_CALL(context.vk, vkGetPipelineCacheData, context.getDevice(),
                        get(), &sizeBytes, nullptr));
  std::string contents(sizeof(Hash) + sizeBytes, '\0');
  SNUG_TRY(SNUG_VK_CALL(context.vk, vkGetPipelineCacheData, context.getDevice(),
                        get(), &sizeBytes, &contents[sizeof(Hash)]));
  contents.resize(sizeof(Hash) + sizeBytes);
  Hash hash = hashForDriver(
      context, std::as_bytes(std::span(contents)).subspan(sizeof(Hash)));
  std::memcpy(contents.data(), &hash, sizeof(Hash));
  if (hash != savedHash && writeFileAtomically(path, contents).ok())
    savedHash = hash;
  return {};
}

} // namespace snug::runtime
