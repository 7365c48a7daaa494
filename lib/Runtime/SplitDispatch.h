//===- SplitDispatch.h - Cut a long dispatch into pieces --------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_SPLITDISPATCH_H
#define SNUG_LIB_RUNTIME_SPLITDISPATCH_H

#include "snug/Format/Program.h"

namespace snug::runtime {

/// A box of a dispatch's workgroups.
struct Piece {
  std::array<uint32_t, 3> first = {0, 0, 0};
  std::array<uint32_t, 3> count = {0, 0, 0};
  uint64_t work = 0;
};

/// Pieces that cover the dispatch's workgroups and share its `work`. Each is
/// within `maxWork` unless one workgroup exceeds it or there would be
/// thousands. A dispatch that does nothing has none.
std::vector<Piece> splitDispatch(const format::Program &program,
                                 const format::Dispatch &dispatch,
                                 uint64_t work, uint64_t maxWork);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_SPLITDISPATCH_H
