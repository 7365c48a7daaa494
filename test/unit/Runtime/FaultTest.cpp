//===- FaultTest.cpp - Drivers that fail, or offer little -----------------===//

#include "Launch.h"

#include <set>

namespace snug::test {
namespace {

/// Uses all of the API that reaches Vulkan, and stops at the first failure.
snug_status useEverything(const snug_device_options &options, snug_file *file,
                          const std::string &statePath) {
  snug_device *device = nullptr;
  snug_program *program = nullptr;
  snug_instance *instance = nullptr;
  snug_instance_options create{.struct_size = sizeof(create), .poison = 1};
  Floats values = {1, 1};
  snug_status status = SNUG_OK;
  auto passes = [&](snug_status next) { return (status = next) == SNUG_OK; };
  if (passes(snug_device_create(&options, &device)) &&
      passes(snug_program_load(device, file, nullptr, &program)) &&
      passes(snug_instance_create(program, &create, &instance)) &&
      passes(snug_instance_save_state(instance, statePath.c_str())) &&
      passes(snug_instance_load_state(instance, statePath.c_str())) &&
      passes(snug_instance_write(instance, input(Step), values.data(), 8)) &&
      passes(snug_instance_call(instance, Step, nullptr)) &&
      passes(snug_instance_read(instance, result(Step), values.data(), 8))) {
    EXPECT_EQ(values, (Floats{31, 57}));
  }
  snug_device_destroy(device);
  snug_program_destroy(program);
  snug_instance_destroy(instance);
  return status;
}

/// Fails the call at position `victim`, and sets `name` to its function.
auto failCall(int victim, std::string_view &name) {
  return [victim, &name](std::string_view function) mutable {
    if (victim-- != 0)
      return VK_SUCCESS;
    name = function;
    return VK_ERROR_OUT_OF_HOST_MEMORY;
  };
}

TEST_P(Launch, EachVulkanCallMayFail) {
  std::string cache = scratch.path("cache");
  options.pipeline_cache_path = cache.c_str();
  Draft draft = makeSample();
  draft.program.entries.pop_back();
  Handle<snug_file> file = open(draft);
  std::set<std::string_view> failed;
  for (int victim = 0;; ++victim) {
    std::string_view name;
    driver.intercept = failCall(victim, name);
    snug_status status =
        useEverything(options, file.get(), scratch.path("state"));
    ASSERT_EQ(driver.countLiveObjects(), 0) << name;
    ASSERT_EQ(messages, "") << name;
    if (name.empty()) {
      EXPECT_TRUE(isOk(status));
      RecordProperty("calls", victim);
      break;
    }
    EXPECT_TRUE(isRefused(status, SNUG_OUT_OF_MEMORY, name)) << victim;
    failed.insert(name);
  }
  for (const char *name : {"vkCreateInstance", "vkGetPipelineCacheData",
                           "vkAllocateMemory", "vkWaitForFences"})
    EXPECT_TRUE(failed.contains(name)) << name;
}

/// Fails `function` once, after letting `skipCount` calls of it through.
auto failOnce(std::string_view function, int skipCount, VkResult failure) {
  return [=](std::string_view called) mutable {
    return called == function && skipCount-- == 0 ? failure : VK_SUCCESS;
  };
}

TEST_P(Launch, EachVulkanCallAroundAnUploadMayFail) {
  snug_instance_options create{.struct_size = sizeof(create), .profile = 1};
  Runner runner{require(run::make<snug_instance>(
      snug_instance_create, load(makeStreaming()).get(), &create))};
  auto setInputs = [&] {
    ASSERT_TRUE(isOk(runner.write(input(Main, 0), {1, 1})));
    ASSERT_TRUE(isOk(runner.write(input(Main, 1), rowNumbers(3, 1))));
  };
  std::set<std::string_view> failed;
  for (int victim = 0;; ++victim) {
    setInputs();
    std::string_view name;
    driver.intercept = failCall(victim, name);
    snug_status status = runner.call(Main);
    driver.intercept = nullptr;
    if (name.empty())
      break;
    EXPECT_TRUE(isRefused(status, SNUG_OUT_OF_MEMORY, name)) << victim;
    EXPECT_EQ(runner.tryRead(result(Main)), SNUG_NOT_AVAILABLE);
    setInputs();
    EXPECT_EQ(runner.run(Main, {1, 1}), (Floats{40, 25})) << victim;
    ASSERT_EQ(messages, "") << name;
    failed.insert(name);
  }
  EXPECT_TRUE(failed.contains("vkGetQueryPoolResults"));
  // Only staged uploads record anything.
  EXPECT_EQ(failed.contains("vkEndCommandBuffer"), driver.isDiscrete);
}

TEST_P(Launch, ALostDeviceNamesTheStepAndStaysLost) {
  Draft draft = makeSample();
  draft.getDispatch(Step, 3).location = "a.mlir:2:3";
  draft.getDispatch(Step, 5).location = "a.mlir:4:5";
  for (const char *function : {"vkQueueSubmit", "vkWaitForFences"}) {
    device.reset();
    Runner runner = start(draft);
    ASSERT_TRUE(isOk(runner.write(input(Step), {1, 1})));
    driver.intercept = failOnce(function, 1, VK_ERROR_DEVICE_LOST);
    EXPECT_TRUE(isRefused(
        runner.call(Step), SNUG_DEVICE_LOST,
        "cannot run 'step' from step 2 (a.mlir:2:3) to step 3 (a.mlir:4:5)"));
    EXPECT_TRUE(
        isRefused(runner.tryRead(state(0)), SNUG_DEVICE_LOST, "lost earlier"));
    EXPECT_EQ(tryLoad(open(draft)), SNUG_DEVICE_LOST);
  }
}

TEST_P(Launch, AFailedCallLeavesNothingThatLooksValid) {
  Runner runner = start(makeSample());
  runner.run(Step, {1, 1});
  driver.intercept = failOnce("vkWaitForFences", 2, VK_ERROR_UNKNOWN);
  EXPECT_EQ(runner.call(Step), SNUG_DRIVER_ERROR);
  EXPECT_EQ(runner.tryRead(result(Step)), SNUG_NOT_AVAILABLE);
  ASSERT_TRUE(isOk(runner.write(input(Step), {1, 1})));
  const char *cause = "state 'sum' was left half updated";
  EXPECT_TRUE(isRefused(runner.tryRead(state(0)), SNUG_NOT_AVAILABLE, cause));
  EXPECT_TRUE(isRefused(runner.call(Step), SNUG_NOT_AVAILABLE, cause));
  EXPECT_TRUE(isRefused(
      snug_instance_save_state(runner.get(), scratch.path("s").c_str()),
      SNUG_NOT_AVAILABLE, cause));
  ASSERT_TRUE(isOk(snug_instance_reset_state(runner.get(), nullptr)));
  EXPECT_EQ(runner.run(Step, {1, 1}), (Floats{31, 57}));
}

TEST_P(Launch, ASmallHeapGivesTheBytesNeededAndAvailable) {
  constexpr uint64_t mib = 1 << 20;
  driver.heapBytes = 5 * mib / 2;
  Draft draft(0);
  draft.program.blocks.resize(6, {format::BlockKind::Constants, 0});
  for (uint32_t block : {3, 4, 5})
    draft.addConstant(countUp(mib / 4, static_cast<float>(block)), block);
  std::string needs = "the program needs " + std::to_string(planBytes(draft));
  EXPECT_TRUE(isRefused(
      tryLoad(open(draft)), SNUG_OUT_OF_MEMORY,
      needs + " bytes of device memory: cannot allocate 1048576 bytes beside "
              "the 2097152 already held, with a heap of 2621440"));
  EXPECT_EQ(getInfo().allocated_bytes, 0U);
  EXPECT_TRUE(
      isRefused(tryLoad(open(Draft(3 * mib))), SNUG_UNSUPPORTED,
                "3145728 bytes in one allocation (the limit is 2621440)"));
}

TEST_P(Launch, ALoweredLimitIsNamedBeforeAnythingIsAllocated) {
  driver.editProperties = [](VkPhysicalDeviceProperties &properties) {
    properties.limits.maxComputeWorkGroupInvocations = 32;
  };
  EXPECT_TRUE(isRefused(tryLoad(open(makeChain(4))), SNUG_UNSUPPORTED,
                        "64 invocations per workgroup (the limit is 32); "
                        "compile it with --target=native"));
  EXPECT_EQ(getInfo().peak_bytes, 0U);
}

TEST_P(Launch, OnlyASoundPipelineCacheReachesTheDriver) {
  std::string cache = scratch.path("cache");
  options.pipeline_cache_path = cache.c_str();
  auto startsWarm = [&] {
    device.reset();
    EXPECT_EQ(start(makeChain(2)).run(Twice, {1, 2}), (Floats{2, 4}));
    return driver.initialCacheBytes != 0;
  };
  EXPECT_FALSE(startsWarm());
  EXPECT_TRUE(startsWarm());
  std::string altered = readFile(cache);
  altered.back() ^= 1;
  for (const std::string &damaged :
       {std::string(), altered.substr(0, 20), altered}) {
    scratch.write("cache", damaged);
    EXPECT_FALSE(startsWarm());
  }
  EXPECT_TRUE(startsWarm());
  driver.editProperties = [](VkPhysicalDeviceProperties &properties) {
    ++properties.driverVersion;
  };
  EXPECT_FALSE(startsWarm());
  std::string unwritable = scratch.path("absent/cache");
  options.pipeline_cache_path = unwritable.c_str();
  EXPECT_FALSE(startsWarm());
}

} // namespace
} // namespace snug::test
