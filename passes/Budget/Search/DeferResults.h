//===- DeferResults.h - Compute results after the peak ----------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_SEARCH_DEFERRESULTS_H
#define SNUG_PASSES_BUDGET_SEARCH_DEFERRESULTS_H

#include "Search.h"

namespace snug::budget {

/// `ordered` with some results computed last, if its least arena is then below
/// `arenaBytes`; else null. Sets `taken` to the work that this repeats.
mlir::OwningOpRef<mlir::ModuleOp>
deferResults(mlir::OwningOpRef<mlir::ModuleOp> ordered, int64_t arenaBytes,
             const Search::Freedom &freedom, std::vector<TakenStep> &taken);

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_SEARCH_DEFERRESULTS_H
