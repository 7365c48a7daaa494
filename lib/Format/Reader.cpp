//===- Reader.cpp - Read a .snug file -------------------------------------===//
// Constants are hashed as they are handed over, so each page is read once, and
// only a piece of the file is resident at a time.
//===----------------------------------------------------------------------===//

#include "snug/Format/Reader.h"

#include "Hasher.h"
#include "Header.h"
#include "Table.h"
#include "VerifyProgram.h"
#include "snug/Format/Sizes.h"
#include "snug/Format/Try.h"

#include <algorithm>
#include <cstring>

namespace snug::format {
namespace {

/// Small enough to be still in the cache when it is copied after hashing.
constexpr uint64_t pieceBytes = 256 << 10;

Result<Header> readHeader(std::span<const std::byte> bytes) {
  if (bytes.size() < fileMagic.size() ||
      std::memcmp(bytes.data(), fileMagic.data(), fileMagic.size()) != 0)
    return Error{"it is not a .snug file; snug-compile makes one"};
  Header header;
  if (bytes.size() < sizeof(header))
    return Error{"it is truncated inside its header"};
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.version != formatVersion)
    return Error{"it has format version " + std::to_string(header.version) +
                 ", but this launcher reads version " +
                 std::to_string(formatVersion) +
                 "; compile it with the matching snug-compile"};
  if (header.headerHash != hashHeader(header))
    return Error{"it is damaged: the header does not match its checksum"};
  if (header.tableOffsetBytes < constantsOffsetBytes ||
      header.tableOffsetBytes % storedAlignmentBytes != 0)
    return Error{"its table is misplaced"};
  uint64_t expectedBytes =
      addSaturating(header.tableOffsetBytes, header.tableSizeBytes);
  if (bytes.size() != expectedBytes)
    return Error{std::string(bytes.size() < expectedBytes ? "it is truncated"
                                                          : "it is damaged") +
                 ": it has " + std::to_string(bytes.size()) + " bytes, not " +
                 std::to_string(expectedBytes)};
  return header;
}

Result<Program> readProgram(std::span<const std::byte> bytes) {
  SNUG_TRY_LET(header, readHeader(bytes));
  std::span<const std::byte> table = bytes.subspan(header.tableOffsetBytes);
  if (hashBytes(table) != header.tableHash)
    return Error{"it is damaged: the table does not match its checksum"};
  SNUG_TRY_LET(program, decodeTable(table));
  SNUG_TRY(verifyProgram(program, header.tableOffsetBytes));
  return std::move(program);
}

Error refuse(const std::string &path, const std::string &cause) {
  return {"cannot load " + path + ": " + cause};
}

} // namespace

Result<Reader> Reader::open(const std::string &path) {
  SNUG_TRY_LET(file, MappedFile::open(path));
  Result<Program> program = readProgram(file.getBytes());
  if (!program.ok())
    return refuse(path, program.error().message);
  file.release(file.getBytes());
  return Reader(path, std::move(file), std::move(*program));
}

Status Reader::readConstant(const Constant &constant,
                            const PieceConsumer &consume) const {
  const StoredBytes &stored = constant.stored;
  if (stored.sizeBytes == 0)
    return {};
  Hasher hasher;
  for (uint64_t offset = 0; offset < stored.sizeBytes; offset += pieceBytes) {
    std::span<const std::byte> piece = file.getBytes().subspan(
        stored.fileOffsetBytes + offset,
        std::min(pieceBytes, stored.sizeBytes - offset));
    hasher.add(piece);
    SNUG_TRY(consume(offset, piece));
    file.release(piece);
  }
  if (hasher.finish() != stored.hash)
    return refuse(path, "it is damaged: constant '" + constant.name +
                            "' does not match its checksum");
  return {};
}

} // namespace snug::format
