//===- Uploads.h - Copy streamed constants to the arena ---------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_UPLOADS_H
#define SNUG_LIB_RUNTIME_UPLOADS_H

#include "Arena.h"
#include "LoadedProgram.h"

namespace snug::runtime {

/// Runs an `Upload` or an `UploadRows`, and allocates nothing. It is complete
/// after `transfer.flush()`. Says whether any of it came from the file.
Result<bool> runUpload(const format::Command &command,
                       const LoadedProgram &program, const ArenaMap &arena,
                       Transfer &transfer);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_UPLOADS_H
