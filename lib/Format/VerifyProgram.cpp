//===- VerifyProgram.cpp - Check indices and ranges -----------------------===//
// Both the writer and the reader run this, so the launcher indexes without
// checks. It does not look inside kernels, nor judge the memory plan.
//===----------------------------------------------------------------------===//

#include "VerifyProgram.h"

#include "Header.h"
#include "snug/Format/Sizes.h"
#include "snug/Format/Tensors.h"
#include "snug/Format/Try.h"

#include <algorithm>
#include <set>

namespace snug::format {
namespace {

using std::to_string;

Status within(const std::string &place, const Status &status) {
  if (status.ok())
    return {};
  return Error{place + ": " + status.error().message};
}

Status verifyRange(const Program &program, const Range &range) {
  if (range.block >= program.blocks.size())
    return Error{"there is no block " + to_string(range.block)};
  uint64_t blockBytes = program.blocks[range.block].sizeBytes;
  // An empty range touches no byte, wherever it lies.
  if (range.sizeBytes == 0 ||
      (range.sizeBytes != overflowedBytes &&
       fitsWithin(range.offsetBytes, range.sizeBytes, blockBytes)))
    return {};
  return Error{to_string(range.sizeBytes) + " bytes at offset " +
               to_string(range.offsetBytes) + " lie outside block " +
               to_string(range.block) + ", which holds " +
               to_string(blockBytes)};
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
  if (stored.fileOffsetBytes < constantsOffsetBytes ||
      stored.fileOffsetBytes % storedAlignmentBytes != 0 ||
      !fitsWithin(stored.fileOffsetBytes, stored.sizeBytes, constantsEndBytes))
    return Error{
        "its bytes are not at an aligned place in the file's constants"};
  return {};
}

/// Constants may share a device range only by being the same bytes.
Status verifyConstantsApart(const Program &program) {
  std::vector<const Constant *> sorted;
  for (const Constant &constant : program.constants)
    if (constant.stored.sizeBytes != 0)
      sorted.push_back(&constant);
  std::ranges::sort(sorted, {}, [](const Constant *constant) {
    return std::pair(constant->block, constant->offsetBytes);
  });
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

Status verifyDeclared(const std::string &what, uint64_t used,
                      uint64_t declared) {
  if (used <= declared)
    return {};
  return Error{"it uses " + to_string(used) + " " + what +
               ", but the program's requirements declare " +
               to_string(declared)};
}

Status verifyKernel(const Program &program, const Kernel &kernel) {
  constexpr uint32_t spirvMagic = 0x07230203;
  constexpr size_t spirvHeaderWords = 5;
  if (kernel.spirv.size() < spirvHeaderWords || kernel.spirv[0] != spirvMagic)
    return Error{"its code is not SPIR-V"};
  return verifyDeclared("bindings", kernel.bindingCount,
                        program.requirements.bindings);
}

Status verifyDispatch(const Program &program, const Dispatch &dispatch) {
  const Requirements &needs = program.requirements;
  if (dispatch.kernel >= program.kernels.size())
    return Error{"there is no kernel " + to_string(dispatch.kernel)};
  const Kernel &kernel = program.kernels[dispatch.kernel];
  if (dispatch.bindings.size() != kernel.bindingCount)
    return Error{"it has " + to_string(dispatch.bindings.size()) +
                 " bindings, but kernel '" + kernel.name + "' takes " +
                 to_string(kernel.bindingCount)};
  for (size_t axis = 0; axis < dispatch.workgroups.size(); ++axis)
    SNUG_TRY(verifyDeclared("workgroups", dispatch.workgroups[axis],
                            needs.workgroupCount[axis]));
  for (const Range &range : dispatch.bindings) {
    SNUG_TRY(verifyRange(program, range));
    SNUG_TRY(verifyDeclared("bytes in one binding", range.sizeBytes,
                            needs.bindingBytes));
    if (range.sizeBytes != 0 && range.offsetBytes % needs.alignmentBytes != 0)
      return Error{"a binding's offset, " + to_string(range.offsetBytes) +
                   ", is not a multiple of " + to_string(needs.alignmentBytes)};
  }
  return {};
}

Status verifyTensors(const Program &program, const std::vector<Tensor> &tensors,
                     const std::string &role, uint32_t arena) {
  for (size_t index = 0; index < tensors.size(); ++index) {
    Range range{arena, tensors[index].offsetBytes,
                getTensorBytes(tensors[index])};
    SNUG_TRY(
        within(role + " " + to_string(index), verifyRange(program, range)));
  }
  return {};
}

Status verifyEntry(const Program &program, const Entry &entry, uint32_t arena) {
  SNUG_TRY(verifyTensors(program, entry.inputs, "input", arena));
  SNUG_TRY(verifyTensors(program, entry.results, "result", arena));
  for (size_t index = 0; index < entry.commands.size(); ++index)
    if (const auto *dispatch = std::get_if<Dispatch>(&entry.commands[index]))
      SNUG_TRY(within("command " + to_string(index),
                      verifyDispatch(program, *dispatch)));
  for (const LiveRange &live : entry.liveRanges) {
    SNUG_TRY(within(
        "a live range",
        verifyRange(program, {arena, live.offsetBytes, live.sizeBytes})));
    if (live.lower > live.upper)
      return Error{"a live range ends before it starts"};
  }
  return {};
}

} // namespace

Status verifyProgram(const Program &program, uint64_t constantsEndBytes) {
  if (!std::has_single_bit(program.requirements.alignmentBytes))
    return Error{"the alignment, " +
                 to_string(program.requirements.alignmentBytes) +
                 ", is not a power of two"};
  auto arenaCount =
      std::ranges::count(program.blocks, BlockKind::Arena, &Block::kind);
  if (arenaCount != 1)
    return Error{"there are " + to_string(arenaCount) + " arenas, not one"};

  for (const Constant &constant : program.constants)
    SNUG_TRY(within("constant '" + constant.name + "'",
                    verifyConstant(program, constant, constantsEndBytes)));
  SNUG_TRY(verifyConstantsApart(program));
  for (const Kernel &kernel : program.kernels)
    SNUG_TRY(
        within("kernel '" + kernel.name + "'", verifyKernel(program, kernel)));

  uint32_t arena =
      std::ranges::find(program.blocks, BlockKind::Arena, &Block::kind) -
      program.blocks.begin();
  std::set<std::string_view> names;
  for (const Entry &entry : program.entries) {
    if (!names.insert(entry.name).second)
      return Error{"two entry points are named '" + entry.name + "'"};
    SNUG_TRY(within("entry point '" + entry.name + "'",
                    verifyEntry(program, entry, arena)));
  }
  return {};
}

} // namespace snug::format
