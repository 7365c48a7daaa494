//===- RecordedEntry.cpp - An entry point, ready to run -------------------===//
// Submissions are recorded ahead, so a call only submits, uploads and waits.
//===----------------------------------------------------------------------===//

#include "RecordedEntry.h"

#include "Uploads.h"
#include "snug/Support/Try.h"

#include <chrono>

namespace snug::runtime {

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
  SNUG_TRY_LET(buffers,
               recordScript(recorded.script, entry, resources, recorded.pool,
                            recorded.descriptors.get(),
                            recorded.profile ? &*recorded.profile : nullptr));
  recorded.commandBuffers = std::move(buffers);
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
