//===- Launch.cpp - Run programs through the C API ------------------------===//

#include "Launch.h"

#include "snug/Format/DeviceBytes.h"

namespace snug::test {

testing::AssertionResult isOk(snug_status status) {
  return succeeds(run::check(status));
}

testing::AssertionResult isRefused(snug_status status, snug_status expected,
                                   std::string_view cause) {
  if (status != SNUG_OK && status != expected)
    return testing::AssertionFailure()
           << "status " << status << ": " << snug_last_error();
  return failsWith(run::check(status), cause);
}

snug_status Runner::write(snug_tensor tensor, const Floats &values) const {
  return snug_instance_write(get(), tensor, values.data(),
                             asBytes(values).size());
}

snug_status Runner::setShape(snug_tensor tensor,
                             std::array<uint64_t, 2> shape) const {
  return snug_instance_set_shape(get(), tensor, shape.data(), shape.size());
}

snug_status Runner::call(uint32_t entry, const char *until) const {
  return snug_instance_call(get(), entry, until);
}

snug_status Runner::tryRead(snug_tensor tensor, size_t count) const {
  Floats values(count);
  return snug_instance_read(get(), tensor, values.data(),
                            asBytes(values).size());
}

Floats Runner::read(snug_tensor tensor, size_t count) const {
  Floats values(count);
  EXPECT_TRUE(isOk(snug_instance_read(get(), tensor, values.data(),
                                      asBytes(values).size())));
  return values;
}

Floats Runner::run(uint32_t entry, const Floats &values) const {
  EXPECT_TRUE(isOk(write(input(entry), values)));
  EXPECT_TRUE(isOk(call(entry)));
  return read(result(entry), values.size());
}

Launch::Launch() {
  driver.isDiscrete = GetParam();
  options = {.struct_size = sizeof(options),
             .on_validation_message =
                 [](void *log, const char *message) {
                   *static_cast<std::string *>(log) += message;
                 },
             .user_data = &messages,
             .get_instance_proc_addr = FakeDriver::getEntryPoint()};
  if (!hasValidationLayer)
    options.on_validation_message = nullptr;
}

Launch::~Launch() {
  device.reset();
  EXPECT_EQ(messages, "");
  EXPECT_EQ(driver.countLiveObjects(), 0);
}

snug_device *Launch::getDevice() {
  if (!device)
    device = require(run::make<snug_device>(snug_device_create, &options));
  return device.get();
}

snug_device_info Launch::getInfo() {
  return require(
      run::query<snug_device_info>(snug_device_get_info, getDevice()));
}

Handle<snug_file> Launch::open(Draft draft) {
  // Windows cannot replace a file that an earlier program holds open.
  path = scratch.path(std::to_string(++fileCount) + ".snug");
  draft.write(path);
  return require(run::make<snug_file>(snug_file_open, path.c_str()));
}

snug_status Launch::tryLoad(const Handle<snug_file> &file,
                            uint64_t budgetBytes) {
  snug_load_options limits{sizeof(limits), budgetBytes};
  snug_program *program = nullptr;
  snug_status status =
      snug_program_load(getDevice(), file.get(), &limits, &program);
  snug_program_destroy(program);
  return status;
}

Handle<snug_program> Launch::load(const Handle<snug_file> &file) {
  return require(run::make<snug_program>(snug_program_load, getDevice(),
                                         file.get(), nullptr));
}

Runner Launch::instantiate(const Handle<snug_program> &program,
                           snug_arena *arena, bool poison) {
  snug_instance_options create{sizeof(create), arena, poison};
  return {require(
      run::make<snug_instance>(snug_instance_create, program.get(), &create))};
}

Runner Launch::start(const Draft &draft, bool poison) {
  return instantiate(load(draft), nullptr, poison);
}

uint64_t Launch::planBytes(Draft draft) {
  draft.write(scratch.path("plan.snug"));
  Target target = require(parseTarget(asBytes(getInfo().description)));
  EXPECT_FALSE(driver.isDiscrete && target.unifiedMemory);
  uint64_t plannedBytes = format::getDeviceBytes(draft.program, target);
  EXPECT_LE(plannedBytes, format::getDeviceBytes(draft.program, Target()));
  return plannedBytes;
}

INSTANTIATE_TEST_SUITE_P(, Launch, testing::Bool(), [](const auto &info) {
  return info.param ? "Discrete" : "OwnMemory";
});

} // namespace snug::test
