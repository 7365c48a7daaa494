//===- Header.h - The first bytes of a .snug file ---------------*- C++ -*-===//

#ifndef SNUG_LIB_FORMAT_HEADER_H
#define SNUG_LIB_FORMAT_HEADER_H

#include "snug/Support/Hash.h"

#include <array>
#include <bit>
#include <type_traits>

namespace snug::format {

/// The line ends reveal a transfer in text mode.
inline constexpr std::array<char, 8> fileMagic = {'S',  'N',  'U',    'G',
                                                  '\r', '\n', '\x1a', '\n'};
inline constexpr uint64_t formatVersion = 1;
inline constexpr uint64_t constantsOffsetBytes = 4096;
/// Of each constant, and of the table.
inline constexpr uint64_t storedAlignmentBytes = 256;

/// Every format version starts with `magic` and `version`.
struct Header {
  std::array<char, 8> magic = fileMagic;
  uint64_t version = formatVersion;
  uint64_t tableOffsetBytes = 0;
  uint64_t tableSizeBytes = 0;
  Hash tableHash;
  /// Of the fields above.
  Hash headerHash;
};
static_assert(sizeof(Header) == 64 &&
              std::has_unique_object_representations_v<Header>);
static_assert(std::endian::native == std::endian::little,
              "the header and all tensors are stored little-endian");

inline Hash hashHeader(const Header &header) {
  return hashBytes(
      std::as_bytes(std::span(&header, 1)).first(offsetof(Header, headerHash)));
}

} // namespace snug::format

#endif // SNUG_LIB_FORMAT_HEADER_H
