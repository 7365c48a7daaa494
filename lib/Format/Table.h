//===- Table.h - A program to and from FlatBuffers --------------*- C++ -*-===//

#ifndef SNUG_LIB_FORMAT_TABLE_H
#define SNUG_LIB_FORMAT_TABLE_H

#include "snug/Format/Program.h"
#include "snug/Format/Result.h"

#include <cstddef>
#include <span>
#include <string_view>

namespace snug::format {

inline constexpr std::string_view int64Feature = "int64";
inline constexpr std::string_view float64Feature = "float64";

std::vector<std::byte> encodeTable(const Program &program);

/// Checks the encoding, and that this launcher knows all that the table uses.
/// Indices and ranges are left to `verifyProgram`. `bytes` is 8-aligned.
Result<Program> decodeTable(std::span<const std::byte> bytes);

} // namespace snug::format

#endif // SNUG_LIB_FORMAT_TABLE_H
