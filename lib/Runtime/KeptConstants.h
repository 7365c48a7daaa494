//===- KeptConstants.h - Streamed constants, resident -----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_KEPTCONSTANTS_H
#define SNUG_LIB_RUNTIME_KEPTCONSTANTS_H

#include "Arena.h"
#include "snug/Format/Reader.h"

namespace snug::runtime {

/// What a budget at load time has room for, of the constants that the compiler
/// left in the file. Immutable once loaded.
class KeptConstants {
public:
  /// Takes at most `roomBytes` of the device's memory, and staging no larger
  /// than an instance's.
  Status load(Context &context, const format::Reader &file, uint64_t roomBytes);

  /// How many bytes from the start of that streamed constant the device holds.
  uint64_t getKeptBytes(uint32_t constant) const {
    return places.empty() ? 0 : places[constant].sizeBytes;
  }
  /// Of a byte among those.
  Address locate(uint32_t constant, uint64_t offsetBytes) const {
    return {blocks[places[constant].block],
            places[constant].offsetBytes + offsetBytes};
  }
  /// Whether the reader of `upload` can bind the constant, so that nothing is
  /// copied.
  bool replaces(const format::Upload &upload) const;

private:
  std::vector<uint64_t> choose(const format::Program &program,
                               const Target &target, uint64_t roomBytes);

  /// By streamed constant; empty if none is kept.
  std::vector<format::Range> places;
  std::vector<Buffer> blocks;
  uint64_t alignmentBytes = 1;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_KEPTCONSTANTS_H
