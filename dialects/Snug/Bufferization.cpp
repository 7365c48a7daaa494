//===- Bufferization.cpp - How the snug ops bufferize ---------------------===//
// One-Shot Bufferize takes a write to any part of a buffer for a write to all
// of it, and so would copy whenever one part of a concatenation is written
// while another is still to be read. These models tell it when a read and a
// write touch different parts. Where they cannot tell, the cost is a copy.
//===----------------------------------------------------------------------===//

#include "snug/Dialect/Bufferization.h"

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/Snug.h"
#include "snug/Dialect/Views.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace snug;

static Value skipViews(Value value) {
  while (isReshapeOrSlice(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// The tensor in whose buffer `value` lives if it bufferizes in place.
static OpOperand *getHostOperand(Value value) {
  Operation *op = value.getDefiningOp();
  if (isReshapeOrSlice(op))
    return &op->getOpOperand(0);
  if (auto writer = dyn_cast_if_present<DestinationStyleOpInterface>(op))
    return writer.getTiedOpOperand(cast<OpResult>(value));
  return nullptr;
}

static bool onlyReads(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isReshapeOrSlice(op))
    return llvm::all_of(op->getUses(), onlyReads);
  if (isCommand(op))
    return !cast<DestinationStyleOpInterface>(op).isDpsInit(&use);
  return isa<DeliverOp, ExposeOp>(op);
}

namespace {
/// Earlier answers, without which a chain of overwrites takes quadratic time.
struct TakeOvers : OneShotAnalysisState::Extension {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TakeOvers)
  explicit TakeOvers(OneShotAnalysisState &state) : Extension(state) {}

  DenseMap<OpOperand *, bool> answers;
};
} // namespace

static TakeOvers *getTakeOvers(const AnalysisState &state) {
  auto *oneShot =
      dyn_cast<OneShotAnalysisState>(const_cast<AnalysisState *>(&state));
  if (!oneShot)
    return nullptr;
  auto *known = oneShot->getExtension<TakeOvers>();
  return known ? known : &oneShot->addExtension<TakeOvers>();
}

static bool takesOverBuffer(OpOperand &destination, const TakeOvers *known) {
  for (OpOperand *use = &destination; use; use = getHostOperand(use->get())) {
    if (known && known->answers.contains(use))
      return known->answers.at(use);
    Value value = use->get();
    if (value.getDefiningOp<tensor::ExtractSliceOp>() ||
        !llvm::all_of(value.getUses(), [&](OpOperand &other) {
          return &other == use || onlyReads(other);
        }))
      return false;
    if (value.getDefiningOp<AllocTensorOp>())
      return value.getParentBlock() == destination.getOwner()->getBlock();
  }
  return false;
}

/// Whether `destination` is all of a buffer that its own block has made, and no
/// earlier tensor in that buffer is the destination of anything else.
static bool takesOverBuffer(OpOperand &destination,
                            const AnalysisState &state) {
  TakeOvers *known = getTakeOvers(state);
  bool answer = takesOverBuffer(destination, known);
  if (known)
    known->answers[&destination] = answer;
  return answer;
}

namespace {

/// A box around the elements of `root` that an operand stands for.
class TouchedBox {
public:
  explicit TouchedBox(OpOperand &operand) : root(operand.get()) {
    SmallVector<Value> path;
    for (; OpOperand *host = getHostOperand(root); root = host->get())
      path.push_back(root);
    coverAllOf(root);
    for (Value value : llvm::reverse(path)) {
      if (auto slice = value.getDefiningOp<tensor::ExtractSliceOp>())
        narrowTo(slice, slice.getType());
      else if (isReshape(value.getDefiningOp()))
        reshapeTo(value);
    }
  }

  void narrowTo(OffsetSizeAndStrideOpInterface slice, ShapedType sliceType) {
    exact = exact && ShapedType::isStaticShape(slice.getStaticOffsets()) &&
            ShapedType::isStaticShape(slice.getStaticSizes()) &&
            llvm::all_of(slice.getStaticStrides(),
                         [](int64_t stride) { return stride == 1; });
    if (!exact)
      return;
    for (auto [offset, more] : llvm::zip(offsets, slice.getStaticOffsets()))
      offset += more;
    sizes.assign(slice.getStaticSizes());
    exact = sliceType.getShape() == ArrayRef(sizes);
  }

  bool isApartFrom(const TouchedBox &other) const {
    if (root != other.root || shape != other.shape ||
        ShapedType::isDynamicShape(shape))
      return false;
    return llvm::any_of(llvm::seq(shape.size()), [&](size_t dim) {
      return offsets[dim] + sizes[dim] <= other.offsets[dim] ||
             other.offsets[dim] + other.sizes[dim] <= offsets[dim];
    });
  }

private:
  void coverAllOf(Value value) {
    auto type = cast<ShapedType>(value.getType());
    exact = type.hasStaticShape();
    shape = type.hasRank() ? type.getShape() : ArrayRef<int64_t>();
    sizes.assign(shape);
    offsets.assign(shape.size(), 0);
  }

  void reshapeTo(Value value) {
    if (exact && shape == ArrayRef(sizes))
      coverAllOf(value);
    else
      exact = false;
  }

  Value root;
  /// The shape of `root`, or the reshape of it, that the box is measured in.
  ArrayRef<int64_t> shape;
  SmallVector<int64_t> offsets;
  SmallVector<int64_t> sizes;
  /// The operand is the box itself, so its slices can narrow the box further.
  bool exact = true;
};

} // namespace

static bool touchDifferentParts(OpOperand &read, OpOperand &write) {
  // One-Shot Bufferize asks about every pair in a chain of overwrites. It sees
  // by itself that a later tensor is safe, so spare those the walk to the root.
  auto producer =
      skipViews(read.get()).getDefiningOp<DestinationStyleOpInterface>();
  if (producer && producer->getBlock() == write.getOwner()->getBlock() &&
      !producer->isBeforeInBlock(write.getOwner()))
    return false;

  TouchedBox readPart(read);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(read.getOwner()))
    readPart.narrowTo(slice, slice.getType());
  TouchedBox writtenPart(write);
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(write.getOwner()))
    writtenPart.narrowTo(insert, insert.getSourceType());
  return readPart.isApartFrom(writtenPart);
}

static FailureOr<SmallVector<Value>>
getBuffers(RewriterBase &rewriter, ValueRange values,
           const BufferizationOptions &options, BufferizationState &state) {
  SmallVector<Value> buffers;
  for (Value value : values) {
    FailureOr<Value> buffer = isa<TensorType>(value.getType())
                                  ? getBuffer(rewriter, value, options, state)
                                  : FailureOr<Value>(value);
    if (failed(buffer))
      return failure();
    buffers.push_back(*buffer);
  }
  return buffers;
}

namespace {

/// What all commands have in common.
template <typename Model, typename Op>
struct WriterModel : DstBufferizableOpInterfaceExternalModel<Model, Op> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return !cast<Op>(op).isDpsInit(&operand) || attr::accumulates.isOn(op);
  }

  /// Once a whole buffer is overwritten nothing old is left in it, so the
  /// result passes for a new one. That keeps alias sets small along a chain of
  /// overwrites, and the analysis takes time cubic in their size.
  AliasingValueList getAliasingValues(Operation *op, OpOperand &operand,
                                      const AnalysisState &state) const {
    auto writer = cast<Op>(op);
    if (!writer.isDpsInit(&operand) ||
        (!attr::accumulates.isOn(op) && takesOverBuffer(operand, state)))
      return {};
    return {{writer.getTiedOpResult(&operand), BufferRelation::Equivalent}};
  }
};

/// For the copies that the launcher makes.
template <typename Op>
struct CopyModel : WriterModel<CopyModel<Op>, Op> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    FailureOr<SmallVector<Value>> buffers =
        getBuffers(rewriter, op->getOperands(), options, state);
    if (failed(buffers))
      return failure();
    Op::create(rewriter, op->getLoc(), TypeRange(), *buffers, op->getAttrs());
    replaceOpWithBufferizedValues(
        rewriter, op, ValueRange(*buffers).take_back(op->getNumResults()));
    return success();
  }
};

struct DispatchModel : WriterModel<DispatchModel, DispatchOp> {
  /// The body does not count: it stays on tensors.
  bool hasTensorSemantics(Operation *op) const {
    return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>);
  }

  bool isNotConflicting(Operation *op, OpOperand *read, OpOperand *write,
                        const AnalysisState &) const {
    if (read->getOwner() == write->getOwner() &&
        cast<DispatchOp>(op).getOverwrites() == read->getOperandNumber() &&
        skipReshapes(read->get()) == skipReshapes(write->get()))
      return true;
    return touchDifferentParts(*read, *write);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto dispatch = cast<DispatchOp>(op);
    FailureOr<SmallVector<Value>> buffers =
        getBuffers(rewriter, op->getOperands(), options, state);
    if (failed(buffers))
      return failure();
    ValueRange inputs =
        ArrayRef(*buffers).take_front(dispatch.getInputs().size());
    ValueRange outputs = ArrayRef(*buffers).drop_front(inputs.size());

    // An input that is still needed has been spared by a new destination.
    IntegerAttr overwrites = dispatch.getOverwritesAttr();
    if (overwrites && getRootBuffer(inputs[overwrites.getInt()]) !=
                          getRootBuffer(outputs.front()))
      overwrites = nullptr;
    auto bufferized = DispatchOp::create(
        rewriter, op->getLoc(), TypeRange(), dispatch.getSchedule(), inputs,
        outputs, overwrites, dispatch.getKernelAttr());
    bufferized->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    bufferized.getBody().takeBody(dispatch.getBody());

    SmallVector<Value> results;
    for (auto [old, buffer] : llvm::zip(dispatch.getOutputs(), outputs))
      if (isa<TensorType>(old.getType()))
        results.push_back(buffer);
    replaceOpWithBufferizedValues(rewriter, op, results);
    return success();
  }
};

struct LoadModel : BufferizableOpInterface::ExternalModel<LoadModel, LoadOp> {
  bool isWritable(Operation *, Value, const AnalysisState &) const {
    return false;
  }

  FailureOr<BufferLikeType> getBufferType(Operation *, Value value,
                                          const BufferizationOptions &,
                                          const BufferizationState &,
                                          SmallVector<Value> &) const {
    return cast<BufferLikeType>(getMemRefTypeWithStaticIdentityLayout(
        cast<TensorType>(value.getType())));
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &,
                          BufferizationState &) const {
    auto load = cast<LoadOp>(op);
    replaceOpWithNewBufferizedOp<LoadOp>(
        rewriter, op,
        getMemRefTypeWithStaticIdentityLayout(cast<TensorType>(load.getType())),
        load.getSymbolAttr(), load.getIsStateAttr());
    return success();
  }
};

/// For the ops that pass tensors to the caller.
template <typename Op>
struct ReaderModel
    : BufferizableOpInterface::ExternalModel<ReaderModel<Op>, Op> {
  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }

  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }

  AliasingValueList getAliasingValues(Operation *, OpOperand &,
                                      const AnalysisState &) const {
    return {};
  }

  bool isNotConflicting(Operation *, OpOperand *read, OpOperand *write,
                        const AnalysisState &) const {
    return touchDifferentParts(*read, *write);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    FailureOr<SmallVector<Value>> buffers =
        getBuffers(rewriter, op->getOperands(), options, state);
    if (failed(buffers))
      return failure();
    rewriter.modifyOpInPlace(op, [&] { op->setOperands(*buffers); });
    return success();
  }
};

/// A loop or a branch reads all its operands, and updates its outputs. It is
/// left on memrefs, without results, for `snug-bufferize` to go on with.
template <typename Op>
struct ControlModel
    : DstBufferizableOpInterfaceExternalModel<ControlModel<Op>, Op> {
  bool hasTensorSemantics(Operation *op) const {
    return op->getNumResults() != 0;
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    FailureOr<SmallVector<Value>> buffers =
        getBuffers(rewriter, op->getOperands(), options, state);
    if (failed(buffers))
      return failure();
    OperationState onBuffers(op->getLoc(), op->getName(), *buffers, {},
                             op->getAttrs());
    for (Region &region : op->getRegions())
      onBuffers.addRegion()->takeBody(region);
    rewriter.create(onBuffers);
    replaceOpWithBufferizedValues(
        rewriter, op, ValueRange(*buffers).take_back(op->getNumResults()));
    return success();
  }
};

} // namespace

void snug::registerBufferizationModels(DialectRegistry &registry) {
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  registry.addExtension(+[](MLIRContext *context, SnugDialect *) {
    BranchOp::attachInterface<ControlModel<BranchOp>>(*context);
    DeliverOp::attachInterface<ReaderModel<DeliverOp>>(*context);
    ExposeOp::attachInterface<ReaderModel<ExposeOp>>(*context);
    LoopOp::attachInterface<ControlModel<LoopOp>>(*context);
    DispatchOp::attachInterface<DispatchModel>(*context);
    LoadOp::attachInterface<LoadModel>(*context);
    FetchOp::attachInterface<CopyModel<FetchOp>>(*context);
    SpillOp::attachInterface<CopyModel<SpillOp>>(*context);
    UploadOp::attachInterface<CopyModel<UploadOp>>(*context);
  });
}
