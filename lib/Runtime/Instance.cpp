//===- Instance.cpp - An arena, and calls that run in it ------------------===//
// Whatever a step may overwrite is marked as ended before the step starts, so a
// failure on the device cannot leave stale data that looks valid.
//===----------------------------------------------------------------------===//

#include "snug/Runtime/Instance.h"

#include "LoadBlocks.h"
#include "Poison.h"
#include "RecordEntry.h"
#include "SharedResources.h"
#include "Transfer.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Format/Tensors.h"
#include "snug/Format/Try.h"

#include <algorithm>
#include <optional>

namespace snug::runtime {
namespace {

std::string describeTensor(const format::Entry &entry, const char *role,
                           size_t index) {
  return role + (" " + std::to_string(index)) + " of '" + entry.name + "'";
}

Status checkTensor(const format::Entry &entry,
                   const std::vector<format::Tensor> &tensors, const char *role,
                   size_t index, uint64_t givenBytes) {
  if (index >= tensors.size())
    return Error{"there is no " + describeTensor(entry, role, index)};
  uint64_t sizeBytes = format::getTensorBytes(tensors[index]);
  if (givenBytes != sizeBytes)
    return Error{describeTensor(entry, role, index) + " has " +
                 std::to_string(sizeBytes) + " bytes, not " +
                 std::to_string(givenBytes)};
  return {};
}

} // namespace

class Instance::Impl {
public:
  Impl(std::shared_ptr<const SharedResources> shared,
       const InstanceOptions &options)
      : shared(std::move(shared)), program(this->shared->file.getProgram()),
        options(options) {}

  /// In the order that `format::getDeviceBytes` counts on.
  Status allocate() {
    Context &context = *shared->context;
    SNUG_TRY_LET(loadedState,
                 loadBlocks(context, shared->file, format::BlockKind::State));
    state = std::move(loadedState);
    auto block = std::ranges::find(program.blocks, format::BlockKind::Arena,
                                   &format::Block::kind);
    SNUG_TRY_LET(newArena,
                 Buffer::create(context, block->sizeBytes, Placement::Device));
    arena = std::move(newArena);
    SNUG_TRY_LET(
        newTransfer,
        Transfer::create(context, format::getCallStagingBytes(program)));
    transfer.emplace(std::move(newTransfer));
    return {};
  }

  Status recordEntries() {
    std::vector<VkBuffer> blocks(program.blocks.size());
    for (size_t index = 0; index < blocks.size(); ++index)
      blocks[index] = getBlock(index).get();
    EntryResources resources{shared->pipelines, blocks,
                             options.poison ? &arena : nullptr};
    for (const format::Entry &entry : program.entries) {
      SNUG_TRY_LET(recorded, recordEntry(*shared->context, entry, resources));
      recordedEntries.push_back(std::move(recorded));
      isInputSet.resize(std::max(isInputSet.size(), entry.inputs.size()));
    }
    return {};
  }

  Status setInput(size_t entryIndex, size_t input,
                  std::span<const std::byte> bytes) {
    SNUG_TRY(checkEntry(entryIndex));
    const format::Entry &entry = program.entries[entryIndex];
    SNUG_TRY(checkTensor(entry, entry.inputs, "input", input, bytes.size()));
    SNUG_TRY(claimArena(entryIndex));
    isInputSet[input] = false;
    SNUG_TRY(transfer->write(arena, entry.inputs[input].offsetBytes, bytes));
    SNUG_TRY(transfer->flush());
    isInputSet[input] = true;
    return {};
  }

  Status call(size_t entryIndex) {
    SNUG_TRY(checkEntry(entryIndex));
    const format::Entry &entry = program.entries[entryIndex];
    for (size_t input = 0; input < entry.inputs.size(); ++input)
      if (owner != entryIndex || !isInputSet[input])
        return Error{
            describeTensor(entry, "input", input) + " is not set; " +
            (entry.inputs[input].donated
                 ? "it is donated, so each call needs it anew"
                 : "an input lasts only until another entry point is used")};
    SNUG_TRY(claimArena(entryIndex));
    if (Status ran = recordedEntries[entryIndex].commands.run(); !ran.ok()) {
      owner.reset();
      return Error{"cannot run '" + entry.name + "': " + ran.error().message};
    }
    for (size_t input = 0; input < entry.inputs.size(); ++input)
      isInputSet[input] = !entry.inputs[input].donated;
    hasResults = true;
    return {};
  }

  Status readResult(size_t entryIndex, size_t result,
                    std::span<std::byte> bytes) {
    SNUG_TRY(checkEntry(entryIndex));
    const format::Entry &entry = program.entries[entryIndex];
    SNUG_TRY(checkTensor(entry, entry.results, "result", result, bytes.size()));
    if (owner != entryIndex || !hasResults)
      return Error{describeTensor(entry, "result", result) +
                   " is not available; a result lasts only from its call to "
                   "the next input or call"};
    return transfer->read(arena, entry.results[result].offsetBytes, bytes);
  }

private:
  const Buffer &getBlock(size_t index) const {
    format::BlockKind kind = program.blocks[index].kind;
    if (kind == format::BlockKind::Arena)
      return arena;
    return kind == format::BlockKind::State ? state[index]
                                            : shared->constants[index];
  }

  Status checkEntry(size_t entry) const {
    if (entry >= program.entries.size())
      return Error{"there is no entry point " + std::to_string(entry)};
    return {};
  }

  /// Ends all results, and the inputs of any other entry point.
  Status claimArena(size_t entry) {
    hasResults = false;
    if (owner == entry)
      return {};
    owner = entry;
    isInputSet.assign(isInputSet.size(), false);
    return options.poison ? transfer->fill(arena, poisonWord) : Status();
  }

  std::shared_ptr<const SharedResources> shared;
  const format::Program &program;
  InstanceOptions options;

  /// By block; empty for blocks of other kinds.
  std::vector<Buffer> state;
  Buffer arena;
  std::optional<Transfer> transfer;
  std::vector<RecordedEntry> recordedEntries;

  /// The entry point whose inputs and results the arena holds.
  std::optional<size_t> owner;
  std::vector<bool> isInputSet;
  bool hasResults = false;
};

Instance::Instance(std::unique_ptr<Impl> impl) : impl(std::move(impl)) {}
Instance::Instance(Instance &&) noexcept = default;
Instance::~Instance() = default;

Result<Instance> Instance::create(const LoadedProgram &program,
                                  const InstanceOptions &options) {
  auto impl = std::make_unique<Impl>(program.resources, options);
  SNUG_TRY(impl->allocate());
  SNUG_TRY(impl->recordEntries());
  return Instance(std::move(impl));
}

Status Instance::setInput(size_t entry, size_t input,
                          std::span<const std::byte> bytes) {
  return impl->setInput(entry, input, bytes);
}

Status Instance::call(size_t entry) { return impl->call(entry); }

Status Instance::readResult(size_t entry, size_t result,
                            std::span<std::byte> bytes) {
  return impl->readResult(entry, result, bytes);
}

} // namespace snug::runtime
