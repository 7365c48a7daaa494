//===- Candidates.h - Kernels in several configurations ---------*- C++ -*-===//
// A candidate is an entry point of one dispatch. Its inputs are the bindings,
// and its results are those that it writes. A file of candidates is an ordinary
// .snug file, whose metadata says which entry points belong to which kernel.
//===----------------------------------------------------------------------===//

#ifndef SNUG_TUNING_CANDIDATES_H
#define SNUG_TUNING_CANDIDATES_H

#include "snug/Format/Program.h"
#include "snug/Tuning/TuningFile.h"

namespace snug::tuning {

/// What a binding holds before a candidate runs.
struct Fill {
  enum class Kind : uint8_t {
    Dirty,   ///< The kernel only writes it.
    Random,  ///< Small floats, or integers of any bits.
    Flags,   ///< 0 or, more often, 1.
    Indices, ///< From 0 to below `numbers[0]`.
    Numbers, ///< `numbers`, over and over.
  };

  Kind kind = Kind::Dirty;
  std::vector<int64_t> numbers = {};
};

struct TunableKernel {
  std::string key;
  std::string name;
  /// For each binding.
  std::vector<Fill> fills;
  /// The default is the first.
  std::vector<Fields> configs;
};

struct Candidates {
  std::string version;
  Target target;
  /// Those that do the most work come first.
  std::vector<TunableKernel> kernels;
  /// A program of that one candidate; none if the kernel cannot obey its
  /// configuration.
  std::function<std::optional<format::Program>(size_t kernel, size_t config)>
      build;
};

/// For a file whose entry points are all the candidates, in order.
format::Metadata describeCandidates(const Candidates &candidates);

Result<Candidates> loadCandidates(const std::string &path);

} // namespace snug::tuning

#endif // SNUG_TUNING_CANDIDATES_H
