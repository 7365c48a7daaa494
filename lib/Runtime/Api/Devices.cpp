//===- Devices.cpp - The C functions of devices and programs --------------===//

#include "../LoadedProgram.h"
#include "Boundary.h"

using namespace snug;
using namespace snug::runtime;

namespace {

Result<BorrowedDevice> readObjects(const snug_vulkan_objects *given) {
  SNUG_TRY_LET(vulkan, readStruct(given));
  SNUG_REQUIRE(vulkan.instance);
  SNUG_REQUIRE(vulkan.physical_device);
  SNUG_REQUIRE(vulkan.device);
  SNUG_REQUIRE(vulkan.queue);
  SNUG_REQUIRE(vulkan.enabled_features);
  return BorrowedDevice{
      static_cast<VkInstance>(vulkan.instance),
      static_cast<VkPhysicalDevice>(vulkan.physical_device),
      static_cast<VkDevice>(vulkan.device),
      static_cast<VkQueue>(vulkan.queue),
      vulkan.queue_family,
      *static_cast<const VkPhysicalDeviceFeatures *>(vulkan.enabled_features),
      vulkan.enabled_float16 != 0,
      vulkan.enabled_integer_dot != 0,
      vulkan.enabled_storage16 != 0,
      vulkan.enabled_storage8 != 0,
      vulkan.enabled_float_controls != 0};
}

Result<DeviceOptions> readOptions(const snug_device_options *pointer) {
  SNUG_TRY_LET(given, readStruct(pointer));
  DeviceOptions options{
      .selector = given.selector ? given.selector : "",
      .pipelineCachePath =
          given.pipeline_cache_path ? given.pipeline_cache_path : "",
      .maxSubmissionWork = given.max_submission_work,
      .getInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
          given.get_instance_proc_addr)};
  if (given.on_validation_message)
    options.onValidationMessage =
        std::bind_front(given.on_validation_message, given.user_data);
  options.checksBounds = given.check_bounds != 0;
  if (options.checksBounds && !options.onValidationMessage)
    return Error{"check_bounds needs on_validation_message"};
  if (!given.vulkan)
    return options;
  if (!options.selector.empty() || options.onValidationMessage)
    return Error{"the application's own Vulkan objects exclude selector and "
                 "on_validation_message"};
  SNUG_TRY_LET(borrowed, readObjects(given.vulkan));
  options.borrowed = borrowed;
  return options;
}

} // namespace

snug_status snug_device_create(const snug_device_options *options,
                               snug_device **out_device) {
  return guard([&]() -> Status {
    SNUG_CLEAR(out_device);
    SNUG_TRY_LET(known, readOptions(options));
    SNUG_TRY_LET(device, Device::open(known));
    *out_device =
        new snug_device{device, describeTarget(device->context.getTarget())};
    return {};
  });
}

void snug_device_destroy(snug_device *device) {
  destroyUnlessInherited(device);
}

snug_status snug_device_get_info(const snug_device *device,
                                 snug_device_info *out_info) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(device);
    SNUG_REQUIRE(out_info);
    const Context &context = device->device->context;
    return writeStruct({.name = context.getTarget().name.c_str(),
                        .description = device->description.c_str(),
                        .allocated_bytes = context.getAllocatedBytes(),
                        .peak_bytes = context.getPeakAllocatedBytes()},
                       out_info);
  });
}

snug_status snug_device_check_file(snug_device *device, const snug_file *file,
                                   uint64_t *out_device_bytes) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(device);
    SNUG_REQUIRE(file);
    SNUG_REQUIRE(out_device_bytes);
    SNUG_TRY_LET(neededBytes, LoadedProgram::countNeededBytes(
                                  *device->device, file->reader.getProgram()));
    *out_device_bytes = neededBytes;
    return {};
  });
}

snug_status snug_program_load(snug_device *device, const snug_file *file,
                              const snug_load_options *options,
                              snug_program **out_program) {
  return guard([&]() -> Status {
    SNUG_CLEAR(out_program);
    SNUG_REQUIRE_OWN(device);
    SNUG_REQUIRE(file);
    SNUG_TRY_LET(known, readStruct(options));
    SNUG_TRY_LET(loaded, LoadedProgram::load(
                             device->device, file->reader,
                             {known.budget_bytes, known.fill_budget != 0}));
    *out_program = new snug_program{std::move(loaded)};
    return {};
  });
}

void snug_program_destroy(snug_program *program) {
  destroyUnlessInherited(program);
}
