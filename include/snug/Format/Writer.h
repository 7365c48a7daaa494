//===- Writer.h - Write a .snug file ----------------------------*- C++ -*-===//

#ifndef SNUG_FORMAT_WRITER_H
#define SNUG_FORMAT_WRITER_H

#include "snug/Format/Program.h"
#include "snug/Support/AtomicFile.h"
#include "snug/Support/Result.h"

#include <cstddef>
#include <map>
#include <span>

namespace snug::format {

/// Streams constants to disk one at a time, and keeps none of their bytes.
/// Nothing appears at the path until `finish` succeeds.
class Writer {
public:
  using HashFunction = Hash (*)(std::span<const std::byte>);

  /// For tests, `weakHash` replaces `hashBytes` in the search for equal
  /// constants. Checksums stay what they are.
  static Result<Writer> create(const std::string &path,
                               HashFunction weakHash = nullptr);

  /// Bytes equal to an earlier constant's get that constant's range.
  Result<StoredBytes> addConstant(std::span<const std::byte> bytes);

  /// Refuses a program that the reader would refuse: one with an index or a
  /// range out of bounds, or a dispatch that exceeds `program.requirements`.
  Status finish(const Program &program);

private:
  Writer(AtomicFile file, uint64_t endBytes, HashFunction weakHash)
      : file(std::move(file)), endBytes(endBytes), weakHash(weakHash) {}
  Result<bool> holds(const StoredBytes &stored,
                     std::span<const std::byte> bytes) const;

  AtomicFile file;
  /// Where the next constant, or the table, goes.
  uint64_t endBytes;
  HashFunction weakHash;
  std::multimap<Hash, StoredBytes> storedByHash;
};

/// The bytes of a file for a program that has no constants.
Result<std::vector<std::byte>> encodeFile(const Program &program);

} // namespace snug::format

#endif // SNUG_FORMAT_WRITER_H
