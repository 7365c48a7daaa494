//===- ScratchFile.cpp - Bytes kept on disk instead of in memory ----------===//

#include "ScratchFile.h"

#include "snug/Support/Try.h"

#include <cstdlib>
#include <sys/stat.h>
#include <unistd.h>

using namespace snug;

/// /tmp comes last because it is often held in memory.
static std::string chooseFolder() {
  if (const char *chosen = std::getenv("TMPDIR"); chosen && *chosen)
    return chosen;
  return ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

// Not through a mapping, where a full disk would be a signal.
Status ScratchFile::write(std::string_view bytes) {
  if (!file.isOpen()) {
    std::string folder = chooseFolder();
    name = "a temporary file in " + folder;
    SNUG_TRY_LET(created, FileDescriptor::createScratch(folder, name));
    file = std::move(created);
  }
  return writeFully(file, sizeBytes, std::as_bytes(std::span(bytes)), name);
}

Status ScratchFile::append(std::string_view bytes) {
  if (Status written = write(bytes); !written.ok())
    return Error{written.error().message + "; TMPDIR chooses another folder",
                 written.error().kind};
  sizeBytes += bytes.size();
  return {};
}

Result<MappedFile> ScratchFile::map() const {
  return MappedFile::open("/dev/fd/" + std::to_string(file.get()));
}

Result<MappedFile> snug::mapOrCopy(const std::string &path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0)
    return makeFileError("read", path);
  if (!S_ISFIFO(status.st_mode))
    return MappedFile::open(path);
  SNUG_TRY_LET(pipe, FileDescriptor::openToRead(path));
  ScratchFile scratch;
  std::string chunk(1 << 20, '\0');
  while (true) {
    SNUG_TRY_LET(count,
                 readSome(pipe, std::nullopt,
                          std::as_writable_bytes(std::span(chunk)), path));
    // Even of nothing, so that an empty pipe has a file to map.
    SNUG_TRY(scratch.append(std::string_view(chunk).substr(0, count)));
    if (count == 0)
      return scratch.map();
  }
}
