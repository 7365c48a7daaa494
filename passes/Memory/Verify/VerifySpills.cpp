//===- VerifySpills.cpp - Check the store outside the device --------------===//

#include "Verify.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;
using namespace snug::verify;

namespace {
struct SpilledLife {
  SpilledOp tensor;
  SmallVector<Operation *> copies;
  /// Positions in the order of the text, both included.
  size_t first = SIZE_MAX, last = 0;

  ByteRange getBytes() {
    auto begin = int64_t(tensor.getOffset());
    return {begin, begin + int64_t(*getSizeBytes(tensor.getTensorType()))};
  }
};
} // namespace

/// The op whose whole duration `copy` needs its tensor for. A loop counts
/// unless the tensor is written anew in each of its trips.
static Operation *findScope(Operation *copy, ArrayRef<Operation *> copies) {
  Operation *scope = copy;
  for (Operation *outer = copy->getParentOp(); !isa<func::FuncOp>(outer);
       outer = outer->getParentOp()) {
    bool isLocal = llvm::all_of(copies, [&](Operation *other) {
      return outer->isAncestor(other) &&
             (other->getParentOp() != outer || !other->getAttr("steps"));
    });
    if (isa<LoopLikeOpInterface>(outer) && !isLocal)
      scope = outer;
  }
  return scope;
}

LogicalResult snug::verify::verifySpills(func::FuncOp entry) {
  SymbolTableCollection symbols;
  llvm::MapVector<Attribute, SpilledLife> lives;
  DenseMap<Operation *, std::pair<size_t, size_t>> positions;
  size_t position = 0;
  entry.walk([&](Operation *op, const WalkStage &stage) {
    auto &[first, last] = positions.try_emplace(op, position, 0).first->second;
    last = position++;
    if (!isa<SpillOp, FetchOp>(op))
      return;
    auto name = op->getAttrOfType<FlatSymbolRefAttr>("symbol");
    lives[name].tensor = symbols.lookupNearestSymbolFrom<SpilledOp>(op, name);
    lives[name].copies.push_back(op);
  });

  SmallVector<SpilledLife *> live;
  for (auto &[name, life] : lives) {
    if (isa<FetchOp>(life.copies.front()))
      return emitError(life.copies.front()->getLoc())
             << name << " is fetched before anything is spilled into it";
    for (Operation *copy : life.copies) {
      auto [first, last] = positions.at(findScope(copy, life.copies));
      life.first = std::min(life.first, first);
      life.last = std::max(life.last, last);
    }
    live.push_back(&life);
  }
  std::ranges::stable_sort(live, {}, &SpilledLife::first);
  for (auto [number, life] : llvm::enumerate(live)) {
    for (SpilledLife *later : llvm::drop_begin(live, number + 1)) {
      if (later->first > life->last)
        break;
      if (!later->getBytes().overlaps(life->getBytes()))
        continue;
      InFlightDiagnostic diagnostic =
          emitError(later->copies.front()->getLoc());
      diagnostic << "@" << later->tensor.getSymName() << " at bytes "
                 << later->getBytes() << " of the spill store overlaps @"
                 << life->tensor.getSymName() << ", which is still live";
      diagnostic.attachNote(life->copies.back()->getLoc()) << "it is used here";
      return diagnostic;
    }
  }
  return success();
}
