//===- ApiTest.cpp - What an embedding application relies on --------------===//

#include "Buffer.h"
#include "CommandPool.h"
#include "Launch.h"
#include "snug/Format/Target.h"

#include <bit>
#include <cstring>

namespace snug::test {
namespace {

TEST_P(Launch, AFileDescribesItselfWithoutADevice) {
  Handle<snug_file> handle = open(makeSample());
  snug_file *file = handle.get();
  auto info = require(run::query<snug_file_info>(snug_file_get_info, file));
  EXPECT_EQ(std::tuple(info.entry_count, info.state_count, info.constant_bytes,
                       info.state_bytes, info.arena_bytes),
            std::tuple(2U, 2U, 520U, 264U, 1280U));
  uint32_t entry = 0;
  ASSERT_TRUE(isOk(snug_file_find_entry(file, "nest", &entry)));
  EXPECT_EQ(
      require(run::query<snug_entry_info>(snug_file_get_entry, file, entry))
          .input_count,
      2U);
  EXPECT_TRUE(isRefused(snug_file_find_entry(file, nullptr, &entry),
                        SNUG_INVALID_ARGUMENT, "among: step, nest"));
  for (const char *name : {"g", "bias"}) {
    snug_tensor id = {};
    ASSERT_TRUE(isOk(snug_file_find_tensor(file, Step, name, &id)));
    auto tensor =
        require(run::query<snug_tensor_info>(snug_file_get_tensor, file, id));
    EXPECT_STREQ(tensor.name, name);
    EXPECT_EQ(std::tuple(tensor.type, tensor.rank, tensor.shape[0],
                         tensor.size_bytes),
              std::tuple(uint32_t{SNUG_F32}, 1U, 2U, 8U));
  }
  EXPECT_EQ(driver.countCreations(), 0);
}

TEST_P(Launch, TheBudgetIsExactAndLeavesOutWhatIsShared) {
  Draft draft = makeChain(1 << 16);
  Handle<snug_file> file = open(draft);
  uint64_t neededBytes = 0;
  ASSERT_TRUE(
      isOk(snug_device_check_file(getDevice(), file.get(), &neededBytes)));
  EXPECT_TRUE(isRefused(tryLoad(file, neededBytes - 1), SNUG_OVER_BUDGET,
                        "needs " + std::to_string(neededBytes) + " bytes"));
  EXPECT_EQ(getInfo().peak_bytes, 0U);
  EXPECT_TRUE(isOk(tryLoad(file, neededBytes)));
  Runner runner = start(draft);
  EXPECT_EQ(getInfo().peak_bytes, neededBytes);
  EXPECT_TRUE(isOk(tryLoad(file, neededBytes - (4 << 16))));
}

TEST_P(Launch, DescribesAPhonesRegistersAndTheLargestBuffer) {
  auto describe = [&](uint32_t vendor) {
    driver.editProperties = [=](auto &all) { all.vendorID = vendor; };
    device.reset();
    return require(parseTarget(asBytes(getInfo().description)));
  };
  EXPECT_EQ(describe(0x5143).registerWords, 64U);
  EXPECT_EQ(describe(0x10DE).registerWords, 128U);
  driver.maxBufferBytes = 96 << 20;
  EXPECT_EQ(describe(0).maxAllocationBytes, driver.maxBufferBytes);
}

TEST_P(Launch, APhoneReadsLargeResultsThroughCachedMemoryAsPlanned) {
  driver.isDiscrete = driver.isPhone = true;
  constexpr uint64_t count = 100'000;
  Draft draft = makeChain(count);
  EXPECT_EQ(start(draft).run(Main, countUp(count)), countUp(count, 4));
  // A copy for each piece of the result, and none for the input or the weight.
  EXPECT_EQ(driver.count("vkCmdCopyBuffer"), 2);
  EXPECT_EQ(driver.count("vkInvalidateMappedMemoryRanges"), 2);
  EXPECT_EQ(getInfo().peak_bytes, planBytes(draft));
  EXPECT_EQ(start(makeSample()).run(Step, {1, 1}), (Floats{31, 57}));
  EXPECT_EQ(driver.count("vkCmdCopyBuffer"), 2);
}

TEST_P(Launch, BytesInMemoryMayGoAfterLoading) {
  makeSample().write(path);
  std::string bytes = readFile(path);
  Handle<snug_program> program = load(require(
      run::make<snug_file>(snug_file_open_memory, bytes.data(), bytes.size())));
  device.reset();
  std::ranges::fill(bytes, 'x');
  EXPECT_EQ(instantiate(program).run(Step, {1, 1}), (Floats{31, 57}));
}

TEST(Api, RefusesNullAndAcceptsStructsOfOtherVersions) {
  auto *file = reinterpret_cast<snug_file *>(1);
  EXPECT_TRUE(isRefused(snug_file_open(nullptr, &file), SNUG_INVALID_ARGUMENT,
                        "path is NULL"));
  EXPECT_EQ(file, nullptr);
  EXPECT_EQ(snug_instance_call(nullptr, 0, nullptr), SNUG_INVALID_ARGUMENT);
  snug_instance_destroy(nullptr);

  struct {
    snug_device_options known;
    uint64_t newer;
  } options{{}, 1};
  snug_device *device = nullptr;
  EXPECT_TRUE(isRefused(snug_device_create(&options.known, &device),
                        SNUG_INVALID_ARGUMENT, "struct_size is 0"));
  options.known.struct_size = sizeof(options);
  EXPECT_TRUE(isRefused(snug_device_create(&options.known, &device),
                        SNUG_UNSUPPORTED, "newer than this library"));
  options.known = {.struct_size = sizeof(options.known), .check_bounds = 1};
  EXPECT_TRUE(isRefused(snug_device_create(&options.known, &device),
                        SNUG_INVALID_ARGUMENT, "needs on_validation_message"));
  options.known = {.struct_size = sizeof(size_t), .selector = "never read"};
  ASSERT_TRUE(isOk(snug_device_create(&options.known, &device)));
  snug_device_info older{.struct_size = offsetof(snug_device_info, peak_bytes),
                         .peak_bytes = 7};
  EXPECT_TRUE(isOk(snug_device_get_info(device, &older)));
  EXPECT_NE(older.name, nullptr);
  EXPECT_EQ(older.peak_bytes, 7U);
  snug_device_destroy(device);
}

/// The application's side. The launcher's own classes save it some typing.
class Application {
public:
  explicit Application(std::string &messages) {
    runtime::DeviceOptions options{.getInstanceProcAddr = findFunction};
    if (hasValidationLayer)
      options.onValidationMessage = [&](const char *text) { messages += text; };
    EXPECT_TRUE(succeeds(context.open(options)));
    context.vk.vkGetDeviceQueue(context.getDevice(), context.getQueueFamily(),
                                0, &queue);
  }

  snug_vulkan_objects getObjects() const {
    return {sizeof(snug_vulkan_objects), instance, context.getPhysicalDevice(),
            context.getDevice(),         queue,    &features,
            context.getQueueFamily()};
  }

  void copy(VkBuffer from, VkBuffer to, VkBufferCopy region) {
    auto pool = require(runtime::CommandPool::create(context));
    VkCommandBuffer commands = require(pool.allocate());
    ASSERT_TRUE(succeeds(pool.begin(commands)));
    context.vk.vkCmdCopyBuffer(commands, from, to, 1, &region);
    ASSERT_TRUE(succeeds(pool.end(commands)));
    ASSERT_TRUE(succeeds(pool.run(commands)));
  }

  runtime::Context context;
  VkPhysicalDeviceFeatures features = {};

private:
  /// Notes the instance on the way.
  static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL
  findFunction(VkInstance asked, const char *name) {
    instance = asked;
    return reinterpret_cast<PFN_vkGetInstanceProcAddr>(
        FakeDriver::getEntryPoint())(asked, name);
  }

  static inline VkInstance instance = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
};

TEST_P(Launch, RunsOnTheApplicationsDeviceWithoutACopy) {
  Application application(messages);
  snug_vulkan_objects objects = application.getObjects();
  options.vulkan = &objects;
  options.on_validation_message = nullptr;
  Runner runner = start(makeChain(2));
  device.reset();
  EXPECT_EQ(driver.count("vkCreateDevice"), 1);
  auto getView = [&](snug_tensor tensor) {
    return run::query<snug_view>(snug_instance_get_view, runner.get(), tensor);
  };
  auto own = require(runtime::Buffer::create(application.context, 8,
                                             runtime::Placement::Staging));
  Floats values = {1, 2};
  std::memcpy(own.getMapping(), values.data(), 8);
  snug_view in = require(getView(input(Twice)));
  application.copy(own.get(), std::bit_cast<VkBuffer>(in.buffer),
                   {0, in.offset_bytes, in.size_bytes});
  EXPECT_TRUE(failsWith(getView(result(Twice)), "not available"));
  ASSERT_TRUE(isOk(runner.call(Twice)));
  snug_view out = require(getView(result(Twice)));
  application.copy(std::bit_cast<VkBuffer>(out.buffer), own.get(),
                   {out.offset_bytes, 0, out.size_bytes});
  std::memcpy(values.data(), own.getMapping(), 8);
  EXPECT_EQ(values, (Floats{2, 4}));

  ASSERT_EQ(in.mapped != nullptr,
            application.context.getTarget().unifiedMemory);
  if (in.mapped) {
    static_cast<float *>(in.mapped)[1] = 21;
    ASSERT_TRUE(isOk(runner.call(Twice)));
    EXPECT_EQ(static_cast<float *>(out.mapped)[1], 42);
  }
}

TEST_P(Launch, NamesWhatTheApplicationsDeviceLacks) {
  Application application(messages);
  snug_vulkan_objects objects = application.getObjects();
  options.vulkan = &objects;
  options.on_validation_message = [](void *, const char *) {};
  snug_device *refused = nullptr;
  EXPECT_TRUE(isRefused(snug_device_create(&options, &refused),
                        SNUG_INVALID_ARGUMENT, "exclude"));
  options.on_validation_message = nullptr;
  Draft draft = makeChain(2);
  draft.program.requirements.int64 = true;
  EXPECT_TRUE(isRefused(tryLoad(open(draft)), SNUG_UNSUPPORTED,
                        "shaderInt64; compile it for the description"));
  draft.program.requirements = makeChain(2).program.requirements;
  draft.program.requirements.storage16 = true;
  draft.program.requirements.storage8 = true;
  Handle<snug_file> narrow = open(draft);
  auto info =
      require(run::query<snug_file_info>(snug_file_get_info, narrow.get()));
  EXPECT_TRUE(info.needs_storage16 && info.needs_storage8);
  for (auto [enabled, feature] :
       {std::pair(&objects.enabled_storage16, "storageBuffer16BitAccess"),
        {&objects.enabled_storage8, "storageBuffer8BitAccess"}}) {
    EXPECT_TRUE(isRefused(tryLoad(narrow), SNUG_UNSUPPORTED, feature));
    *enabled = 1;
    device.reset();
  }
  EXPECT_TRUE(isOk(tryLoad(narrow)));
  device.reset();
  objects.queue_family = 99;
  EXPECT_TRUE(isRefused(snug_device_create(&options, &refused),
                        SNUG_INVALID_ARGUMENT, "queue family 99"));
}

} // namespace
} // namespace snug::test
