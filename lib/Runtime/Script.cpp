//===- Script.cpp - An entry point as submissions and jumps ---------------===//
// A submission ends where the host must decide something, and before it grows
// long enough for a watchdog to notice. Submissions are ordered as by a
// barrier. Each costs about as much as thirty small dispatches, so a Repeat
// with a short, straight body gets several trips in each.
//===----------------------------------------------------------------------===//

#include "Script.h"

#include "snug/Format/Sizes.h"

#include <algorithm>
#include <utility>

namespace snug::runtime {
namespace {

/// Bounds a submission of dispatches whose work is next to nothing.
constexpr uint64_t maxLaunchCount = 1024;
/// Of the trips of a `Repeat` that are recorded side by side.
constexpr uint64_t maxUnrolledCommands = 256;

class ScriptWriter {
public:
  ScriptWriter(const format::Program &program, const format::Entry &entry,
               const ScriptOptions &options)
      : program(program), commands(entry.commands), options(options) {}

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
    std::vector<Piece> pieces =
        splitDispatch(program, dispatch, options.maxSubmissionWork);
    for (const Piece &piece : pieces) {
      bool fits =
          pieces.size() == 1 && launchCount < maxLaunchCount &&
          format::addSaturating(work, piece.work) <= options.maxSubmissionWork;
      if (!fits && launchCount != 0)
        cut();
      open.emplace_back(action::Launch{next - 1, piece});
      work = format::addSaturating(work, piece.work);
      ++launchCount;
    }
    if (options.poison)
      open.emplace_back(
          action::Poison{dispatch.step, getStepAfter(dispatch, next)});
    return next;
  }

  size_t add(const format::StopPoint &stop, size_t next) {
    if (!stop.followsStateWrite)
      emit({Instruction::MayStop, next - 1});
    return next;
  }

  size_t add(const format::Repeat &repeat, size_t body) {
    size_t end = body + repeat.length;
    auto isDispatch = [](const format::Command &command) {
      return std::holds_alternative<format::Dispatch>(command);
    };
    if (std::ranges::none_of(std::span(commands).subspan(body, repeat.length),
                             isDispatch))
      return end;
    auto addTrips = [&](uint64_t count) {
      for (uint64_t trip = 0; trip < count; ++trip)
        addRange(body, end);
    };
    uint64_t unrolled = chooseUnrolling(body, end);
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
        bodyWork = format::addSaturating(bodyWork, getWork(*dispatch));
      else if (!std::holds_alternative<format::Barrier>(command))
        return 1;
    }
    bodyWork = std::max<uint64_t>(bodyWork, 1);
    return std::max<uint64_t>(1,
                              std::min(maxUnrolledCommands / (end - begin),
                                       options.maxSubmissionWork / bodyWork));
  }

  /// A step lasts until the last of the dispatches that share it.
  uint64_t getStepAfter(const format::Dispatch &dispatch, size_t next) const {
    uint64_t following = uint64_t{dispatch.step} + 1;
    for (const format::Command &command : std::span(commands).subspan(next))
      if (const auto *later = std::get_if<format::Dispatch>(&command))
        return std::min<uint64_t>(later->step, following);
    return following;
  }

  void stagePredicate(uint64_t offsetBytes) {
    if (options.stagesPredicates)
      open.emplace_back(action::StagePredicate{offsetBytes});
  }

  void cut() {
    if (open.empty())
      return;
    script.instructions.push_back(
        {Instruction::Submit, script.submissions.size()});
    script.submissions.push_back(std::exchange(open, {}));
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
  Script script;
  /// The submission being filled, and what it holds so far.
  Submission open;
  uint64_t work = 0;
  uint64_t launchCount = 0;
};

} // namespace

Script writeScript(const format::Program &program, const format::Entry &entry,
                   const ScriptOptions &options) {
  return ScriptWriter(program, entry, options).write();
}

} // namespace snug::runtime
