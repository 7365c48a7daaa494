//===- CandidateBuilder.h - A program's kernels, for a tuner ----*- C++ -*-===//

#ifndef SNUG_LIB_DRIVER_CANDIDATEBUILDER_H
#define SNUG_LIB_DRIVER_CANDIDATEBUILDER_H

#include "snug/Dialect/Snug.h"
#include "snug/Passes/Tuning.h"
#include "snug/Tuning/Candidates.h"

namespace snug {

/// Builds a candidate only when asked, so that a time limit covers that too.
class CandidateBuilder {
public:
  /// `module` has outlined kernels, and must stay as it is.
  explicit CandidateBuilder(mlir::ModuleOp module);
  CandidateBuilder(const CandidateBuilder &) = delete;

  const tuning::Candidates &getCandidates() const { return candidates; }

  /// The program of a file of candidates. `onProgress` takes the share done.
  format::Program buildAll(llvm::function_ref<void(double)> onProgress) const;

private:
  struct Source {
    KernelOp kernel;
    /// It lacks only its name, and its dispatch the kernel's part.
    format::Entry entry;
    uint64_t arenaBytes = 0;
  };

  void add(const KernelUse &use);
  bool append(size_t kernel, size_t config, format::Program &table) const;

  tuning::Candidates candidates;
  std::vector<Source> sources;
};

} // namespace snug

#endif // SNUG_LIB_DRIVER_CANDIDATEBUILDER_H
