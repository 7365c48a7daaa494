//===- SplitConstants.cpp - Store large constants in pieces ---------------===//
// An op that reads a constant past the binding limit is cut along the loop that
// moves through that constant, until each part reads one piece. A part sees its
// piece through a window of the whole constant's shape, so the views in between
// need no rewriting; their index arithmetic knows its ranges, and the window's
// tests fold away. An op that cannot be cut gets a window on several pieces,
// each of which takes a binding.
//===----------------------------------------------------------------------===//

#include "Pieces.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Constants.h"
#include "snug/Transforms/Quantized.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_SPLITCONSTANTSPASS
#include "snug/Passes/Constants.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// The elements that an op may read of each large constant, by its load.
using Reach = llvm::MapVector<Value, ElementRange>;

namespace {

class BodySplitter {
public:
  BodySplitter(Block &body, PieceTable &table) : body(body), table(table) {}

  /// Replaced ops stay until the end, so that no cached value is reused.
  void run() {
    for (auto op : body.getOps<linalg::GenericOp>())
      separateGathers(op, table);
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(body))) {
      if (isView(op) || llvm::none_of(getUsedValues(op), [&](Value used) {
            return viewsLarge(used);
          }))
        continue;
      if (auto generic = dyn_cast<linalg::GenericOp>(op))
        split(generic);
      else
        readThroughWindows(op);
    }
    eraseDeadOps(body);
  }

private:
  /// Whether `op` works on constants alone, in the loads of its readers.
  bool isView(Operation *op) {
    if (auto known = views.find(op); known != views.end())
      return known->second;
    bool found = isConstantLoad(op) ||
                 (op && op->getNumResults() > 0 && !hasStoredResults(op) &&
                  !isReduction(op) && !isAlgorithm(op) &&
                  llvm::all_of(getUsedValues(op), [&](Value used) {
                    return isView(used.getDefiningOp());
                  }));
    return views[op] = found;
  }

  bool viewsLarge(Value value) {
    Operation *op = value.getDefiningOp();
    return isView(op) &&
           llvm::any_of(Subgraph(value, [](Value) { return false; }).ops,
                        [&](Operation *part) { return table.find(part); });
  }

  /// Without an index, any element of `value` may be read.
  void trace(Value value, const std::optional<Index> &index, Reach &reach) {
    if (!viewsLarge(value))
      return;
    Operation *op = value.getDefiningOp();
    if (isa<LoadOp>(op)) {
      ElementRange range{0, countElements(value) - 1};
      if (index) {
        IndexExpr position = linearize(*index, getShape(value));
        range = {std::max(position.getLowest(), range.first),
                 std::min(position.getHighest(), range.last)};
      }
      ElementRange &known = reach.try_emplace(value, range).first->second;
      known = {std::min(known.first, range.first),
               std::max(known.last, range.last)};
    } else if (auto source =
                   index ? getViewSourceIndex(op, *index) : std::nullopt) {
      trace(op->getOperand(0), source, reach);
    } else if (index && isa<linalg::GenericOp>(op)) {
      LoopNest nest(cast<OpResult>(value));
      traceOperands(nest.op, nest.getLoops(*index), reach);
    } else {
      for (Value used : getUsedValues(op))
        trace(used, std::nullopt, reach);
    }
  }

  void traceOperands(linalg::GenericOp op, const Index &loops, Reach &reach) {
    for (OpOperand &operand : op->getOpOperands())
      trace(operand.get(), applyMap(op.getMatchingIndexingMap(&operand), loops),
            reach);
    SetVector<Value> captured;
    getUsedValuesDefinedAbove(op->getRegions(), captured);
    for (Value value : captured)
      trace(value, std::nullopt, reach);
  }

  /// What iterations [start, start + size) of `loop` read.
  Reach getReach(linalg::GenericOp op, unsigned loop, int64_t start,
                 int64_t size) {
    IndexPool pool;
    Index loops = addVariables(pool, op.getStaticLoopRanges());
    if (loop < loops.size())
      loops[loop] = pool.addVariable(size) + start;
    Reach reach;
    traceOperands(op, loops, reach);
    return reach;
  }

  Reach getReach(Operation *op) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      return getReach(generic, generic.getNumLoops(), 0, 0);
    Reach reach;
    for (Value used : getUsedValues(op))
      trace(used, std::nullopt, reach);
    return reach;
  }

  bool staysInPieces(const Reach &reach) {
    return llvm::all_of(reach, [&](const auto &entry) {
      return table.find(entry.first.getDefiningOp())->isInOne(entry.second);
    });
  }

  static int64_t countReached(const Reach &reach) {
    int64_t count = 0;
    for (ElementRange range : llvm::make_second_range(reach))
      count += range.last - range.first;
    return count;
  }

  /// The loop that moves farthest through the constants, if any can be cut.
  std::optional<unsigned> chooseLoop(linalg::GenericOp op) {
    LoopNest nest(getUsedResult(op));
    std::optional<unsigned> best;
    int64_t least = countReached(getReach(op));
    for (unsigned loop = 0; nest.isDense && loop < nest.extents.size();
         ++loop) {
      bool reordersTerms =
          llvm::is_contained(nest.serial, loop) && loop != nest.serial.front();
      int64_t count = countReached(getReach(op, loop, 0, 1));
      if (count < least && (!reordersTerms || Accumulation::match(op))) {
        least = count;
        best = loop;
      }
    }
    return best;
  }

  /// Cuts `op` into ops that each read one piece of each large constant.
  void split(linalg::GenericOp op) {
    std::optional<unsigned> loop =
        staysInPieces(getReach(op)) ? std::nullopt : chooseLoop(op);
    if (!loop)
      return readThroughWindows(op);
    SmallVector<int64_t> sizes;
    int64_t extent = op.getStaticLoopRanges()[*loop];
    for (int64_t start = 0; start < extent; start += sizes.back()) {
      auto candidates = llvm::seq<int64_t>(2, extent - start + 1);
      sizes.push_back(
          1 + (llvm::partition_point(candidates,
                                     [&](int64_t size) {
                                       return staysInPieces(
                                           getReach(op, *loop, start, size));
                                     }) -
               candidates.begin()));
    }
    for (linalg::GenericOp part : splitLoop(op, *loop, sizes))
      split(part);
  }

  void readThroughWindows(Operation *op) {
    OpBuilder builder(op);
    IRMapping windows;
    for (auto [load, range] : getReach(op))
      windows.map(load, table.createWindow(builder, load, range));
    for (Value used : getUsedValues(op)) {
      if (!viewsLarge(used))
        continue;
      Subgraph subgraph(used, [&](Value value) {
        return windows.contains(value) || !viewsLarge(value);
      });
      used.replaceUsesWithIf(
          subgraph.clone(builder, windows),
          [&](OpOperand &use) { return op->isAncestor(use.getOwner()); });
    }
  }

  Block &body;
  PieceTable &table;
  DenseMap<Operation *, bool> views;
};

struct SplitConstantsPass
    : snug::impl::SplitConstantsPassBase<SplitConstantsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    packCodes(module);
    PieceTable table(module, getTarget(module));
    if (table.isEmpty())
      return;
    SmallVector<Block *> bodies = getBodies(module);
    for (Block *body : llvm::reverse(bodies))
      BodySplitter(*body, table).run();
    eraseUnusedSymbols(module);
  }
};

} // namespace
