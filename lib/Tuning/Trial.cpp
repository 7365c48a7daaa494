//===- Trial.cpp - One candidate, loaded ----------------------------------===//

#include "Trial.h"

#include "snug/Format/Writer.h"
#include "snug/Support/Try.h"

#include <chrono>
#include <ctime>

namespace snug::tuning {
namespace {

constexpr uint32_t checkedEntry = 0, timedEntry = 1;
/// Below the tick of any clock; it keeps ratios finite.
constexpr double leastSeconds = 1e-9;

/// It has no inputs, so a call needs nothing written first.
format::Entry repeatDispatch(const format::Entry &once, uint32_t repeats) {
  format::Entry entry{.name = once.name + ".timed"};
  auto dispatch = std::get<format::Dispatch>(once.commands.front());
  for (dispatch.step = 1; dispatch.step <= repeats; ++dispatch.step) {
    entry.commands.emplace_back(dispatch);
    entry.commands.emplace_back(format::Barrier{});
  }
  return entry;
}

} // namespace

Status check(snug_status status) {
  switch (status) {
  case SNUG_OK:
    return {};
  case SNUG_OUT_OF_MEMORY:
    return Error{snug_last_error(), ErrorKind::OutOfMemory};
  case SNUG_DRIVER_ERROR:
    return Error{snug_last_error(), ErrorKind::Driver};
  default:
    return Error{snug_last_error()};
  }
}

Result<Trial> Trial::load(snug_device *device, snug_arena *arena,
                          format::Program program, uint32_t repeats) {
  program.entries.push_back(repeatDispatch(program.entries.front(), repeats));
  SNUG_TRY_LET(bytes, format::encodeFile(program));
  SNUG_TRY_LET(file, own(snug_file_destroy, snug_file_open_memory, bytes.data(),
                         bytes.size()));
  SNUG_TRY_LET(loaded, own(snug_program_destroy, snug_program_load, device,
                           file.get(), nullptr));
  snug_instance_options options{.struct_size = sizeof(options), .arena = arena};
  SNUG_TRY_LET(instance, own(snug_instance_destroy, snug_instance_create,
                             loaded.get(), &options));
  Trial trial;
  trial.instance = instance;
  trial.results = program.entries.front().results;
  return trial;
}

Status Trial::write(const std::vector<Bytes> &bindings) {
  for (uint32_t index = 0; index < bindings.size(); ++index)
    SNUG_TRY(check(
        snug_instance_write(instance.get(), {SNUG_INPUT, checkedEntry, index},
                            bindings[index].data(), bindings[index].size())));
  return {};
}

Result<std::vector<format::Array>>
Trial::compute(const std::vector<Bytes> &bindings) {
  SNUG_TRY(write(bindings));
  SNUG_TRY(check(snug_instance_call(instance.get(), checkedEntry, nullptr)));
  std::vector<format::Array> arrays;
  for (uint32_t index = 0; index < results.size(); ++index) {
    Bytes bytes(format::getTensorBytes(results[index]));
    SNUG_TRY(check(snug_instance_read(instance.get(),
                                      {SNUG_RESULT, checkedEntry, index},
                                      bytes.data(), bytes.size())));
    arrays.push_back(format::fromTensorBytes(std::move(bytes), results[index]));
  }
  return arrays;
}

Result<Sample> Trial::measure(bool isCpuDevice) {
  auto start = std::chrono::steady_clock::now();
  std::clock_t startTicks = std::clock();
  SNUG_TRY(check(snug_instance_call(instance.get(), timedEntry, nullptr)));
  double cpuSeconds = double(std::clock() - startTicks) / CLOCKS_PER_SEC;
  std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  return Sample{std::max(isCpuDevice ? cpuSeconds : wall.count(), leastSeconds),
                wall.count()};
}

} // namespace snug::tuning
