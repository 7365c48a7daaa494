//===- VerifyEntryPoint.cpp - Check overlaps and barriers in one sweep ----===//
// Replays the steps of an entry point, with ordered maps of the bytes that are
// live, and of those read and written since the last barrier. It stops at the
// first error. One pass over each body is enough, since no access may be left
// unordered at a body's edge, and a loop uses its outer buffers at both its
// ends. Cost: O(n log n) in the operands of all steps, times the depth of
// loops.
//===----------------------------------------------------------------------===//

#include "Verify.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Dialect/Snug.h"

#include <map>

using namespace mlir;
using namespace snug;
using namespace snug::verify;

namespace {
/// A dispatch or a copy by the launcher. To accumulate is to write, which is
/// ordered after all that a read would be.
using Command = DestinationStyleOpInterface;

struct Use {
  const Buffer *buffer = nullptr;
  Operation *op = nullptr;
};

/// The latest use of each byte of an arena.
class UseMap {
public:
  /// A use of any byte of `buffer`, or null.
  const Use *find(const Buffer &buffer) const {
    auto piece = pieces.upper_bound(buffer.bytes.begin);
    return piece != pieces.end() &&
                   buffer.bytes.overlaps({piece->second.begin, piece->first})
               ? &piece->second.use
               : nullptr;
  }

  void insert(Use use) {
    ByteRange bytes = use.buffer->bytes;
    erase(bytes);
    if (!bytes.empty())
      pieces[bytes.end] = {bytes.begin, use};
  }

  void erase(ByteRange bytes) {
    auto next = pieces.upper_bound(bytes.begin);
    while (next != pieces.end() &&
           bytes.overlaps({next->second.begin, next->first})) {
      if (next->second.begin < bytes.begin)
        pieces[bytes.begin] = next->second;
      if (next->first > bytes.end)
        next->second.begin = bytes.end;
      else
        next = pieces.erase(next);
    }
  }

private:
  struct Piece {
    int64_t begin = 0;
    Use use;
  };
  /// Disjoint, and keyed by their ends.
  std::map<int64_t, Piece> pieces;
};

struct Step {
  Operation *op;
  SmallVector<const Buffer *> buffers;
  /// Control passes here from or to a place that the sweep does not follow.
  bool isEdge = false;
};

class Sweep {
public:
  explicit Sweep(const Plan &plan) : plan(plan) {}
  LogicalResult run(func::FuncOp entry);

private:
  const Buffer *getBuffer(Value memref) const {
    return plan.places.lookup(memref).buffer;
  }
  SmallVector<const Buffer *> getBuffers(ValueRange memrefs) const;
  std::optional<StridedBytes> getPlacedStridedBytes(Value memref) const;
  bool isInPlace(Command command) const;
  LogicalResult checkUnderstood(Operation *op) const;
  LogicalResult addSteps(Block &block);
  LogicalResult addControlSteps(Operation *op);
  LogicalResult beginLives(const Step &step, ArrayRef<const Buffer *> buffers);
  void endLife(const Step &step, const Buffer *buffer);
  LogicalResult checkOperands(Command command) const;
  LogicalResult checkBarriers(Command command);
  LogicalResult checkCommand(const Step &step);
  LogicalResult checkEdge(Operation *op) const;

  const Plan &plan;
  SmallVector<Step> steps;
  DenseMap<const Buffer *, const Step *> lastUses;
  /// A dispatch that no barrier has followed yet.
  Operation *unordered = nullptr;
  DenseSet<const Buffer *> liveBuffers;
  /// For each arena.
  DenseMap<Value, UseMap> live, read, written;
};
} // namespace

static std::optional<uint32_t> getOverwritten(Command command) {
  auto dispatch = dyn_cast<DispatchOp>(*command);
  return dispatch ? dispatch.getOverwrites() : std::nullopt;
}

/// Leaves out constants.
SmallVector<const Buffer *> Sweep::getBuffers(ValueRange memrefs) const {
  SmallVector<const Buffer *> buffers;
  for (Value memref : memrefs)
    if (const Buffer *buffer = getBuffer(memref))
      buffers.push_back(buffer);
  return buffers;
}

std::optional<StridedBytes> Sweep::getPlacedStridedBytes(Value memref) const {
  std::optional<int64_t> baseBytes = plan.places.lookup(memref).baseBytes;
  return baseBytes ? getStridedBytes(memref, *baseBytes) : std::nullopt;
}

/// Whether the output lies on the input that it overwrites, element for
/// element.
bool Sweep::isInPlace(Command command) const {
  if (!getOverwritten(command))
    return false;
  std::optional<StridedBytes> input =
      getPlacedStridedBytes(command.getDpsInputs()[*getOverwritten(command)]);
  return input && input == getPlacedStridedBytes(command.getDpsInits()[0]);
}

/// An op that this sweep cannot order must not pass unchecked.
LogicalResult Sweep::checkUnderstood(Operation *op) const {
  auto usesBuffer = [&](OpOperand &operand) {
    return getBuffer(operand.get()) && isAccess(operand);
  };
  auto hidesBuffer = [&](OpResult result) {
    return isa<BaseMemRefType>(result.getType()) && !getBuffer(result) &&
           !getBuffers(op->getOperands()).empty();
  };
  if (op->getNumRegions() == 0 && op->getNumSuccessors() == 0 &&
      llvm::none_of(op->getOpOperands(), usesBuffer) &&
      llvm::none_of(op->getResults(), hidesBuffer))
    return success();
  return emitError(op->getLoc())
         << "cannot verify the plan of an entry point with '" << op->getName()
         << "'";
}

LogicalResult Sweep::addControlSteps(Operation *op) {
  size_t first = steps.size();
  for (Region &region : op->getRegions()) {
    steps.push_back({op, {}, /*isEdge=*/true});
    if (!region.empty() && failed(addSteps(region.front())))
      return failure();
  }
  steps.push_back({op, {}, /*isEdge=*/true});
  if (isa<scf::IfOp>(op))
    return success();
  SetVector<const Buffer *> outer;
  for (const Step &step : llvm::drop_begin(steps, first))
    for (const Buffer *buffer : step.buffers)
      if (!op->isAncestor(buffer->view.getDefiningOp()))
        outer.insert(buffer);
  steps[first].buffers.assign(outer.begin(), outer.end());
  steps.back().buffers = steps[first].buffers;
  return success();
}

LogicalResult Sweep::addSteps(Block &block) {
  for (Operation &op : block) {
    if (isCommand(&op) || isa<ReceiveOp, BarrierOp, ExposeOp, DeliverOp>(op))
      steps.push_back({&op, getBuffers(op.getOperands())});
    else if (isa<memref::LoadOp>(op)) // The launcher reads a predicate.
      steps.push_back({&op, getBuffers(op.getOperands()), /*isEdge=*/true});
    else if (failed(isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op) &&
                            op.getNumResults() == 0 &&
                            getBuffers(op.getOperands()).empty()
                        ? addControlSteps(&op)
                        : checkUnderstood(&op)))
      return failure();
  }
  return success();
}

LogicalResult Sweep::beginLives(const Step &step,
                                ArrayRef<const Buffer *> buffers) {
  for (const Buffer *buffer : buffers) {
    if (!liveBuffers.insert(buffer).second)
      continue;
    if (const Use *other = live[buffer->arena].find(*buffer)) {
      reportOverlap(step.op, *buffer, *other->buffer,
                    lastUses[other->buffer]->op);
      return failure();
    }
    live[buffer->arena].insert({buffer, step.op});
  }
  return success();
}

void Sweep::endLife(const Step &step, const Buffer *buffer) {
  if (lastUses[buffer] == &step && liveBuffers.erase(buffer))
    live[buffer->arena].erase(buffer->bytes);
}

LogicalResult Sweep::checkOperands(Command command) const {
  unsigned inputCount = command.getDpsInputs().size();
  for (auto [position, output] : llvm::enumerate(command.getDpsInits())) {
    const Buffer *buffer = getBuffer(output);
    for (unsigned other = 0; buffer && other < inputCount + position; ++other) {
      Value operand = command->getOperand(other);
      bool isOverwritten = getOverwritten(command) == other;
      if (!getBuffer(operand) || !buffer->overlaps(*getBuffer(operand)) ||
          (isOverwritten && isInPlace(command)))
        continue;
      std::optional<StridedBytes> first = getPlacedStridedBytes(output);
      std::optional<StridedBytes> second = getPlacedStridedBytes(operand);
      if (first && second && !mayShareBytes(*first, *second))
        continue;
      InFlightDiagnostic diagnostic = emitError(command.getLoc());
      diagnostic << "output " << position << " at bytes "
                 << (first ? first->span : buffer->bytes) << " overlaps "
                 << (other < inputCount ? "input " : "output ")
                 << (other < inputCount ? other : other - inputCount)
                 << (isOverwritten ? ", but not element for element" : "");
      diagnostic.attachNote(operand.getLoc())
          << "that operand is at bytes "
          << (second ? second->span : getBuffer(operand)->bytes);
      return diagnostic;
    }
  }
  return success();
}

static LogicalResult checkOrdered(Command command, const Buffer &buffer,
                                  StringRef access, const UseMap &earlier,
                                  StringRef earlierAccess) {
  const Use *use = earlier.find(buffer);
  if (!use)
    return success();
  InFlightDiagnostic diagnostic = emitError(command.getLoc());
  diagnostic << "missing barrier: " << access << " of bytes " << buffer.bytes
             << " after a " << earlierAccess;
  diagnostic.attachNote(use->op->getLoc())
      << "this dispatch " << earlierAccess << "s bytes " << use->buffer->bytes;
  return diagnostic;
}

/// An operand counts as its whole buffer, which holds what its descriptor
/// covers.
LogicalResult Sweep::checkBarriers(Command command) {
  SmallVector<const Buffer *> inputs = getBuffers(command.getDpsInputs());
  SmallVector<const Buffer *> outputs = getBuffers(command.getDpsInits());
  for (const Buffer *input : inputs)
    if (failed(checkOrdered(command, *input, "read", written[input->arena],
                            "write")))
      return failure();
  for (const Buffer *output : outputs)
    if (failed(checkOrdered(command, *output, "write", written[output->arena],
                            "write")) ||
        failed(checkOrdered(command, *output, "write", read[output->arena],
                            "read")))
      return failure();
  for (const Buffer *input : inputs)
    read[input->arena].insert({input, command});
  for (const Buffer *output : outputs)
    written[output->arena].insert({output, command});
  return success();
}

LogicalResult Sweep::checkCommand(const Step &step) {
  auto command = cast<Command>(step.op);
  unordered = command;
  if (failed(beginLives(step, getBuffers(command.getDpsInputs()))))
    return failure();
  // An input that dies here may hand its bytes to another buffer.
  if (isInPlace(command))
    endLife(step, getBuffer(command.getDpsInputs()[*getOverwritten(command)]));
  return success(
      succeeded(beginLives(step, getBuffers(command.getDpsInits()))) &&
      succeeded(checkOperands(command)) && succeeded(checkBarriers(command)));
}

LogicalResult Sweep::checkEdge(Operation *op) const {
  if (!unordered)
    return success();
  InFlightDiagnostic diagnostic = emitError(op->getLoc());
  diagnostic << "missing barrier at the edge of a loop or a branch";
  diagnostic.attachNote(unordered->getLoc())
      << "this dispatch may still be running";
  return diagnostic;
}

LogicalResult Sweep::run(func::FuncOp entry) {
  if (failed(addSteps(entry.front())))
    return failure();
  for (auto expose : entry.getOps<ExposeOp>())
    llvm::append_range(steps.back().buffers, getBuffers(expose.getValue()));
  for (const Step &step : steps)
    for (const Buffer *buffer : step.buffers)
      lastUses[buffer] = &step;

  for (const Step &step : steps) {
    if (isa<BarrierOp>(step.op)) {
      read.clear();
      written.clear();
      unordered = nullptr;
    }
    if ((step.isEdge && failed(checkEdge(step.op))) ||
        failed(isCommand(step.op) ? checkCommand(step)
                                  : beginLives(step, step.buffers)))
      return failure();
    for (const Buffer *buffer : step.buffers)
      endLife(step, buffer);
  }
  return success();
}

LogicalResult snug::verify::verifyEntryPoint(func::FuncOp entry,
                                             const Plan &plan) {
  return success(succeeded(Sweep(plan).run(entry)) &&
                 succeeded(verifySpills(entry)));
}
