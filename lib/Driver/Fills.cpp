//===- Fills.cpp - Made-up operands that suit a kernel --------------------===//
// Floats do not change how long a kernel takes, but integers do: an extent ends
// its work, a position hides keys, and indices decide what a gather finds in
// the cache. So each integer operand is followed to what it does, and is given
// the values for which the kernel has the most to do.
//===----------------------------------------------------------------------===//

#include "Fills.h"

#include "mlir/IR/Matchers.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/SizeAttributes.h"
#include "snug/Format/Sizes.h"

using namespace mlir;
using namespace snug;
using tuning::Fill;

namespace {
/// What a kernel does with the integers that come from some of its operands.
class IntegerUses {
public:
  void follow(Value operand) {
    SmallVector<Value> pending = {operand};
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      Type type = getElementTypeOrSelf(value);
      if (type.isIntOrIndex() && !type.isInteger(1) &&
          seen.insert(value).second)
        for (OpOperand &use : value.getUses())
          llvm::append_range(pending, visit(use));
    }
  }

  /// The shortest dimension that they index; 0 if none.
  int64_t indexedExtent = 0;
  bool arePositions = false;
  bool arePacked = false;

private:
  void noteIndex(Value tensor, uint64_t dim) {
    int64_t extent = cast<ShapedType>(tensor.getType()).getDimSize(dim);
    indexedExtent = indexedExtent ? std::min(indexedExtent, extent) : extent;
  }

  /// Gives the values that the use passes its integers on to.
  SmallVector<Value> visit(OpOperand &use) {
    Operation *op = use.getOwner();
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      return {generic.getMatchingBlockArgument(&use)};
    if (op->hasTrait<OpTrait::IsTerminator>())
      return SmallVector<Value>(op->getParentOp()->getResults());
    if (auto extract = dyn_cast<tensor::ExtractOp>(op);
        extract && use.getOperandNumber() != 0) {
      noteIndex(extract.getTensor(), use.getOperandNumber() - 1);
      return {};
    }
    if (auto scatter = dyn_cast<ApplyUpdatesOp>(op);
        scatter && &use == &scatter.getIndicesMutable()) {
      noteIndex(scatter.getDestination(), scatter.getAxis());
      return {};
    }
    // A flag, or the sign of an index, is compared with a constant.
    arePositions |=
        isa<LimitOp>(op) || (isa<arith::CmpIOp>(op) &&
                             llvm::none_of(op->getOperands(), [](Value side) {
                               return matchPattern(side, m_Constant());
                             }));
    arePacked |= isa<arith::ShRUIOp, arith::ShRSIOp, arith::AndIOp,
                     arith::XOrIOp, arith::BitcastOp>(op) ||
                 isSweep(op);
    return SmallVector<Value>(op->getResults());
  }

  DenseSet<Value> seen;
};
} // namespace

static int64_t findLongestDimension(KernelOp kernel) {
  int64_t longest = 1;
  auto note = [&](TypeRange types) {
    for (Type type : types)
      if (auto tensor = dyn_cast<RankedTensorType>(type))
        for (int64_t extent : tensor.getShape())
          longest = std::max(longest, extent);
  };
  kernel.walk([&](Operation *op) { note(op->getOperandTypes()); });
  return longest;
}

/// If `window` shows the run-time sizes of its entry point: all at their
/// bounds, as the launcher would write them.
static std::vector<int64_t> findSizesAtBounds(const Window &window) {
  auto *use = llvm::find_singleton<OpOperand>(
      window.root.getUses(), [](OpOperand &use, bool) {
        return isa<ReceiveOp>(use.getOwner()) ? &use : nullptr;
      });
  ArrayAttr signature = use ? attr::signature.get(use->getOwner()) : nullptr;
  if (!signature || use->getOperandNumber() >= signature.size() ||
      !getHeldSizes(cast<DictionaryAttr>(signature[use->getOperandNumber()])))
    return {};
  format::Entry entry;
  std::vector<format::SizeValue> values;
  for (auto size :
       attr::sizes.get(use->getOwner()->getParentOp()).getAsRange<SizeAttr>()) {
    entry.sizes.push_back(convertToSize(size));
    values.emplace_back(entry.sizes.back().upper);
  }
  if (!format::evaluateSizes(entry, values).ok())
    return {};
  std::vector<int64_t> words;
  for (format::SizeValue value :
       llvm::drop_begin(values, window.offsetBytes / sizeof(int32_t)))
    words.push_back(format::toSizeWord(value));
  return words;
}

static Fill chooseFill(KernelOp kernel, const Window &window,
                       ArrayRef<Value> arguments) {
  if (arguments.empty())
    return {Fill::Kind::Dirty};
  Type type = getElementTypeOrSelf(arguments.front());
  if (type.isFloat())
    return {Fill::Kind::Random};
  if (type.isInteger(1))
    return {Fill::Kind::Flags};
  if (std::vector<int64_t> sizes = findSizesAtBounds(window); !sizes.empty())
    return {Fill::Kind::Numbers, sizes};

  IntegerUses uses;
  for (Value argument : arguments)
    uses.follow(argument);
  if (uses.arePositions)
    return {Fill::Kind::Numbers,
            {uses.indexedExtent ? uses.indexedExtent - 1
                                : findLongestDimension(kernel)}};
  if (uses.indexedExtent && !uses.arePacked)
    return {Fill::Kind::Indices, {uses.indexedExtent}};
  // Wide integers that are none of these are masks and counts.
  return {uses.arePacked || getElementBytes(type) < 4 ? Fill::Kind::Random
                                                      : Fill::Kind::Flags};
}

bool snug::takesMadeUpOperands(KernelOp kernel) {
  auto needsRealOperands = [](Operation *op) {
    return TypeSwitch<Operation *, bool>(op)
        .Case([](SortRunsOp sort) { return sort.getWays() || sort.getAmong(); })
        .Case([](ApplyUpdatesOp scatter) { return scatter.isSorted(); })
        .Case([](scf::ForOp loop) { return !loop.getStaticTripCount(); })
        .Default(llvm::IsaPred<scf::WhileOp>);
  };
  return !kernel
              .walk([&](Operation *op) {
                return needsRealOperands(op) ? WalkResult::interrupt()
                                             : WalkResult::advance();
              })
              .wasInterrupted();
}

std::vector<Fill> snug::chooseFills(KernelOp kernel, ArrayRef<Window> windows) {
  std::vector<Fill> fills;
  for (auto [binding, window] : llvm::enumerate(windows)) {
    SmallVector<Value> arguments;
    for (BlockArgument argument : kernel.getBody().getArguments())
      if (size_t(kernel.getBindings()[argument.getArgNumber()]) == binding)
        arguments.push_back(argument);
    fills.push_back(chooseFill(kernel, window, arguments));
  }
  return fills;
}
