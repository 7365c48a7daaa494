//===- Storage.h - Where each tensor is between regions ---------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_MODEL_STORAGE_H
#define SNUG_PASSES_BUDGET_MODEL_STORAGE_H

#include "StepGraph.h"

namespace snug::budget {

/// Of a tensor that more than one region uses.
enum class Storage : uint8_t {
  /// Whole in the arena.
  Held,
  /// Each region that reads it computes it.
  Recomputed,
  Spilled,
};

/// The storage of all tensors is chosen first, so that the regions can be
/// chosen apart.
struct Policy {
  /// Each reader puts a concatenation together for itself. Otherwise the whole
  /// is there from its first piece on, and nothing is copied.
  bool joinsLate = false;
  /// For the tensors of at least `largeBytes`.
  Storage large = Storage::Held;
  int64_t largeBytes = 0;
  /// These are recomputed whatever their size.
  llvm::SmallVector<mlir::Value> recomputed = {};
};

/// What a policy makes of one body.
struct Lives {
  Lives(StepGraph &graph, const Policy &policy);

  /// What the arena holds around and through a region of steps [first, last],
  /// its results included.
  int64_t countHeldBytes(int first, int last) const;
  /// What a step saves, if it runs whole, by overwriting inputs that die there.
  int64_t countReusedBytes(int number) const;

  struct Life {
    Storage storage = Storage::Held;
    /// The last step that needs it, itself or through what is recomputed.
    int last = absent;
    /// The datum in whose buffer it lies.
    int home = absent;
    /// Of its own buffer, over all that lies in it.
    int homeFirst = absent, homeLast = absent;
  };

  StepGraph &graph;
  /// By datum.
  std::vector<Life> lives;

private:
  void chooseStorage(const Policy &policy);
  void findHomes();
  bool ownsBuffer(int datum) const;

  /// By step: what is live as it starts, and the buffers that it starts.
  std::vector<int64_t> enteringBytes;
  std::vector<llvm::SmallVector<int, 1>> started;
};

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_MODEL_STORAGE_H
