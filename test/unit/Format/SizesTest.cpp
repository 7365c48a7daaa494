//===- SizesTest.cpp - The values and formulas of run-time sizes ----------===//

#include "snug/Format/Sizes.h"

#include "Testing.h"

namespace snug::format {
namespace {

using namespace test;

Size combine(Size::Kind kind, uint32_t left, uint32_t right) {
  return {.kind = kind, .left = left, .right = right};
}

Size makeConstantSize(int64_t value) {
  return {Size::Kind::Constant, "", value, value};
}

Result<int64_t> evaluateOne(Size::Kind kind, int64_t left, int64_t right) {
  Entry entry{.sizes = {{Size::Kind::Data, "a"},
                        makeConstantSize(right),
                        combine(kind, 0, 1)}};
  std::vector<SizeValue> values = {left, {}, {}};
  if (Status status = evaluateSizes(entry, values); !status.ok())
    return status.error();
  return *values[2];
}

TEST(RunTimeSizes, FollowIntegerArithmetic) {
  using enum Size::Kind;
  struct Case {
    Size::Kind kind;
    int64_t left, right, result;
  };
  for (auto [kind, left, right, result] :
       std::to_array<Case>({{Add, 7, 2, 9},
                            {Subtract, 2, 7, -5},
                            {Multiply, 7, -2, -14},
                            {FloorDivide, 7, 2, 3},
                            {FloorDivide, -7, 2, -4},
                            {FloorDivide, 7, -2, -4},
                            {FloorDivide, -7, -2, 3},
                            {FloorDivide, -8, 2, -4},
                            {FloorDivide, 7, 0, 0},
                            {Min, 7, 2, 2},
                            {Max, 7, 2, 7},
                            {Less, 2, 7, 1},
                            {Less, 7, 7, 0},
                            {Equal, 7, 7, 1},
                            {Equal, 2, 7, 0}}))
    EXPECT_EQ(require(evaluateOne(kind, left, right)), result);
}

TEST(RunTimeSizes, NeverOverflow) {
  using enum Size::Kind;
  EXPECT_TRUE(failsWith(evaluateOne(Add, INT64_MAX, 1),
                        "a + 1 does not fit 64 bits (with a = 9223"));
  EXPECT_TRUE(failsWith(evaluateOne(Subtract, INT64_MIN, 1), "does not fit"));
  EXPECT_TRUE(failsWith(evaluateOne(Multiply, 1LL << 62, 2), "does not fit"));
  EXPECT_TRUE(
      failsWith(evaluateOne(FloorDivide, INT64_MIN, -1), "does not fit"));
}

TEST(RunTimeSizes, AreCheckedOnceKnown) {
  using enum Size::Kind;
  Entry entry{.results = {{.shape = {4}, .sizes = {3}}},
              .sizes = {{Input, "n"},
                        {Input, "other"},
                        {Data, "k"},
                        combine(Subtract, 0, 2)},
              .checks = {{3, "none is left"}}};
  auto evaluate = [&](SizeValue k) {
    std::vector<SizeValue> values = {6, 1, k, 0};
    return evaluateSizes(entry, values);
  };
  EXPECT_TRUE(succeeds(evaluate(std::nullopt)));
  EXPECT_TRUE(succeeds(evaluate(2)));
  EXPECT_TRUE(failsWith(evaluate(6), "none is left (with n = 6, k = 6)"));
  EXPECT_TRUE(failsWith(evaluate(1), "n - k is 5, outside its range 0..4"));
  EXPECT_TRUE(failsWith(evaluate(7), "n - k is -1, outside its range 0..4"));
}

TEST(RunTimeSizes, HaveFormulasWithFewParentheses) {
  using enum Size::Kind;
  std::vector<Size> sizes = {{Input, "n"},
                             makeConstantSize(2),
                             makeConstantSize(-1),
                             combine(Add, 0, 2),
                             combine(FloorDivide, 3, 1),
                             combine(Multiply, 1, 4),
                             combine(Subtract, 3, 3),
                             combine(Min, 3, 1),
                             combine(Less, 3, 7)};
  std::vector<std::string> formulas = describeSizes(sizes);
  EXPECT_EQ(formulas,
            (std::vector<std::string>{
                "n", "2", "-1", "n - 1", "(n - 1) / 2", "2 * ((n - 1) / 2)",
                "n - 1 - (n - 1)", "min(n - 1, 2)", "n - 1 < min(n - 1, 2)"}));
  EXPECT_EQ(describeShape({.shape = {3, 9}, .sizes = {-1, 3}}, formulas),
            "3x{n - 1}");
}

TEST(RunTimeSizes, HaveShortFormulasHoweverDeep) {
  std::vector<Size> sizes = {{Size::Kind::Input, "n"}};
  for (uint32_t last = 0; last < 1000; ++last)
    sizes.push_back(combine(Size::Kind::Max, last, last));
  for (const std::string &formula : describeSizes(sizes))
    ASSERT_LT(formula.size(), 300U);
}

} // namespace
} // namespace snug::format
