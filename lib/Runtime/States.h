//===- States.h - An instance's state ---------------------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_STATES_H
#define SNUG_LIB_RUNTIME_STATES_H

#include "LoadedProgram.h"
#include "Transfer.h"

namespace snug::runtime {

/// A state counts as spoilt from the start of a change until it has succeeded,
/// so a failure never leaves half a value that looks whole.
class States {
public:
  explicit States(const LoadedProgram &loaded)
      : loaded(loaded), states(loaded.getProgram().states),
        isWhole(states.size()) {}

  /// Every state is spoilt until it is reset.
  Status allocate();

  /// By block; empty for blocks of other kinds.
  std::span<const Buffer> getBlocks() const { return blocks; }
  const Buffer &getBlock(size_t state) const {
    return blocks[states[state].block];
  }

  Status checkWhole(size_t state) const;
  Status checkAllWhole() const;
  void setAllWhole(bool value) { isWhole.assign(isWhole.size(), value); }

  /// `bytes` are in the type that callers see.
  Status read(Transfer &transfer, size_t state,
              std::span<std::byte> bytes) const;
  Status write(Transfer &transfer, size_t state,
               std::span<const std::byte> bytes);
  Status reset(Transfer &transfer, size_t state);

  Status save(Transfer &transfer, const std::string &path) const;
  Status load(Transfer &transfer, const std::string &path);

private:
  const LoadedProgram &loaded;
  const std::vector<format::State> &states;
  std::vector<Buffer> blocks;
  std::vector<bool> isWhole;
};

/// Fails on a bool that is not 0 or 1, which kernels would misread.
Status checkElements(const format::Tensor &tensor,
                     std::span<const std::byte> bytes);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_STATES_H
