//===- Table.h - A program to and from FlatBuffers --------------*- C++ -*-===//

#ifndef SNUG_LIB_FORMAT_TABLE_H
#define SNUG_LIB_FORMAT_TABLE_H

#include "snug/Format/Program.h"
#include "snug/Support/Result.h"

#include <cstddef>
#include <span>
#include <string_view>

namespace snug::format {

/// A file with sizes lists it, so that an older launcher refuses the file.
inline constexpr std::string_view sizesFeature = "run-time sizes";
/// Likewise.
inline constexpr std::string_view compressedStateFeature = "compressed state";

/// Room for about a million dispatches.
inline constexpr uint64_t maxTableBytes = 256 << 20;

inline Status checkTableSize(uint64_t sizeBytes) {
  if (sizeBytes <= maxTableBytes)
    return {};
  return Error{"its table has " + std::to_string(sizeBytes) +
               " bytes, and the limit is " + std::to_string(maxTableBytes)};
}

std::vector<std::byte> encodeTable(const Program &program);

/// Checks the encoding, and that this launcher knows all that the table uses.
/// Indices and ranges are left to `verifyProgram`. `bytes` is 8-aligned.
Result<Program> decodeTable(std::span<const std::byte> bytes);

} // namespace snug::format

#endif // SNUG_LIB_FORMAT_TABLE_H
