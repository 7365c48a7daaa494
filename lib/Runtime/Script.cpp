//===- Script.cpp - An entry point as submissions and jumps ---------------===//
// A submission ends where the host must decide something, and before it grows
// long enough for a watchdog to notice. Submissions are ordered as by a
// barrier. Each costs about as much as thirty small dispatches, so a Repeat
// with a short, straight body gets several trips in each. The host uploads
// while a submission runs, so one also ends where the two would share bytes.
//===----------------------------------------------------------------------===//

#include "Script.h"

#include "DispatchCosts.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Sizes.h"

#include <algorithm>
#include <utility>

namespace snug::runtime {
namespace {

/// Bounds a submission of dispatches whose work is next to nothing.
constexpr uint64_t maxLaunchCount = 1024;
/// Of the trips of a `Repeat` that are recorded side by side.
constexpr uint64_t maxUnrolledCommands = 256;

using Ranges = std::vector<format::Range>;

struct PendingUpload {
  size_t command = 0;
  /// Those that it reads or writes in the arena.
  Ranges ranges;
  Instruction::Op op = Instruction::Upload;
};

bool overlap(const Ranges &left, const Ranges &right) {
  return std::ranges::find_first_of(
             left, right, [](const format::Range &a, const format::Range &b) {
               return a.block == b.block &&
                      a.offsetBytes < b.offsetBytes + b.sizeBytes &&
                      b.offsetBytes < a.offsetBytes + a.sizeBytes;
             }) != left.end();
}

class ScriptWriter {
public:
  ScriptWriter(const format::Program &program, const format::Entry &entry,
               const ScriptOptions &options)
      : program(program), commands(entry.commands), options(options),
        arena(&format::getArena(program) - program.blocks.data()) {}

  Script write() && {
    if (options.poison)
      open.emplace_back(action::Poison{});
    addRange(0, commands.size());
    cut();
    return std::move(script);
  }

private:
  void addRange(size_t begin, size_t end) {
    while (begin < end)
      begin = std::visit(
          [&](const auto &command) { return add(command, begin + 1); },
          commands[begin]);
  }

  // Each `add` takes the position after its command, and gives the position
  // after all that the command governs.

  size_t add(const format::Barrier &, size_t next) {
    if (!open.empty())
      open.emplace_back(action::Barrier{});
    return next;
  }

  size_t add(const format::Dispatch &dispatch, size_t next) {
    std::vector<Piece> pieces = splitDispatch(
        program, dispatch, costs.get(dispatch), options.maxSubmissionWork);
    finishUploadsIn(dispatch.bindings);
    for (const Piece &piece : pieces) {
      bool fits = pieces.size() == 1 && launchCount < maxLaunchCount &&
                  addSaturating(work, piece.work) <= options.maxSubmissionWork;
      if (!fits && launchCount != 0)
        cut();
      open.emplace_back(action::Launch{next - 1, piece});
      work = addSaturating(work, piece.work);
      ++launchCount;
      deviceRanges.insert(deviceRanges.end(), dispatch.bindings.begin(),
                          dispatch.bindings.end());
    }
    addPoison(dispatch.step, next);
    return next;
  }

  size_t add(const format::Upload &upload, size_t next) {
    if (options.isReplaced && options.isReplaced(upload)) {
      addPoison(upload.step, next);
      return next;
    }
    return addUpload({{arena, upload.arenaOffsetBytes, upload.sizeBytes}},
                     upload.step, next);
  }

  size_t add(const format::UploadRows &rows, size_t next) {
    return addUpload(
        {{arena, rows.arenaOffsetBytes, format::getUploadedBytes(rows)},
         {arena, rows.numbersOffsetBytes, format::getNumbersBytes(rows)}},
        rows.step, next);
  }

  size_t add(const format::SpillCopy &copy, size_t next) {
    return addUpload(
        {{arena, copy.arenaOffsetBytes, format::getCopiedBytes(copy)}},
        copy.step, next,
        countsTrips ? Instruction::MovingUpload : Instruction::Upload);
  }

  size_t addUpload(const Ranges &ranges, uint32_t step, size_t next,
                   Instruction::Op op = Instruction::Upload) {
    // Poison would overwrite an upload that came before its step.
    if (options.poison || overlap(ranges, deviceRanges))
      cut();
    finishUploadsIn(ranges);
    uploads.push_back({next - 1, ranges, op});
    if (options.poison)
      cut();
    addPoison(step, next);
    return next;
  }

  size_t add(const format::StopPoint &stop, size_t next) {
    if (!stop.followsStateWrite)
      emit({Instruction::MayStop, next - 1});
    return next;
  }

  size_t add(const format::Repeat &repeat, size_t body) {
    size_t end = body + repeat.length;
    auto isStep = [](const format::Command &command) {
      return getStep(command).has_value();
    };
    if (std::ranges::none_of(std::span(commands).subspan(body, repeat.length),
                             isStep))
      return end;
    uint64_t unrolled = chooseUnrolling(body, end);
    auto addTrips = [&](uint64_t count) {
      bool outerCounts = std::exchange(countsTrips, repeat.count > unrolled);
      for (uint64_t trip = 0; trip < count; ++trip)
        addRange(body, end);
      countsTrips = outerCounts;
    };
    if (repeat.count <= unrolled) {
      addTrips(repeat.count);
      return end;
    }
    size_t start = emit({Instruction::StartCount, repeat.count / unrolled});
    addTrips(unrolled);
    emit({.op = Instruction::CountDown, .target = start + 1});
    addTrips(repeat.count % unrolled);
    return end;
  }

  size_t add(const format::Branch &branch, size_t body) {
    size_t middle = body + branch.thenLength;
    size_t end = middle + branch.elseLength;
    stagePredicate(branch.predicateOffsetBytes);
    size_t test = emit({Instruction::JumpUnless, branch.predicateOffsetBytes});
    addRange(body, middle);
    size_t skip = emit({Instruction::Jump});
    land(test);
    addRange(middle, end);
    land(skip);
    return end;
  }

  size_t add(const format::Loop &loop, size_t body) {
    stagePredicate(loop.predicateOffsetBytes);
    size_t test = emit({Instruction::JumpUnless, loop.predicateOffsetBytes});
    addRange(body, body + loop.length);
    stagePredicate(loop.predicateOffsetBytes);
    emit({.op = Instruction::Jump, .target = test});
    land(test);
    return body + loop.length;
  }

  /// How many trips through a body to put in one submission. A body with
  /// control commands gets 1, or nests would multiply.
  uint64_t chooseUnrolling(size_t begin, size_t end) const {
    uint64_t bodyWork = 0;
    for (const format::Command &command :
         std::span(commands).subspan(begin, end - begin)) {
      if (const auto *dispatch = std::get_if<format::Dispatch>(&command))
        bodyWork = addSaturating(bodyWork, costs.get(*dispatch));
      else if (!std::holds_alternative<format::Barrier>(command))
        return 1;
    }
    bodyWork = std::max<uint64_t>(bodyWork, 1);
    return std::max<uint64_t>(1,
                              std::min(maxUnrolledCommands / (end - begin),
                                       options.maxSubmissionWork / bodyWork));
  }

  /// A step lasts until the last of the commands that share it.
  uint64_t getStepAfter(uint32_t step, size_t next) const {
    uint64_t following = uint64_t{step} + 1;
    for (const format::Command &command : std::span(commands).subspan(next))
      if (std::optional<Step> later = getStep(command))
        return std::min<uint64_t>(later->number, following);
    return following;
  }

  void addPoison(uint32_t step, size_t next) {
    if (options.poison)
      open.emplace_back(action::Poison{step, getStepAfter(step, next)});
  }

  void stagePredicate(uint64_t offsetBytes) {
    if (!options.stagesPredicates)
      return;
    // They pass through the same staging.
    if (!uploads.empty())
      cut();
    open.emplace_back(action::StagePredicate{offsetBytes});
  }

  /// Cuts after the last upload that touches `ranges`, if one does. Any later
  /// ones then run beside the next submission.
  void finishUploadsIn(const Ranges &ranges) {
    auto last = std::find_if(uploads.rbegin(), uploads.rend(),
                             [&](const PendingUpload &upload) {
                               return overlap(upload.ranges, ranges);
                             });
    if (last == uploads.rend())
      return;
    std::vector<PendingUpload> later(last.base(), uploads.end());
    uploads.erase(last.base(), uploads.end());
    cut();
    uploads = std::move(later);
  }

  void cut() {
    std::vector<Instruction> &instructions = script.instructions;
    size_t submit = instructions.size();
    if (!open.empty())
      instructions.push_back({Instruction::Submit, script.submissions.size()});
    for (const PendingUpload &upload : uploads)
      instructions.push_back({upload.op, upload.command});
    if (!uploads.empty())
      instructions.push_back({Instruction::Flush, uploads.back().command});
    if (!open.empty()) {
      instructions[submit].target = instructions.size();
      script.submissions.push_back(std::exchange(open, {}));
    }
    uploads.clear();
    deviceRanges.clear();
    work = 0;
    launchCount = 0;
  }

  /// Gives the instruction's position.
  size_t emit(const Instruction &instruction) {
    cut();
    script.instructions.push_back(instruction);
    return script.instructions.size() - 1;
  }

  /// Makes the instruction at `jump` go to whatever comes next.
  void land(size_t jump) {
    cut();
    script.instructions[jump].target = script.instructions.size();
  }

  const format::Program &program;
  const std::vector<format::Command> &commands;
  const ScriptOptions &options;
  DispatchCosts costs{program};
  uint32_t arena;
  Script script;
  /// The submission being filled, and what it holds so far.
  Submission open;
  uint64_t work = 0;
  uint64_t launchCount = 0;
  Ranges deviceRanges;
  /// What the host runs beside it.
  std::vector<PendingUpload> uploads;
  /// The innermost `Repeat` is a loop of the script, and not written out.
  bool countsTrips = false;
};

} // namespace

std::optional<Step> getStep(const format::Command &command) {
  return std::visit(
      [](const auto &each) -> std::optional<Step> {
        if constexpr (requires { each.step; })
          return Step{each.step, each.location};
        else
          return std::nullopt;
      },
      command);
}

Script writeScript(const format::Program &program, const format::Entry &entry,
                   const ScriptOptions &options) {
  return ScriptWriter(program, entry, options).write();
}

} // namespace snug::runtime
