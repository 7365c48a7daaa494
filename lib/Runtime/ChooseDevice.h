//===- ChooseDevice.h - Pick one of the devices present ---------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_CHOOSEDEVICE_H
#define SNUG_LIB_RUNTIME_CHOOSEDEVICE_H

#include "Drivers.h"

#include <span>

namespace snug::runtime {

/// The position of the best usable device among those that `selector` names;
/// see `snug_device_options::selector`.
Result<size_t> chooseDevice(std::span<const PhysicalDevice> devices,
                            std::string_view selector);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_CHOOSEDEVICE_H
