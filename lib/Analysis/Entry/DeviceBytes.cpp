//===- DeviceBytes.cpp - The device memory of a planned module ------------===//
// Builds the table that lib/Emit would, without bytes or kernels, and counts it
// by the launcher's own rules.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/DeviceBytes.h"

#include "snug/Analysis/Entry/EntryTable.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/DeviceBytes.h"

using namespace mlir;
using namespace snug;

FailureOr<uint64_t> snug::computeDeviceBytes(ModuleOp planned) {
  Target target = getTarget(planned);
  format::Program table = startTable(target);
  DenseMap<Attribute, format::Range> places;
  for (auto state : planned.getOps<StateOp>())
    places[state.getSymNameAttr()] = reserveState(state, target, table);

  auto getPlace = [&](LoadOp load) -> FailureOr<format::Range> {
    auto [known, isNew] = places.try_emplace(load.getSymbolAttr().getAttr());
    format::Range &place = known->second;
    if (isNew) {
      place = format::reserveRange(
          table, format::BlockKind::Constants,
          *getSizeBytes(cast<ShapedType>(load.getType())), target);
      table.constants.push_back({.stored = {.sizeBytes = place.sizeBytes},
                                 .block = place.block,
                                 .offsetBytes = place.offsetBytes});
    }
    return place;
  };
  auto skipStreamed = [](LoadOp) -> FailureOr<uint32_t> { return 0U; };
  auto skipKernel = [](DispatchOp, format::Dispatch &) { return success(); };
  if (failed(addEntries(planned, {getPlace, skipStreamed, skipKernel}, table)))
    return failure();
  return format::getDeviceBytes(table, target);
}
