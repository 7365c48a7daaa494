//===- ScheduleRules.cpp - Choose among the schedules ---------------------===//

#include "snug/Schedules/ScheduleRules.h"

#include "snug/Dialect/TargetAttribute.h"

using namespace mlir;
using namespace snug;

constexpr Schedule allSchedules[] = {
#define SNUG_SCHEDULE(Name) Schedule::Name,
#include "snug/Schedules/Schedules.inc"
#undef SNUG_SCHEDULE
};

const ScheduleRules &snug::getRules(Schedule schedule) {
  switch (schedule) {
#define SNUG_SCHEDULE(Name)                                                    \
  case Schedule::Name:                                                         \
    return get##Name##Rules();
#include "snug/Schedules/Schedules.inc"
#undef SNUG_SCHEDULE
  case Schedule::Upload: // Its body says what to copy.
    break;
  }
  return getElementwiseRules();
}

Schedule snug::chooseSchedule(linalg::GenericOp op, const Target &target) {
  if (target.tiling == Tiling::None)
    return Schedule::Elementwise;
  std::pair best(Fit::None, Schedule::Elementwise);
  for (Schedule schedule : allSchedules)
    if (Fit fit = getRules(schedule).rate(op, target); fit > best.first)
      best = {fit, schedule};
  return best.second;
}

Schedule snug::findSweepSchedule(Operation *sweep) {
  return *llvm::find_if(allSchedules, [&](Schedule schedule) {
    return getRules(schedule).takes(sweep);
  });
}

std::optional<Claim> snug::findClaim(linalg::GenericOp reduction,
                                     const Target &target) {
  if (target.tiling == Tiling::None)
    return std::nullopt;
  for (Schedule schedule : allSchedules)
    if (Claim claim{schedule, getRules(schedule).claim(reduction, target)};
        !claim.ops.empty())
      return claim;
  return std::nullopt;
}

bool snug::rescheduleStrip(DispatchOp strip) {
  Target target = getTarget(strip);
  Block &body = strip.getBody().front();
  SmallVector<linalg::GenericOp> reductions = getReductions(body);
  if (getRules(strip.getSchedule()).getFusionRules().isTiled &&
      !reductions.empty())
    strip.setSchedule(chooseSchedule(reductions.front(), target));
  return getRules(strip.getSchedule()).suits(body, target);
}
