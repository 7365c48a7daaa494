//===- RecordEntry.cpp - Record an entry point's commands -----------------===//
// Each dispatch has a descriptor set of its own with its ranges written in, so
// a call is one submission and nothing else.
//===----------------------------------------------------------------------===//

#include "RecordEntry.h"

#include "Poison.h"
#include "snug/Format/Try.h"

#include <algorithm>

namespace snug::runtime {
namespace {

Result<Owned<VkDescriptorPool>>
createDescriptorPool(const Context &context, const format::Entry &entry) {
  uint32_t setCount = 0;
  uint32_t descriptorCount = 0;
  for (const format::Command &command : entry.commands) {
    if (const auto *dispatch = std::get_if<format::Dispatch>(&command)) {
      ++setCount;
      descriptorCount += dispatch->bindings.size();
    }
  }
  if (descriptorCount == 0)
    return Owned<VkDescriptorPool>();
  VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, descriptorCount};
  VkDescriptorPoolCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
      .maxSets = setCount,
      .poolSizeCount = 1,
      .pPoolSizes = &size};
  return SNUG_VK_CREATE(context, DescriptorPool, info);
}

/// Vulkan has no empty descriptor, so an empty range borrows the dispatch's
/// last other one: a kernel has no element to access in it. Gives nothing if
/// all are empty.
std::vector<VkDescriptorBufferInfo>
getDescriptors(const format::Dispatch &dispatch,
               std::span<const VkBuffer> blocks) {
  auto spare = std::find_if(
      dispatch.bindings.rbegin(), dispatch.bindings.rend(),
      [](const format::Range &range) { return range.sizeBytes != 0; });
  if (spare == dispatch.bindings.rend())
    return {};
  std::vector<VkDescriptorBufferInfo> descriptors;
  for (const format::Range &binding : dispatch.bindings) {
    const format::Range &range = binding.sizeBytes != 0 ? binding : *spare;
    descriptors.push_back(
        {blocks[range.block], range.offsetBytes, range.sizeBytes});
  }
  return descriptors;
}

class Recorder {
public:
  Recorder(const Context &context, const format::Entry &entry,
           const EntryResources &resources, const RecordedEntry &recorded)
      : context(context), entry(entry), resources(resources),
        recorded(recorded) {}

  Status recordAll() {
    poison(0, 0);
    for (position = 0; position < entry.commands.size(); ++position)
      SNUG_TRY(std::visit([&](const auto &command) { return record(command); },
                          entry.commands[position]));
    return {};
  }

private:
  Status record(const format::StopPoint &) { return {}; }

  Status record(const auto &) {
    return Error{"this launcher does not run Repeat, Branch or Loop"};
  }

  Status record(const format::Barrier &) {
    recorded.commands.addDispatchBarrier();
    return {};
  }

  Status record(const format::Dispatch &dispatch) {
    std::vector<VkDescriptorBufferInfo> descriptors =
        getDescriptors(dispatch, resources.blocks);
    if (!descriptors.empty() && std::ranges::min(dispatch.workgroups) != 0) {
      const Pipeline &kernel = resources.pipelines[dispatch.kernel];
      SNUG_TRY_LET(set, createDescriptorSet(kernel, descriptors));
      VkCommandBuffer commands = recorded.commands.get();
      context.vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                   kernel.pipeline.get());
      context.vk.vkCmdBindDescriptorSets(
          commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.layout.get(), 0, 1,
          &set, 0, nullptr);
      auto [x, y, z] = dispatch.workgroups;
      context.vk.vkCmdDispatch(commands, x, y, z);
    }
    poison(dispatch.step, getStepAfter(dispatch));
    return {};
  }

  Result<VkDescriptorSet> createDescriptorSet(
      const Pipeline &kernel,
      std::span<const VkDescriptorBufferInfo> descriptors) const {
    VkDescriptorSetLayout layout = kernel.setLayout.get();
    VkDescriptorSetAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = recorded.descriptors.get(),
        .descriptorSetCount = 1,
        .pSetLayouts = &layout};
    VkDescriptorSet set = VK_NULL_HANDLE;
    SNUG_TRY(SNUG_VK_CALL(context.vk, vkAllocateDescriptorSets,
                          context.getDevice(), &info, &set));
    std::vector<VkWriteDescriptorSet> writes(descriptors.size());
    for (uint32_t binding = 0; binding < writes.size(); ++binding)
      writes[binding] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                         .dstSet = set,
                         .dstBinding = binding,
                         .descriptorCount = 1,
                         .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                         .pBufferInfo = &descriptors[binding]};
    context.vk.vkUpdateDescriptorSets(context.getDevice(), writes.size(),
                                      writes.data(), 0, nullptr);
    return set;
  }

  /// A step lasts until the last of the dispatches that share it.
  uint64_t getStepAfter(const format::Dispatch &dispatch) const {
    uint64_t following = uint64_t{dispatch.step} + 1;
    for (const format::Command &command :
         std::span(entry.commands).subspan(position + 1))
      if (const auto *next = std::get_if<format::Dispatch>(&command))
        return std::min<uint64_t>(next->step, following);
    return following;
  }

  void poison(uint64_t step, uint64_t nextStep) const {
    if (const Buffer *arena = resources.poisonedArena)
      recordPoison(context, recorded.commands.get(), *arena,
                   findDeadRanges(entry.liveRanges, arena->getSizeBytes(), step,
                                  nextStep));
  }

  const Context &context;
  const format::Entry &entry;
  const EntryResources &resources;
  const RecordedEntry &recorded;
  /// Of the command being recorded.
  size_t position = 0;
};

} // namespace

Result<RecordedEntry> recordEntry(Context &context, const format::Entry &entry,
                                  const EntryResources &resources) {
  SNUG_TRY_LET(descriptors, createDescriptorPool(context, entry));
  SNUG_TRY_LET(commands, CommandList::create(context));
  RecordedEntry recorded{std::move(descriptors), std::move(commands)};
  SNUG_TRY(recorded.commands.begin());
  SNUG_TRY(Recorder(context, entry, resources, recorded).recordAll());
  SNUG_TRY(recorded.commands.end());
  return recorded;
}

} // namespace snug::runtime
