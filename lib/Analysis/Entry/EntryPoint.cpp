//===- EntryPoint.cpp - The steps and buffers of an entry point -----------===//

#include "snug/Analysis/Entry/EntryPoint.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "snug/Dialect/StaticLayout.h"

using namespace mlir;
using namespace snug;

bool snug::isEntryPoint(func::FuncOp function) {
  return !function.getOps<ReceiveOp>().empty();
}

SmallVector<Block *, 2> snug::getControlBodies(Operation *op) {
  SmallVector<Block *, 2> bodies;
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    bodies.push_back(loop.getAfterBody());
  else if (isa<scf::ForOp, scf::IfOp>(op))
    for (Region &region : op->getRegions())
      llvm::append_range(bodies, llvm::make_pointer_range(region));
  return bodies;
}

Value snug::getPredicate(Operation *op) {
  Value condition;
  if (auto branch = dyn_cast<scf::IfOp>(op))
    condition = branch.getCondition();
  else if (auto loop = dyn_cast<scf::WhileOp>(op))
    condition = loop.getConditionOp().getCondition();
  auto load = condition ? condition.getDefiningOp<memref::LoadOp>() : nullptr;
  return load && load.getIndices().empty() ? load.getMemRef() : Value();
}

SmallVector<Window> snug::getWindows(DispatchOp dispatch,
                                     const Target &target) {
  constexpr uint64_t vectorBytes = 16;
  SmallVector<Window> windows;
  for (auto [position, operand] : llvm::enumerate(dispatch.getOperands())) {
    Window own{getRootBuffer(operand)};
    if (auto type = cast<MemRefType>(operand.getType());
        type.getNumElements() != 0) {
      ElementSpan span = getSpan(type);
      uint64_t elementBytes = getElementBytes(type.getElementType());
      own.offsetBytes =
          llvm::alignDown(span.begin * elementBytes, target.alignmentBytes);
      own.sizeBytes =
          llvm::alignTo(span.end * elementBytes, vectorBytes) - own.offsetBytes;
    }
    auto joinWith = [&](Window window) {
      if (own.sizeBytes == 0)
        return window;
      if (window.sizeBytes == 0)
        window.offsetBytes = own.offsetBytes;
      uint64_t endByte = std::max(window.offsetBytes + window.sizeBytes,
                                  own.offsetBytes + own.sizeBytes);
      window.offsetBytes = std::min(window.offsetBytes, own.offsetBytes);
      window.sizeBytes = endByte - window.offsetBytes;
      return window;
    };
    Window *shared = llvm::find_if(windows, [&](const Window &window) {
      return window.root == own.root &&
             joinWith(window).sizeBytes <=
                 std::max(target.maxBindingBytes, window.sizeBytes);
    });
    if (shared == windows.end())
      shared = &windows.emplace_back(own);
    *shared = joinWith(*shared);
    shared->operands.push_back(position);
  }
  return windows;
}

/// The launcher counts trips, or reads a predicate just before it decides.
static bool isLaunchable(Operation &op) {
  if (op.getNumResults() != 0)
    return false;
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getInductionVar().use_empty() &&
           loop.getStaticTripCount().has_value();
  Value predicate = getPredicate(&op);
  if (!predicate || getRootBuffer(predicate).getDefiningOp<LoadOp>())
    return false;
  Operation *user = &op;
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    user = loop.getConditionOp();
    if (op.getNumOperands() != 0 || !llvm::hasNItems(*loop.getBeforeBody(), 2))
      return false;
  }
  Operation *previous = user->getPrevNode();
  while (isa_and_present<BarrierOp>(previous))
    previous = previous->getPrevNode();
  return previous == user->getOperand(0).getDefiningOp();
}

static LogicalResult checkBelongsInEntryPoint(Operation &op) {
  if (isa<memref::CopyOp>(op))
    return op.emitOpError("is not a dispatch; run snug-lower-copies first");
  bool belongs =
      getControlBodies(&op).empty()
          ? op.hasTrait<OpTrait::ConstantLike>() || isCommand(&op) ||
                isa<ReceiveOp, DeliverOp, ExposeOp, BarrierOp, LoadOp,
                    func::ReturnOp, scf::YieldOp, memref::AllocOp,
                    memref::ViewOp, memref::SubViewOp, memref::CollapseShapeOp,
                    memref::ExpandShapeOp, memref::ReinterpretCastOp>(op) ||
                (isa<memref::LoadOp>(op) && op.hasOneUse() &&
                 isa<scf::IfOp>(*op.user_begin()))
          : isLaunchable(op);
  if (!belongs)
    return op.emitOpError("cannot be part of a bufferized entry point");
  return success();
}

static LogicalResult checkOperand(Operation &step, Value operand) {
  auto type = dyn_cast<MemRefType>(operand.getType());
  if (!type || !type.getElementType().isIntOrIndexOrFloat() ||
      type.getMemorySpace())
    return step.emitOpError("needs memrefs of numbers in the default memory "
                            "space, but has ")
           << operand.getType();
  Value root = getRootBuffer(operand);
  auto rootType = cast<MemRefType>(root.getType());
  if (!rootType.hasStaticShape() || !rootType.getLayout().isIdentity())
    return emitError(root.getLoc(), "an entry point needs dense buffers of "
                                    "static shapes, but has ")
           << rootType;
  if (!getSizeBytes(rootType))
    return emitError(root.getLoc()) << rootType << " takes 2^63 bytes or more";
  if (!getStaticLayout(type))
    return step.emitOpError("needs static layouts, but has ") << type;
  return success();
}

namespace {

class LivenessBuilder {
public:
  LogicalResult addBlock(Block &block) {
    for (Operation &op : block)
      if (failed(checkBelongsInEntryPoint(op)) || failed(addOp(op)))
        return failure();
    return success();
  }

  EntryLiveness finish() {
    for (Value root : exposed)
      liveness.buffers[root].upper = liveness.steps.size();
    return std::move(liveness);
  }

private:
  LogicalResult addOp(Operation &op) {
    if (!getControlBodies(&op).empty())
      return addControlFlow(op);
    if (isCommand(&op) || isa<ReceiveOp, DeliverOp>(op))
      liveness.steps.push_back(&op);
    else if (!isa<ExposeOp>(op))
      return success();
    return success(llvm::all_of(op.getOperands(), [&](Value operand) {
      return succeeded(addUse(op, operand));
    }));
  }

  /// Keeps the buffer of `operand` live through the latest step.
  LogicalResult addUse(Operation &user, Value operand) {
    if (failed(checkOperand(user, operand)))
      return failure();
    Value root = getRootBuffer(operand);
    if (root.getDefiningOp<LoadOp>() || liveness.steps.empty())
      return success();
    uint32_t step = liveness.steps.size() - 1;
    liveness.buffers.try_emplace(root, StepRange{step}).first->second.upper =
        step + 1;
    uses.push_back(root);
    if (isa<ExposeOp>(user))
      exposed.push_back(root);
    return success();
  }

  LogicalResult addControlFlow(Operation &op) {
    uint32_t first = liveness.steps.size();
    size_t firstUse = uses.size();
    liveness.steps.push_back(&op);
    if (Value predicate = getPredicate(&op);
        predicate && failed(addUse(op, predicate)))
      return failure();
    for (Block *body : getControlBodies(&op))
      if (failed(addBlock(*body)))
        return failure();
    liveness.steps.push_back(&op);
    if (isa<scf::IfOp>(op))
      return success();
    // The next trip may need any buffer that this one did not allocate.
    for (Value root : llvm::drop_begin(uses, firstUse)) {
      StepRange &steps = liveness.buffers[root];
      if (!op.isAncestor(root.getDefiningOp()))
        steps = {std::min(steps.lower, first), uint32_t(liveness.steps.size())};
    }
    return success();
  }

  EntryLiveness liveness;
  SmallVector<Value> uses, exposed;
};

} // namespace

FailureOr<EntryLiveness> snug::computeEntryLiveness(func::FuncOp entry) {
  if (!entry.getBody().hasOneBlock() || entry.getNumArguments() != 0 ||
      entry.getNumResults() != 0)
    return entry.emitError("a bufferized entry point has one block, and no "
                           "arguments or results");
  LivenessBuilder builder;
  if (failed(builder.addBlock(entry.front())))
    return failure();
  EntryLiveness liveness = builder.finish();

  ArrayRef<Operation *> steps = liveness.steps;
  if (steps.size() < 2 || !isa<ReceiveOp>(steps.front()) ||
      !isa<DeliverOp>(steps.back()) ||
      llvm::any_of(steps.drop_front().drop_back(),
                   llvm::IsaPred<ReceiveOp, DeliverOp>))
    return entry.emitError("a bufferized entry point has one snug.receive "
                           "before its dispatches, and one snug.deliver after");
  return liveness;
}

FailureOr<Value> snug::findArena(func::FuncOp entry,
                                 const EntryLiveness &liveness) {
  auto allocs = entry.getOps<memref::AllocOp>();
  Value arena = llvm::hasSingleElement(allocs) ? *allocs.begin() : Value();
  auto isInArena = [&](Value buffer) {
    auto view = buffer.getDefiningOp<memref::ViewOp>();
    return view && view.getSource() == arena &&
           matchPattern(view.getByteShift(), m_Constant());
  };
  if (!arena || !cast<MemRefType>(arena.getType()).hasStaticShape() ||
      !llvm::all_of(liveness.buffers.keys(), isInArena))
    return entry.emitError("the buffers of this entry point are not views of "
                           "one arena; run snug-plan-memory first");
  return arena;
}
