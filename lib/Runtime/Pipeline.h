//===- Pipeline.h - A kernel, ready to dispatch -----------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_PIPELINE_H
#define SNUG_LIB_RUNTIME_PIPELINE_H

#include "Context.h"
#include "snug/Format/Program.h"

namespace snug::runtime {

struct Pipeline {
  static Result<Pipeline> create(const Context &context,
                                 const format::Kernel &kernel,
                                 VkPipelineCache cache,
                                 VkPipelineCreateFlags flags);

  Owned<VkDescriptorSetLayout> setLayout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> pipeline;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_PIPELINE_H
