//===- Instance.h - State, and calls that run in an arena -------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_INSTANCE_H
#define SNUG_LIB_RUNTIME_INSTANCE_H

#include "Arena.h"
#include "CallSizes.h"
#include "Lookup.h"
#include "RecordedEntry.h"
#include "States.h"

namespace snug::runtime {

struct View {
  VkBuffer buffer = VK_NULL_HANDLE;
  uint64_t offsetBytes = 0;
  uint64_t sizeBytes = 0;
  std::byte *mapped = nullptr;
};

/// snug.h gives the contract of each function.
class Instance {
public:
  static Result<std::unique_ptr<Instance>>
  create(std::shared_ptr<const LoadedProgram> loaded,
         std::shared_ptr<Arena> arena, RunOptions options,
         const std::string &spillFolder);
  Instance(const Instance &) = delete;
  ~Instance();

  Status setShape(TensorId id, std::span<const uint64_t> shape);
  Status getShape(TensorId id, std::span<uint64_t> shape);
  Status write(TensorId id, std::span<const std::byte> bytes);
  Status call(uint32_t entry, std::optional<std::string_view> until);
  void cancel() { isCancelled = true; }
  Status read(TensorId id, std::span<std::byte> bytes);
  Result<View> getView(TensorId id);
  Result<Timing> getTiming(uint32_t entry, uint64_t index);
  const format::Program &getProgram() const { return program; }

  Status resetState(std::optional<std::string_view> name);
  Status saveState(const std::string &path);
  Status loadState(const std::string &path);

private:
  /// The arena's lock.
  using Turn = Result<std::unique_lock<std::mutex>>;

  Instance(std::shared_ptr<const LoadedProgram> loaded,
           std::shared_ptr<Arena> arena, RunOptions options);

  Status moveIn();
  Status bind();
  Turn takeTurn();

  Result<Shape> findShape(TensorId id, const format::Tensor &tensor) const;
  /// The same, if that shape takes `sizeBytes`.
  Result<Shape> findShapeOfSize(TensorId id, const format::Tensor &tensor,
                                uint64_t sizeBytes) const;
  bool occupies(uint32_t entry) const {
    return arena->occupant == this && currentEntry == entry;
  }
  Status occupy(uint32_t entry);
  Status checkInputs(uint32_t entry) const;
  Status checkReadable(TensorId id) const;
  Address locate(TensorId id, const format::Tensor &tensor) const;

  std::shared_ptr<const LoadedProgram> loaded;
  const format::Program &program;
  std::shared_ptr<Arena> arena;
  RunOptions options;
  States states;
  SpillStore spills;
  /// By entry point.
  std::vector<CallSizes> sizes;
  /// By entry point, for the arena's buffers of `boundGeneration`.
  std::vector<RecordedEntry> recordedEntries;
  uint64_t boundGeneration = 0;
  std::atomic<bool> isCancelled = false;

  // What the arena holds while this instance is its occupant.
  uint32_t currentEntry = 0;
  std::vector<bool> isInputSet;
  /// Where the last call stopped, or the number of commands if it did not.
  std::optional<size_t> reachedCommand;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_INSTANCE_H
