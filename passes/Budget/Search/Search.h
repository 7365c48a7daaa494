//===- Search.h - Choose a policy and the resident constants ----*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_SEARCH_SEARCH_H
#define SNUG_PASSES_BUDGET_SEARCH_SEARCH_H

#include "../Apply/Apply.h"

namespace snug::budget {

/// Searches the layouts of one module, which must be ordered.
class Search {
public:
  explicit Search(mlir::OwningOpRef<mlir::ModuleOp> module);

  struct Freedom {
    /// Nothing is streamed without it.
    std::optional<unsigned> lookahead;
    bool allowsSpill = false, allowsLoops = true;
  };

  /// The quickest whose arena and resident constants take at most `limitBytes`.
  std::optional<Layout> fit(int64_t limitBytes, const Freedom &freedom);
  /// The same for the arena alone, with every constant streamed.
  std::optional<Layout> fitArena(int64_t limitBytes, const Freedom &freedom) {
    return findBest(createTerms(limitBytes, freedom), freedom);
  }
  /// Whether it would find one, which is quicker to tell.
  bool canFitArena(int64_t limitBytes, const Freedom &freedom) {
    Terms terms = createTerms(limitBytes, freedom);
    return canFit(terms, freedom) || repair(terms, freedom);
  }
  /// The least limit for which that finds one.
  int64_t findLeastArenaBytes(const Freedom &freedom);
  /// Those that came before `layout`.
  llvm::ArrayRef<TakenStep> getEarlierSteps(const Layout &layout) const {
    return byItem && layout.module == &*byItem ? llvm::ArrayRef(batchSteps)
                                               : llvm::ArrayRef<TakenStep>();
  }
  /// The cost with room for everything.
  double getLeastCost() { return getRoomiest().cost; }
  /// Must follow `Step::forbid`.
  void forget();

private:
  using Tier = std::deque<Partitioner>;

  const Layout &getRoomiest();
  /// Of what is resident in `terms`, with no limit.
  double getRoomyCost(Terms terms);
  Tier &getTier(Storage large);
  std::optional<Layout> findBest(const Terms &terms, const Freedom &freedom);
  std::optional<Layout> repair(const Terms &terms, const Freedom &freedom);
  bool canFit(const Terms &terms, const Freedom &freedom);
  Terms createTerms(int64_t limitBytes, const Freedom &freedom) const;

  /// The module, and then the same with its statistics apart, if it has any.
  std::deque<ModuleGraph> variants;
  /// The last of those with its batch outside, if it has one, and the steps to
  /// it.
  std::optional<ModuleGraph> byItem;
  std::vector<TakenStep> batchSteps;
  std::map<Storage, Tier> tiers;
  /// Those of the layouts that `repair` has given.
  Tier repaired;
  std::optional<Layout> roomiest;
  std::vector<std::pair<llvm::BitVector, double>> roomyCosts;
};

/// What a layout does with one constant in a call.
struct Traffic {
  int64_t sizeBytes = 0;
  /// If it were streamed.
  double uploadedBytes = 0, uploadCount = 0;
};

/// By constant. One that nothing reads has no bytes.
std::vector<Traffic> measureTraffic(const Layout &layout);

/// Slices equal dispatches alike, so that they still share a kernel.
void equalizeSlices(Layout &layout);

/// False if it has none.
bool halveSlices(Layout &layout);

bool repeatsWork(const Layout &layout);

int64_t countResidentBytes(const Layout &layout);

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_SEARCH_SEARCH_H
