//===- Validation.cpp - Turn on the Khronos validation layer --------------===//
// Older layers take synchronization checks through VK_EXT_validation_features.
// Newer ones ignore what shaders access unless a further setting is on, which
// only VK_EXT_layer_settings can pass.
//===----------------------------------------------------------------------===//

#include "Validation.h"

#include "snug/Support/Try.h"

#include <array>

namespace snug::runtime {
namespace {

constexpr const char *layerName = "VK_LAYER_KHRONOS_validation";

// VK_EXT_layer_settings is newer than the oldest headers that we build with.
constexpr const char *layerSettingsExtension = "VK_EXT_layer_settings";
constexpr int32_t layerSettingsStructureType = 1000496000;
constexpr int32_t bool32SettingType = 0;

struct LayerSetting {
  const char *layer;
  const char *name;
  int32_t type;
  uint32_t valueCount;
  const void *values;
};

struct LayerSettingsCreateInfo {
  int32_t structureType;
  const void *next;
  uint32_t settingCount;
  const LayerSetting *settings;
};

// The last of each list is for bounds.

constexpr VkBool32 enabled = VK_TRUE;
constexpr auto settings = std::to_array<LayerSetting>({
    {layerName, "validate_sync", bool32SettingType, 1, &enabled},
    {layerName, "syncval_shader_accesses_heuristic", bool32SettingType, 1,
     &enabled},
    {layerName, "gpuav_enable", bool32SettingType, 1, &enabled},
});
template <bool ChecksBounds>
constexpr LayerSettingsCreateInfo bySettings = {
    layerSettingsStructureType, nullptr, settings.size() - !ChecksBounds,
    settings.data()};

constexpr std::array features = {
    VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT,
    VK_VALIDATION_FEATURE_ENABLE_GPU_ASSISTED_EXT};
template <bool ChecksBounds>
constexpr VkValidationFeaturesEXT byFeatures = {
    .sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
    .enabledValidationFeatureCount = features.size() - !ChecksBounds,
    .pEnabledValidationFeatures = features.data()};

VKAPI_ATTR VkBool32 VKAPI_CALL forwardMessage(
    VkDebugUtilsMessageSeverityFlagBitsEXT, VkDebugUtilsMessageTypeFlagsEXT,
    const VkDebugUtilsMessengerCallbackDataEXT *data, void *handler) {
  (*static_cast<MessageHandler *>(handler))(data->pMessage ? data->pMessage
                                                           : "");
  return VK_FALSE;
}

Error makeMissingLayerError() {
  return {std::string("cannot validate: ") + layerName +
              " is not installed; on Debian, install vulkan-validationlayers",
          ErrorKind::Unsupported};
}

} // namespace

// General messages are left out: those are the loader's and the drivers'
// remarks on the system, not on our use of it.
Validation::Validation(MessageHandler handler, bool checksBounds)
    : handler(std::move(handler)), checksBounds(checksBounds),
      messengerInfo{
          .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
          .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                             VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
          .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
          .pfnUserCallback = forwardMessage,
          .pUserData = &this->handler} {
  // Newer layers then warn of their own set-up.
  if (checksBounds)
    messengerInfo.messageSeverity =
        VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
}

Status Validation::enable(const GlobalFunctions &global,
                          VkInstanceCreateInfo &info,
                          std::vector<const char *> &extensions) {
  auto query = [&](uint32_t *count, VkExtensionProperties *items) {
    return global.vkEnumerateInstanceExtensionProperties(layerName, count,
                                                         items);
  };
  uint32_t offeredCount = 0;
  VkResult result = query(&offeredCount, nullptr);
  if (result == VK_ERROR_LAYER_NOT_PRESENT)
    return makeMissingLayerError();
  SNUG_TRY(check(result, "vkEnumerateInstanceExtensionProperties"));
  SNUG_TRY_LET(offered, enumerate<VkExtensionProperties>(
                            "vkEnumerateInstanceExtensionProperties", query));

  extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  chainedInfo = messengerInfo;
  if (hasExtension(offered, layerSettingsExtension)) {
    extensions.push_back(layerSettingsExtension);
    chainedInfo.pNext = checksBounds ? &bySettings<true> : &bySettings<false>;
  } else {
    extensions.push_back(VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME);
    chainedInfo.pNext = checksBounds ? &byFeatures<true> : &byFeatures<false>;
  }
  info.pNext = &chainedInfo;
  info.enabledLayerCount = 1;
  info.ppEnabledLayerNames = &layerName;
  return {};
}

bool Validation::withdrawSettingsExtension(
    std::vector<const char *> &extensions) {
  return std::erase(extensions, layerSettingsExtension) != 0;
}

Status Validation::attach(const GlobalFunctions &global, VkInstance instance) {
  auto createMessenger = reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(
      global.vkGetInstanceProcAddr(instance, "vkCreateDebugUtilsMessengerEXT"));
  destroyMessenger = reinterpret_cast<PFN_vkDestroyDebugUtilsMessengerEXT>(
      global.vkGetInstanceProcAddr(instance,
                                   "vkDestroyDebugUtilsMessengerEXT"));
  if (!createMessenger || !destroyMessenger)
    return makeMissingLayerError();
  VkDebugUtilsMessengerEXT created = VK_NULL_HANDLE;
  SNUG_TRY(check(createMessenger(instance, &messengerInfo, nullptr, &created),
                 "vkCreateDebugUtilsMessengerEXT"));
  messenger = created;
  return {};
}

void Validation::detach(VkInstance instance) {
  if (messenger)
    destroyMessenger(instance, std::exchange(messenger, VK_NULL_HANDLE),
                     nullptr);
}

} // namespace snug::runtime
