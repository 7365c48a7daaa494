//===- VerifyProgram.cpp - Check indices and ranges -----------------------===//
// Both the writer and the reader run this, so the launcher indexes without
// checks. It does not look inside kernels, nor judge the memory plan.
//===----------------------------------------------------------------------===//

#include "VerifyProgram.h"

#include "Header.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Format/StateCodec.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>
#include <map>
#include <set>

namespace snug::format {
namespace {

using std::to_string;

/// The launcher keeps a record of each, and some drivers set no limit.
constexpr uint64_t maxSegmentCount = 1 << 16;

Status verifyStored(const StoredBytes &stored, uint64_t constantsEndBytes) {
  if (stored.sizeBytes == 0 ||
      (stored.fileOffsetBytes >= constantsOffsetBytes &&
       stored.fileOffsetBytes % storedAlignmentBytes == 0 &&
       fitsWithin(stored.fileOffsetBytes, stored.sizeBytes, constantsEndBytes)))
    return {};
  return Error{"its bytes are not at an aligned place in the file's constants"};
}

Status verifySegments(const Program &program, const Block &block) {
  if (block.segmentBytes == 0)
    return {};
  if (block.kind != BlockKind::Arena)
    return Error{"only the arena can have segments"};
  // Poison fills whole words.
  uint64_t unitBytes =
      std::max<uint64_t>(program.requirements.alignmentBytes, sizeof(uint32_t));
  if (block.segmentBytes % unitBytes != 0)
    return Error{"the size of the arena's segments, " +
                 to_string(block.segmentBytes) + ", is not a multiple of " +
                 to_string(unitBytes)};
  if (countSegments(block) > maxSegmentCount)
    return Error{"the arena has " + to_string(countSegments(block)) +
                 " segments, and the limit is " + to_string(maxSegmentCount)};
  return {};
}

/// Loading reads each, so overlaps would let a small file take any time.
Status verifyStreamedApart(const Program &program) {
  uint64_t endBytes = 0;
  std::multimap<uint64_t, const StreamedConstant *> sorted;
  for (const StreamedConstant &constant : program.streamedConstants)
    if (constant.stored.sizeBytes != 0)
      sorted.emplace(constant.stored.fileOffsetBytes, &constant);
  for (auto [offsetBytes, constant] : sorted) {
    if (offsetBytes < endBytes)
      return Error{"streamed constant '" + constant->name +
                   "' overlaps another"};
    endBytes = offsetBytes + constant->stored.sizeBytes;
  }
  return {};
}

Status verifyConstant(const Program &program, const Constant &constant,
                      uint64_t constantsEndBytes) {
  const StoredBytes &stored = constant.stored;
  SNUG_TRY(verifyRange(
      program, {constant.block, constant.offsetBytes, stored.sizeBytes}));
  if (stored.sizeBytes == 0)
    return {};
  if (program.blocks[constant.block].kind == BlockKind::Arena)
    return Error{"it lies in the arena"};
  if (constant.isExternal !=
      (program.blocks[constant.block].kind == BlockKind::External))
    return Error{
        "external constants, and no others, belong in external blocks"};
  return constant.isExternal ? Status()
                             : verifyStored(stored, constantsEndBytes);
}

/// Constants may share a device range only by being the same bytes.
Status verifyConstantsApart(std::span<const Constant *const> sorted) {
  for (size_t index = 1; index < sorted.size(); ++index) {
    const Constant &first = *sorted[index - 1];
    const Constant &second = *sorted[index];
    bool overlap =
        first.block == second.block &&
        second.offsetBytes < first.offsetBytes + first.stored.sizeBytes;
    bool same = first.offsetBytes == second.offsetBytes &&
                first.stored == second.stored;
    if (overlap && !same)
      return Error{"constants '" + first.name + "' and '" + second.name +
                   "' overlap"};
  }
  return {};
}

Status verifyKernel(const Program &program, const Kernel &kernel) {
  constexpr uint32_t spirvMagic = 0x07230203;
  constexpr size_t spirvHeaderWords = 5;
  if (kernel.spirv.size() < spirvHeaderWords || kernel.spirv[0] != spirvMagic)
    return Error{"its code is not SPIR-V"};
  return verifyDeclared("bindings", kernel.bindingCount,
                        program.requirements.bindings);
}

Status verifyState(const Program &program, const State &state) {
  SNUG_TRY(verifyTensor(program, state.tensor, state.block));
  if (!state.tensor.sizes.empty())
    return Error{"its shape is not static"};
  if (getTensorBytes(state.tensor) != 0 &&
      program.blocks[state.block].kind != BlockKind::State)
    return Error{"it lies outside the state blocks"};
  if (state.decoded && !StateCodec::find(*state.decoded, state.tensor))
    return Error{"its compressed form does not match its type"};
  return {};
}

Status verifyStates(const Program &program) {
  std::set<std::string_view> names;
  std::map<std::pair<uint32_t, uint64_t>, const State *> byPlace;
  auto overlap = [](const State &first, const State &second) {
    return Error{"states '" + first.name + "' and '" + second.name +
                 "' overlap"};
  };
  names.insert(program.frozenStates.begin(), program.frozenStates.end());
  for (const State &state : program.states) {
    if (!names.insert(state.name).second)
      return Error{"two states are named '" + state.name + "'"};
    SNUG_TRY(within("state '" + state.name + "'", verifyState(program, state)));
    if (getTensorBytes(state.tensor) == 0)
      continue;
    auto [place, isNew] =
        byPlace.try_emplace({state.block, state.tensor.offsetBytes}, &state);
    if (!isNew)
      return overlap(*place->second, state);
  }
  const State *previous = nullptr;
  for (auto [place, state] : byPlace) {
    if (previous && previous->block == state->block &&
        state->tensor.offsetBytes - previous->tensor.offsetBytes <
            getTensorBytes(previous->tensor))
      return overlap(*previous, *state);
    previous = state;
  }
  for (const Constant &constant : program.constants) {
    if (constant.stored.sizeBytes == 0 ||
        program.blocks[constant.block].kind != BlockKind::State)
      continue;
    auto state = byPlace.find({constant.block, constant.offsetBytes});
    if (state == byPlace.end() ||
        getTensorBytes(state->second->tensor) != constant.stored.sizeBytes)
      return Error{"constant '" + constant.name +
                   "' lies in a state block, but is not the whole of a state"};
  }
  return {};
}

} // namespace

Status within(const std::string &place, const Status &status) {
  if (status.ok())
    return {};
  return status.error().within(place);
}

Status verifyRange(const Program &program, const Range &range) {
  if (range.block >= program.blocks.size())
    return Error{"there is no block " + to_string(range.block)};
  // An empty range touches no byte, wherever it lies.
  if (range.sizeBytes == 0)
    return {};
  const Block &block = program.blocks[range.block];
  auto refuse = [&](const std::string &cause) {
    return Error{to_string(range.sizeBytes) + " bytes at offset " +
                 to_string(range.offsetBytes) + cause};
  };
  if (range.sizeBytes == overflowedBytes ||
      !fitsWithin(range.offsetBytes, range.sizeBytes, block.sizeBytes))
    return refuse(" lie outside block " + to_string(range.block) +
                  ", which holds " + to_string(block.sizeBytes));
  if (block.segmentBytes != 0 &&
      !fitsWithin(range.offsetBytes % block.segmentBytes, range.sizeBytes,
                  block.segmentBytes))
    return refuse(" cross from one segment of the arena to the next");
  return {};
}

Status verifyDeclared(const std::string &what, uint64_t used,
                      uint64_t declared) {
  if (used <= declared)
    return {};
  return Error{"it uses " + to_string(used) + " " + what +
               ", but the program's requirements declare " +
               to_string(declared)};
}

Status verifyTensor(const Program &program, const Tensor &tensor,
                    uint32_t block) {
  if (tensor.shape.size() > maxRank)
    return Error{"it has rank " + to_string(tensor.shape.size()) +
                 ", and the limit is " + to_string(maxRank)};
  return verifyRange(program,
                     {block, tensor.offsetBytes, getTensorBytes(tensor)});
}

Status verifyProgram(const Program &program, uint64_t constantsEndBytes) {
  if (!std::has_single_bit(program.requirements.alignmentBytes))
    return Error{"the alignment, " +
                 to_string(program.requirements.alignmentBytes) +
                 ", is not a power of two"};
  auto arenaCount =
      std::ranges::count(program.blocks, BlockKind::Arena, &Block::kind);
  if (arenaCount != 1)
    return Error{"there are " + to_string(arenaCount) + " arenas, not one"};
  for (const Block &block : program.blocks)
    SNUG_TRY(verifySegments(program, block));

  for (const StreamedConstant &constant : program.streamedConstants)
    SNUG_TRY(within("constant '" + constant.name + "'",
                    verifyStored(constant.stored, constantsEndBytes)));
  SNUG_TRY(verifyStreamedApart(program));
  for (const Constant &constant : program.constants)
    SNUG_TRY(within("constant '" + constant.name + "'",
                    verifyConstant(program, constant, constantsEndBytes)));
  ConstantIndex constants(program);
  SNUG_TRY(verifyConstantsApart(constants.getSorted()));
  SNUG_TRY(verifyStates(program));
  for (const Kernel &kernel : program.kernels)
    SNUG_TRY(
        within("kernel '" + kernel.name + "'", verifyKernel(program, kernel)));

  uint32_t arena = &getArena(program) - program.blocks.data();
  std::set<std::string_view> names;
  for (const Entry &entry : program.entries) {
    if (!names.insert(entry.name).second)
      return Error{"two entry points are named '" + entry.name + "'"};
    SNUG_TRY(within("entry point '" + entry.name + "'",
                    verifyEntry(program, constants, entry, arena)));
  }
  return {};
}

} // namespace snug::format
