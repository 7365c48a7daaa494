//===- PipelineCache.h - Compiled kernels, kept on disk ---------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_PIPELINECACHE_H
#define SNUG_LIB_RUNTIME_PIPELINECACHE_H

#include "Context.h"
#include "snug/Support/Hash.h"

namespace snug::runtime {

/// Does nothing until it is opened.
class PipelineCache {
public:
  /// Starts empty if the file is absent, damaged or another driver's.
  Status open(const Context &context, const std::string &path);
  VkPipelineCache get() const { return cache.get(); }

  /// Rewrites the file if the cache has changed. Only Vulkan's failures count:
  /// a file that cannot be written merely costs time at the next start.
  Status save(const Context &context);

private:
  std::string path;
  Owned<VkPipelineCache> cache;
  Hash savedHash;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_PIPELINECACHE_H
