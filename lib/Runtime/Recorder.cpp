//===- Recorder.cpp - Submissions as command buffers ----------------------===//
// Every range is written into a descriptor set here, so a call updates none.
//===----------------------------------------------------------------------===//

#include "Recorder.h"

#include "Poison.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace snug::runtime {
namespace {

/// A kernel, and each binding's buffer, offset and size.
using SetKey =
    std::pair<uint32_t,
              std::vector<std::tuple<VkBuffer, VkDeviceSize, VkDeviceSize>>>;

class Recorder {
public:
  Recorder(const format::Entry &entry, const EntryResources &resources,
           CommandPool &pool, VkDescriptorPool descriptorPool, Profile *profile)
      : context(resources.program->getDevice()->context),
        program(resources.program->getProgram()), entry(entry),
        resources(resources), pool(pool), descriptorPool(descriptorPool),
        profile(profile) {
    for (const format::Command &command : entry.commands)
      if (const auto *upload = std::get_if<format::Upload>(&command);
          upload && resources.program->getKeptConstants().replaces(*upload))
        replaced.emplace(upload->readerStep, upload);
  }

  Result<VkCommandBuffer> recordAll(const Submission &submission) {
    SNUG_TRY_LET(allocated, pool.allocate());
    commands = allocated;
    SNUG_TRY(pool.begin(commands));
    if (profile)
      profile->recordStart(commands);
    for (const Action &action : submission)
      SNUG_TRY(
          std::visit([&](const auto &each) { return record(each); }, action));
    SNUG_TRY(pool.end(commands));
    return commands;
  }

private:
  Status record(const action::Barrier &) {
    pool.addDispatchBarrier(commands);
    return {};
  }

  Status record(const action::Poison &poison) {
    recordPoison(context, commands, resources.arena,
                 findDeadRanges(entry.liveRanges,
                                format::getArenaBytes(program), poison.step,
                                poison.nextStep));
    return {};
  }

  Status record(const action::StagePredicate &predicate) {
    pool.addFullBarrier(commands);
    Address source = resources.arena.locate(predicate.offsetBytes);
    VkBufferCopy byte{.srcOffset = source.offsetBytes, .size = 1};
    context.vk.vkCmdCopyBuffer(commands, source.buffer.get(),
                               resources.transfer->getStaging().get(), 1,
                               &byte);
    return {};
  }

  Status record(const action::Launch &launch) {
    const auto &dispatch =
        std::get<format::Dispatch>(entry.commands[launch.command]);
    const Pipeline &kernel = resources.program->getPipeline(dispatch.kernel);
    std::vector<VkDescriptorBufferInfo> descriptors = locateAll(dispatch);
    SetKey key = {dispatch.kernel, {}};
    for (auto [buffer, offset, range] : descriptors)
      key.second.emplace_back(buffer, offset, range);
    VkDescriptorSet &set = sets[key];
    if (!set) {
      SNUG_TRY_LET(created, createDescriptorSet(kernel, descriptors));
      set = created;
    }
    context.vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                 kernel.pipeline.get());
    context.vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                       kernel.layout.get(), 0, 1, &set, 0,
                                       nullptr);
    if (program.requirements.addresses)
      pushAddresses(kernel, descriptors);
    const Piece &piece = launch.piece;
    auto [x, y, z] = piece.count;
    if (profile)
      profile->recordTimestamp(commands);
    if (piece.count == dispatch.workgroups)
      context.vk.vkCmdDispatch(commands, x, y, z);
    else
      context.vk.vkCmdDispatchBase(commands, piece.first[0], piece.first[1],
                                   piece.first[2], x, y, z);
    if (profile)
      profile->recordTimestamp(commands);
    return {};
  }

  VkDescriptorBufferInfo locateInArena(const format::Range &range,
                                       uint32_t step) const {
    for (auto [each, end] = replaced.equal_range(step); each != end; ++each) {
      const format::Upload &upload = *each->second;
      uint64_t withinBytes = range.offsetBytes - upload.arenaOffsetBytes;
      if (withinBytes >= upload.sizeBytes)
        continue;
      auto [block, offsetBytes] = resources.program->getKeptConstants().locate(
          upload.constant, upload.constantOffsetBytes + withinBytes);
      return {block.get(), offsetBytes,
              std::min(range.sizeBytes, block.getSizeBytes() - offsetBytes)};
    }
    Address start = resources.arena.locate(range.offsetBytes);
    return {start.buffer.get(), start.offsetBytes, range.sizeBytes};
  }

  VkDescriptorBufferInfo locate(const format::Range &range,
                                uint32_t step) const {
    switch (program.blocks[range.block].kind) {
    case format::BlockKind::Arena:
      return locateInArena(range, step);
    case format::BlockKind::State:
      return {resources.stateBlocks[range.block].get(), range.offsetBytes,
              range.sizeBytes};
    default:
      return resources.program->locate(range);
    }
  }

  std::vector<VkDescriptorBufferInfo>
  locateAll(const format::Dispatch &dispatch) const {
    // Vulkan has no empty descriptor, so an empty range borrows the last other
    // one: a kernel has no element to access in it.
    const std::vector<format::Range> &bindings = dispatch.bindings;
    const format::Range &spare = *std::find_if(
        bindings.rbegin(), bindings.rend(),
        [](const format::Range &range) { return range.sizeBytes != 0; });
    std::vector<VkDescriptorBufferInfo> descriptors;
    descriptors.reserve(bindings.size());
    for (const format::Range &range : bindings)
      descriptors.push_back(
          locate(range.sizeBytes != 0 ? range : spare, dispatch.step));
    return descriptors;
  }

  void
  pushAddresses(const Pipeline &kernel,
                std::span<const VkDescriptorBufferInfo> descriptors) const {
    std::array<VkDeviceAddress, format::maxAddressedBindings> addresses = {};
    for (size_t index = 0;
         index < std::min(addresses.size(), descriptors.size()); ++index) {
      VkBufferDeviceAddressInfoKHR info{
          .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO_KHR,
          .buffer = descriptors[index].buffer};
      addresses[index] =
          descriptors[index].offset +
          context.vk.vkGetBufferDeviceAddressKHR(context.getDevice(), &info);
    }
    context.vk.vkCmdPushConstants(commands, kernel.layout.get(),
                                  VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                  sizeof(addresses), addresses.data());
  }

  Result<VkDescriptorSet> createDescriptorSet(
      const Pipeline &kernel,
      std::span<const VkDescriptorBufferInfo> descriptors) const {
    VkDescriptorSetLayout layout = kernel.setLayout.get();
    VkDescriptorSetAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = descriptorPool,
        .descriptorSetCount = 1,
        .pSetLayouts = &layout};
    VkDescriptorSet set = VK_NULL_HANDLE;
    SNUG_TRY(SNUG_VK_CALL(context.vk, vkAllocateDescriptorSets,
                          context.getDevice(), &info, &set));

    std::vector<VkWriteDescriptorSet> writes(descriptors.size());
    for (uint32_t index = 0; index < descriptors.size(); ++index) {
      writes[index] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                       .dstSet = set,
                       .dstBinding = index,
                       .descriptorCount = 1,
                       .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                       .pBufferInfo = &descriptors[index]};
    }
    context.vk.vkUpdateDescriptorSets(context.getDevice(), writes.size(),
                                      writes.data(), 0, nullptr);
    return set;
  }

  const Context &context;
  const format::Program &program;
  const format::Entry &entry;
  const EntryResources &resources;
  CommandPool &pool;
  VkDescriptorPool descriptorPool;
  Profile *profile;
  /// Equal layers, strips and trips share one, for which lavapipe takes a page.
  std::map<SetKey, VkDescriptorSet> sets;
  /// The uploads that are left out, by the steps of their readers.
  std::multimap<uint32_t, const format::Upload *> replaced;
  VkCommandBuffer commands = VK_NULL_HANDLE;
};

} // namespace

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

Result<std::vector<VkCommandBuffer>>
recordScript(const Script &script, const format::Entry &entry,
             const EntryResources &resources, CommandPool &pool,
             VkDescriptorPool descriptorPool, Profile *profile) {
  Recorder recorder(entry, resources, pool, descriptorPool, profile);
  std::vector<VkCommandBuffer> buffers;
  for (const Submission &submission : script.submissions) {
    SNUG_TRY_LET(commands, recorder.recordAll(submission));
    buffers.push_back(commands);
  }
  return buffers;
}

} // namespace snug::runtime
