//===- Writer.cpp - Write a .snug file ------------------------------------===//

#include "snug/Format/Writer.h"

#include "Header.h"
#include "Table.h"
#include "VerifyProgram.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <cstring>

namespace snug::format {

Result<Writer> Writer::create(const std::string &path, HashFunction weakHash) {
  SNUG_TRY_LET(file, AtomicFile::create(path));
  return Writer(std::move(file), constantsOffsetBytes, weakHash);
}

Result<bool> Writer::holds(const StoredBytes &stored,
                           std::span<const std::byte> bytes) const {
  constexpr size_t chunkBytes = 256 << 10;
  if (stored.sizeBytes != bytes.size())
    return false;
  std::vector<std::byte> chunk;
  for (size_t offset = 0; offset < bytes.size(); offset += chunkBytes) {
    chunk.resize(std::min(chunkBytes, bytes.size() - offset));
    SNUG_TRY(file.readAt(stored.fileOffsetBytes + offset, chunk));
    if (std::memcmp(chunk.data(), &bytes[offset], chunk.size()) != 0)
      return false;
  }
  return true;
}

Result<StoredBytes> Writer::addConstant(std::span<const std::byte> bytes) {
  Hash hash = hashBytes(bytes);
  Hash key = weakHash ? weakHash(bytes) : hash;
  auto [first, last] = storedByHash.equal_range(key);
  for (auto earlier = first; earlier != last; ++earlier) {
    SNUG_TRY_LET(isEqual, holds(earlier->second, bytes));
    if (isEqual)
      return earlier->second;
  }
  StoredBytes stored{endBytes, bytes.size(), hash};
  SNUG_TRY(file.writeAt(endBytes, bytes));
  endBytes = roundUp(endBytes + bytes.size(), storedAlignmentBytes);
  storedByHash.emplace(key, stored);
  return stored;
}

namespace {

struct Frame {
  Header header;
  std::vector<std::byte> table;
};

/// What goes around constants that end at `endBytes`.
Result<Frame> encodeFrame(const Program &program, uint64_t endBytes) {
  if (Status verified = verifyProgram(program, endBytes); !verified.ok())
    return Error{"cannot write an inconsistent program: " +
                 verified.error().message};
  std::vector<std::byte> table = encodeTable(program);
  if (Status fits = checkTableSize(table.size()); !fits.ok())
    return fits.error().within("cannot write the program");
  Header header{.tableOffsetBytes = endBytes,
                .tableSizeBytes = table.size(),
                .tableHash = hashBytes(table)};
  header.headerHash = hashHeader(header);
  return Frame{header, std::move(table)};
}

} // namespace

Status Writer::finish(const Program &program) {
  SNUG_TRY_LET(frame, encodeFrame(program, endBytes));
  SNUG_TRY(file.writeAt(endBytes, frame.table));
  SNUG_TRY(file.writeAt(0, std::as_bytes(std::span(&frame.header, 1))));
  return file.commit();
}

Result<std::vector<std::byte>> encodeFile(const Program &program) {
  SNUG_TRY_LET(frame, encodeFrame(program, constantsOffsetBytes));
  std::vector<std::byte> bytes(constantsOffsetBytes);
  std::memcpy(bytes.data(), &frame.header, sizeof(Header));
  bytes.insert(bytes.end(), frame.table.begin(), frame.table.end());
  return bytes;
}

} // namespace snug::format
