//===- StreamingTest.cpp - Uploads, segments and their timings ------------===//

#include "Launch.h"

#include <filesystem>

namespace snug::test {
namespace {

/// Of `makeStreaming()`.
void expectStreamingResults(const Runner &runner) {
  ASSERT_TRUE(isOk(runner.write(input(Main, 1), rowNumbers(3, 1))));
  EXPECT_EQ(runner.run(Main, {1, 1}), (Floats{40, 25}));
  EXPECT_EQ(runner.run(Main, {0, 1}), (Floats{9, 15}));
}

TEST_P(Launch, UploadsInLoopsAndBranches) {
  for (bool poison : {false, true}) {
    Runner runner = start(makeStreaming(), poison);
    expectStreamingResults(runner);
    ASSERT_TRUE(isOk(runner.call(Main, "h")));
    EXPECT_EQ(runner.read(exposed(0)), (Floats{1, 3}));
  }
  EXPECT_EQ(getInfo().peak_bytes, planBytes(makeStreaming()));
}

TEST_P(Launch, ClampsRowNumbersToTheTable) {
  Runner runner = start(makeStreaming());
  for (auto [low, high] : {std::pair(-1, 5), std::pair(INT32_MIN, INT32_MAX)}) {
    ASSERT_TRUE(isOk(runner.write(input(Main, 1), rowNumbers(low, high))));
    EXPECT_EQ(runner.run(Main, {1, 1}), (Floats{10, 55}));
  }
}

// It holds `makeStreaming()`, and is kept as first written.
TEST_P(Launch, RunsTheKeptStreamingSample) {
  expectStreamingResults(instantiate(load(require(run::make<snug_file>(
      snug_file_open, SNUG_SAMPLES_DIR "/streaming.snug")))));
}

TEST_P(Launch, HoldsWhatABudgetHasRoomFor) {
  Handle<snug_file> file = open(makeStreaming());
  uint64_t leastBytes = planBytes(makeStreaming());
  auto hold = [&](uint64_t budgetBytes) {
    snug_load_options fill{sizeof(fill), budgetBytes, /*fill_budget=*/1};
    Runner runner = instantiate(require(run::make<snug_program>(
        snug_program_load, getDevice(), file.get(), &fill)));
    expectStreamingResults(runner);
    return getInfo().allocated_bytes;
  };
  uint64_t unfilledBytes = hold(leastBytes), filledBytes = hold(1 << 20);
  EXPECT_LE(unfilledBytes, leastBytes);
  EXPECT_GT(filledBytes, unfilledBytes);
  EXPECT_LE(getInfo().peak_bytes, 1U << 20);
  // With no size, what the device reports as free.
  EXPECT_EQ(hold(0), filledBytes);
}

// It scans the table of min(x[i], x[j]) along rows and then along columns, and
// sums each row. It spills in loops, and is kept as first written.
TEST_P(Launch, RunsTheKeptSpillingSample) {
  Runner runner = instantiate(load(require(run::make<snug_file>(
      snug_file_open, SNUG_SAMPLES_DIR "/spilling.snug"))));
  Floats x = countUp(64), sums(x.size());
  for (size_t row = 0; row < x.size(); ++row) {
    sums[row] = row == 0 ? 0 : sums[row - 1];
    for (size_t column = 0; column < x.size(); ++column)
      sums[row] += std::min(x[row], x[column]) * float(x.size() - column);
  }
  EXPECT_EQ(runner.run(Main, x), sums);
}

TEST_P(Launch, StreamsFromMemoryOrFromADeletedFile) {
  Runner onDisk = start(makeStreaming());
  std::string bytes = readFile(path);
  std::filesystem::remove(path);
  expectStreamingResults(onDisk);
  Handle<snug_file> file = require(
      run::make<snug_file>(snug_file_open_memory, bytes.data(), bytes.size()));
  EXPECT_EQ(require(run::query<snug_file_info>(snug_file_get_info, file.get()))
                .streamed_bytes,
            44U);
  Handle<snug_program> program = load(file);
  file.reset();
  expectStreamingResults(instantiate(program));
}

TEST_P(Launch, RefusesADamagedOrTruncatedStreamedConstant) {
  Runner runner = start(makeStreaming(), /*poison=*/false);
  std::string bytes = readFile(path);
  expectStreamingResults(runner);
  std::filesystem::resize_file(path, 4096 + 8);
  EXPECT_TRUE(
      isRefused(runner.call(Main), SNUG_BAD_FILE,
                "cannot run 'main' at step 2 (a.mlir:1:2): cannot read " +
                    path + ": it was truncated while open"));
  EXPECT_EQ(runner.tryRead(result(Main)), SNUG_NOT_AVAILABLE);

  bytes[4096] ^= 1;
  EXPECT_TRUE(
      isRefused(tryLoad(require(run::make<snug_file>(
                    snug_file_open_memory, bytes.data(), bytes.size()))),
                SNUG_BAD_FILE, "constant 's0' does not match its checksum"));
}

TEST_P(Launch, RefusesAStreamedFileThatWasWrittenTo) {
  Runner runner = start(makeStreaming(), /*poison=*/false);
  expectStreamingResults(runner);
  std::filesystem::last_write_time(path,
                                   std::filesystem::last_write_time(path) +
                                       std::chrono::milliseconds(1));
  EXPECT_TRUE(isRefused(runner.call(Main), SNUG_BAD_FILE, "was written to"));
  EXPECT_EQ(runner.tryRead(result(Main)), SNUG_NOT_AVAILABLE);
}

TEST_P(Launch, ProgramsWithDifferentSegmentsShareAnArena) {
  Handle<snug_arena> arena =
      require(run::make<snug_arena>(snug_arena_create, getDevice()));
  Handle<snug_program> streaming = load(makeStreaming());
  Runner first = instantiate(streaming, arena.get());
  Runner chain = instantiate(load(makeChain(200)), arena.get());
  Runner second = instantiate(streaming, arena.get(), /*poison=*/false);
  for (const Runner *runner : {&first, &second}) {
    expectStreamingResults(*runner);
    EXPECT_EQ(chain.run(Main, countUp(200)), countUp(200, 4));
  }
}

TEST_P(Launch, NamesTheCapOnAllocations) {
  driver.editProperties = [](VkPhysicalDeviceProperties &properties) {
    properties.limits.maxMemoryAllocationCount = 3;
  };
  EXPECT_TRUE(isRefused(tryLoad(open(makeStreaming())), SNUG_UNSUPPORTED,
                        "allocations (the limit is 3)"));
}

TEST_P(Launch, TimesEachDispatchAndUploadOfTheLatestCall) {
  Handle<snug_file> file = open(makeStreaming());
  snug_instance_options create{.struct_size = sizeof(create), .profile = 1};
  Runner runner{require(run::make<snug_instance>(snug_instance_create,
                                                 load(file).get(), &create))};
  expectStreamingResults(runner);
  uint64_t count = require(run::query<snug_entry_info>(snug_file_get_entry,
                                                       file.get(), Main))
                       .timing_count;
  std::string steps;
  for (uint64_t index = 0; index < count; ++index) {
    auto timing = require(run::query<snug_timing>(snug_instance_get_timing,
                                                  runner.get(), Main, index));
    steps += std::to_string(timing.step) + ":" + timing.name + "*" +
             std::to_string(timing.run_count) + " ";
    EXPECT_EQ(timing.size_bytes, timing.is_upload ? 8U : 24U);
    EXPECT_EQ(timing.nanoseconds == 0, timing.run_count == 0) << timing.step;
  }
  EXPECT_EQ(steps, "1:s0*1 2:s0*1 3:add*1 4:add*1 6:s0*2 7:add*2 9:s0*1 "
                   "11:s1*0 12:add*0 14:add*1 ");

  snug_timing timing{.struct_size = sizeof(timing)};
  EXPECT_TRUE(
      isRefused(snug_instance_get_timing(runner.get(), Main, count, &timing),
                SNUG_INVALID_ARGUMENT, "no timing 10"));
  EXPECT_TRUE(isRefused(
      snug_instance_get_timing(instantiate(load(file)).get(), Main, 0, &timing),
      SNUG_INVALID_ARGUMENT, "without the option 'profile'"));
}

} // namespace
} // namespace snug::test
