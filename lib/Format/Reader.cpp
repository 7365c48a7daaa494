//===- Reader.cpp - Read a .snug file -------------------------------------===//
// A file is read and not mapped: with a mapping, a failing disk or a file that
// shrinks would end the process with SIGBUS. Constants are hashed as they are
// handed over, so each byte is read once and only a piece is held at a time.
//===----------------------------------------------------------------------===//

#include "snug/Format/Reader.h"

#include "Header.h"
#include "Table.h"
#include "VerifyProgram.h"
#include "snug/Support/FileDescriptor.h"
#include "snug/Support/Hasher.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <cstring>

namespace snug::format {
namespace {

/// Small enough to be still in the cache when it is copied after hashing.
constexpr uint64_t pieceBytes = 256 << 10;

Result<Header> parseHeader(std::span<const std::byte> start,
                           uint64_t fileBytes) {
  if (start.size() < fileMagic.size() ||
      std::memcmp(start.data(), fileMagic.data(), fileMagic.size()) != 0)
    return Error{"it is not a .snug file; snug-compile makes one"};
  Header header;
  if (start.size() < sizeof(header))
    return Error{"it is truncated inside its header"};
  std::memcpy(&header, start.data(), sizeof(header));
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
  SNUG_TRY(checkTableSize(header.tableSizeBytes));
  uint64_t expectedBytes =
      addSaturating(header.tableOffsetBytes, header.tableSizeBytes);
  if (fileBytes != expectedBytes)
    return Error{std::string(fileBytes < expectedBytes ? "it is truncated"
                                                       : "it is damaged") +
                 ": it has " + std::to_string(fileBytes) + " bytes, not " +
                 std::to_string(expectedBytes)};
  return header;
}

Result<Program> parseTable(const Header &header,
                           std::span<const std::byte> table) {
  if (hashBytes(table) != header.tableHash)
    return Error{"it is damaged: the table does not match its checksum"};
  SNUG_TRY_LET(program, decodeTable(table));
  SNUG_TRY(verifyProgram(program, header.tableOffsetBytes));
  return std::move(program);
}

} // namespace

/// A range of a regular file, or else bytes in memory.
struct Reader::Source {
  Status readAt(uint64_t offsetBytes, std::span<std::byte> bytes) const {
    if (file.isOpen())
      return readFully(file, startBytes + offsetBytes, bytes, name);
    std::ranges::copy(memory.subspan(offsetBytes, bytes.size()), bytes.data());
    return {};
  }

  Error refuse(const std::string &cause) const {
    return {"cannot load " + name + ": " + cause, ErrorKind::BadFile};
  }

  std::string name;
  uint64_t startBytes = 0;
  uint64_t sizeBytes = 0;
  FileDescriptor file;
  FileStatus status;
  std::span<const std::byte> memory;
  std::vector<std::byte> piped;
};

Result<Reader> Reader::open(const std::string &path) {
  SNUG_TRY_LET(file, FileDescriptor::openToRead(path));
  SNUG_TRY_LET(status, getStatus(file, path));
  auto source = std::make_shared<Source>();
  source->name = path;
  if (status.kind == FileStatus::Kind::Regular) {
    source->file = std::move(file);
    source->sizeBytes = status.sizeBytes;
    source->status = status;
  } else if (status.kind == FileStatus::Kind::Pipe) {
    SNUG_TRY_LET(bytes, readToEnd(file, path));
    source->piped = std::move(bytes);
    source->memory = source->piped;
    source->sizeBytes = source->piped.size();
  } else {
    return source->refuse("it is not a regular file");
  }
  return read(std::move(source));
}

Result<Reader> Reader::openRange(intptr_t descriptor, uint64_t offsetBytes,
                                 uint64_t sizeBytes) {
  std::string name = "descriptor " + std::to_string(descriptor);
  SNUG_TRY_LET(file, FileDescriptor::duplicate(descriptor, name));
  SNUG_TRY_LET(status, getStatus(file, name));
  auto source = std::make_shared<Source>(
      Source{name + " at offset " + std::to_string(offsetBytes), offsetBytes,
             sizeBytes, std::move(file), status});
  if (status.kind != FileStatus::Kind::Regular)
    return source->refuse("it is not a regular file");
  if (addSaturating(offsetBytes, sizeBytes) > status.sizeBytes)
    return source->refuse(std::to_string(sizeBytes) +
                          " bytes from there pass the end of the file, at " +
                          std::to_string(status.sizeBytes));
  return read(std::move(source));
}

Result<Reader> Reader::openMemory(std::span<const std::byte> bytes) {
  return read(std::make_shared<Source>(Source{.name = "the file in memory",
                                              .sizeBytes = bytes.size(),
                                              .memory = bytes}));
}

Result<Reader> Reader::read(std::shared_ptr<const Source> source) {
  std::vector<std::byte> bytes(
      std::min<uint64_t>(source->sizeBytes, sizeof(Header)));
  SNUG_TRY(source->readAt(0, bytes));
  Result<Header> header = parseHeader(bytes, source->sizeBytes);
  if (!header.ok())
    return source->refuse(header.error().message);
  bytes.resize(header->tableSizeBytes);
  SNUG_TRY(source->readAt(header->tableOffsetBytes, bytes));
  Result<Program> program = parseTable(*header, bytes);
  if (!program.ok())
    return source->refuse(program.error().message);
  Reader reader;
  reader.source = std::move(source);
  reader.program = std::make_shared<const Program>(std::move(*program));
  return reader;
}

bool Reader::isOnDisk() const { return source->file.isOpen(); }

Status Reader::readConstant(const Constant &constant,
                            const PieceConsumer &consume) const {
  return readStored(constant.name, constant.stored, consume);
}

Status Reader::check(const StreamedConstant &constant) const {
  return readStored(
      constant.name, constant.stored,
      [](uint64_t, std::span<const std::byte>) { return Status(); });
}

Status Reader::readPart(const StreamedConstant &constant, uint64_t offsetBytes,
                        std::span<std::byte> bytes) const {
  return source->readAt(constant.stored.fileOffsetBytes + offsetBytes, bytes);
}

Status Reader::checkUnchanged() const {
  if (!isOnDisk())
    return {};
  SNUG_TRY_LET(status, getStatus(source->file, source->name));
  if (status == source->status)
    return {};
  return Error{
      source->name +
          " was written to while a program streams from it; load it again",
      ErrorKind::BadFile};
}

Status Reader::readStored(const std::string &name, const StoredBytes &stored,
                          const PieceConsumer &consume) const {
  if (stored.sizeBytes == 0)
    return {};
  Hasher hasher;
  std::vector<std::byte> piece;
  for (uint64_t offset = 0; offset < stored.sizeBytes; offset += pieceBytes) {
    piece.resize(std::min(pieceBytes, stored.sizeBytes - offset));
    SNUG_TRY(source->readAt(stored.fileOffsetBytes + offset, piece));
    hasher.add(piece);
    SNUG_TRY(consume(offset, piece));
  }
  if (hasher.finish() != stored.hash)
    return source->refuse("it is damaged: constant '" + name +
                          "' does not match its checksum");
  return {};
}

} // namespace snug::format
