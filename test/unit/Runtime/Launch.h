//===- Launch.h - Run programs through the C API ----------------*- C++ -*-===//

#ifndef SNUG_TEST_UNIT_RUNTIME_LAUNCH_H
#define SNUG_TEST_UNIT_RUNTIME_LAUNCH_H

#include "FakeDriver.h"
#include "Handles.h"
#include "Programs.h"
#include "Testing.h"

#include <bit>

namespace snug::test {

using run::Handle;
using Floats = std::vector<float>;

testing::AssertionResult isOk(snug_status status);
testing::AssertionResult isRefused(snug_status status, snug_status expected,
                                   std::string_view cause);

inline snug_tensor input(uint32_t entry, uint32_t index = 0) {
  return {SNUG_INPUT, entry, index};
}
inline snug_tensor result(uint32_t entry) { return {SNUG_RESULT, entry, 0}; }
inline snug_tensor exposed(uint32_t index) { return {SNUG_EXPOSED, 0, index}; }
inline snug_tensor state(uint32_t index) { return {SNUG_STATE, 0, index}; }

/// Two i32, in the form that a `Runner` writes.
inline Floats rowNumbers(int32_t first, int32_t second) {
  return {std::bit_cast<float>(first), std::bit_cast<float>(second)};
}

/// An instance whose tensors are f32.
struct Runner {
  snug_instance *get() const { return instance.get(); }
  snug_status write(snug_tensor tensor, const Floats &values) const;
  snug_status setShape(snug_tensor tensor, std::array<uint64_t, 2> shape) const;
  snug_status call(uint32_t entry, const char *until = nullptr) const;
  snug_status tryRead(snug_tensor tensor, size_t count = 2) const;
  Floats read(snug_tensor tensor, size_t count = 2) const;
  /// Of an entry point whose result is as long as its input.
  Floats run(uint32_t entry, const Floats &values) const;

  Handle<snug_instance> instance;
};

/// Each test runs under validation and on a poisoned arena, with the memory
/// that the device has and with a discrete GPU's. It fails if anything leaks.
class Launch : public testing::TestWithParam<bool> {
protected:
  Launch();
  ~Launch() override;

  /// Opens it on first use, so that a test can first change `options`.
  snug_device *getDevice();
  snug_device_info getInfo();
  Handle<snug_file> open(Draft draft);
  snug_status tryLoad(const Handle<snug_file> &file, uint64_t budgetBytes = 0);
  Handle<snug_program> load(const Handle<snug_file> &file);
  Handle<snug_program> load(const Draft &draft) { return load(open(draft)); }
  static Runner instantiate(const Handle<snug_program> &program,
                            snug_arena *arena = nullptr, bool poison = true);
  Runner start(const Draft &draft, bool poison = true);
  /// What the compiler would report for `--target=native`.
  uint64_t planBytes(Draft draft);

  Scratch scratch;
  /// Of the file that was opened last.
  std::string path = scratch.path("a.snug");
  int fileCount = 0;
  std::string messages;
  FakeDriver driver;
  snug_device_options options = {};
  Handle<snug_device> device;
};

} // namespace snug::test

#endif // SNUG_TEST_UNIT_RUNTIME_LAUNCH_H
