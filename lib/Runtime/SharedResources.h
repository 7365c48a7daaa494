//===- SharedResources.h - What instances have in common --------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_SHAREDRESOURCES_H
#define SNUG_LIB_RUNTIME_SHAREDRESOURCES_H

#include "Buffer.h"
#include "Pipeline.h"
#include "snug/Format/Reader.h"

namespace snug::runtime {

struct SharedResources {
  std::shared_ptr<Context> context;
  /// Stays mapped, though not resident, for each new instance's initial state.
  format::Reader file;
  /// By block; empty for blocks of other kinds.
  std::vector<Buffer> constants;
  /// By kernel.
  std::vector<Pipeline> pipelines;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_SHAREDRESOURCES_H
