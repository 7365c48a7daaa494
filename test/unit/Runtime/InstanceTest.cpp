//===- InstanceTest.cpp - Calls on a real device --------------------------===//
// Every test runs under validation, on a poisoned arena, both with the memory
// that the device has and through staging.
//===----------------------------------------------------------------------===//

#include "snug/Runtime/Instance.h"

#include "Programs.h"
#include "Testing.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Format/Try.h"

#include <cmath>
#include <optional>

namespace snug::runtime {
namespace {

using namespace test;
using format::Barrier;
using format::Range;

constexpr size_t mainEntry = 0;
constexpr size_t twiceEntry = 1;

class Launch : public testing::TestWithParam<bool> {
protected:
  void TearDown() override {
    instance.reset();
    device.reset();
    EXPECT_EQ(messages, "");
  }

  Result<LoadedProgram> load() {
    SNUG_TRY_LET(file, format::Reader::open(path));
    return LoadedProgram::load(*device, std::move(file));
  }

  void start(Draft draft, InstanceOptions options = {.poison = true}) {
    draft.write(path);
    instance.emplace(require(Instance::create(require(load()), options)));
    plannedBytes = format::getDeviceBytes(draft.program, device->getTarget());
    EXPECT_LE(plannedBytes, format::getDeviceBytes(draft.program, Target()));
  }

  Status set(size_t entry, const std::vector<float> &values) {
    return instance->setInput(entry, 0, asBytes(values));
  }

  Result<std::vector<float>> read(size_t entry, size_t count) {
    std::vector<float> values(count);
    SNUG_TRY(instance->readResult(entry, 0,
                                  std::as_writable_bytes(std::span(values))));
    return values;
  }

  std::vector<float> run(size_t entry, const std::vector<float> &input,
                         size_t resultCount) {
    EXPECT_TRUE(succeeds(set(entry, input)));
    EXPECT_TRUE(succeeds(instance->call(entry)));
    return require(read(entry, resultCount));
  }

  Scratch scratch;
  std::string path = scratch.path("a.snug");
  std::string messages;
  std::optional<Device> device = require(Device::open(
      {.onValidationMessage =
           [this](std::string_view message) { messages += message; },
       .forceStaging = GetParam()}));
  std::optional<Instance> instance;
  uint64_t plannedBytes = 0;
};

INSTANTIATE_TEST_SUITE_P(, Launch, testing::Bool(), [](const auto &info) {
  return info.param ? "Staged" : "OwnMemory";
});

TEST_P(Launch, MovesTensorsLargerThanTheStaging) {
  constexpr size_t count = 200003;
  start(makeChain(count));
  EXPECT_TRUE(run(mainEntry, countUp(count, 2), count) == countUp(count, 6));
  EXPECT_EQ(device->getPeakAllocatedBytes(), plannedBytes);
  EXPECT_FALSE(GetParam() && device->getTarget().unifiedMemory);
}

TEST_P(Launch, UploadsConstantsLargerThanTheStaging) {
  Draft draft = makeChain(3);
  draft.addConstant(countUp(100001, 5));
  Range weights = draft.addConstant(countUp(64 * 3000 + 3));
  Range tail{Constants, weights.offsetBytes + weights.sizeBytes - 12, 12};
  std::get<format::Dispatch>(draft.program.entries[mainEntry].commands[0])
      .bindings[1] = tail;
  start(draft);
  EXPECT_EQ(run(mainEntry, {0, 0, 0}, 3),
            (std::vector<float>{384000, 384002, 384004}));
  EXPECT_EQ(device->getPeakAllocatedBytes(), plannedBytes);
}

TEST_P(Launch, ConstantsMayShareTheirRanges) {
  Draft draft = makeChain(5);
  draft.program.constants.push_back(draft.program.constants[0]);
  draft.constantValues.push_back(draft.constantValues[0]);
  start(draft);
  EXPECT_EQ(run(mainEntry, countUp(5), 5), countUp(5, 4));
}

TEST_P(Launch, EmptyTensorsNeedNoMemory) {
  start(makeChain(0));
  EXPECT_EQ(run(mainEntry, {}, 0), std::vector<float>());
  EXPECT_EQ(device->getPeakAllocatedBytes(), 0U);
}

TEST_P(Launch, OneBindingMayHaveTwoVariablesAndAnotherBeEmpty) {
  Range input{Arena, 0, 32};
  Range result{Arena, 256, 8};
  Draft draft(264);
  draft.program.entries = {
      {"main",
       {makeVector(input)},
       {makeVector(result)},
       {makeDispatch(AddPairs, 1, input, {Constants, 0, 0}, result)},
       {{0, 32, 0, 3}, {256, 8, 1, 3}}}};
  start(draft);
  EXPECT_EQ(run(0, countUp(8), 2), (std::vector<float>{1, 9}));
}

TEST_P(Launch, MovesBytesThatFillNoWord) {
  format::Tensor tensor{format::ElementType::I8, {3}, 2};
  Draft draft(5);
  draft.program.entries = {
      {"identity", {tensor}, {tensor}, {}, {{2, 3, 0, 2}}}};
  start(draft);
  std::string result(3, ' ');
  ASSERT_TRUE(succeeds(instance->setInput(0, 0, asBytes("abc"))));
  ASSERT_TRUE(succeeds(instance->call(0)));
  ASSERT_TRUE(succeeds(
      instance->readResult(0, 0, std::as_writable_bytes(std::span(result)))));
  EXPECT_EQ(result, "abc");
  EXPECT_EQ(device->getPeakAllocatedBytes(), plannedBytes);
}

TEST_P(Launch, ABarrierOrdersAWriteAfterAReadAndAWrite) {
  Draft draft = makeChain(1000);
  format::Entry &entry = draft.program.entries[mainEntry];
  Range input = std::get<format::Dispatch>(entry.commands[0]).bindings[0];
  std::vector<Range> last =
      std::get<format::Dispatch>(entry.commands[2]).bindings;
  entry.commands.insert(entry.commands.end(),
                        {Barrier{}, makeDispatch(Add, 3, input, input, last[0]),
                         makeDispatch(Add, 4, input, input, last[2])});
  start(draft, {.poison = false}); // Poison would add barriers of its own.
  EXPECT_EQ(run(mainEntry, countUp(1000), 1000), countUp(1000, 2));
}

TEST_P(Launch, StateStartsFromItsConstantsOrZeroAndLasts) {
  Draft draft(8);
  Range sum = draft.addConstant({10, 20}, State);
  Range zeros{State, 256, 8};
  draft.program.blocks[State].sizeBytes = 264;
  draft.program.states = {{"sum", makeVector(sum), State}};
  Range tensor{Arena, 0, 8};
  draft.program.entries = {{"accumulate",
                            {makeVector(tensor)},
                            {makeVector(tensor)},
                            {makeDispatch(Add, 1, tensor, sum, sum), Barrier{},
                             makeDispatch(Add, 2, sum, zeros, tensor)},
                            {{0, 8, 0, 4}}}};
  start(draft);
  EXPECT_EQ(run(0, {1, 2}, 2), (std::vector<float>{11, 22}));
  EXPECT_EQ(run(0, {1, 2}, 2), (std::vector<float>{12, 24}));
  EXPECT_EQ(device->getPeakAllocatedBytes(), plannedBytes);
}

TEST_P(Launch, ALentInputStaysSet) {
  start(makeChain(4));
  ASSERT_TRUE(succeeds(set(mainEntry, countUp(4))));
  for (int round = 0; round < 3; ++round) {
    ASSERT_TRUE(succeeds(instance->call(mainEntry)));
    EXPECT_EQ(require(read(mainEntry, 4)), countUp(4, 4));
  }
}

TEST_P(Launch, ADonatedInputIsGone) {
  Draft draft = makeChain(4);
  draft.program.entries[mainEntry].inputs[0].donated = true;
  start(draft);
  EXPECT_EQ(run(mainEntry, countUp(4), 4), countUp(4, 4));
  EXPECT_TRUE(failsWith(instance->call(mainEntry), "donated"));
}

TEST_P(Launch, AnInputEndsResultsAndTheInputsOfOtherEntries) {
  start(makeChain(4));
  EXPECT_TRUE(
      failsWith(instance->call(mainEntry), "input 0 of 'main' is not set"));
  EXPECT_TRUE(
      failsWith(read(mainEntry, 4), "result 0 of 'main' is not available"));
  run(mainEntry, countUp(4), 4);
  ASSERT_TRUE(succeeds(set(mainEntry, countUp(4))));
  EXPECT_TRUE(failsWith(read(mainEntry, 4), "not available"));
  EXPECT_EQ(run(twiceEntry, countUp(4), 4), countUp(4, 2));
  EXPECT_TRUE(failsWith(read(mainEntry, 4), "not available"));
  EXPECT_TRUE(failsWith(instance->call(mainEntry), "not set"));
}

TEST_P(Launch, ACallEndsTheInputsAndResultsOfOtherEntries) {
  Draft draft = makeChain(4);
  draft.program.entries.push_back({.name = "nothing"});
  start(draft);
  run(mainEntry, countUp(4), 4);
  ASSERT_TRUE(succeeds(instance->call(2)));
  EXPECT_TRUE(failsWith(read(mainEntry, 4), "not available"));
  EXPECT_TRUE(failsWith(instance->call(mainEntry), "not set"));
}

TEST_P(Launch, ARefusedRequestEndsNothing) {
  start(makeChain(4));
  run(mainEntry, countUp(4), 4);
  EXPECT_TRUE(failsWith(set(twiceEntry, countUp(5)), "has 16 bytes, not 20"));
  EXPECT_TRUE(failsWith(instance->setInput(mainEntry, 1, {}), "no input 1"));
  EXPECT_TRUE(failsWith(instance->call(2), "no entry point 2"));
  EXPECT_TRUE(failsWith(read(mainEntry, 3), "not 12"));
  EXPECT_EQ(require(read(mainEntry, 4)), countUp(4, 4));
}

TEST_P(Launch, PoisonShowsALiveRangeThatEndsEarly) {
  Draft draft = makeChain(4);
  --draft.program.entries[mainEntry].liveRanges[1].upper;
  start(draft, {.poison = false});
  EXPECT_EQ(run(mainEntry, countUp(4), 4), countUp(4, 4));
  start(draft);
  EXPECT_TRUE(std::isnan(run(mainEntry, countUp(4), 4)[3]));
}

TEST_P(Launch, PoisonShowsAResultThatIsNeverWritten) {
  Draft draft = makeChain(4);
  draft.program.entries[mainEntry].commands.clear();
  start(draft);
  EXPECT_TRUE(std::isnan(run(mainEntry, countUp(4), 4)[0]));
}

TEST_P(Launch, ValidationSeesAMissingBarrierEvenWithPoison) {
  Draft draft = makeChain(4);
  std::erase(draft.program.entries[mainEntry].commands,
             format::Command(Barrier{}));
  for (bool poison : {false, true}) {
    start(draft, {.poison = poison});
    EXPECT_TRUE(contains(std::exchange(messages, ""), "READ_AFTER_WRITE"));
  }
}

TEST_P(Launch, RefusesAProgramThatNeedsTooMuch) {
  Draft draft = makeChain(4);
  draft.program.requirements.sharedBytes = 1 << 30;
  draft.write(path);
  EXPECT_TRUE(failsWith(load(), "1073741824 bytes of shared memory"));
  EXPECT_EQ(device->getPeakAllocatedBytes(), 0U);
}

TEST_P(Launch, RefusesADamagedConstant) {
  Draft draft = makeChain(4);
  draft.write(path);
  std::string contents = readFile(path);
  contents[draft.program.constants[0].stored.fileOffsetBytes] ^= 1;
  scratch.write("a.snug", contents);
  EXPECT_TRUE(failsWith(load(), "constant 'w0' does not match its checksum"));
}

} // namespace
} // namespace snug::runtime
