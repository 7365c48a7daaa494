//===- EntryPlan.cpp - A planned entry point, as plain data ---------------===//
// The IR is the only record of a plan, so a report cannot disagree with the
// program that is written.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/EntryPlan.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/Snug.h"
#include "snug/Dialect/StaticLayout.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Planner/Planner.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

static MemRefType getType(Value memref) {
  return cast<MemRefType>(memref.getType());
}

uint64_t snug::getArenaOffsetBytes(Value memref) {
  auto view = cast<memref::ViewOp>(getRootBuffer(memref).getDefiningOp());
  MemRefType type = getType(memref);
  return *getConstantIntValue(view.getByteShift()) +
         getStaticLayout(type)->offset * getElementBytes(type.getElementType());
}

static bool coversRoot(Value memref) {
  return getType(memref).getNumElements() ==
         getType(getRootBuffer(memref)).getNumElements();
}

static bool coverSameElements(Value left, Value right) {
  return getArenaOffsetBytes(left) == getArenaOffsetBytes(right) &&
         getType(left).getNumElements() == getType(right).getNumElements();
}

namespace {

/// A tensor that lives in a buffer.
struct Tenant {
  enum class Kind { Input, Computed, Result };

  Kind kind;
  std::string name;
  Value memref;
  Location location;
};

/// Finds the tensors in each buffer of an entry point, and names them.
class Tenancy {
public:
  explicit Tenancy(ArrayRef<Operation *> steps) {
    auto deliver = cast<DeliverOp>(steps.back());
    // Claimed first, so that a name from the model cannot take them.
    SmallVector<std::string> resultNames;
    for (size_t index : llvm::seq(deliver.getValues().size()))
      resultNames.push_back(claim(llvm::formatv("result_{0}", index)));

    SmallVector<std::pair<std::string, Value>> exposed;
    for (auto expose : deliver->getBlock()->getOps<ExposeOp>())
      exposed.emplace_back(claim(expose.getLabel().str()), expose.getValue());
    for (auto [index, input] : llvm::enumerate(steps.front()->getOperands()))
      add({Tenant::Kind::Input, claim(llvm::formatv("input_{0}", index)), input,
           input.getLoc()});
    for (auto [step, op] : llvm::enumerate(steps)) {
      if (auto dispatch = dyn_cast<DispatchOp>(op))
        for (Value output : dispatch.getOutputs())
          addComputed(output, op->getLoc(),
                      stringifySchedule(dispatch.getSchedule()), step);
      else if (auto upload = dyn_cast<UploadOp>(op))
        addComputed(upload.getDestination(), op->getLoc(), "upload", step);
      else if (auto fetch = dyn_cast<FetchOp>(op))
        addComputed(fetch.getPart(), op->getLoc(), "fetch", step);
    }
    for (const auto &[name, value] : exposed)
      addResult(name, value);
    for (auto [name, result] : llvm::zip(resultNames, deliver.getValues()))
      addResult(name, result);
  }

  /// Fills in the name, the location and the aliases of the buffer `root`.
  void describe(Value root, PlannedBuffer &buffer) {
    SmallVector<Tenant> &inside = tenants[root];
    auto findWhole = [&](Tenant::Kind kind) {
      return llvm::find_if(inside, [&](const Tenant &tenant) {
        return tenant.kind == kind && coversRoot(tenant.memref);
      });
    };
    Tenant *owner = findWhole(Tenant::Kind::Input);
    if (owner == inside.end())
      owner = findWhole(Tenant::Kind::Result);
    if (owner == inside.end())
      owner = findWhole(Tenant::Kind::Computed);

    if (owner == inside.end()) {
      buffer.name = makeName(root.getLoc(), inside.empty() ? "empty" : "concat",
                             buffer.lower);
      buffer.location = formatLocation(root.getLoc());
    } else {
      buffer.name = owner->name;
      buffer.location = formatLocation(owner->location);
    }
    for (const Tenant &tenant : inside)
      if (&tenant != owner)
        buffer.aliases.push_back(tenant.name);
  }

private:
  std::string claim(const std::string &wanted) {
    std::string name = wanted;
    while (!taken.insert(name).second)
      name = llvm::formatv("{0}_{1}", wanted, ++clashes[wanted]);
    return name;
  }

  std::string makeName(Location location, StringRef kind, size_t step) {
    auto named = location->findInstanceOf<NameLoc>();
    if (named && !named.getName().empty())
      return claim(named.getName().str());
    return claim(llvm::formatv("{0}_{1}", kind, step));
  }

  void add(const Tenant &tenant) {
    tenants[getRootBuffer(tenant.memref)].push_back(tenant);
  }

  void addComputed(Value memref, Location location, StringRef kind,
                   size_t step) {
    add({Tenant::Kind::Computed, makeName(location, kind, step), memref,
         location});
  }

  /// A result that is just what the last dispatch wrote is that same tensor.
  void addResult(const std::string &name, Value memref) {
    Value root = getRootBuffer(memref);
    if (!root.getDefiningOp<memref::ViewOp>())
      return;
    SmallVector<Tenant> &inside = tenants[root];
    if (!inside.empty() && inside.back().kind == Tenant::Kind::Computed &&
        coverSameElements(inside.back().memref, memref)) {
      inside.back().kind = Tenant::Kind::Result;
      inside.back().name = name;
      return;
    }
    add({Tenant::Kind::Result, name, memref, memref.getLoc()});
  }

  DenseMap<Value, SmallVector<Tenant>> tenants;
  llvm::StringSet<> taken;
  llvm::StringMap<unsigned> clashes;
};

} // namespace

FailureOr<EntryPlan> snug::readEntryPlan(func::FuncOp entry) {
  FailureOr<EntryLiveness> liveness = computeEntryLiveness(entry);
  if (failed(liveness))
    return failure();
  FailureOr<Value> arena = findArena(entry, *liveness);
  if (failed(arena))
    return failure();

  EntryPlan plan;
  plan.name = entry.getName();
  plan.arenaBytes = getType(*arena).getNumElements();
  plan.dispatchCount =
      llvm::count_if(liveness->steps, llvm::IsaPred<DispatchOp>);

  uint64_t alignmentBytes = getTarget(entry).alignmentBytes;
  Tenancy tenancy(liveness->steps);
  std::vector<planner::Buffer> ranges;
  for (auto [root, steps] : liveness->buffers) {
    PlannedBuffer &buffer = plan.buffers.emplace_back();
    buffer.lower = steps.lower;
    buffer.upper = steps.upper;
    buffer.sizeBytes =
        llvm::alignTo(*getSizeBytes(getType(root)), alignmentBytes);
    buffer.offsetBytes = getArenaOffsetBytes(root);
    tenancy.describe(root, buffer);
    ranges.push_back({buffer.lower, buffer.upper, buffer.sizeBytes});

    bool overflowed = false;
    plan.noReuseBytes =
        llvm::SaturatingAdd(plan.noReuseBytes, buffer.sizeBytes, &overflowed);
    if (overflowed)
      return entry.emitError("the buffers take 2^64 bytes or more in all");
  }

  Result<uint64_t> lowerBound = planner::computeLowerBound(ranges);
  if (!lowerBound.ok())
    return entry.emitError(lowerBound.error().message);
  plan.lowerBoundBytes = *lowerBound;
  plan.optimal = plan.arenaBytes == plan.lowerBoundBytes ||
                 attr::optimal.isOn(arena->getDefiningOp());
  return plan;
}
