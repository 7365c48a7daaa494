//===- CallSizes.h - An entry point's run-time sizes in a call --*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_CALLSIZES_H
#define SNUG_LIB_RUNTIME_CALLSIZES_H

#include "Arena.h"
#include "Lookup.h"
#include "snug/Format/Sizes.h"

namespace snug::runtime {

/// Needs no heap.
struct Shape {
  std::span<const uint64_t> get() const { return {extents.data(), rank}; }

  std::array<uint64_t, format::maxRank> extents = {};
  size_t rank = 0;
};

Shape toShape(std::span<const uint64_t> extents);

/// The shapes of the inputs, at first their bounds, and what follows from them.
/// Only its constructor and its failures allocate.
class CallSizes {
public:
  CallSizes(const format::Program &program, uint32_t entry);

  /// Gives whether that changed it.
  Result<bool> setInputShape(uint32_t input, std::span<const uint64_t> shape);
  /// Of an input as it is set, and of anything else in the latest call.
  Result<Shape> getShape(TensorId id, const format::Tensor &tensor) const;

  /// Checks all that does not depend on data.
  Status evaluate();
  /// Gives the kernels what `evaluate` found.
  Status send(const ArenaMap &arena, Transfer &transfer);
  /// Takes the sizes from data that the commands before `lastCommand` wrote.
  Status fetch(const ArenaMap &arena, Transfer &transfer, size_t lastCommand);
  /// Checks all that depends on them.
  Status evaluateData();

private:
  Status takeFromInputs();
  Error refuseDisagreement(int32_t size, uint32_t input, size_t axis) const;
  Status addContext(const Status &status) const;

  const format::Program &program;
  uint32_t entryIndex;
  const format::Entry &entry;
  std::vector<std::vector<uint64_t>> inputShapes;
  /// Both by size.
  std::vector<format::SizeValue> values;
  std::vector<int32_t> words;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_CALLSIZES_H
