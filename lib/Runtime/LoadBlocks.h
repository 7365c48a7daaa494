//===- LoadBlocks.h - Allocate and fill blocks ------------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_LOADBLOCKS_H
#define SNUG_LIB_RUNTIME_LOADBLOCKS_H

#include "Buffer.h"
#include "snug/Format/Reader.h"

namespace snug::runtime {

/// Gives one buffer for each of the program's blocks, of which only those of
/// `kind` are allocated. They hold their constants, and state is otherwise
/// zero. The staging is freed on return.
Result<std::vector<Buffer>> loadBlocks(Context &context,
                                       const format::Reader &file,
                                       format::BlockKind kind);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_LOADBLOCKS_H
