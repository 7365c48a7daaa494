//===- MemoryTest.cpp - What the launcher takes from the host -------------===//
// A program of its own, since it replaces operator new. Validation is off: the
// layer keeps records that grow.
//===----------------------------------------------------------------------===//

#include "Launch.h"

#include <malloc.h>

namespace {

/// Allocations by this thread, leaving out the driver's.
thread_local int64_t newCount = 0;
thread_local int64_t failingNew = -1;

} // namespace

void *operator new(size_t sizeBytes) {
  bool fails = !snug::test::FakeDriver::isInside() && newCount++ == failingNew;
  void *memory = fails ? nullptr : std::malloc(sizeBytes);
  if (!memory)
    throw std::bad_alloc();
  return memory;
}

void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace snug::test {
namespace {

int64_t getHeapBytes() {
  struct mallinfo2 info = ::mallinfo2();
  return info.uordblks + info.hblkhd;
}

/// `VmRSS:` or `VmHWM:`.
int64_t getResidentBytes(const std::string &key) {
  std::string status = readFile("/proc/self/status");
  return std::stoll(status.substr(status.find(key) + key.size())) << 10;
}

ptrdiff_t countOpenFiles() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"),
                       {});
}

TEST_P(Launch, ACallAllocatesNothing) {
  options.on_validation_message = nullptr;
  Runner runner = start(makeSample());
  Floats values = {3, 0};
  int creationCount = driver.countCreations();
  int64_t before = newCount;
  std::array statuses = {
      runner.write(input(Step), values),
      runner.call(Step, "g"),
      runner.call(Step),
      runner.write(input(Nest, 0), values),
      runner.write(input(Nest, 1), values),
      runner.call(Nest),
      snug_instance_read(runner.get(), result(Nest), values.data(), 8)};
  EXPECT_EQ(newCount, before);
  EXPECT_EQ(driver.countCreations(), creationCount);
  EXPECT_EQ(statuses, decltype(statuses)());
  EXPECT_EQ(values, (Floats{9, 18}));
}

TEST_P(Launch, AChangeOfSizeAllocatesNothing) {
  options.on_validation_message = nullptr;
  Runner runner = start(makeSized(4, 5));
  Floats values = {1, 2}, kept = {std::bit_cast<float>(2)};
  int creationCount = driver.countCreations();
  int64_t before = newCount;
  std::array statuses = {
      runner.setShape(input(Main, 0), {2, 1}),
      runner.setShape(input(Main, 1), {2, 1}),
      runner.write(input(Main, 0), values),
      runner.write(input(Main, 1), values),
      runner.write(input(Main, 2), kept),
      runner.call(Main),
      snug_instance_read(runner.get(), result(Main), values.data(), 8)};
  EXPECT_EQ(newCount, before);
  EXPECT_EQ(driver.countCreations(), creationCount);
  EXPECT_EQ(statuses, decltype(statuses)());
  EXPECT_EQ(values, (Floats{4, 8}));
}

TEST_P(Launch, AnUploadAllocatesNothing) {
  options.on_validation_message = nullptr;
  Runner runner = start(makeStreaming(), /*poison=*/false);
  ASSERT_TRUE(isOk(runner.write(input(Main, 0), {1, 1})));
  ASSERT_TRUE(isOk(runner.write(input(Main, 1), rowNumbers(3, 1))));
  int creationCount = driver.countCreations();
  int64_t before = newCount;
  snug_status status = runner.call(Main);
  EXPECT_EQ(newCount, before);
  EXPECT_EQ(driver.countCreations(), creationCount);
  EXPECT_TRUE(isOk(status));
}

TEST_P(Launch, StreamedWeightsNeverBecomeResident) {
  constexpr uint64_t partBytes = 1 << 20;
  constexpr uint32_t partCount = 16;
  options.on_validation_message = nullptr;
  Runner warmUp = start(makeChain(2));
  Handle<snug_file> file = [&] {
    Draft draft(partBytes);
    draft.addStreamed(countUp(partCount * partBytes / sizeof(float)));
    format::Entry &entry = draft.program.entries.emplace_back();
    entry.results = {makeVector({Arena, partBytes - 8, 8})};
    for (uint32_t part = 0; part < partCount; ++part)
      entry.commands.emplace_back(
          format::Upload{0, part * partBytes, 0, partBytes, part + 1});
    return open(std::move(draft));
  }();
  int64_t before = getResidentBytes("VmRSS:");
  Runner runner = instantiate(load(file), nullptr, /*poison=*/false);
  ASSERT_TRUE(isOk(runner.call(Main)));
  EXPECT_LT(getResidentBytes("VmRSS:") - before, 4 << 20);
  EXPECT_EQ(runner.read(result(Main)), (Floats{4194302, 4194303}));
}

TEST_P(Launch, EachHostAllocationMayFail) {
  options.on_validation_message = nullptr;
  makeSample().write(path);
  getDevice();
  snug_status status = SNUG_OUT_OF_MEMORY;
  int64_t victim = 0;
  for (int liveCount = driver.countLiveObjects(); status != SNUG_OK; ++victim) {
    snug_file *file = nullptr;
    snug_program *program = nullptr;
    snug_instance *instance = nullptr;
    failingNew = newCount + victim;
    status = snug_file_open(path.c_str(), &file);
    if (file)
      status = snug_program_load(device.get(), file, nullptr, &program);
    if (program)
      status = snug_instance_create(program, nullptr, &instance);
    failingNew = -1;
    snug_instance_destroy(instance);
    snug_program_destroy(program);
    snug_file_destroy(file);
    ASSERT_TRUE(status == SNUG_OK ||
                isRefused(status, SNUG_OUT_OF_MEMORY, "host memory"));
    ASSERT_EQ(driver.countLiveObjects(), liveCount) << victim;
  }
  EXPECT_GT(victim, 100);
}

TEST_P(Launch, CallsAndLoadsLeaveMemoryFlat) {
  options.on_validation_message = nullptr;
  auto measureGrowth = [](const char *what, int count,
                          const std::function<void()> &repeated) {
    for (int round = 0; round < 20; ++round) // The driver's pools fill first.
      repeated();
    int64_t before = getHeapBytes();
    for (int round = 0; round < count; ++round)
      repeated();
    int64_t growthBytes = getHeapBytes() - before;
    RecordProperty(what, std::to_string(growthBytes));
    return growthBytes;
  };
  Runner runner = start(makeChain(2));
  // The least allocation takes 32 bytes, so one lost per call would show.
  EXPECT_LT(measureGrowth("calls", 10000, [&] { runner.run(Main, {1, 2}); }),
            64 << 10);

  uint64_t deviceBytes = getInfo().allocated_bytes;
  Draft draft = makeSample();
  draft.addConstant({0});
  ptrdiff_t fileCount = countOpenFiles();
  auto loadAnother = [&] {
    ++draft.constantValues.back()[0];
    start(draft).run(Step, {1, 1});
  };
  EXPECT_LT(measureGrowth("loads", 200, loadAnother), 64 << 10);
  EXPECT_EQ(getInfo().allocated_bytes, deviceBytes);
  EXPECT_EQ(countOpenFiles(), fileCount);
}

TEST_P(Launch, LoadingKeepsNoHostCopyOfTheWeights) {
  constexpr int64_t weightBytes = 64 << 20;
  options.on_validation_message = nullptr;
  Runner warmUp = start(makeChain(2));
  Handle<snug_file> file = [&] {
    Draft draft(0);
    draft.addConstant(countUp(weightBytes / sizeof(float)));
    return open(std::move(draft));
  }();
  if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush))
    GTEST_SKIP() << "this system cannot reset the peak of resident memory";
  int64_t before = getResidentBytes("VmRSS:");
  Handle<snug_program> program = load(file);
  // On lavapipe, the device's own copy is resident too.
  EXPECT_LT(getResidentBytes("VmHWM:") - before, weightBytes + (4 << 20));
}

} // namespace
} // namespace snug::test
