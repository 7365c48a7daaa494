//===- CompareTest.cpp - Results against references -----------------------===//

#include "snug/TensorIO/Compare.h"

#include "Testing.h"

#include <limits>

namespace snug::format {
namespace {

using namespace test;

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

template <typename T>
Array makeArray(NumberKind kind, const std::vector<T> &values) {
  return {{kind, sizeof(T)}, {values.size()}, copyBytes(values)};
}

Status compareFloats(const std::vector<float> &actual,
                     const std::vector<float> &expected) {
  return compareArrays(makeArray(NumberKind::Float, actual),
                       makeArray(NumberKind::Float, expected), 0.125);
}

TEST(Compare, ToleranceScalesWithTheLargestMagnitude) {
  EXPECT_TRUE(succeeds(compareFloats({-16, 2}, {-16, 0})));
  EXPECT_TRUE(failsWith(compareFloats({-16, 2.5}, {-16, 0}),
                        "1 of 2 elements differ by more than 2; the first, at "
                        "[1], is 2.5 instead of 0"));
}

TEST(Compare, NaNsAndInfinitiesMatchOnlyThemselves) {
  EXPECT_TRUE(succeeds(compareFloats({nan, inf, -inf}, {nan, inf, -inf})));
  EXPECT_TRUE(failsWith(compareFloats({nan}, {1}), "is nan instead of 1"));
  EXPECT_TRUE(failsWith(compareFloats({1}, {nan}), "is 1 instead of nan"));
  EXPECT_TRUE(
      failsWith(compareFloats({-inf}, {inf}), "is -inf instead of inf"));
}

TEST(Compare, AnInfinityDoesNotWidenTheTolerance) {
  EXPECT_TRUE(failsWith(compareFloats({inf, 5}, {inf, 1}), "at [1]"));
}

TEST(Compare, IntegersAreExact) {
  Array actual =
      makeArray<int64_t>(NumberKind::Signed, {0, 0, 0, 1LL << 60, 0, 0});
  Array expected =
      makeArray<int64_t>(NumberKind::Signed, {0, 0, 0, (1LL << 60) + 1, 0, 0});
  actual.shape = expected.shape = {2, 3};
  EXPECT_TRUE(failsWith(
      compareArrays(actual, expected, 1),
      "at [1, 0], is 1152921504606846976 instead of 1152921504606846977"));
}

TEST(Compare, SignednessDoesNotMatter) {
  EXPECT_TRUE(succeeds(
      compareArrays(makeArray<int8_t>(NumberKind::Signed, {-1}),
                    makeArray<uint8_t>(NumberKind::Unsigned, {255}), 0)));
}

} // namespace
} // namespace snug::format
