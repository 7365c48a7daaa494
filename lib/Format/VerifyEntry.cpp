//===- VerifyEntry.cpp - Check an entry point's tensors and commands ------===//

#include "VerifyProgram.h"

#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"

#include <set>

namespace snug::format {
namespace {

using std::to_string;

Status verifyWithinConstant(const Program &program,
                            const ConstantIndex &constants,
                            const Range &range) {
  BlockKind kind = program.blocks[range.block].kind;
  if (range.sizeBytes == 0 || kind == BlockKind::Arena ||
      kind == BlockKind::State)
    return {};
  uint32_t alignmentBytes = program.requirements.alignmentBytes;
  const Constant *constant = constants.find(range.block, range.offsetBytes);
  if (constant && constant->offsetBytes % alignmentBytes == 0 &&
      fitsWithin(range.offsetBytes - constant->offsetBytes, range.sizeBytes,
                 roundUp(constant->stored.sizeBytes, alignmentBytes)))
    return {};
  return Error{"the binding at offset " + to_string(range.offsetBytes) +
               " of block " + to_string(range.block) +
               " is not within one aligned constant"};
}

Status verifyDispatch(const Program &program, const ConstantIndex &constants,
                      const Dispatch &dispatch) {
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
    SNUG_TRY(verifyWithinConstant(program, constants, range));
  }
  return {};
}

/// Takes an entry point's commands in order.
class CommandVerifier {
public:
  CommandVerifier(const Program &program, const ConstantIndex &constants,
                  const Entry &entry, uint32_t arena)
      : program(program), constants(constants), entry(entry), arena(arena) {}

  Status verifyAll() {
    for (const Exposed &exposed : entry.exposed)
      if (!awaitingStop.insert(exposed.name).second)
        return Error{"two exposed values are named '" + exposed.name + "'"};
    for (position = 0; position < entry.commands.size(); ++position) {
      while (!bodies.empty() && bodies.back().end == position)
        bodies.pop_back();
      Status status =
          std::visit([&](const auto &command) { return verify(command); },
                     entry.commands[position]);
      if (!status.ok())
        return within("command " + to_string(position), status);
    }
    if (!awaitingStop.empty())
      return Error{"exposed value '" + std::string(*awaitingStop.begin()) +
                   "' has no stop point"};
    return {};
  }

private:
  struct Body {
    uint64_t end;
    uint32_t depth;
    /// Of a `Repeat`, and else 0.
    uint64_t tripCount = 0;
  };

  Status verify(const Dispatch &dispatch) const {
    return verifyDispatch(program, constants, dispatch);
  }

  Status verify(const Upload &upload) const {
    return verifyUpload(upload, upload.sizeBytes);
  }

  Status verify(const UploadRows &rows) const {
    SNUG_TRY(verifyUpload(
        rows, multiplySaturating(rows.tableRowCount, rows.rowBytes)));
    Range numbers{arena, rows.numbersOffsetBytes, getNumbersBytes(rows)};
    SNUG_TRY(within("its row numbers", verifyRange(program, numbers)));
    if (numbers.offsetBytes < rows.arenaOffsetBytes + getUploadedBytes(rows) &&
        rows.arenaOffsetBytes < numbers.offsetBytes + numbers.sizeBytes)
      return Error{"its rows overlap their numbers"};
    return {};
  }

  /// It may read any of `sourceBytes` of its constant.
  Status verifyUpload(const auto &upload, uint64_t sourceBytes) const {
    if (upload.constant >= program.streamedConstants.size())
      return Error{"there is no streamed constant " +
                   to_string(upload.constant)};
    const StreamedConstant &constant =
        program.streamedConstants[upload.constant];
    if (sourceBytes == 0 || getUploadedBytes(upload) == 0)
      return Error{"it has no bytes to upload"};
    if (!fitsWithin(upload.constantOffsetBytes, sourceBytes,
                    constant.stored.sizeBytes))
      return Error{to_string(sourceBytes) + " bytes at offset " +
                   to_string(upload.constantOffsetBytes) +
                   " lie outside constant '" + constant.name +
                   "', which holds " + to_string(constant.stored.sizeBytes)};
    return verifyRange(
        program, {arena, upload.arenaOffsetBytes, getUploadedBytes(upload)});
  }

  Status verify(const SpillCopy &copy) const {
    if (getCopiedBytes(copy) == 0)
      return Error{"it has no bytes to copy"};
    uint64_t tripCount = bodies.empty() ? 0 : bodies.back().tripCount;
    if (copy.tripBytes != 0 && tripCount == 0)
      return Error{"it moves with each trip, but is not directly in a Repeat"};
    auto tripBytes = static_cast<uint64_t>(copy.tripBytes);
    uint64_t movedBytes = multiplySaturating(
        copy.tripBytes < 0 ? 0 - tripBytes : tripBytes, tripCount - 1);
    uint64_t spannedBytes = addSaturating(copy.runBytes, movedBytes);
    for (auto [count, strideBytes] : copy.dimensions)
      spannedBytes = addSaturating(spannedBytes,
                                   multiplySaturating(count - 1, strideBytes));
    uint64_t beforeBytes = copy.tripBytes < 0 ? movedBytes : 0;
    if (beforeBytes > copy.spillOffsetBytes || program.spillBytes > INT64_MAX ||
        !fitsWithin(copy.spillOffsetBytes - beforeBytes, spannedBytes,
                    program.spillBytes))
      return Error{"it reaches outside the spill store, which holds " +
                   to_string(program.spillBytes) + " bytes"};
    return verifyRange(program,
                       {arena, copy.arenaOffsetBytes, getCopiedBytes(copy)});
  }

  Status verify(const Barrier &) const { return {}; }

  Status verify(const Repeat &repeat) {
    SNUG_TRY(open(repeat.length, 0));
    bodies.back().tripCount = repeat.count;
    return {};
  }

  Status verify(const Branch &branch) {
    SNUG_TRY(verifyPredicate(branch.predicateOffsetBytes));
    return open(branch.thenLength, branch.elseLength);
  }

  Status verify(const Loop &loop) {
    SNUG_TRY(verifyPredicate(loop.predicateOffsetBytes));
    return open(loop.length, 0);
  }

  Status verify(const StopPoint &stop) {
    if (!bodies.empty())
      return Error{"stop point '" + stop.name +
                   "' is inside a control command"};
    if (awaitingStop.erase(stop.name) == 0)
      return Error{"stop point '" + stop.name +
                   "' has no exposed value of its own"};
    return {};
  }

  Status verifyPredicate(uint64_t offsetBytes) const {
    return within("its predicate",
                  verifyRange(program, {arena, offsetBytes, 1}));
  }

  Status open(uint64_t firstLength, uint64_t secondLength) {
    Body outer =
        bodies.empty() ? Body{entry.commands.size(), 0} : bodies.back();
    uint64_t middle = position + 1 + firstLength;
    if (middle + secondLength > outer.end)
      return Error{"its body ends after what contains it"};
    if (outer.depth == maxNestingDepth)
      return Error{"control commands nest deeper than the limit of " +
                   to_string(maxNestingDepth)};
    bodies.push_back({middle + secondLength, outer.depth + 1});
    bodies.push_back({middle, outer.depth + 1});
    return {};
  }

  const Program &program;
  const ConstantIndex &constants;
  const Entry &entry;
  uint32_t arena;
  uint64_t position = 0;
  /// Those not yet ended, the first to end last.
  std::vector<Body> bodies;
  std::set<std::string_view> awaitingStop;
};

Status verifyTensors(const Program &program, const std::vector<Tensor> &tensors,
                     const std::string &role, uint32_t arena) {
  for (size_t index = 0; index < tensors.size(); ++index)
    SNUG_TRY(within(role + " " + to_string(index),
                    verifyTensor(program, tensors[index], arena)));
  return {};
}

} // namespace

Status verifyEntry(const Program &program, const ConstantIndex &constants,
                   const Entry &entry, uint32_t arena) {
  SNUG_TRY(verifyTensors(program, entry.inputs, "input", arena));
  SNUG_TRY(verifyTensors(program, entry.results, "result", arena));
  for (const Exposed &exposed : entry.exposed)
    SNUG_TRY(within("exposed value '" + exposed.name + "'",
                    verifyTensor(program, exposed.tensor, arena)));
  SNUG_TRY(verifySizes(program, entry, arena));
  SNUG_TRY(CommandVerifier(program, constants, entry, arena).verifyAll());
  for (const LiveRange &live : entry.liveRanges) {
    SNUG_TRY(within(
        "a live range",
        verifyRange(program, {arena, live.offsetBytes, live.sizeBytes})));
    if (live.lower > live.upper)
      return Error{"a live range ends before it starts"};
  }
  return {};
}

} // namespace snug::format
