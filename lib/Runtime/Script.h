//===- Script.h - An entry point as submissions and jumps -------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_SCRIPT_H
#define SNUG_LIB_RUNTIME_SCRIPT_H

#include "SplitDispatch.h"

#include <functional>
#include <optional>

namespace snug::runtime {

/// What a submission is made of.
namespace action {

struct Launch {
  /// The position of a `Dispatch` in the entry point's commands.
  size_t command = 0;
  Piece piece;
};

struct Barrier {};

/// Overwrites the arena's bytes that are not live at both steps.
struct Poison {
  uint64_t step = 0;
  uint64_t nextStep = 0;
};

/// Copies a byte of the arena to the start of the staging buffer.
struct StagePredicate {
  uint64_t offsetBytes = 0;
};

} // namespace action

using Action = std::variant<action::Launch, action::Barrier, action::Poison,
                            action::StagePredicate>;
using Submission = std::vector<Action>;

/// What the host does during a call.
struct Instruction {
  enum Op : uint8_t {
    /// Starts submission `operand`, runs the instructions before `target`
    /// meanwhile, which are uploads, and waits for it.
    Submit,
    /// Runs the upload or the spill copy that is command `operand`.
    Upload,
    /// The same for a spill copy that moves with the trips that are being
    /// counted.
    MovingUpload,
    /// Completes the uploads up to command `operand`, which do not overlap.
    Flush,
    /// Pushes `operand` as a count of trips.
    StartCount,
    /// Goes to `target`, or pops the count after its last trip.
    CountDown,
    /// Goes to `target` if the arena's byte at `operand` is 0.
    JumpUnless,
    Jump,
    /// The call may end here, at the stop point that is command `operand`.
    MayStop,
  };

  Op op = Submit;
  uint64_t operand = 0;
  size_t target = 0;
};

struct Script {
  std::vector<Submission> submissions;
  std::vector<Instruction> instructions;
};

struct ScriptOptions {
  uint64_t maxSubmissionWork = 0;
  /// The host cannot map the arena.
  bool stagesPredicates = false;
  bool poison = false;
  /// Tells the uploads that are not needed. It may be empty.
  std::function<bool(const format::Upload &)> isReplaced = {};
};

/// When and where a dispatch or a copy is.
struct Step {
  uint32_t number = 0;
  std::string_view location;
};

/// None for any other command.
std::optional<Step> getStep(const format::Command &command);

/// Its size does not grow with any count of trips.
Script writeScript(const format::Program &program, const format::Entry &entry,
                   const ScriptOptions &options);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_SCRIPT_H
