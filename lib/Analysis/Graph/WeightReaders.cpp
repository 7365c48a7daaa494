//===- WeightReaders.cpp - How the kernels read each constant -------------===//
// Follows each load through the views of it to the ops that run on the device.
// A reduction's index is traced back through those views, which tells the
// weight's output channels whatever transposes and broadcasts lie between.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Graph/WeightReaders.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/FromConstants.h"
#include "snug/Analysis/Index/Reductions.h"

using namespace mlir;
using namespace snug;

static bool isLong(int64_t extent) { return extent > 1; }

static SmallVector<unsigned> getRowDims(ArrayRef<int64_t> shape) {
  return llvm::to_vector(
      llvm::seq<unsigned>(llvm::find_if(shape, isLong) - shape.begin() + 1));
}

/// The dimensions of the weight at the start of `path` that move with the
/// output of the reduction at its end; its rows where that cannot be told.
static SmallVector<unsigned> findChannelDims(ArrayRef<OpOperand *> path) {
  IndexPool pool;
  std::optional<Index> index =
      addVariables(pool, getShape(getUsedResult(path.back()->getOwner())));
  for (OpOperand *use : llvm::reverse(path)) {
    if (!index)
      break;
    auto op = dyn_cast<linalg::GenericOp>(use->getOwner());
    index = op ? applyMap(op.getMatchingIndexingMap(use),
                          LoopNest(getUsedResult(op)).getLoops(*index))
               : getViewSourceIndex(use->getOwner(), *index);
  }
  ArrayRef<int64_t> shape = getShape(path.front()->get());
  SmallVector<unsigned> dims;
  for (unsigned dim = 0; index && dim < shape.size(); ++dim)
    if (!(*index)[dim].isConstant())
      dims.push_back(dim);
  bool isTold =
      !dims.empty() && llvm::count_if(shape, isLong) > std::ssize(dims);
  return isTold ? dims : getRowDims(shape);
}

namespace {
class ReaderFinder {
public:
  explicit ReaderFinder(ModuleOp module) {
    for (Block *body : getBodies(module))
      addValuesFromConstants(*body, fromConstants);
  }

  void add(Value weight, WeightReaders &readers) {
    readers.values.push_back(weight);
    seen.clear();
    follow(weight, readers);
  }

private:
  bool isView(Operation *op) const {
    return op->getNumResults() == 1 &&
           fromConstants.contains(op->getResult(0)) &&
           isa<linalg::GenericOp, tensor::CollapseShapeOp,
               tensor::ExpandShapeOp, tensor::ExtractSliceOp, tensor::PadOp>(
               op) &&
           !isReduction(op);
  }

  void follow(Value value, WeightReaders &readers) {
    if (!seen.insert(value).second)
      return;
    for (OpOperand &use : value.getUses()) {
      path.push_back(&use);
      if (isView(use.getOwner()))
        follow(use.getOwner()->getResult(0), readers);
      else
        addReader(use, readers);
      path.pop_back();
    }
  }

  void addReader(OpOperand &use, WeightReaders &readers) {
    Operation *op = use.getOwner();
    readers.ops.insert(
        use.get().getParentRegion()->findAncestorOpInRegion(*op));
    auto generic = dyn_cast<linalg::GenericOp>(op);
    // A gather overrules a sum, so that a row and its scales can be taken
    // alone.
    if (isa<tensor::ExtractOp, tensor::ExtractSliceOp>(op))
      readers.channelDims = getRowDims(getShape(path.front()->get()));
    else if (isa<DequantizeOp>(op))
      readers.isQuantizationParameter = true;
    else if (!generic || !generic.hasPureTensorSemantics())
      readers.isNeededWhole = true;
    else if (readers.channelDims.empty() && isReduction(op) &&
             generic.isDpsInput(&use))
      readers.channelDims = findChannelDims(path);
  }

  DenseSet<Value> fromConstants, seen;
  /// The uses from the load to the value being followed.
  SmallVector<OpOperand *> path;
};
} // namespace

llvm::MapVector<StringRef, WeightReaders>
snug::findWeightReaders(ModuleOp module) {
  ReaderFinder finder(module);
  llvm::MapVector<StringRef, WeightReaders> readers;
  for (auto function : module.getOps<func::FuncOp>())
    function.walk([&](LoadOp load) {
      if (isConstantLoad(load) && isa<TensorType>(load.getType()) &&
          llvm::count_if(getShape(load), isLong) >= 2)
        finder.add(load, readers[load.getSymbol()]);
    });
  return readers;
}

std::vector<WeightReaders>
snug::findWeightReaders(ModuleOp module, ArrayRef<SmallVector<Value>> weights) {
  ReaderFinder finder(module);
  std::vector<WeightReaders> all(weights.size());
  for (auto [values, readers] : llvm::zip_equal(weights, all))
    for (Value value : values)
      finder.add(value, readers);
  return all;
}
