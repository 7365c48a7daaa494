//===- Files.cpp - The C functions of a file ------------------------------===//

#include "Boundary.h"

#include "../Script.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Sizes.h"
#include "snug/TensorIO/Tensors.h"

using namespace snug;
using namespace snug::runtime;

namespace {

static_assert(SNUG_F64 == int(format::ElementType::F64) &&
              SNUG_STATE == int(Role::State));

uint64_t sumStreamed(const format::Program &program) {
  uint64_t totalBytes = 0;
  for (const format::StreamedConstant &constant : program.streamedConstants)
    totalBytes = addSaturating(totalBytes, constant.stored.sizeBytes);
  return totalBytes;
}

uint64_t countSteps(const format::Entry &entry) {
  return std::ranges::count_if(entry.commands, [](const auto &each) {
    return getStep(each).has_value();
  });
}

uint32_t count(const auto &items) { return items.size(); }

} // namespace

std::vector<const char *>
runtime::listTexts(std::span<const std::string> texts) {
  std::vector<const char *> list(texts.size() + 1);
  std::ranges::transform(texts, list.begin(),
                         [](const std::string &text) { return text.c_str(); });
  return list;
}

snug_status snug_file_open(const char *path, snug_file **out_file) {
  return guard([&]() -> Status {
    SNUG_CLEAR(out_file);
    SNUG_REQUIRE(path);
    SNUG_TRY_LET(reader, format::Reader::open(path));
    *out_file = new snug_file{std::move(reader)};
    return {};
  });
}

snug_status snug_file_open_descriptor(intptr_t descriptor,
                                      uint64_t offset_bytes,
                                      uint64_t size_bytes,
                                      snug_file **out_file) {
  return guard([&]() -> Status {
    SNUG_CLEAR(out_file);
    SNUG_TRY_LET(reader, format::Reader::openRange(descriptor, offset_bytes,
                                                   size_bytes));
    *out_file = new snug_file{std::move(reader)};
    return {};
  });
}

snug_status snug_file_open_memory(const void *bytes, size_t size_bytes,
                                  snug_file **out_file) {
  return guard([&]() -> Status {
    SNUG_CLEAR(out_file);
    SNUG_REQUIRE(bytes);
    SNUG_TRY_LET(reader,
                 format::Reader::openMemory(
                     {static_cast<const std::byte *>(bytes), size_bytes}));
    *out_file = new snug_file{std::move(reader)};
    return {};
  });
}

void snug_file_destroy(snug_file *file) { delete file; }

snug_status snug_file_get_info(const snug_file *file,
                               snug_file_info *out_info) {
  return guard([&]() -> Status {
    SNUG_REQUIRE(file);
    SNUG_REQUIRE(out_info);
    const format::Program &program = file->reader.getProgram();
    return writeStruct({.entry_count = count(program.entries),
                        .state_count = count(program.states),
                        .needs_int64 = program.requirements.int64,
                        .needs_float64 = program.requirements.float64,
                        .constant_bytes = format::sumBlockBytes(
                            program, format::BlockKind::Constants),
                        .state_bytes = format::sumBlockBytes(
                            program, format::BlockKind::State),
                        .arena_bytes = format::getArenaBytes(program),
                        .streamed_bytes = sumStreamed(program),
                        .needs_float16 = program.requirements.float16,
                        .metadata_count = program.metadata.size(),
                        .needs_integer_dot = program.requirements.integerDot,
                        .compiler_version = program.producer.version.c_str(),
                        .compiler_options = file->compilerOptions.data(),
                        .spilled_bytes = program.spillBytes,
                        .needs_storage16 = program.requirements.storage16,
                        .needs_storage8 = program.requirements.storage8,
                        .needs_addresses = program.requirements.addresses},
                       out_info);
  });
}

snug_status snug_file_get_entry(const snug_file *file, uint32_t entry,
                                snug_entry_info *out_info) {
  return guard([&]() -> Status {
    SNUG_REQUIRE(file);
    SNUG_REQUIRE(out_info);
    SNUG_TRY_LET(found, getEntry(file->reader.getProgram(), entry));
    return writeStruct({.name = found->name.c_str(),
                        .input_count = count(found->inputs),
                        .result_count = count(found->results),
                        .exposed_count = count(found->exposed),
                        .timing_count = countSteps(*found),
                        .size_count = file->sizeNames.getNamed(entry).size()},
                       out_info);
  });
}

snug_status snug_file_get_tensor(const snug_file *file, snug_tensor tensor,
                                 snug_tensor_info *out_info) {
  return guard([&]() -> Status {
    SNUG_REQUIRE(file);
    SNUG_REQUIRE(out_info);
    SNUG_TRY_LET(named, getTensor(file->reader.getProgram(), toId(tensor)));
    const format::Tensor &found = *named.tensor;
    return writeStruct({.name = named.name,
                        .shape = found.shape.data(),
                        .size_bytes = format::getTensorBytes(found),
                        .rank = count(found.shape),
                        .type = static_cast<uint32_t>(found.type),
                        .is_donated = found.donated,
                        .is_unsigned = found.isUnsigned,
                        .sizes = file->sizeNames.find(found)},
                       out_info);
  });
}

snug_status snug_file_get_size(const snug_file *file, uint32_t entry,
                               uint64_t index, snug_size_info *out_info) {
  return guard([&]() -> Status {
    SNUG_REQUIRE(file);
    SNUG_REQUIRE(out_info);
    SNUG_TRY_LET(found, getEntry(file->reader.getProgram(), entry));
    std::span<const format::Size *const> named =
        file->sizeNames.getNamed(entry);
    if (index >= named.size())
      return Error{"'" + found->name + "' has no size " +
                   std::to_string(index)};
    const format::Size &size = *named[index];
    return writeStruct({.name = size.name.c_str(),
                        .lower = size.lower,
                        .upper = size.upper,
                        .is_from_data = size.kind == format::Size::Kind::Data},
                       out_info);
  });
}

snug_status snug_file_get_metadata(const snug_file *file, uint64_t index,
                                   snug_metadata *out_item) {
  return guard([&]() -> Status {
    SNUG_REQUIRE(file);
    SNUG_REQUIRE(out_item);
    const auto &items = file->reader.getProgram().metadata;
    if (index >= items.size())
      return Error{"there is no item " + std::to_string(index) +
                   " of metadata"};
    return writeStruct(
        {.key = items[index].key.c_str(), .value = items[index].value.c_str()},
        out_item);
  });
}

snug_status snug_file_find_entry(const snug_file *file, const char *name,
                                 uint32_t *out_entry) {
  return guard([&]() -> Status {
    SNUG_REQUIRE(file);
    SNUG_REQUIRE(out_entry);
    SNUG_TRY_LET(entry, findEntry(file->reader.getProgram(), toOptional(name)));
    *out_entry = entry;
    return {};
  });
}

snug_status snug_file_find_tensor(const snug_file *file, uint32_t entry,
                                  const char *name, snug_tensor *out_tensor) {
  return guard([&]() -> Status {
    SNUG_REQUIRE(file);
    SNUG_REQUIRE(name);
    SNUG_REQUIRE(out_tensor);
    SNUG_TRY_LET(id, findTensor(file->reader.getProgram(), entry, name));
    *out_tensor = {static_cast<uint32_t>(id.role), id.entry, id.index};
    return {};
  });
}
