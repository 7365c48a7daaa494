//===- Instances.cpp - The C functions of arenas and instances ------------===//

#include "../DispatchCosts.h"
#include "../Instance.h"
#include "Boundary.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Sizes.h"

#include <bit>

using namespace snug;
using namespace snug::runtime;

struct snug_arena {
  std::shared_ptr<Arena> arena;
  Creator creator = {};
};

struct snug_instance {
  std::unique_ptr<Instance> instance;
  Creator creator = {};
};

namespace {

snug_timing describe(const format::Program &program,
                     const format::Dispatch &dispatch) {
  snug_timing timing{.name = program.kernels[dispatch.kernel].name.c_str(),
                     .location = dispatch.location.c_str(),
                     .step = dispatch.step,
                     .work = getWork(dispatch)};
  for (const format::Range &range : dispatch.bindings)
    timing.size_bytes = addSaturating(timing.size_bytes, range.sizeBytes);
  return timing;
}

template <typename Upload>
snug_timing describeUpload(const format::Program &program,
                           const Upload &upload) {
  return {.name = program.streamedConstants[upload.constant].name.c_str(),
          .location = upload.location.c_str(),
          .step = upload.step,
          .is_upload = 1,
          .size_bytes = format::getUploadedBytes(upload)};
}

/// Of a dispatch or a copy, without what was measured.
snug_timing describe(const format::Program &program,
                     const format::Command &command) {
  if (const auto *dispatch = std::get_if<format::Dispatch>(&command))
    return describe(program, *dispatch);
  if (const auto *copy = std::get_if<format::SpillCopy>(&command))
    return {.name = copy->isToArena ? "(from the spill)" : "(to the spill)",
            .location = copy->location.c_str(),
            .step = copy->step,
            .is_upload = 1,
            .size_bytes = format::getCopiedBytes(*copy)};
  if (const auto *rows = std::get_if<format::UploadRows>(&command))
    return describeUpload(program, *rows);
  return describeUpload(program, std::get<format::Upload>(command));
}

} // namespace

snug_status snug_arena_create(snug_device *device, snug_arena **out_arena) {
  return guard([&]() -> Status {
    SNUG_CLEAR(out_arena);
    SNUG_REQUIRE_OWN(device);
    *out_arena = new snug_arena{std::make_shared<Arena>(device->device)};
    return {};
  });
}

void snug_arena_destroy(snug_arena *arena) { destroyUnlessInherited(arena); }

snug_status snug_instance_create(const snug_program *program,
                                 const snug_instance_options *options,
                                 snug_instance **out_instance) {
  return guard([&]() -> Status {
    SNUG_CLEAR(out_instance);
    SNUG_REQUIRE_OWN(program);
    SNUG_TRY_LET(known, readStruct(options));
    std::shared_ptr<Arena> arena =
        known.arena ? known.arena->arena
                    : std::make_shared<Arena>(program->loaded->getDevice());
    SNUG_TRY_LET(instance, Instance::create(
                               program->loaded, std::move(arena),
                               {known.poison != 0, known.profile != 0},
                               known.spill_folder ? known.spill_folder : ""));
    *out_instance = new snug_instance{std::move(instance)};
    return {};
  });
}

void snug_instance_destroy(snug_instance *instance) {
  destroyUnlessInherited(instance);
}

snug_status snug_instance_set_shape(snug_instance *instance, snug_tensor tensor,
                                    const uint64_t *shape, size_t rank) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    if (rank != 0)
      SNUG_REQUIRE(shape);
    return instance->instance->setShape(toId(tensor), {shape, rank});
  });
}

snug_status snug_instance_get_shape(snug_instance *instance, snug_tensor tensor,
                                    uint64_t *out_shape, size_t rank) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    if (rank != 0)
      SNUG_REQUIRE(out_shape);
    return instance->instance->getShape(toId(tensor), {out_shape, rank});
  });
}

snug_status snug_instance_write(snug_instance *instance, snug_tensor tensor,
                                const void *bytes, size_t size_bytes) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    if (size_bytes != 0)
      SNUG_REQUIRE(bytes);
    return instance->instance->write(
        toId(tensor), {static_cast<const std::byte *>(bytes), size_bytes});
  });
}

snug_status snug_instance_call(snug_instance *instance, uint32_t entry,
                               const char *until) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    return instance->instance->call(entry, toOptional(until));
  });
}

void snug_instance_cancel(snug_instance *instance) {
  if (instance)
    instance->instance->cancel();
}

snug_status snug_instance_read(snug_instance *instance, snug_tensor tensor,
                               void *out_bytes, size_t size_bytes) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    if (size_bytes != 0)
      SNUG_REQUIRE(out_bytes);
    return instance->instance->read(
        toId(tensor), {static_cast<std::byte *>(out_bytes), size_bytes});
  });
}

snug_status snug_instance_get_view(snug_instance *instance, snug_tensor tensor,
                                   snug_view *out_view) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    SNUG_REQUIRE(out_view);
    SNUG_TRY(checkStructSize(out_view->struct_size));
    SNUG_TRY_LET(view, instance->instance->getView(toId(tensor)));
    return writeStruct({.buffer = std::bit_cast<uint64_t>(view.buffer),
                        .offset_bytes = view.offsetBytes,
                        .size_bytes = view.sizeBytes,
                        .mapped = view.mapped},
                       out_view);
  });
}

snug_status snug_instance_get_timing(snug_instance *instance, uint32_t entry,
                                     uint64_t index, snug_timing *out_timing) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    SNUG_REQUIRE(out_timing);
    SNUG_TRY_LET(measured, instance->instance->getTiming(entry, index));
    const format::Program &program = instance->instance->getProgram();
    snug_timing timing =
        describe(program, program.entries[entry].commands[measured.command]);
    timing.run_count = measured.runCount;
    timing.nanoseconds = static_cast<uint64_t>(measured.nanoseconds);
    return writeStruct(timing, out_timing);
  });
}

snug_status snug_instance_reset_state(snug_instance *instance,
                                      const char *name) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    return instance->instance->resetState(toOptional(name));
  });
}

snug_status snug_instance_save_state(snug_instance *instance,
                                     const char *path) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    SNUG_REQUIRE(path);
    return instance->instance->saveState(path);
  });
}

snug_status snug_instance_load_state(snug_instance *instance,
                                     const char *path) {
  return guard([&]() -> Status {
    SNUG_REQUIRE_OWN(instance);
    SNUG_REQUIRE(path);
    return instance->instance->loadState(path);
  });
}
