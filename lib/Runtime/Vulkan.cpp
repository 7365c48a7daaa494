//===- Vulkan.cpp - Function tables and errors ----------------------------===//

#include "Vulkan.h"

#include "snug/Support/SharedLibrary.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <array>

namespace snug::runtime {
namespace {

std::string getResultName(VkResult result) {
#define SNUG_RESULT_CASE(name)                                                 \
  case name:                                                                   \
    return #name
  switch (result) {
    SNUG_RESULT_CASE(VK_TIMEOUT);
    SNUG_RESULT_CASE(VK_ERROR_OUT_OF_HOST_MEMORY);
    SNUG_RESULT_CASE(VK_ERROR_OUT_OF_DEVICE_MEMORY);
    SNUG_RESULT_CASE(VK_ERROR_INITIALIZATION_FAILED);
    SNUG_RESULT_CASE(VK_ERROR_DEVICE_LOST);
    SNUG_RESULT_CASE(VK_ERROR_MEMORY_MAP_FAILED);
    SNUG_RESULT_CASE(VK_ERROR_LAYER_NOT_PRESENT);
    SNUG_RESULT_CASE(VK_ERROR_EXTENSION_NOT_PRESENT);
    SNUG_RESULT_CASE(VK_ERROR_FEATURE_NOT_PRESENT);
    SNUG_RESULT_CASE(VK_ERROR_INCOMPATIBLE_DRIVER);
    SNUG_RESULT_CASE(VK_ERROR_TOO_MANY_OBJECTS);
    SNUG_RESULT_CASE(VK_ERROR_FRAGMENTED_POOL);
    SNUG_RESULT_CASE(VK_ERROR_OUT_OF_POOL_MEMORY);
    SNUG_RESULT_CASE(VK_ERROR_VALIDATION_FAILED_EXT);
    SNUG_RESULT_CASE(VK_ERROR_UNKNOWN);
  default:
    return "VkResult " + std::to_string(result);
  }
#undef SNUG_RESULT_CASE
}

ErrorKind getErrorKind(VkResult result) {
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY ||
      result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    return ErrorKind::OutOfMemory;
  return result == VK_ERROR_DEVICE_LOST ? ErrorKind::DeviceLost
                                        : ErrorKind::Driver;
}

#ifdef _WIN32
constexpr std::array loaderNames = {"vulkan-1.dll"};
#else
// Those of Linux, Android and macOS. The SDK for macOS installs into a folder
// that is not searched, and an application may carry MoltenVK with no loader.
constexpr std::array loaderNames = {
    "libvulkan.so.1", "libvulkan.so", "libvulkan.1.dylib",
    "/usr/local/lib/libvulkan.1.dylib", "libMoltenVK.dylib"};
#endif

// Never closed: drivers leave threads and exit handlers behind.
Result<PFN_vkGetInstanceProcAddr> openLoader() {
  std::string firstCause;
  for (const char *name : loaderNames) {
    Result<LibraryFunction> found = loadFunction(name, "vkGetInstanceProcAddr");
    if (found.ok())
      return reinterpret_cast<PFN_vkGetInstanceProcAddr>(*found);
    if (firstCause.empty())
      firstCause = found.error().message;
  }
  return Error{"no Vulkan loader (" + firstCause +
                   "); on Debian, install libvulkan1 and mesa-vulkan-drivers",
               ErrorKind::Unsupported};
}

} // namespace

// Each table lists its destructor first, so that a failure can still clean up.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SNUG_LOAD_FUNCTION(name)                                               \
  name = reinterpret_cast<PFN_##name>(find(#name));                            \
  if (!name)                                                                   \
    return Error{"snug needs Vulkan 1.1, but this system lacks " #name,        \
                 ErrorKind::Unsupported};
// NOLINTEND(bugprone-macro-parentheses)

Status GlobalFunctions::load(PFN_vkGetInstanceProcAddr entryPoint) {
  vkGetInstanceProcAddr = entryPoint;
  if (!entryPoint) {
    SNUG_TRY_LET(found, openLoader());
    vkGetInstanceProcAddr = found;
  }
  auto find = [&](const char *name) {
    return vkGetInstanceProcAddr(VK_NULL_HANDLE, name);
  };
  SNUG_GLOBAL_FUNCTIONS(SNUG_LOAD_FUNCTION)
  return {};
}

Status InstanceFunctions::load(const GlobalFunctions &global,
                               VkInstance instance) {
  auto find = [&](const char *name) {
    return global.vkGetInstanceProcAddr(instance, name);
  };
  SNUG_INSTANCE_FUNCTIONS(SNUG_LOAD_FUNCTION)
  return {};
}

Status DeviceFunctions::load(const InstanceFunctions &instance,
                             VkDevice device) {
  auto find = [&](const char *name) {
    return instance.vkGetDeviceProcAddr(device, name);
  };
  SNUG_DEVICE_FUNCTIONS(SNUG_LOAD_FUNCTION)
  vkGetBufferDeviceAddressKHR =
      reinterpret_cast<PFN_vkGetBufferDeviceAddressKHR>(
          find("vkGetBufferDeviceAddressKHR"));
  return {};
}

Status check(VkResult result, std::string_view call) {
  if (result == VK_SUCCESS)
    return {};
  return Error{std::string(call) + " failed with " + getResultName(result),
               getErrorKind(result)};
}

bool hasExtension(const std::vector<VkExtensionProperties> &extensions,
                  std::string_view name) {
  return std::ranges::any_of(extensions,
                             [&](const VkExtensionProperties &extension) {
                               return name == extension.extensionName;
                             });
}

} // namespace snug::runtime
