//===- SharingTest.cpp - Shared constants, programs and arenas ------------===//

#include "Launch.h"

#include <thread>

namespace snug::test {
namespace {

constexpr size_t count = 64 << 10;
constexpr uint64_t weightBytes = count * sizeof(float);

/// Like `makeChain`, but `main` gives x + w + 5w, with 5w first in the block.
Draft makeVariant() {
  Draft draft = makeChain(count);
  draft.program.constants.clear();
  draft.constantValues.clear();
  draft.program.blocks[Constants].sizeBytes = 0;
  draft.getDispatch(Main, 2).bindings[1] = draft.addConstant(countUp(count, 5));
  draft.getDispatch(Main, 0).bindings[1] = draft.addConstant(countUp(count));
  return draft;
}

/// Whether `main` gives `factor` times w for w.
bool multiplies(const Runner &runner, float factor) {
  return runner.run(Main, countUp(count)) == countUp(count, factor);
}

TEST_P(Launch, ProgramsShareConstantsByContent) {
  Handle<snug_program> base = load(makeChain(count));
  Handle<snug_program> variant = load(makeVariant());
  Handle<snug_program> again = load(makeVariant());
  EXPECT_EQ(getInfo().allocated_bytes, 2 * weightBytes);
  base.reset();
  variant.reset();
  EXPECT_TRUE(multiplies(instantiate(again), 7));
  again.reset();
  EXPECT_EQ(getInfo().allocated_bytes, 0U);
  EXPECT_TRUE(multiplies(start(makeChain(count)), 4));
}

TEST_P(Launch, ANewConstantMovesUpIntoTheRoomOfASharedOne) {
  Draft base(0);
  base.addConstant(countUp(count, 5));
  Handle<snug_program> holder = load(base);
  Handle<snug_program> variant = load(makeVariant());
  EXPECT_EQ(getInfo().allocated_bytes, 2 * weightBytes);
  EXPECT_TRUE(multiplies(instantiate(variant), 7));
  variant.reset();
  EXPECT_EQ(getInfo().allocated_bytes, weightBytes);
}

TEST_P(Launch, ExternalConstantsComeFromTheDevice) {
  Draft addition = makeChain(count);
  addition.makeConstantsExternal();
  EXPECT_TRUE(isRefused(tryLoad(open(addition)), SNUG_NOT_AVAILABLE,
                        "constant 'w0' is not on the device"));
  EXPECT_LT(std::filesystem::file_size(path), weightBytes / 10);
  Handle<snug_program> base = load(makeVariant());
  std::filesystem::remove(path);
  Handle<snug_program> added = load(addition);
  EXPECT_EQ(getInfo().allocated_bytes, 2 * weightBytes);
  base.reset();
  EXPECT_TRUE(multiplies(instantiate(added), 4));
}

TEST_P(Launch, ADamagedConstantIsRefusedAndNeverShared) {
  Draft draft = makeChain(4);
  draft.write(path);
  std::string contents = readFile(path);
  contents[draft.program.constants[0].stored.fileOffsetBytes] ^= 1;
  auto damaged = require(run::make<snug_file>(
      snug_file_open_memory, contents.data(), contents.size()));
  const char *cause = "constant 'w0' does not match its checksum";
  EXPECT_TRUE(isRefused(tryLoad(damaged), SNUG_BAD_FILE, cause));
  Runner runner = start(draft);
  EXPECT_TRUE(isRefused(tryLoad(damaged), SNUG_BAD_FILE, cause));
  EXPECT_EQ(runner.run(Main, countUp(4)), countUp(4, 4));
}

/// Four threads each call an instance of the sample, and `load` on the side.
void runThreads(const std::function<Runner()> &instantiate,
                const std::function<snug_status()> &load) {
  std::vector<std::jthread> threads(4);
  for (size_t index = 0; index < threads.size(); ++index) {
    threads[index] = std::jthread([&, x = static_cast<float>(index)] {
      Runner runner = instantiate();
      for (int round = 0; round < 50; ++round) {
        runner.run(Step, {x, x});
        EXPECT_TRUE(round % 10 != 0 || isOk(load()));
      }
      EXPECT_EQ(runner.read(state(0)),
                (Floats{10 + 50 * (2 * x + 3), 20 + 50 * (2 * x + 6)}));
    });
  }
}

TEST_P(Launch, ThreadsShareAProgramButNoState) {
  Handle<snug_program> program = load(makeSample());
  Handle<snug_file> file = open(makeChain(100));
  int pipelineCount = driver.count("vkCreateComputePipelines");
  instantiate(program);
  EXPECT_EQ(driver.count("vkCreateComputePipelines"), pipelineCount);
  runThreads([&] { return instantiate(program); },
             [&] { return tryLoad(file); });
}

// For TSan, from which the locks of the layer and of the fake would hide races.
TEST_P(Launch, ThreadsRunOnTheBareDriver) {
  options = {.struct_size = sizeof(options)};
  Handle<snug_program> program = load(makeSample());
  Handle<snug_file> file = open(makeChain(100));
  runThreads([&] { return instantiate(program); },
             [&] { return tryLoad(file); });
}

TEST_P(Launch, ASharedArenaGrowsToTheLargest) {
  auto arena = require(run::make<snug_arena>(snug_arena_create, getDevice()));
  Runner small = instantiate(load(makeSample()), arena.get());
  uint64_t smallBytes = getInfo().allocated_bytes;
  small.run(Step, {1, 1});
  Runner large = instantiate(load(makeChain(count)), arena.get());
  arena.reset();
  EXPECT_LT(getInfo().peak_bytes, smallBytes + planBytes(makeChain(count)));

  int creationCount = driver.countCreations();
  EXPECT_EQ(small.tryRead(result(Step)), SNUG_NOT_AVAILABLE);
  ASSERT_TRUE(isOk(small.write(input(Step), {1, 1})));
  EXPECT_TRUE(multiplies(large, 4));
  EXPECT_EQ(small.call(Step), SNUG_NOT_AVAILABLE);
  EXPECT_EQ(small.run(Step, {1, 1}), (Floats{41, 73}));
  EXPECT_EQ(large.tryRead(result(Main), count), SNUG_NOT_AVAILABLE);
  EXPECT_EQ(driver.countCreations(), creationCount);
}

TEST_P(Launch, APhonesSharedArenaGrowsItsStagingToo) {
  driver.isDiscrete = driver.isPhone = true;
  auto arena = require(run::make<snug_arena>(snug_arena_create, getDevice()));
  // Its arena would do for the chain, but it has no tensor to stage.
  Runner idle = instantiate(load(Draft(4 * weightBytes)), arena.get());
  Runner chain = instantiate(load(makeChain(count)), arena.get());
  EXPECT_TRUE(multiplies(chain, 4));
  EXPECT_EQ(driver.count("vkCmdCopyBuffer"), 1);
}

TEST_P(Launch, AnArenaThatCannotGrowStillServesItsTenants) {
  driver.heapBytes = 7 * weightBytes / 2;
  auto arena = require(run::make<snug_arena>(snug_arena_create, getDevice()));
  Runner small = instantiate(load(makeSample()), arena.get());
  snug_instance_options create{sizeof(create), arena.get()};
  snug_instance *large = nullptr;
  EXPECT_EQ(snug_instance_create(load(makeChain(count)).get(), &create, &large),
            SNUG_OUT_OF_MEMORY);
  EXPECT_EQ(small.run(Step, {1, 1}), (Floats{31, 57}));
}

TEST_P(Launch, TwoCallsAtOnceInOneArenaAreAnError) {
  auto arena = require(run::make<snug_arena>(snug_arena_create, getDevice()));
  Runner first = instantiate(load(makeSample()), arena.get());
  Runner second = instantiate(load(makeChain(2)), arena.get());
  ASSERT_TRUE(isOk(first.write(input(Step), {1, 1})));
  int attemptCount = 0;
  driver.intercept = [&](std::string_view function) {
    if (function == "vkWaitForFences")
      std::thread([&] {
        ++attemptCount;
        EXPECT_TRUE(isRefused(second.call(Main), SNUG_BUSY, "another thread"));
        EXPECT_EQ(second.write(input(Main), {7, 7}), SNUG_BUSY);
      }).join();
    return VK_SUCCESS;
  };
  snug_status status = first.call(Step);
  driver.intercept = nullptr;
  EXPECT_TRUE(isOk(status));
  EXPECT_GT(attemptCount, 0);
  EXPECT_EQ(first.read(result(Step)), (Floats{31, 57}));
}

} // namespace
} // namespace snug::test
