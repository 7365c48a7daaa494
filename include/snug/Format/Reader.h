//===- Reader.h - Read a .snug file -----------------------------*- C++ -*-===//

#ifndef SNUG_FORMAT_READER_H
#define SNUG_FORMAT_READER_H

#include "snug/Format/Program.h"
#include "snug/Support/Result.h"

#include <functional>
#include <memory>

namespace snug::format {

/// A shared handle. Thread-safe.
class Reader {
public:
  /// Takes a piece of a constant, and the piece's offset in that constant.
  using PieceConsumer =
      std::function<Status(uint64_t, std::span<const std::byte>)>;

  /// Checks the file's header, its table and every index and range in it. It
  /// touches no constant, so it is quick whatever the file's size.
  static Result<Reader> open(const std::string &path);

  /// The same for a part of an open file. The descriptor stays the caller's.
  static Result<Reader> openRange(intptr_t descriptor, uint64_t offsetBytes,
                                  uint64_t sizeBytes);

  /// The same for bytes at any alignment, which must outlive the reader.
  static Result<Reader> openMemory(std::span<const std::byte> bytes);

  const Program &getProgram() const { return *program; }
  /// Keeps neither the file open nor its bytes in memory.
  std::shared_ptr<const Program> shareProgram() const { return program; }

  /// If so, keeping the reader keeps no constant in memory.
  bool isOnDisk() const;

  /// Passes on the bytes of a constant that is not external, in order. Damage
  /// shows only after the last piece: discard what was consumed if this fails.
  Status readConstant(const Constant &constant,
                      const PieceConsumer &consume) const;

  /// Reads all of `constant`, a piece at a time, against its checksum.
  Status check(const StreamedConstant &constant) const;
  /// Fills `bytes` from `offsetBytes` of `constant` on, without that check, and
  /// allocates nothing. The range must lie within the constant.
  Status readPart(const StreamedConstant &constant, uint64_t offsetBytes,
                  std::span<std::byte> bytes) const;

  /// Fails if the file has been written to since it was opened.
  Status checkUnchanged() const;

private:
  struct Source;
  static Result<Reader> read(std::shared_ptr<const Source> source);
  Status readStored(const std::string &name, const StoredBytes &stored,
                    const PieceConsumer &consume) const;

  std::shared_ptr<const Source> source;
  std::shared_ptr<const Program> program;
};

} // namespace snug::format

#endif // SNUG_FORMAT_READER_H
