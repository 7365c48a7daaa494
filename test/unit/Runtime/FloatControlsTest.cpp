//===- FloatControlsTest.cpp - The mode that the launcher declares --------===//

#include "FloatControls.h"

#include "Launch.h"
#include "Spirv.h"

namespace snug::test {
namespace {

using Words = std::vector<uint32_t>;

Words findPreservedWidths(const Words &kernel) {
  Words widths;
  runtime::spirv::forEachInstruction(kernel, [&](auto each) {
    if (each.op == runtime::spirv::OpExecutionMode &&
        each.getOperand(1) == 4461)
      widths.push_back(each.getOperand(2));
  });
  return widths;
}

TEST_P(Launch, AValidKernelWithTheModeReachesTheDriver) {
  EXPECT_EQ(start(makeSample()).run(Step, {1, 1}), (Floats{31, 57}));
  EXPECT_EQ(findPreservedWidths(driver.lastKernel), Words{32});
}

TEST(FloatControls, CoverTheTypesThatBothKernelAndDeviceHave) {
  using runtime::preserveSpecialValues;
  Words kernel = Draft(0).program.kernels[Add].spirv;
  EXPECT_EQ(preserveSpecialValues(kernel, {true, false, true}), kernel);
  // The capabilities Float16 and Float64.
  kernel.insert(kernel.begin() + 5, {2 << 16 | 17, 9, 2 << 16 | 17, 10});
  Words once = preserveSpecialValues(kernel, {true, true, true});
  EXPECT_EQ(findPreservedWidths(once), (Words{32, 16, 64}));
  EXPECT_EQ(preserveSpecialValues(once, {true, true, true}), once);
  EXPECT_EQ(
      findPreservedWidths(preserveSpecialValues(kernel, {false, true, true})),
      (Words{32, 64}));
}

TEST(FloatControls, LeaveAKernelThatEndsBeforeItsEntryPoint) {
  Words kernel = Draft(0).program.kernels[Add].spirv;
  for (kernel.resize(12); !kernel.empty(); kernel.pop_back())
    EXPECT_EQ(runtime::preserveSpecialValues(kernel, {true, true, true}),
              kernel);
}

} // namespace
} // namespace snug::test
