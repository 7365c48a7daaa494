//===- Reader.h - Read a .snug file -----------------------------*- C++ -*-===//

#ifndef SNUG_FORMAT_READER_H
#define SNUG_FORMAT_READER_H

#include "snug/Format/MappedFile.h"
#include "snug/Format/Program.h"
#include "snug/Format/Result.h"

#include <functional>

namespace snug::format {

class Reader {
public:
  /// Takes a piece of a constant, and the piece's offset in that constant.
  using PieceConsumer =
      std::function<Status(uint64_t, std::span<const std::byte>)>;

  /// Maps the file and checks its header, its table and every index and range
  /// in it. It touches no constant, so it is quick whatever the file's size.
  static Result<Reader> open(const std::string &path);

  const Program &getProgram() const { return program; }

  /// Passes on the bytes of one of the program's constants, in order, and
  /// releases their pages. Damage shows only after the last piece: discard what
  /// was consumed if this fails.
  Status readConstant(const Constant &constant,
                      const PieceConsumer &consume) const;

private:
  Reader(std::string path, MappedFile file, Program program)
      : path(std::move(path)), file(std::move(file)),
        program(std::move(program)) {}

  std::string path;
  MappedFile file;
  Program program;
};

} // namespace snug::format

#endif // SNUG_FORMAT_READER_H
