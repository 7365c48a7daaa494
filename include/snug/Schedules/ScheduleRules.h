//===- ScheduleRules.h - All that passes know of a schedule -----*- C++ -*-===//
// A schedule says which elements each invocation of a kernel computes. Passes
// ask these rules, and name no schedule but `elementwise`, which runs any body.
//===----------------------------------------------------------------------===//

#ifndef SNUG_SCHEDULES_SCHEDULERULES_H
#define SNUG_SCHEDULES_SCHEDULERULES_H

#include "snug/Analysis/Index/Reductions.h"
#include "snug/Analysis/Index/RowMap.h"
#include "snug/Schedules/Config.h"

namespace snug {

struct KernelContext;

/// How well a schedule suits a reduction. The best one takes it.
enum class Fit : uint8_t { None, Fallback, General, Tiled, Special };

/// What may join a reduction in one dispatch.
struct FusionRules {
  /// Of those that the schedule would each take by themselves.
  unsigned maxReductions = 1;
  /// A consumer may give an element for each term of a sum, and not just one.
  bool storesRows = false;
  /// Each operand is read again for each tile, so only free work joins a load.
  bool isTiled = false;
  /// Cheap work joins a load, even if that repeats it.
  bool repeatsCheapWork = false;
  /// A shorter reduction, with one element to store, is left to `elementwise`.
  int64_t minLoneLength = 0;
};

struct ConfigCandidate {
  Config config;
  /// Estimated time; comparable among the candidates of one kernel alone.
  double cost = 0;
  /// Of the process, that the driver keeps for the code, where that is known.
  double driverBytes = 0;
};

class ScheduleRules {
public:
  virtual ~ScheduleRules() = default;

  // What it matches.

  virtual Fit rate(mlir::linalg::GenericOp reduction,
                   const Target &target) const {
    return Fit::None;
  }
  /// The ops up to `reduction`, in order, if the schedule takes several as one.
  /// Such claims come before all other fusion.
  virtual llvm::SetVector<mlir::Operation *>
  claim(mlir::linalg::GenericOp reduction, const Target &target) const {
    return {};
  }
  /// Whether it is the schedule of this sweep, which ends a body.
  virtual bool takes(mlir::Operation *sweep) const { return false; }
  virtual FusionRules getFusionRules() const { return {}; }
  /// Whether it can compute all that a formed body yields.
  virtual bool suits(mlir::Block &body, const Target &target) const = 0;

  // Its limits.

  /// The most terms that one dispatch can reduce to one element.
  virtual int64_t getMaxReductionLength(const Target &target) const {
    return maxSerialIterations;
  }

  // Its in-place rule.

  /// A result may overwrite an input that is read only for the element that
  /// takes its place. With these rows, a row's reductions may also read all of
  /// that row: they end before any of it is stored.
  virtual std::optional<RowMap> findSharedRows(mlir::Block &body) const {
    return std::nullopt;
  }

  // Its configurations, and its code.

  /// At least one, for a body that it suits. `rankConfigs` chooses among them.
  virtual llvm::SmallVector<ConfigCandidate>
  listConfigs(KernelOp kernel, const Target &target) const = 0;
  /// Must be right for any values within the ranges that it reads them with.
  /// The caller checks the launch against the target's limits.
  virtual void build(KernelContext &kernel, ConfigReader &config) const = 0;
};

/// `lib/Schedules/<Name>Schedule.cpp` defines `get<Name>Rules`.
#define SNUG_SCHEDULE(Name) const ScheduleRules &get##Name##Rules();
#include "snug/Schedules/Schedules.inc"
#undef SNUG_SCHEDULE

const ScheduleRules &getRules(Schedule schedule);

/// The schedule of a dispatch whose first reduction is `op`.
Schedule chooseSchedule(mlir::linalg::GenericOp op, const Target &target);

Schedule findSweepSchedule(mlir::Operation *sweep);

struct Claim {
  Schedule schedule;
  llvm::SetVector<mlir::Operation *> ops;
};

std::optional<Claim> findClaim(mlir::linalg::GenericOp reduction,
                               const Target &target);

/// Gives a strip of a dispatch the schedule that its new shape calls for.
/// Returns whether there is one.
bool rescheduleStrip(DispatchOp strip);

} // namespace snug

#endif // SNUG_SCHEDULES_SCHEDULERULES_H
