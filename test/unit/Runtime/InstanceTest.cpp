//===- InstanceTest.cpp - Calls, and the lives of their values ------------===//

#include "Launch.h"

#include <cmath>
#include <thread>

namespace snug::test {
namespace {

using format::Barrier;
using format::Range;

TEST_P(Launch, MovesTensorsLargerThanTheStaging) {
  constexpr size_t count = 200003;
  EXPECT_TRUE(start(makeChain(count)).run(Main, countUp(count, 2)) ==
              countUp(count, 6));
  EXPECT_EQ(getInfo().peak_bytes, planBytes(makeChain(count)));
}

TEST_P(Launch, UploadsConstantsLargerThanTheStaging) {
  Draft draft = makeChain(3);
  draft.addConstant(countUp(100001, 5));
  Range weights = draft.addConstant(countUp(64 * 3000 + 3));
  draft.getDispatch(Main, 0).bindings[1] = {
      Constants, weights.offsetBytes + weights.sizeBytes - 12, 12};
  EXPECT_EQ(start(draft).run(Main, {0, 0, 0}),
            (Floats{384000, 384002, 384004}));
  EXPECT_EQ(getInfo().peak_bytes, planBytes(draft));
}

TEST_P(Launch, ConstantsMayShareTheirRanges) {
  Draft draft = makeChain(5);
  draft.program.constants.push_back(draft.program.constants[0]);
  draft.constantValues.push_back(draft.constantValues[0]);
  EXPECT_EQ(start(draft).run(Main, countUp(5)), countUp(5, 4));
}

TEST_P(Launch, EmptyTensorsNeedNoMemory) {
  EXPECT_EQ(start(makeChain(0)).run(Main, {}), Floats());
  EXPECT_EQ(getInfo().peak_bytes, 0U);
}

TEST_P(Launch, OneBindingMayHaveTwoVariablesAndAnotherBeEmpty) {
  Range from{Arena, 0, 32};
  Range to{Arena, 256, 8};
  Draft draft(264);
  draft.program.entries = {
      {"main",
       {makeVector(from)},
       {makeVector(to)},
       {makeDispatch(AddPairs, 1, from, {Constants, 0, 0}, to)},
       {{0, 32, 0, 3}, {256, 8, 1, 3}}}};
  Runner runner = start(draft);
  ASSERT_TRUE(isOk(runner.write(input(Main), countUp(8))));
  ASSERT_TRUE(isOk(runner.call(Main)));
  EXPECT_EQ(runner.read(result(Main)), (Floats{1, 9}));
}

TEST_P(Launch, MovesBytesThatFillNoWordAndChecksBools) {
  format::Tensor tensor{format::ElementType::I1, {3}, 2};
  Draft draft(5);
  draft.program.entries = {
      {"identity", {tensor}, {tensor}, {}, {{2, 3, 0, 2}}}};
  Runner runner = start(draft);
  std::string bytes(3, ' ');
  ASSERT_TRUE(isOk(snug_instance_write(runner.get(), input(0), "\1\0\1", 3)));
  EXPECT_TRUE(
      isRefused(snug_instance_write(runner.get(), input(0), "\1\2\1", 3),
                SNUG_INVALID_ARGUMENT, "must be 0 or 1"));
  ASSERT_TRUE(isOk(runner.call(0)));
  ASSERT_TRUE(
      isOk(snug_instance_read(runner.get(), result(0), bytes.data(), 3)));
  EXPECT_EQ(bytes, std::string("\1\0\1", 3));
  EXPECT_EQ(getInfo().peak_bytes, planBytes(draft));
}

TEST_P(Launch, ABarrierOrdersAWriteAfterAReadAndAWrite) {
  Draft draft = makeChain(1000);
  Range x = draft.getDispatch(Main, 0).bindings[0];
  std::vector<Range> last = draft.getDispatch(Main, 2).bindings;
  std::vector<format::Command> &commands = draft.program.entries[Main].commands;
  commands.insert(commands.end(),
                  {Barrier{}, makeDispatch(Add, 3, x, x, last[0]),
                   makeDispatch(Add, 4, x, x, last[2])});
  // Poison would add barriers of its own.
  EXPECT_EQ(start(draft, false).run(Main, countUp(1000)), countUp(1000, 2));
}

TEST_P(Launch, ALentInputStaysSet) {
  Runner runner = start(makeChain(4));
  ASSERT_TRUE(isOk(runner.write(input(Main), countUp(4))));
  for (int round = 0; round < 3; ++round) {
    ASSERT_TRUE(isOk(runner.call(Main)));
    EXPECT_EQ(runner.read(result(Main), 4), countUp(4, 4));
  }
}

TEST_P(Launch, ADonatedInputIsGone) {
  Draft draft = makeChain(4);
  draft.program.entries[Main].inputs[0].donated = true;
  draft.program.entries[Main].liveRanges[0].upper = 2;
  Runner runner = start(draft);
  EXPECT_EQ(runner.run(Main, countUp(4)), countUp(4, 4));
  EXPECT_TRUE(isRefused(runner.call(Main), SNUG_NOT_AVAILABLE, "donated"));
  EXPECT_EQ(runner.run(Main, countUp(4, 2)), countUp(4, 6));
}

TEST_P(Launch, AnInputEndsResultsAndTheInputsOfOtherEntries) {
  Runner runner = start(makeChain(2));
  auto hasEnded = [&] {
    return isRefused(runner.tryRead(result(Main)), SNUG_NOT_AVAILABLE,
                     "result 0 of 'main' is not available");
  };
  EXPECT_TRUE(isRefused(runner.call(Main), SNUG_NOT_AVAILABLE,
                        "input 0 of 'main' is not set"));
  EXPECT_TRUE(hasEnded());
  runner.run(Main, {1, 2});
  ASSERT_TRUE(isOk(runner.write(input(Main), {1, 2})));
  EXPECT_TRUE(hasEnded());
  EXPECT_EQ(runner.run(Twice, {1, 2}), (Floats{2, 4}));
  EXPECT_TRUE(hasEnded());
  EXPECT_TRUE(isRefused(runner.call(Main), SNUG_NOT_AVAILABLE, "not set"));
}

TEST_P(Launch, ACallEndsTheInputsAndResultsOfOtherEntries) {
  Draft draft = makeChain(2);
  draft.program.entries.push_back({.name = "nothing"});
  Runner runner = start(draft);
  runner.run(Main, {1, 2});
  ASSERT_TRUE(isOk(runner.call(2)));
  EXPECT_EQ(runner.tryRead(result(Main)), SNUG_NOT_AVAILABLE);
  EXPECT_EQ(runner.call(Main), SNUG_NOT_AVAILABLE);
}

TEST_P(Launch, ARefusedRequestEndsNothing) {
  Runner runner = start(makeChain(2));
  runner.run(Main, {1, 2});
  auto isInvalid = [](snug_status status, const char *cause) {
    return isRefused(status, SNUG_INVALID_ARGUMENT, cause);
  };
  EXPECT_TRUE(isInvalid(runner.write(input(Twice), {1}), "8 bytes, not 4"));
  EXPECT_TRUE(isInvalid(runner.write(input(Main, 1), {}), "no input 1"));
  EXPECT_TRUE(isInvalid(runner.write(result(Main), {1, 2}), "only be read"));
  EXPECT_TRUE(isInvalid(runner.write({9, 0, 0}, {}), "no role 9"));
  EXPECT_TRUE(isInvalid(runner.call(2), "no entry point 2"));
  EXPECT_TRUE(isInvalid(runner.call(Main, "h"), "does not expose 'h'"));
  EXPECT_TRUE(isInvalid(runner.tryRead(result(Main), 3), "not 12"));
  EXPECT_TRUE(isInvalid(runner.tryRead(input(Main)), "only be written"));
  EXPECT_TRUE(isInvalid(runner.tryRead(state(0)), "no state 0"));
  EXPECT_EQ(runner.read(result(Main)), (Floats{2, 6}));
}

TEST_P(Launch, ExposedValuesLastToTheEnd) {
  Runner runner = start(makeSample());
  EXPECT_EQ(runner.run(Step, {1, 1}), (Floats{31, 57}));
  EXPECT_EQ(runner.read(exposed(0)), (Floats{2, 3}));
  EXPECT_EQ(runner.read(exposed(1)), (Floats{5, 8}));
  ASSERT_TRUE(isOk(runner.write(input(Step), {1, 1})));
  EXPECT_TRUE(isRefused(runner.tryRead(exposed(0)), SNUG_NOT_AVAILABLE,
                        "exposed value 'h' of 'step'"));
}

TEST_P(Launch, ACallStopsAtAnExposedValue) {
  Runner runner = start(makeSample());
  ASSERT_TRUE(isOk(runner.write(input(Step), {1, 1})));
  ASSERT_TRUE(isOk(runner.call(Step, "h")));
  EXPECT_EQ(runner.read(exposed(0)), (Floats{2, 3}));
  for (snug_tensor later : {exposed(1), result(Step)})
    EXPECT_TRUE(isRefused(runner.tryRead(later), SNUG_NOT_AVAILABLE,
                          "the call stopped at 'h'"));
  ASSERT_TRUE(isOk(runner.call(Step, "g")));
  EXPECT_TRUE(isRefused(runner.call(Step, "total"), SNUG_INVALID_ARGUMENT,
                        "snug-compile --until=total"));
  EXPECT_EQ(runner.read(exposed(0)), (Floats{2, 3}));
  EXPECT_EQ(runner.read(exposed(1)), (Floats{5, 8}));
  EXPECT_EQ(runner.read(state(0)), (Floats{10, 20}));
  ASSERT_TRUE(isOk(runner.call(Step)));
  EXPECT_EQ(runner.read(result(Step)), (Floats{31, 57}));
}

TEST_P(Launch, BranchesAndLoopsFollowValuesOnTheDevice) {
  Runner runner = start(makeSample());
  for (float trips : {5.0F, 0.0F, 1.0F}) {
    ASSERT_TRUE(isOk(runner.write(input(Nest, 1), {1, 0})));
    EXPECT_EQ(runner.run(Nest, {trips, 0}), (Floats{3 * trips, 6 * trips}));
    ASSERT_TRUE(isOk(runner.write(input(Nest, 1), {0, 0})));
    EXPECT_EQ(runner.run(Nest, {trips, 0}), (Floats{0, trips}));
  }
  EXPECT_EQ(getInfo().peak_bytes, planBytes(makeSample()));
}

TEST_P(Launch, AnotherThreadCancelsOnlyTheCallThatIsRunning) {
  Runner runner = start(makeSample());
  ASSERT_TRUE(isOk(runner.write(input(Nest), {1e6, 0})));
  ASSERT_TRUE(isOk(runner.write(input(Nest, 1), {1, 0})));
  int waitCount = 0;
  driver.intercept = [&](std::string_view function) {
    if (function == "vkWaitForFences" && ++waitCount == 5)
      std::thread(snug_instance_cancel, runner.get()).join();
    return VK_SUCCESS;
  };
  EXPECT_TRUE(isRefused(runner.call(Nest), SNUG_CANCELLED, "was cancelled"));
  driver.intercept = nullptr;
  EXPECT_EQ(waitCount, 5);
  EXPECT_EQ(runner.tryRead(result(Nest)), SNUG_NOT_AVAILABLE);

  snug_instance_cancel(runner.get());
  ASSERT_TRUE(isOk(snug_instance_reset_state(runner.get(), nullptr)));
  ASSERT_TRUE(isOk(runner.write(input(Nest, 1), {1, 0})));
  EXPECT_EQ(runner.run(Nest, {2, 0}), (Floats{6, 12}));
}

TEST_P(Launch, RepeatsAnyNumberOfTimes) {
  for (auto [outer, inner] :
       {std::pair(1, 0), {0, 5}, {1, 128}, {1, 129}, {3, 300}}) {
    Floats sums = start(makeRepeat(outer, inner)).run(0, {0, 0});
    EXPECT_EQ(sums[0], static_cast<float>(outer * inner))
        << outer << " " << inner;
  }
}

TEST_P(Launch, LongWorkIsCutIntoSubmissions) {
  constexpr size_t count = 64 * 10 - 3;
  options.max_submission_work = 300'000;
  Draft draft = makeChain(count);
  draft.getDispatch(Main, 0).work = draft.getDispatch(Main, 2).work = 1'000'000;
  Runner runner = start(draft);
  ASSERT_TRUE(isOk(runner.write(input(Main), countUp(count))));
  int submitCount = driver.count("vkQueueSubmit");
  ASSERT_TRUE(isOk(runner.call(Main)));
  EXPECT_EQ(driver.count("vkQueueSubmit") - submitCount, 8);
  EXPECT_EQ(runner.read(result(Main), count), countUp(count, 4));
}

TEST_P(Launch, ACardWithMoreMemoryGetsLongerSubmissions) {
  Draft draft = makeChain(64 * 256);
  draft.getDispatch(Twice, 0).work = uint64_t{1} << 36;
  auto countSubmissions = [&](VkPhysicalDeviceType type, uint64_t heapGiB) {
    driver.editProperties = [=](auto &all) { all.deviceType = type; };
    driver.heapBytes = heapGiB << 30;
    device.reset();
    Runner runner = start(draft, false);
    EXPECT_TRUE(isOk(runner.write(input(Twice), countUp(64 * 256))));
    int before = driver.count("vkQueueSubmit");
    EXPECT_TRUE(isOk(runner.call(Twice)));
    return driver.count("vkQueueSubmit") - before;
  };
  EXPECT_EQ(countSubmissions(VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, 8), 128);
  EXPECT_EQ(countSubmissions(VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, 1), 4);
  EXPECT_EQ(countSubmissions(VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, 8), 1);
}

TEST_P(Launch, PoisonShowsALiveRangeThatEndsEarly) {
  Draft draft = makeChain(4);
  --draft.program.entries[Main].liveRanges[1].upper;
  EXPECT_EQ(start(draft, false).run(Main, countUp(4)), countUp(4, 4));
  EXPECT_TRUE(std::isnan(start(draft).run(Main, countUp(4))[3]));
}

TEST_P(Launch, PoisonShowsAResultThatIsNeverWritten) {
  Draft draft = makeChain(4);
  draft.program.entries[Main].commands.clear();
  EXPECT_TRUE(std::isnan(start(draft).run(Main, countUp(4))[0]));
}

TEST_P(Launch, ValidationSeesAMissingBarrierEvenWithPoison) {
  if (!hasValidationLayer)
    GTEST_SKIP();
  Draft draft = makeChain(4);
  std::erase(draft.program.entries[Main].commands, format::Command(Barrier{}));
  for (bool poison : {false, true}) {
    start(draft, poison);
    EXPECT_TRUE(contains(std::exchange(messages, ""), "READ_AFTER_WRITE"));
  }
}

} // namespace
} // namespace snug::test
