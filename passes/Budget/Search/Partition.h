//===- Partition.h - The best regions under one policy ----------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_SEARCH_PARTITION_H
#define SNUG_PASSES_BUDGET_SEARCH_PARTITION_H

#include "../Model/Estimate.h"

namespace snug::budget {

struct PacedRegion {
  StripRegion region;
  Pace pace;
  Estimate estimate;
};

/// One way to run a module.
struct Layout {
  ModuleGraph *module = nullptr;
  /// By body.
  llvm::ArrayRef<Lives> lives;
  std::vector<std::vector<PacedRegion>> regions;
  Terms terms;
  double cost = 0;
  /// Of the arena.
  int64_t peakBytes = 0;
};

class Partitioner {
public:
  Partitioner(ModuleGraph &module, const Policy &policy);

  /// The quickest layout that fits; it lasts no longer than this.
  std::optional<Layout> find(const Terms &terms, bool allowsLoops);
  /// After `find` has failed: how many steps, over all bodies, it could run.
  int64_t getProgress() const { return progress; }
  /// And the tensors that it held at the first that it could not, largest
  /// first.
  llvm::SmallVector<mlir::Value> listObstacles() const;
  /// Must follow `Step::forbid`.
  void forget() { formed.clear(); }

private:
  friend class BodyPartitioner;

  ModuleGraph &module;
  std::vector<Lives> lives;
  int64_t progress = 0;
  int stuckBody = absent, stuckStep = absent;
  /// By body, first and last step, and dimension.
  std::map<std::array<int, 4>, std::optional<StripRegion>> formed;
  /// By extent and unit.
  std::map<std::array<int64_t, 2>, llvm::SmallVector<int64_t>> stripSizes;
};

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_SEARCH_PARTITION_H
