//===- GroupReductions.cpp - Fuse consumers into a reduction --------------===//
// Takes a reduction's consumers in program order for as long as each needs only
// one row of it, and ends the group at the last point where a single value is
// still needed outside. That finds bias, batch norm, residual and activation
// after a contraction, and a whole softmax or norm after its first reduction.
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/RowMap.h"
#include "snug/Schedules/ScheduleRules.h"

using namespace mlir;
using namespace snug;

static int64_t getReductionLength(Operation *op) {
  LoopNest nest(getUsedResult(op));
  return nest.countIterations(nest.serial);
}

namespace {
class GroupGrower {
public:
  GroupGrower(linalg::GenericOp first, FreeOps &freeOps, const Target &target,
              const DenseSet<Operation *> &taken)
      : first(first), freeOps(freeOps), target(target), taken(taken),
        rows(first) {
    group.schedule = chooseSchedule(first, target);
  }

  /// Starts from the whole of `claim`, whose last op is the first here.
  void take(const Claim &claim) {
    group.schedule = claim.schedule;
    group.ops = claim.ops;
    for (Operation *op : claim.ops)
      addSources(op);
  }

  FusionGroup grow() {
    add(first);
    FusionGroup best = group;
    while (Operation *op = findNextUser()) {
      if (!admit(op))
        break;
      add(op);
      if (group.sources.size() < target.maxBindings && isWorthStoring(op) &&
          !hasOtherResults())
        best = group;
    }
    if (llvm::count_if(best.ops, isReduction) == 1 &&
        rows.getColumnCount(best.result) == 1 &&
        getReductionLength(first) <
            getRules(best.schedule).getFusionRules().minLoneLength)
      best.schedule = Schedule::Elementwise;
    return best;
  }

private:
  void addSources(Operation *op) {
    for (Value used : getUsedValues(op))
      if (!group.ops.contains(used.getDefiningOp()))
        group.sources.insert_range(freeOps.getSources(used));
  }

  void add(Operation *op) {
    addSources(op);
    group.ops.insert(op);
    group.result = getUsedResult(op);
    for (Operation *user : group.result.getUsers())
      outsideUses.emplace_back(op->getBlock()->findAncestorOpInBlock(*user),
                               group.result);
    llvm::erase_if(outsideUses, [&](auto &use) { return use.first == op; });
  }

  Operation *findNextUser() const {
    Operation *next = nullptr;
    for (auto [user, value] : outsideUses)
      if (!next || user->isBeforeInBlock(next))
        next = user;
    return next;
  }

  bool hasOtherResults() const {
    return llvm::any_of(outsideUses,
                        [&](auto &use) { return use.second != group.result; });
  }

  bool admit(Operation *op) {
    FusionRules rules = getRules(group.schedule).getFusionRules();
    if (taken.contains(op) || group.ops.size() >= maxFusedOps)
      return false;
    if (isReduction(op) &&
        (llvm::count_if(group.ops, isReduction) >= rules.maxReductions ||
         chooseSchedule(cast<linalg::GenericOp>(op), target) != group.schedule))
      return false;
    return rows.extend(op) &&
           rows.getColumnCount(getUsedResult(op)) <=
               (rules.storesRows ? getReductionLength(first) : 1);
  }

  /// A free op is left to its readers' loads, unless it makes the tensor
  /// smaller or would need a dispatch of its own.
  bool isWorthStoring(Operation *op) {
    if (!freeOps.contains(op) ||
        llvm::any_of(op->getUsers(), [](Operation *user) {
          return user->getNumResults() == 0 || isControlFlow(user);
        }))
      return true;
    return getElementBytes(getElementTypeOrSelf(op->getResult(0))) <
           getElementBytes(getElementTypeOrSelf(op->getOperand(0)));
  }

  linalg::GenericOp first;
  FreeOps &freeOps;
  const Target &target;
  const DenseSet<Operation *> &taken;
  RowMap rows;
  FusionGroup group;
  SmallVector<std::pair<Operation *, Value>> outsideUses;
};
} // namespace

std::vector<FusionGroup> snug::groupReductions(Block &block, FreeOps &freeOps,
                                               const Target &target) {
  // Contractions choose first: what follows one is cheapest in its stores.
  SmallVector<linalg::GenericOp> reductions, others;
  for (linalg::GenericOp op : getReductions(block))
    (getRules(chooseSchedule(op, target)).getFusionRules().isTiled ? reductions
                                                                   : others)
        .push_back(op);
  llvm::append_range(reductions, others);

  std::vector<FusionGroup> groups;
  DenseSet<Operation *> taken;
  std::vector<std::pair<linalg::GenericOp, Claim>> claims;
  for (linalg::GenericOp op : reductions)
    if (std::optional<Claim> claim = findClaim(op, target);
        claim && llvm::none_of(claim->ops, [&](Operation *part) {
          return taken.contains(part);
        })) {
      claims.emplace_back(op, *claim);
      taken.insert_range(claim->ops);
    }
  for (const auto &[op, claim] : claims) {
    GroupGrower grower(op, freeOps, target, taken);
    grower.take(claim);
    groups.push_back(grower.grow());
    taken.insert_range(groups.back().ops);
  }
  for (linalg::GenericOp op : reductions) {
    if (taken.contains(op))
      continue;
    groups.push_back(GroupGrower(op, freeOps, target, taken).grow());
    taken.insert_range(groups.back().ops);
  }
  for (FusionGroup &group : groups)
    freeOps.markStored(group.result);
  return groups;
}
