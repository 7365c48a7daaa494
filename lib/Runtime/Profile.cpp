//===- Profile.cpp - The time of each dispatch and upload -----------------===//
// A timestamp only waits for earlier commands, so a barrier follows it to keep
// later ones from starting. Dispatches that could overlap then run one by one.
//===----------------------------------------------------------------------===//

#include "Profile.h"

#include "snug/Support/Try.h"

#include <algorithm>

namespace snug::runtime {
namespace {

uint32_t countTimestamps(const Submission &submission) {
  return 2 * std::ranges::count_if(submission, [](const Action &each) {
           return std::holds_alternative<action::Launch>(each);
         });
}

} // namespace

Result<Profile> Profile::create(const Context &context,
                                const format::Entry &entry,
                                const Script &script) {
  uint32_t bits = context.getTimestampBits();
  if (bits == 0)
    return Error{"cannot profile: the queue of " + context.getTarget().name +
                     " has no timestamps",
                 ErrorKind::Unsupported};
  Profile profile(context);
  profile.tickMask = ~uint64_t{0} >> (64 - bits);
  for (size_t command = 0; command < entry.commands.size(); ++command)
    if (getStep(entry.commands[command]))
      profile.timings.push_back({command});

  VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                             .queryType = VK_QUERY_TYPE_TIMESTAMP,
                             .queryCount = 1};
  for (const Submission &submission : script.submissions)
    info.queryCount = std::max(info.queryCount, countTimestamps(submission));
  profile.ticks.resize(info.queryCount);
  SNUG_TRY_LET(queries, SNUG_VK_CREATE(context, QueryPool, info));
  profile.queries = std::move(queries);
  return profile;
}

void Profile::recordStart(VkCommandBuffer commands) {
  context->vk.vkCmdResetQueryPool(commands, queries.get(), 0, ticks.size());
  recordedCount = 0;
}

void Profile::recordTimestamp(VkCommandBuffer commands) {
  constexpr VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  context->vk.vkCmdWriteTimestamp(commands,
                                  VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                  queries.get(), recordedCount++);
  context->vk.vkCmdPipelineBarrier(commands, all, all, 0, 0, nullptr, 0,
                                   nullptr, 0, nullptr);
}

void Profile::clear() {
  for (Timing &timing : timings)
    timing = {timing.command};
}

Status Profile::collect(const Submission &submission) {
  uint32_t count = countTimestamps(submission);
  if (count == 0)
    return {};
  SNUG_TRY(SNUG_VK_CALL(
      context->vk, vkGetQueryPoolResults, context->getDevice(), queries.get(),
      0, count, count * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
      VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
  double tickNanoseconds = context->getProperties().limits.timestampPeriod;
  const uint64_t *pair = ticks.data();
  for (const Action &each : submission) {
    if (const auto *launch = std::get_if<action::Launch>(&each)) {
      bool isFirstPiece = launch->piece.first == Piece().first;
      add(launch->command, isFirstPiece,
          static_cast<double>((pair[1] - pair[0]) & tickMask) *
              tickNanoseconds);
      pair += 2;
    }
  }
  return {};
}

void Profile::add(size_t command, uint64_t runCount, double nanoseconds) {
  Timing &timing =
      *std::ranges::lower_bound(timings, command, {}, &Timing::command);
  timing.runCount += runCount;
  timing.nanoseconds += nanoseconds;
}

} // namespace snug::runtime
