//===- RearrangeResults.h - Compute results after the peak ------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_SEARCH_REARRANGERESULTS_H
#define SNUG_PASSES_BUDGET_SEARCH_REARRANGERESULTS_H

#include "Search.h"

namespace snug::budget {

/// Another start for a search.
struct Rearranged {
  /// Null if there is none.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The work that it repeats.
  std::vector<TakenStep> steps;
};

/// `ordered` with some results computed last, if its least arena is then below
/// `arenaBytes`.
Rearranged deferResults(mlir::OwningOpRef<mlir::ModuleOp> ordered,
                        int64_t arenaBytes, const Search::Freedom &freedom);

/// `ordered` with each result computed from the inputs, the most demanding
/// first.
Rearranged separateResults(mlir::OwningOpRef<mlir::ModuleOp> ordered,
                           const Search::Freedom &freedom);

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_SEARCH_REARRANGERESULTS_H
