//===- ChooseDevice.cpp - Pick one of the devices present -----------------===//

#include "ChooseDevice.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

namespace snug::runtime {
namespace {

/// Lower is better.
ptrdiff_t getRank(const PhysicalDevice &device) {
  constexpr std::array preferred = {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                                    VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                                    VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,
                                    VK_PHYSICAL_DEVICE_TYPE_CPU};
  return std::ranges::find(preferred, device.properties.deviceType) -
         preferred.begin();
}

bool isUsable(const PhysicalDevice &device) {
  return device.properties.apiVersion >= VK_API_VERSION_1_1 &&
         device.queueFamily;
}

std::string toLower(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    letter =
        static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

bool isSelected(std::span<const PhysicalDevice> devices, size_t index,
                std::string_view selector) {
  // Longer numbers are model names, such as 4090.
  constexpr size_t maxIndexDigits = 2;
  const char *begin = selector.data();
  const char *end = begin + selector.size();
  size_t number = 0;
  if (!selector.empty() && selector.size() <= maxIndexDigits &&
      std::from_chars(begin, end, number).ptr == end)
    return number == index;
  return toLower(devices[index].properties.deviceName)
             .find(toLower(selector)) != std::string::npos;
}

std::string listDevices(std::span<const PhysicalDevice> devices) {
  std::string list;
  for (size_t index = 0; index < devices.size(); ++index)
    list += (index ? ", " : "") + std::to_string(index) + ": " +
            devices[index].properties.deviceName;
  return list;
}

} // namespace

Result<size_t> chooseDevice(std::span<const PhysicalDevice> devices,
                            std::string_view selector) {
  std::optional<size_t> best;
  bool anySelected = false;
  for (size_t index = 0; index < devices.size(); ++index) {
    if (!isSelected(devices, index, selector))
      continue;
    anySelected = true;
    if (isUsable(devices[index]) &&
        (!best || getRank(devices[index]) < getRank(devices[*best])))
      best = index;
  }
  if (best)
    return *best;
  std::string cause = "no device";
  if (!selector.empty())
    cause += (anySelected ? " that matches '" : " matches '") +
             std::string(selector) + "'";
  if (anySelected)
    cause += " has Vulkan 1.1 and a compute queue";
  return Error{cause + "; the devices are " + listDevices(devices),
               ErrorKind::Unsupported};
}

} // namespace snug::runtime
