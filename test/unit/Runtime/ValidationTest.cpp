//===- ValidationTest.cpp - The layer's messages reach us -----------------===//

#include "Context.h"
#include "FakeDriver.h"
#include "Testing.h"

namespace snug::runtime {
namespace {

using namespace test;

TEST(Validation, ReportsALeakAtTeardown) {
  if (!hasValidationLayer)
    GTEST_SKIP();
  std::string messages;
  auto context = std::make_unique<Context>();
  ASSERT_TRUE(
      succeeds(context->open({.onValidationMessage = [&](const char *message) {
        messages += message;
      }})));
  VkFenceCreateInfo info{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  VkFence leaked = VK_NULL_HANDLE;
  ASSERT_EQ(
      context->vk.vkCreateFence(context->getDevice(), &info, nullptr, &leaked),
      VK_SUCCESS);
  EXPECT_EQ(messages, "");
  context.reset();
  EXPECT_TRUE(contains(messages, "VkFence"));
}

} // namespace
} // namespace snug::runtime
