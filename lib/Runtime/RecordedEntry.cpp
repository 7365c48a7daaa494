//===- RecordedEntry.cpp - An entry point, ready to run -------------------===//
// Each dispatch has a descriptor set with its ranges written in, and
// each submission a command buffer, so a call only submits, uploads and waits.
//===----------------------------------------------------------------------===//

#include "RecordedEntry.h"

#include "Poison.h"
#include "Uploads.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <chrono>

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

Result<RecordedEntry> RecordedEntry::record(const format::Entry &entry,
                                            const EntryResources &resources,
                                            RunOptions options) {
  Context &context = resources.program->getDevice()->context;
  SNUG_TRY_LET(pool, CommandPool::create(context));
  RecordedEntry recorded(entry, resources, std::move(pool));
  recorded.script = writeScript(
      resources.program->getProgram(), entry,
      {context.getMaxSubmissionWork(), !context.getMemoryTypes().isUnified,
       options.poison, [&](const format::Upload &upload) {
         return resources.program->getKeptConstants().replaces(upload);
       }});
  if (options.profile) {
    SNUG_TRY_LET(profile, Profile::create(context, entry, recorded.script));
    recorded.profile = std::move(profile);
  }
  SNUG_TRY_LET(descriptors, createDescriptorPool(context, entry));
  recorded.descriptors = std::move(descriptors);
  Recorder recorder(entry, resources, recorded.pool, recorded.descriptors.get(),
                    recorded.profile ? &*recorded.profile : nullptr);
  for (const Submission &submission : recorded.script.submissions) {
    SNUG_TRY_LET(commands, recorder.recordAll(submission));
    recorded.commandBuffers.push_back(commands);
  }
  return recorded;
}

Status RecordedEntry::run(size_t lastCommand,
                          const std::atomic<bool> &isCancelled) {
  // The first of each stands for the entry point itself.
  std::array<uint64_t, format::maxNestingDepth + 1> counts = {}, trips = {};
  size_t depth = 0;
  if (profile)
    profile->clear();
  for (size_t next = 0; next < script.instructions.size();) {
    const Instruction &instruction = script.instructions[next++];
    auto [op, operand, target] = instruction;
    switch (op) {
    case Instruction::Submit:
      if (isCancelled)
        return Error{"the call of '" + entry->name + "' was cancelled",
                     ErrorKind::Cancelled};
      SNUG_TRY(submit(instruction, next, trips[depth]));
      next = target;
      break;
    case Instruction::Upload:
    case Instruction::MovingUpload:
    case Instruction::Flush:
      SNUG_TRY(upload(instruction, trips[depth]));
      break;
    case Instruction::StartCount:
      counts[++depth] = operand;
      trips[depth] = 0;
      break;
    case Instruction::CountDown:
      if (++trips[depth] != counts[depth])
        next = target;
      else
        --depth;
      break;
    case Instruction::JumpUnless:
      if (!readPredicate(operand))
        next = target;
      break;
    case Instruction::Jump:
      next = target;
      break;
    case Instruction::MayStop:
      if (operand == lastCommand)
        return {};
      break;
    }
  }
  return {};
}

Status RecordedEntry::submit(const Instruction &instruction, size_t next,
                             uint64_t trip) {
  const Submission &submission = script.submissions[instruction.operand];
  Status uploaded;
  Status ran = pool.run(commandBuffers[instruction.operand], [&] {
    while (uploaded.ok() && next < instruction.target)
      uploaded = upload(script.instructions[next++], trip);
  });
  if (ran.ok() && profile)
    ran = profile->collect(submission);
  return ran.ok() ? uploaded : ran.error().within(describe(submission));
}

Result<bool> RecordedEntry::copy(const Instruction &instruction,
                                 uint64_t trip) {
  if (instruction.op == Instruction::Flush) {
    SNUG_TRY(resources.transfer->flush());
    return false;
  }
  const format::Command &command = entry->commands[instruction.operand];
  const auto *spill = std::get_if<format::SpillCopy>(&command);
  if (!spill)
    return runUpload(command, *resources.program, resources.arena,
                     *resources.transfer);
  SNUG_TRY(resources.spills->run(
      *spill, instruction.op == Instruction::MovingUpload ? trip : 0,
      resources.arena, *resources.transfer));
  return true;
}

Status RecordedEntry::upload(const Instruction &instruction, uint64_t trip) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  size_t command = instruction.operand;
  Result<bool> hasCrossed = copy(instruction, trip);
  if (!hasCrossed.ok())
    return hasCrossed.error().within("cannot run '" + entry->name + "' at " +
                                     describe(command));
  if (profile)
    profile->add(
        command, *hasCrossed,
        std::chrono::duration<double, std::nano>(Clock::now() - start).count());
  return {};
}

bool RecordedEntry::readPredicate(uint64_t offsetBytes) const {
  Address source = resources.arena.locate(offsetBytes);
  const std::byte *mapped = source.buffer.getMapping();
  return (mapped
              ? mapped[source.offsetBytes]
              : *resources.transfer->getStaging().getMapping()) != std::byte{0};
}

std::string RecordedEntry::describe(size_t command) const {
  Step step = getStep(entry->commands[command]).value_or(Step());
  return "step " + std::to_string(step.number) +
         (step.location.empty() ? "" : " (" + std::string(step.location) + ")");
}

std::string RecordedEntry::describe(const Submission &submission) const {
  const action::Launch *first = nullptr;
  const action::Launch *last = nullptr;
  for (const Action &action : submission) {
    if (const auto *launch = std::get_if<action::Launch>(&action)) {
      last = launch;
      first = first ? first : last;
    }
  }
  std::string text = "cannot run '" + entry->name + "'";
  if (!first)
    return text;
  if (first->command == last->command)
    return text + " at " + describe(first->command);
  return text + " from " + describe(first->command) + " to " +
         describe(last->command);
}

} // namespace snug::runtime
