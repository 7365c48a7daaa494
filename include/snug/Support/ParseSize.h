//===- ParseSize.h - Sizes as people write them -----------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_PARSESIZE_H
#define SNUG_SUPPORT_PARSESIZE_H

#include <cstdint>
#include <optional>
#include <string_view>

namespace snug {

/// Bytes, or a number with a unit, as in `20MiB` or `1.5 GB`.
std::optional<uint64_t> parseSize(std::string_view text);

} // namespace snug

#endif // SNUG_SUPPORT_PARSESIZE_H
