//===- Pipeline.cpp - A kernel, ready to dispatch -------------------------===//

#include "Pipeline.h"

#include "snug/Support/Try.h"

namespace snug::runtime {
namespace {

Result<Owned<VkDescriptorSetLayout>> createSetLayout(const Context &context,
                                                     uint32_t bindingCount) {
  std::vector<VkDescriptorSetLayoutBinding> bindings(bindingCount);
  for (uint32_t index = 0; index < bindingCount; ++index)
    bindings[index] = {.binding = index,
                       .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                       .descriptorCount = 1,
                       .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
  VkDescriptorSetLayoutCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = bindingCount,
      .pBindings = bindings.data()};
  return SNUG_VK_CREATE(context, DescriptorSetLayout, info);
}

Result<Owned<VkPipeline>> compile(const Context &context,
                                  const format::Kernel &kernel,
                                  VkPipelineLayout layout,
                                  VkPipelineCache cache,
                                  VkPipelineCreateFlags flags) {
  std::vector<uint32_t> words =
      preserveSpecialValues(kernel.spirv, context.getFloatControls());
  VkShaderModuleCreateInfo moduleInfo{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = words.size() * sizeof(uint32_t),
      .pCode = words.data()};
  SNUG_TRY_LET(shader, SNUG_VK_CREATE(context, ShaderModule, moduleInfo));
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = flags,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = kernel.name.c_str()},
      .layout = layout};
  VkPipeline pipeline = VK_NULL_HANDLE;
  SNUG_TRY(SNUG_VK_CALL(context.vk, vkCreateComputePipelines,
                        context.getDevice(), cache, 1, &info, nullptr,
                        &pipeline));
  return Owned<VkPipeline>(context.getDevice(), pipeline,
                           context.vk.vkDestroyPipeline);
}

} // namespace

Result<Pipeline> Pipeline::create(const Context &context,
                                  const format::Kernel &kernel,
                                  VkPipelineCache cache,
                                  VkPipelineCreateFlags flags) {
  SNUG_TRY_LET(setLayout, createSetLayout(context, kernel.bindingCount));
  VkDescriptorSetLayout onlySet = setLayout.get();
  VkPushConstantRange addresses{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                .size = format::maxAddressedBindings *
                                        sizeof(VkDeviceAddress)};
  VkPipelineLayoutCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .setLayoutCount = 1,
      .pSetLayouts = &onlySet,
      .pushConstantRangeCount = context.getTarget().hasAddresses,
      .pPushConstantRanges = &addresses};
  SNUG_TRY_LET(layout, SNUG_VK_CREATE(context, PipelineLayout, info));
  Result<Owned<VkPipeline>> pipeline =
      compile(context, kernel, layout.get(), cache, flags);
  if (!pipeline.ok())
    return pipeline.error().within("cannot build kernel '" + kernel.name + "'");
  return Pipeline{std::move(setLayout), std::move(layout),
                  std::move(*pipeline)};
}

} // namespace snug::runtime
