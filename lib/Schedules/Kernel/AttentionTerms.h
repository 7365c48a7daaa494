//===- AttentionTerms.h - What all attention kernels compute ----*- C++ -*-===//
// No kernel stores the scores. Each keeps a query's largest score so far, and
// the sums of the powers and of the weighted values relative to that; a new
// maximum scales both down. The walk ends at the last key that the mask leaves
// visible, so a cache costs only what is filled.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_ATTENTIONTERMS_H
#define SNUG_LIB_SCHEDULES_KERNEL_ATTENTIONTERMS_H

#include "ContractionTerms.h"
#include "Team.h"

#include "snug/Analysis/Index/Attention.h"

namespace snug {

struct AttentionSpace {
  explicit AttentionSpace(mlir::Block &body);

  Attention attention;
  int64_t batchCount, queryCount, keyCount, headSize, valueSize;
};

/// One score, on its way from its product to the softmax.
struct Score {
  Element element;
  /// The iteration of the scoring contraction, at the start of the head.
  Index loops;
};

/// The code that is the same however the work is divided, for one batch.
class AttentionTerms : public AttentionSpace {
public:
  AttentionTerms(KernelContext &kernel, IndexExpr batch);

  mlir::Value getFloat(float value);
  /// A maximum to start from. It is finite, since -inf less -inf is NaN.
  mlir::Value getLowest();

  /// A key past the last stands for the last.
  Score getScore(const IndexExpr &query, const IndexExpr &key) const;
  mlir::Value readInitial(const Score &score);
  mlir::Value readFactor(const Contraction::Side &side, const Score &score,
                         const IndexExpr &step);
  /// Scales and masks the product.
  mlir::Value finishScore(const Score &score, mlir::Value product);
  /// `ifCounts`, unless the key is past the last.
  mlir::Value selectByKey(const IndexExpr &key, mlir::Value ifCounts,
                          mlir::Value otherwise);
  /// 0 for a key past the last, whose memory may hold anything.
  mlir::Value readValue(const IndexExpr &key, const IndexExpr &column);
  /// exp(score - maximum).
  mlir::Value getPower(mlir::Value score, mlir::Value maximum);

  /// How many turns of `keysPerTurn` the team needs to reach the last key that
  /// one of its queries sees. `listKeys` gives this member's keys in a turn.
  /// The members of `together`, if given, all get the most that one needs.
  IndexExpr
  countTurns(Team &team, const Index &queries, int64_t keysPerTurn,
             llvm::function_ref<Index(const IndexExpr &turn)> listKeys,
             Team *together = nullptr);
  Values walk(const IndexExpr &turns, const Values &state,
              llvm::function_ref<Values(IndexExpr, Values)> takeTurn);

  /// What turns a query's weighted values into its result.
  mlir::Value getScale(mlir::Value totalPower);
  void store(const IndexExpr &query, const IndexExpr &column, mlir::Value sum,
             mlir::Value scale);

  ContractionTerms mixing;
  KernelBuilder &builder;

private:
  mlir::Value read(Element element);
  mlir::Value hides(const Mask &mask);
  mlir::Value isHidden(const IndexExpr &query, const IndexExpr &key);

  ElementReader &reader;
  IndexExpr batch, keyEnd;
};

/// An invocation for each query, or a team that shares its keys.
struct QueryRows {
  /// The values' columns that are summed at once, and the keys of a trip.
  int64_t columns = 1, keys = 1;
  int64_t teamSize = 1, teams = 1;
  /// The terms of a score in each trip of a loop of their own, which loads the
  /// query again for every key. With 0 there is none.
  int64_t steps = 0;
};

/// A team for a few queries, which shares first the keys and then the columns.
struct QueryBlocks {
  int64_t getInvocations() const { return teams * teamSize; }
  int64_t getBlockKeys() const { return teamSize * keys; }
  /// The members that sum the same columns, each over other keys.
  int64_t getKeyGroups() const { return teamSize / spread; }
  /// The columns that one member sums.
  int64_t countColumns(const AttentionSpace &space) const;
  /// The part of each key's head that is staged at once.
  int64_t getDepth(const AttentionSpace &space) const;
  /// The keys whose values are staged at once.
  int64_t getSliceKeys(const AttentionSpace &space) const;
  /// The parts of a block's keys and values.
  int64_t countStages(const AttentionSpace &space) const;
  int64_t countSharedBytes(const AttentionSpace &space) const;
  /// At most this many loop trips for each block of keys.
  int64_t countTrips(const AttentionSpace &space) const;

  /// A team's queries, and a member's keys in each block.
  int64_t queries = 1, keys = 1;
  int64_t teamSize = 2, teams = 1;
  /// The members that divide the columns.
  int64_t spread = 1;
  /// About the shared memory for keys and values. With 0, each team loads them.
  int64_t stagedWords = 0;
};

void buildQueryRows(KernelContext &kernel, const QueryRows &shape);
void buildQueryBlocks(KernelContext &kernel, const QueryBlocks &shape);

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_ATTENTIONTERMS_H
