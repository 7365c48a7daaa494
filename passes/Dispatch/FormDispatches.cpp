//===- FormDispatches.cpp - Fuse tensor ops into dispatches ---------------===//
// Reductions take their consumers first (GroupReductions.cpp). Then one walk
// from the last op to the first decides, for each op that is left, whether its
// readers compute it in their loads or it is stored by a dispatch of its own.
// Invariant: each dispatch has one result, and stands where that was defined,
// so no order of ops can become impossible.
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "snug/Analysis/Graph/FromConstants.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Graph/UpdateChain.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/SizeAttributes.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Schedules/ScheduleRules.h"
#include "snug/Transforms/ExpandAlgorithms.h"
#include "snug/Transforms/Quantized.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_FORMDISPATCHESPASS
#include "snug/Passes/Dispatch.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// A fused concatenation loads from every piece and selects one.
constexpr unsigned maxFusedPieces = 4;

namespace {
/// One way in which a group reads a value. A fused op is emitted once for each.
struct Read {
  unsigned group;
  /// Equal for reads at equal indices.
  unsigned path;
  /// How many elements are read, repeats included.
  double count;
  /// A tile reads its operands again for each tile of the other side.
  bool feedsTile = false;
};

class DispatchFormer {
public:
  DispatchFormer(Block &block, const Target &target)
      : block(block), target(target) {}

  void run() {
    keepSizesApart();
    // In order, so that no question about an op recurses far.
    for (Operation &op : block)
      freeOps.contains(&op);
    // A part of one term is no reduction, and would be fused into the next.
    for (Operation &op : block)
      if (attr::partial.isOn(&op) && !isReduction(&op))
        keepApart(getUsedResult(&op));
    for (const Variable &variable : getVariables(block))
      keepInsertionsApart(variable);
    groups = groupReductions(block, freeOps, target);
    for (auto [position, group] : llvm::enumerate(groups)) {
      stored.insert(group.result);
      group.sources.clear();
      for (Operation *op : group.ops)
        reductionGroupOf[op] = position;
      for (Operation *op : group.ops)
        group.sources = getSourcesWith(group, op);
    }
    addValuesFromConstants(block, fromConstants, isSweep);

    for (Operation *op :
         llvm::to_vector(llvm::make_pointer_range(llvm::reverse(block))))
      place(op);
    createDispatches(groups, stored);
  }

private:
  void keepApart(Value value) {
    if (!value.getDefiningOp())
      return;
    freeOps.markStored(value);
    demanded.insert(value);
  }

  /// Readers load a size from data, so that they all name it in one way.
  void keepSizesApart() {
    auto function = dyn_cast<func::FuncOp>(block.getParentOp());
    for (OpOperand &result : block.getTerminator()->getOpOperands())
      if (function &&
          getHeldSizes(function.getResultAttrDict(result.getOperandNumber())))
        keepApart(result.get());
  }

  /// An insertion into a variable is stored by itself, and so is a slice that
  /// it takes from that variable. Fused, either would cost a copy of the whole.
  void keepInsertionsApart(const Variable &variable) {
    Value next = variable.next->get();
    while (auto insert =
               skipReshapes(next).getDefiningOp<tensor::InsertSliceOp>()) {
      keepApart(insert);
      next = insert.getDest();
      Subgraph source(insert.getSource(),
                      [&](Value value) { return value == variable.old; });
      if (llvm::is_contained(source.inputs, variable.old))
        keepApart(insert.getSource());
    }
  }

  void place(Operation *op) {
    if (hasStoredResults(op) || op->getNumResults() == 0) {
      demanded.insert_range(op->getOperands());
      return;
    }
    if (auto known = reductionGroupOf.find(op); known != reductionGroupOf.end())
      return readOperands(op, startRead(known->second, op));
    if (isSweep(op))
      return placeSweep(op);

    SmallVector<Read> opReads;
    for (Value result : op->getResults())
      llvm::append_range(opReads, reads.lookup(result));
    Value result = getUsedResult(op);
    if (freeOps.contains(op) && !startsAssembly(op)) {
      // Its parts can be written in place, and the reshape become a view.
      if (Value whole = skipReshapes(result);
          demanded.contains(result) && whole.getDefiningOp<tensor::ConcatOp>())
        demanded.insert(whole);
      // What a scatter has changed in place stays there, under any shape.
      if (demanded.contains(result) && !isa<tensor::EmptyOp>(op) &&
          !skipReshapes(result).getDefiningOp<ApplyUpdatesOp>())
        opReads.push_back(startGroup(op));
    } else if (!demanded.contains(result) && canFuse(op, opReads)) {
      for (const Read &read : opReads)
        fuse(groups[read.group], op);
    } else {
      stored.insert(result);
      if (isAssembly(op)) {
        demanded.insert_range(op->getOperands());
        return;
      }
      opReads = {startGroup(op)};
    }
    for (const Read &read : opReads)
      readOperands(op, read);
  }

  /// A scatter takes its operands from memory, through views outside its
  /// dispatch. That keeps its destination in place, and lets it be cut.
  void placeSweep(Operation *op) {
    stored.insert(op->getResult(0));
    Read read = startGroup(op);
    groups.back().schedule = findSweepSchedule(op);
    for (Value operand : op->getOperands()) {
      if (!isa<ApplyUpdatesOp>(op)) {
        addRead(operand,
                {read.group, ++pathCount, double(countElements(operand))});
        continue;
      }
      while (isReshape(operand.getDefiningOp()) && !stored.contains(operand))
        operand = operand.getDefiningOp()->getOperand(0);
      demanded.insert(operand);
    }
    readCaptures(op, read);
  }

  /// Whether `op` only puts whole tensors at fixed places of its result, which
  /// needs no kernel if their producers write there.
  static bool isAssembly(Operation *op) {
    return isa<tensor::ConcatOp>(op) ||
           (isa<tensor::InsertSliceOp>(op) && op->getNumOperands() == 2);
  }

  /// Whether `op` puts the first part into what a stored assembly goes on with.
  /// A kernel for it would write the whole, and no part could be in place.
  bool startsAssembly(Operation *op) const {
    auto insert = dyn_cast<tensor::InsertSliceOp>(op);
    if (!insert || !isAssembly(op) || !op->hasOneUse() ||
        !demanded.contains(insert) ||
        !insert.getDest().getDefiningOp<tensor::EmptyOp>())
      return false;
    auto next = dyn_cast<tensor::InsertSliceOp>(*op->user_begin());
    return next && isAssembly(next) && next.getDest() == insert.getResult();
  }

  Read startRead(unsigned group, Operation *op) {
    return {group, ++pathCount, double(countElements(getUsedResult(op)))};
  }

  Read startGroup(Operation *op) {
    groups.push_back({getUsedResult(op)});
    fuse(groups.back(), op);
    return startRead(groups.size() - 1, op);
  }

  SetVector<Value> getSourcesWith(const FusionGroup &group, Operation *op) {
    SetVector<Value> sources = group.sources;
    sources.remove(getUsedResult(op));
    for (Value used : getUsedValues(op))
      if (!isInReductionGroup(used, group))
        sources.insert_range(freeOps.getSources(used));
    return sources;
  }

  bool isInReductionGroup(Value value, const FusionGroup &group) const {
    Operation *op = value.getDefiningOp();
    return reductionGroupOf.contains(op) && group.ops.contains(op);
  }

  void fuse(FusionGroup &group, Operation *op) {
    group.sources = getSourcesWith(group, op);
    group.ops.insert(op);
  }

  FusionRules getFusionRules(const Read &read) const {
    return getRules(groups[read.group].schedule).getFusionRules();
  }

  bool canFuse(Operation *op, ArrayRef<Read> opReads) {
    Value result = getUsedResult(op);
    DenseSet<unsigned> readers;
    for (const Read &read : opReads) {
      const FusionGroup &group = groups[read.group];
      if (!readers.insert(read.group).second ||
          group.ops.size() >= maxFusedOps ||
          getSourcesWith(group, op).size() >= target.maxBindings)
        return false;
    }
    if (isa<tensor::ConcatOp>(op) && op->getNumOperands() > maxFusedPieces)
      return false;
    // It was not postponed because it is larger than what it is made from.
    if (fromConstants.contains(result))
      return true;
    if (opReads.size() == 1 && isCheap(op) &&
        getFusionRules(opReads.front()).repeatsCheapWork)
      return true;
    return opReads.size() == 1 && !opReads.front().feedsTile &&
           opReads.front().count <= countElements(result);
  }

  /// Records what `op` reads when its result is read by `read`.
  void readOperands(Operation *op, Read read) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (isReduction(op)) {
      LoopNest nest(getUsedResult(op));
      read.count *= nest.countIterations(nest.serial);
    }
    for (OpOperand &operand : op->getOpOperands()) {
      bool keepsIndex = generic && generic.getMatchingIndexingMap(&operand) ==
                                       generic.getIndexingMapMatchingResult(
                                           getUsedResult(op));
      Read operandRead = read;
      if (!keepsIndex)
        operandRead.path = ++pathCount;
      if (isReduction(op) && generic.isDpsInit(&operand))
        operandRead.count = countElements(operand.get());
      else if (isReduction(op))
        operandRead.feedsTile = getFusionRules(read).isTiled;
      addRead(operand.get(), operandRead);
    }
    readCaptures(op, read);
  }

  void readCaptures(Operation *op, const Read &read) {
    SetVector<Value> captures;
    getUsedValuesDefinedAbove(op->getRegions(), captures);
    for (Value capture : captures)
      addRead(capture, {read.group, ++pathCount, read.count, read.feedsTile});
  }

  void addRead(Value value, const Read &read) {
    if (freeOps.getSources(value).empty())
      return;
    // Two distinct reads by a group already rule out fusing; more add nothing.
    unsigned distinct = 0;
    for (const Read &known : reads[value])
      if (known.group == read.group &&
          (known.path == read.path || ++distinct == 2))
        return;
    reads[value].push_back(read);
  }

  Block &block;
  const Target &target;
  FreeOps freeOps;
  std::vector<FusionGroup> groups;
  DenseMap<Operation *, unsigned> reductionGroupOf;
  DenseMap<Value, SmallVector<Read>> reads;
  /// Values that something outside any group needs in memory.
  DenseSet<Value> demanded;
  /// Values that groups read from memory.
  DenseSet<Value> stored;
  DenseSet<Value> fromConstants;
  unsigned pathCount = 0;
};
} // namespace

/// A tensor without elements has nothing to compute, and cannot be bound.
static void replaceEmptyTensors(Block &block) {
  SmallVector<Value> values(block.getArguments());
  for (Operation &op : block)
    llvm::append_range(values, op.getResults());
  OpBuilder builder(block.getParentOp()->getContext());
  for (Value value : values) {
    if (!isa<TensorType>(value.getType()) || countElements(value) != 0)
      continue;
    builder.setInsertionPointAfterValue(value);
    value.replaceAllUsesWith(createEmptyLike(builder, value));
  }
}

/// Leaves concatenations as insertions, and no `tensor.empty` with two uses,
/// which would join their lifetimes.
static void finishAssemblies(Block &block) {
  IRRewriter rewriter(block.getParentOp()->getContext());
  for (auto concat : llvm::to_vector(block.getOps<tensor::ConcatOp>())) {
    rewriter.setInsertionPoint(concat);
    rewriter.replaceOp(concat, *concat.decomposeOperation(rewriter));
  }
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(op);
        insert && insert.getSource().getDefiningOp<tensor::EmptyOp>()) {
      rewriter.replaceOp(insert, insert.getDest());
      continue;
    }
    rewriter.setInsertionPoint(&op);
    for (OpOperand &operand : op.getOpOperands())
      if (operand.get().getDefiningOp<tensor::EmptyOp>())
        operand.set(createEmptyLike(rewriter, operand.get()));
  }
}

void snug::formDispatches(Block &block, const Target &target) {
  replaceEmptyTensors(block);
  separateResults(block);
  eraseDeadOps(block);
  DispatchFormer(block, target).run();
  eraseDeadOps(block);
  finishAssemblies(block);
  eraseDeadOps(block);
}

/// The pass may be run alone, on IR that `snug-import` has not seen.
static LogicalResult checkImported(func::FuncOp function) {
  auto isStatic = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? tensor.hasStaticShape() : type.isIntOrIndexOrFloat();
  };
  auto isBuffer = [&](Type type) {
    return isa<TensorType>(type) && isStatic(type);
  };
  if (!function.getBody().hasOneBlock() ||
      !llvm::all_of(function.getArgumentTypes(), isBuffer) ||
      !llvm::all_of(function.getResultTypes(), isBuffer))
    return emitError(function.getLoc(),
                     "this function needs snug-import first");
  for (Block *body : getBodies(function)) {
    for (Operation &op : body->without_terminator()) {
      bool isKnown =
          llvm::none_of(op.getResultTypes(), llvm::IsaPred<TensorType>) ||
          isa<tensor::TensorDialect>(op.getDialect()) ||
          isa<linalg::GenericOp, arith::ConstantOp>(op);
      if (!llvm::all_of(op.getResultTypes(), isStatic) ||
          !(isa_and_present<SnugDialect>(op.getDialect()) ||
            (isKnown && isMemoryEffectFree(&op))))
        return emitError(op.getLoc())
               << "'" << op.getName() << "' needs snug-import first";
    }
  }
  return success();
}

namespace {
struct FormDispatchesPass
    : snug::impl::FormDispatchesPassBase<FormDispatchesPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    inlineScratchScopes(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(checkImported(function)))
        return signalPassFailure();
    packCodes(getOperation());
    // Inner ones first, since a dead loop is erased with its body.
    SmallVector<Block *> bodies = getBodies(getOperation());
    for (Block *body : llvm::reverse(bodies)) {
      expandAlgorithms(*body, target);
      formDispatches(*body, target);
    }
  }
};
} // namespace
