//===- ScratchFile.cpp - Bytes kept on disk instead of in memory ----------===//

#include "ScratchFile.h"

#include "snug/Support/Try.h"

#include <cstdlib>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace snug;

/// /tmp comes last because it is often held in memory.
static std::string chooseFolder() {
  if (const char *chosen = std::getenv("TMPDIR"); chosen && *chosen)
    return chosen;
  return ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

Error ScratchFile::describeFailure() const {
  Error error = makeFileError("write a temporary file in", folder);
  error.message += "; TMPDIR chooses another folder";
  return error;
}

Status ScratchFile::create() {
  folder = chooseFolder();
  Result<FileDescriptor> created =
      FileDescriptor::createScratch(folder, folder);
  if (!created.ok())
    return describeFailure();
  file = std::move(*created);
  return {};
}

// Not through a mapping, where a full disk would be a signal.
Status ScratchFile::append(std::string_view bytes) {
  if (!file.isOpen())
    SNUG_TRY(create());
  while (!bytes.empty()) {
    ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
      sizeBytes += written;
    } else if (errno != EINTR) {
      return describeFailure();
    }
  }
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
  FileDescriptor pipe(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!pipe.isOpen())
    return makeFileError("read", path);
  ScratchFile scratch;
  std::string chunk(1 << 20, '\0');
  for (ssize_t count = -1; count != 0;) {
    count = ::read(pipe.get(), chunk.data(), chunk.size());
    if (count >= 0)
      SNUG_TRY(scratch.append(std::string_view(chunk).substr(0, count)));
    else if (errno != EINTR)
      return makeFileError("read", path);
  }
  return scratch.map();
}
