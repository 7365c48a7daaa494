//===- QueryRows.cpp - Attention with no shared memory in its loop --------===//
// An invocation takes one query through the keys, a few at a time. Neighbouring
// invocations have neighbouring queries, so they load the same keys and values.
// Where there are few queries, a team shares the keys of each. The query and
// its sums must all stay in the invocation, which suits a CPU's stack, but not
// a GPU's registers.
//===----------------------------------------------------------------------===//

#include "AttentionTerms.h"

using namespace mlir;
using namespace snug;

namespace {
/// The work of one invocation. Its state is the weighted values, then the sum
/// of the powers, then the maximum.
struct QueryRow {
  Index listKeys(const IndexExpr &turn) const {
    Index keys;
    for (int64_t number = 0; number < shape.keys; ++number)
      keys.push_back((turn * team.size + team.member) * shape.keys + number);
    return keys;
  }

  Value computeScore(const IndexExpr &key) {
    const Contraction &scoring = terms.attention.scoring;
    Score score = terms.getScore(query, key);
    Values product = terms.builder.loop(
        terms.headSize, shape.steps == 0 ? terms.headSize : shape.steps,
        {terms.readInitial(score)}, [&](const IndexExpr &step, Values sum) {
          Value left = terms.readFactor(scoring.rows, score, step);
          Value right = terms.readFactor(scoring.columns, score, step);
          return Values{terms.mixing.multiplyAdd(left, right, sum.front())};
        });
    return terms.finishScore(score, product.front());
  }

  void rescale(Values &sums, Value oldMaximum, Value maximum) {
    Value factor = terms.getPower(oldMaximum, maximum);
    for (Value &sum : sums)
      sum = arith::MulFOp::create(terms.builder, sum, factor);
  }

  Values addKeys(const Index &keys, Values state) {
    KernelBuilder &builder = terms.builder;
    Value oldMaximum = state.pop_back_val(), maximum = oldMaximum;
    Values scores;
    for (const IndexExpr &key : keys) {
      Value score =
          terms.selectByKey(key, computeScore(key), terms.getLowest());
      // A NaN is passed over here, and reaches the sums through its power.
      maximum = builder.select(arith::CmpFOp::create(builder,
                                                     arith::CmpFPredicate::OGT,
                                                     score, maximum),
                               score, maximum);
      scores.push_back(score);
    }
    rescale(state, oldMaximum, maximum);
    for (auto [key, score] : llvm::zip_equal(keys, scores)) {
      Value power = terms.selectByKey(key, terms.getPower(score, maximum),
                                      terms.getFloat(0));
      state.back() = terms.mixing.add(state.back(), power);
      for (int64_t column = 0; column < shape.columns; ++column)
        state[column] = terms.mixing.multiplyAdd(
            power, terms.readValue(key, firstColumn + column), state[column]);
    }
    state.push_back(maximum);
    return state;
  }

  /// Gives the weighted values and the sum of the powers, of all keys.
  Values addAll() {
    // Ahead of the loop, which then reuses all that depends on no key.
    if (shape.steps == 0)
      computeScore(0);
    Values state(shape.columns + 1, terms.getFloat(0));
    state.push_back(terms.getLowest());
    IndexExpr turns =
        terms.countTurns(team, {query}, shape.keys * team.size,
                         [&](const IndexExpr &turn) { return listKeys(turn); });
    state =
        terms.walk(turns, state, [&](const IndexExpr &turn, Values carried) {
          return addKeys(listKeys(turn), std::move(carried));
        });
    Value own = state.pop_back_val();
    if (team.size == 1)
      return state;
    rescale(state, own,
            team.join(arith::MaximumFOp::getOperationName(), {own})[0]);
    return team.join(arith::AddFOp::getOperationName(), state);
  }

  void store(Values sums) {
    Value scale = terms.getScale(sums.pop_back_val());
    int64_t width = findDivisor(shape.columns, 4);
    terms.builder.forEachRun(
        sums, width, [&](const IndexExpr &run, ValueRange own) {
          for (auto [lane, sum] : llvm::enumerate(own))
            terms.store(query, firstColumn + run * width + lane, sum, scale);
        });
  }

  AttentionTerms &terms;
  const QueryRows &shape;
  Team &team;
  IndexExpr query, firstColumn;
};
} // namespace

void snug::buildQueryRows(KernelContext &kernel, const QueryRows &shape) {
  KernelBuilder &builder = kernel.builder;
  AttentionSpace space(kernel.body);
  if (shape.steps != 0)
    builder.forbidUnrolling();
  SmallVector<int64_t> grid = {
      space.batchCount, space.valueSize / shape.columns,
      llvm::divideCeilSigned(space.queryCount, shape.teams)};
  builder.launch(
      llvm::product_of(grid), shape.teams * shape.teamSize,
      [&](const IndexExpr &workgroup, const IndexExpr &invocation) {
        Index place = builder.bindEach(workgroup, grid);
        Team team(builder, invocation, shape.teams, shape.teamSize,
                  Team::Neighbours::Teams);
        IndexExpr query = place[2] * shape.teams + team.number;
        AttentionTerms terms(kernel, place[0]);
        QueryRow row{terms, shape, team,
                     builder.bind(builder.emit(query.min(space.queryCount - 1)),
                                  space.queryCount),
                     place[1] * shape.columns};
        Values sums = row.addAll();
        Value isFirstMember = builder.isLess(team.member, 1);
        builder.when(builder.both(isFirstMember,
                                  builder.isLess(query, space.queryCount)),
                     [&] { row.store(sums); });
      });
}
