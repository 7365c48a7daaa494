//===- Drivers.cpp - The Vulkan instance and its devices ------------------===//

#include "Drivers.h"

#include "snug/Support/Try.h"

namespace snug::runtime {
namespace {

Error makeNoDriverError() {
  return {"no Vulkan driver with a device was found; on Debian, install "
          "mesa-vulkan-drivers, which can also run on the CPU",
          ErrorKind::Unsupported};
}

std::vector<uint32_t> findComputeQueueFamilies(const InstanceFunctions &vk,
                                               VkPhysicalDevice device) {
  uint32_t count = 0;
  vk.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  std::vector<uint32_t> found;
  for (uint32_t index = 0; index < count; ++index)
    if (families[index].queueFlags & VK_QUEUE_COMPUTE_BIT)
      found.push_back(index);
  return found;
}

/// A loader hides drivers such as MoltenVK, which lack parts of Vulkan, unless
/// it is asked for them.
Status includePortableDrivers(const GlobalFunctions &global,
                              VkInstanceCreateInfo &info,
                              std::vector<const char *> &extensions) {
  auto query = [&](uint32_t *count, VkExtensionProperties *items) {
    return global.vkEnumerateInstanceExtensionProperties(nullptr, count, items);
  };
  SNUG_TRY_LET(offered, enumerate<VkExtensionProperties>(
                            "vkEnumerateInstanceExtensionProperties", query));
  if (hasExtension(offered, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags |= VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  return {};
}

} // namespace

Drivers::~Drivers() {
  if (!instance || !vk.vkDestroyInstance)
    return;
  if (validation)
    validation->detach(instance);
  vk.vkDestroyInstance(instance, nullptr);
}

Status Drivers::open(const DeviceOptions &options) {
  GlobalFunctions global;
  SNUG_TRY(global.load(options.getInstanceProcAddr));
  if (options.borrowed)
    return vk.load(global, options.borrowed->instance);
  VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                .pEngineName = "snug",
                                .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  std::vector<const char *> extensions;
  SNUG_TRY(includePortableDrivers(global, info, extensions));
  if (options.onValidationMessage)
    SNUG_TRY(
        validation.emplace(options.onValidationMessage, options.checksBounds)
            .enable(global, info, extensions));

  VkInstance created = VK_NULL_HANDLE;
  auto create = [&] {
    info.enabledExtensionCount = extensions.size();
    info.ppEnabledExtensionNames = extensions.data();
    return global.vkCreateInstance(&info, nullptr, &created);
  };
  VkResult result = create();
  if (result == VK_ERROR_EXTENSION_NOT_PRESENT &&
      Validation::withdrawSettingsExtension(extensions))
    result = create();
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    return makeNoDriverError();
  if (result == VK_ERROR_LAYER_NOT_PRESENT)
    return Error{"a Vulkan layer cannot be loaded; VK_LOADER_DEBUG=error shows "
                 "which, and why",
                 ErrorKind::Unsupported};
  SNUG_TRY(check(result, "vkCreateInstance"));
  instance = created;
  SNUG_TRY(vk.load(global, instance));
  return validation ? validation->attach(global, instance) : Status();
}

Result<std::vector<PhysicalDevice>> Drivers::listDevices() const {
  auto query = [&](uint32_t *count, VkPhysicalDevice *items) {
    VkResult result = vk.vkEnumeratePhysicalDevices(instance, count, items);
    // So the loader says that none of the installed drivers found a device.
    if (result != VK_ERROR_INITIALIZATION_FAILED)
      return result;
    *count = 0;
    return VK_SUCCESS;
  };
  SNUG_TRY_LET(handles, enumerate<VkPhysicalDevice>(
                            "vkEnumeratePhysicalDevices", query));
  if (handles.empty())
    return makeNoDriverError();
  std::vector<PhysicalDevice> devices;
  for (VkPhysicalDevice handle : handles) {
    PhysicalDevice &device = devices.emplace_back();
    device.handle = handle;
    vk.vkGetPhysicalDeviceProperties(handle, &device.properties);
    if (auto families = findComputeQueueFamilies(vk, handle); !families.empty())
      device.queueFamily = families.front();
  }
  return devices;
}

Result<PhysicalDevice> Drivers::examine(const BorrowedDevice &borrowed) const {
  PhysicalDevice device{.handle = borrowed.physicalDevice};
  vk.vkGetPhysicalDeviceProperties(device.handle, &device.properties);
  if (device.properties.apiVersion < VK_API_VERSION_1_1)
    return Error{std::string(device.properties.deviceName) +
                     " lacks Vulkan 1.1",
                 ErrorKind::Unsupported};
  for (uint32_t family : findComputeQueueFamilies(vk, device.handle))
    if (family == borrowed.queueFamily)
      device.queueFamily = family;
  if (!device.queueFamily)
    return Error{"queue family " + std::to_string(borrowed.queueFamily) +
                 " cannot run compute shaders"};
  return device;
}

} // namespace snug::runtime
