//===- IndexExprTest.cpp - Symbolic indices against plain integers --------===//

#include "snug/Analysis/Index/IndexExpr.h"

#include "llvm/Support/MathExtras.h"

#include <gtest/gtest.h>
#include <random>

using namespace snug;

/// Variables are the first atoms of a pool, so their ids index `values`.
static int64_t evaluate(const IndexExpr &expr,
                        const std::vector<int64_t> &values) {
  int64_t sum = expr.getConstant();
  for (auto [atom, factor] : expr.getTerms()) {
    int64_t operand = evaluate(atom->operand, values);
    switch (atom->kind) {
    case IndexAtom::Variable:
      sum += factor * values[atom->id];
      break;
    case IndexAtom::FloorDiv:
    case IndexAtom::Mod:
      EXPECT_GE(operand, 0) << "kernels divide without a sign";
      sum +=
          factor * (atom->kind == IndexAtom::Mod ? operand % atom->parameter
                                                 : operand / atom->parameter);
      break;
    case IndexAtom::Min:
      sum += factor * std::min(operand, atom->parameter);
      break;
    case IndexAtom::Max:
      sum += factor * std::max(operand, atom->parameter);
    }
  }
  return sum;
}

TEST(IndexExpr, RandomExpressionsKeepTheirValuesAndRanges) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    auto choose = [&] {
      return std::array<int64_t, 8>{2, 3, 4, 6, 8, 12, 7, 24}[random() % 8];
    };
    IndexPool pool;
    std::vector<int64_t> values;
    std::vector<std::pair<IndexExpr, int64_t>> made;
    for (int variable = 0; variable < 3; ++variable) {
      int64_t extent = choose();
      values.push_back(random() % extent);
      made.emplace_back(pool.addVariable(extent), values.back());
    }
    for (int step = 0; step < 10; ++step) {
      auto [a, x] = made[made.size() - 1 - random() % 3];
      auto [b, y] = made[random() % made.size()];
      int64_t c = choose(), d = choose();
      int64_t quotient = llvm::divideFloorSigned(x, c);
      std::vector<std::pair<IndexExpr, int64_t>> choices = {
          {a * c + b, x * c + y},
          {a - b + c, x - y + c},
          {a.floorDiv(c), quotient},
          {a.mod(c), llvm::mod(x, c)},
          {a.min(c).max(1), std::clamp<int64_t>(x, 1, c)},
          {(a.floorDiv(c) + b).mod(d) * c + a.mod(c),
           llvm::mod(quotient + y, d) * c + llvm::mod(x, c)},
          {a.floorDiv(c) * c + a.mod(c) + b, x + y}};
      auto [expr, expected] = choices[random() % choices.size()];
      for (const IndexExpr &form : {expr, expr.recombine()}) {
        ASSERT_EQ(evaluate(form, values), expected) << "seed " << seed;
        ASSERT_LE(form.getLowest(), expected) << "seed " << seed;
        ASSERT_GE(form.getHighest(), expected) << "seed " << seed;
      }
      made.emplace_back(expr.recombine(), expected);
    }
  }
}

TEST(IndexExpr, AReshapeAndItsInverseCancel) {
  IndexPool pool;
  std::vector<int64_t> shape = {3, 5, 1, 14};
  IndexExpr position = pool.addVariable(105) * 2 + 1;
  EXPECT_EQ(linearize(delinearize(position, shape), shape), position);

  Index index = {pool.addVariable(3), pool.addVariable(5), 0,
                 pool.addVariable(14)};
  EXPECT_EQ(delinearize(linearize(index, shape), shape), index);
}

TEST(IndexExpr, ATileWithinARowStaysAdjacent) {
  IndexPool pool;
  IndexExpr start = pool.addVariable(49) * 4;
  EXPECT_EQ((start + 3).floorDiv(28), start.floorDiv(28));
  EXPECT_EQ((start + 3).mod(28) - start.mod(28), IndexExpr(3));
  EXPECT_NE((start + 3).floorDiv(14), start.floorDiv(14));
}
