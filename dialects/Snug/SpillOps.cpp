//===- SpillOps.cpp - Spilled tensors and their copies --------------------===//

#include "OpHelpers.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace snug;

LogicalResult SpilledOp::verify() {
  std::optional<uint64_t> sizeBytes = getSizeBytes(getTensorType());
  if (!sizeBytes || *sizeBytes + getOffset() > INT64_MAX) // R1
    return emitOpError("ends past byte 2^63");
  return success();
}

static std::optional<uint64_t> findTripCount(Operation *parent) {
  if (auto loop = dyn_cast<LoopOp>(parent))
    return loop.getCount();
  auto loop = dyn_cast<scf::ForOp>(parent);
  std::optional<APInt> count = loop ? loop.getStaticTripCount() : std::nullopt;
  return count ? std::optional(count->getLimitedValue()) : std::nullopt;
}

template <typename Op>
static LogicalResult verifyBox(Op op, SymbolTableCollection &symbolTable) {
  auto spilled =
      symbolTable.lookupNearestSymbolFrom<SpilledOp>(op, op.getSymbolAttr());
  auto part = cast<ShapedType>(op.getPart().getType());
  if (!spilled) // R1
    return op.emitOpError() << op.getSymbolAttr() << " is not a snug.spilled";
  RankedTensorType whole = spilled.getTensorType();
  SmallVector<int64_t> steps(
      op.getSteps().value_or(SmallVector<int64_t>(whole.getRank())));
  if (whole.getElementType() != part.getElementType() ||
      !llvm::all_equal({whole.getRank(), part.getRank(), std::ssize(steps),
                        std::ssize(op.getOffsets())})) // R1
    return op.emitOpError("needs a box with the rank and the element type of ")
           << whole;
  std::optional<uint64_t> trips =
      op.getSteps() ? findTripCount(op->getParentOp()) : 1;
  if (!trips) // R2
    return op.emitOpError("has steps, but is not in a loop with a count");
  auto lastTrip = int64_t(std::clamp<uint64_t>(*trips, 1, INT64_MAX) - 1);
  for (auto [first, step, size, extent] : llvm::zip_equal(
           op.getOffsets(), steps, part.getShape(), whole.getShape())) {
    int64_t last = 0;
    if (llvm::MulOverflow(step, lastTrip, last) ||
        llvm::AddOverflow(last, first, last) || size == 0 ||
        std::min(first, last) < 0 ||
        std::max(first, last) > extent - size) // R3
      return op.emitOpError("has a box that is empty, or leaves ") << whole;
  }
  return success();
}

LogicalResult SpillOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyBox(*this, symbolTable);
}

LogicalResult FetchOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyBox(*this, symbolTable);
}

void SpillOp::getEffects(EffectList &effects) {
  effects.emplace_back(MemoryEffects::Write::get());
  if (isa<MemRefType>(getPart().getType()))
    effects.emplace_back(MemoryEffects::Read::get(), &getPartMutable());
}

void FetchOp::getEffects(EffectList &effects) {
  effects.emplace_back(MemoryEffects::Read::get());
  if (isa<MemRefType>(getPart().getType()))
    effects.emplace_back(MemoryEffects::Write::get(), &getPartMutable());
}
