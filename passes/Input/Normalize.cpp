//===- Normalize.cpp - Rewrite ops into the few that dispatches hold ------===//
// Leaves `linalg.generic` as the only op that computes. Each operand that a
// generic does not read is a `tensor.empty`, so that later passes can take
// every other operand for a real dependence.
//===----------------------------------------------------------------------===//

#include "ImportSteps.h"

#include "WrapScalars.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

static void wrapScalarSignature(func::FuncOp function) {
  Block &body = function.front();
  auto builder = OpBuilder::atBlockBegin(&body);
  for (BlockArgument argument : body.getArguments()) {
    Type type = argument.getType();
    argument.setType(getWrappedType(type));
    if (Value scalar = unwrapScalar(builder, argument, type);
        scalar != argument)
      argument.replaceAllUsesExcept(scalar, scalar.getDefiningOp());
  }
  Operation *terminator = body.getTerminator();
  builder.setInsertionPoint(terminator);
  for (OpOperand &result : terminator->getOpOperands())
    result.set(wrapScalar(builder, result.get()));
  function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                           terminator->getOperandTypes()));
}

static Value rewriteGenerate(OpBuilder &builder, tensor::GenerateOp op) {
  Block &body = op.getBody().front();
  auto compute = [&](ImplicitLocOpBuilder &inner, ValueRange) {
    IRMapping mapping;
    for (BlockArgument index : body.getArguments())
      mapping.map(
          index,
          linalg::IndexOp::create(inner, index.getArgNumber()).getResult());
    for (Operation &scalarOp : body.without_terminator())
      inner.clone(scalarOp, mapping);
    return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
  };
  ImplicitLocOpBuilder located(op.getLoc(), builder);
  return createElementwise(located, getShape(op), op.getType().getElementType(),
                           {}, {}, compute);
}

static Value rewriteInsert(OpBuilder &builder, tensor::InsertOp op) {
  Location location = op.getLoc();
  SmallVector<int64_t> ones(op.getIndices().size(), 1);
  SmallVector<OpFoldResult> unit =
      getAsIndexOpFoldResult(op.getContext(), ones);
  Value element =
      tensor::SplatOp::create(builder, location, op.getScalar(), ones);
  return tensor::InsertSliceOp::create(builder, location, element, op.getDest(),
                                       getAsOpFoldResult(op.getIndices()), unit,
                                       unit);
}

static Value rewriteReshape(OpBuilder &builder, tensor::ReshapeOp op) {
  return createReshape(builder, op.getLoc(), op.getSource(), getShape(op));
}

/// What replaces the only result of `op`; null if it stays.
static Value rewriteTensorOp(OpBuilder &builder, Operation *op) {
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](tensor::GenerateOp op) { return rewriteGenerate(builder, op); })
      .Case([&](tensor::InsertOp op) { return rewriteInsert(builder, op); })
      .Case([&](tensor::ReshapeOp op) { return rewriteReshape(builder, op); })
      .Case([&](linalg::SoftmaxOp op) {
        auto parts = op.decomposeOperation(builder);
        return succeeded(parts) ? parts->front() : Value();
      })
      .Default(Value());
}

static void dropUnreadOperands(linalg::GenericOp op) {
  OpBuilder builder(op);
  bool runs = !llvm::is_contained(op.getStaticLoopRanges(), 0);
  for (OpOperand &operand : op->getOpOperands()) {
    bool showsThrough =
        op.isDpsInit(&operand) &&
        !(runs && LoopNest(op.getTiedOpResult(&operand)).isDense);
    if (!op.isScalar(&operand) && !showsThrough &&
        !op.payloadUsesValueFromOperand(&operand))
      operand.set(createEmptyLike(builder, operand.get()));
  }
}

/// Outputs that feed each other must advance in step.
static LogicalResult checkOutputMaps(linalg::GenericOp op) {
  SmallVector<LoopNest> nests(op.getResults());
  if (llvm::all_of(nests, [](auto &nest) { return nest.isElementwise(); }) ||
      llvm::all_of(nests, [&](const LoopNest &nest) {
        return nest.outputMap == nests.front().outputMap;
      }))
    return success();
  return emitError(
      op.getLoc(),
      "unsupported op 'linalg.generic': its results depend on each "
      "other, but are reduced along different loops");
}

LogicalResult snug::normalize(func::FuncOp function) {
  wrapScalarSignature(function);
  IRRewriter rewriter(function.getContext());
  for (Block *body : getBodies(function)) {
    for (Operation &op : llvm::make_early_inc_range(*body)) {
      rewriter.setInsertionPoint(&op);
      if (Value replacement = rewriteTensorOp(rewriter, &op))
        rewriter.replaceOp(&op, replacement);
    }
  }

  RewritePatternSet patterns(function.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  linalg::populateLinalgNamedOpsGeneralizationPatterns(patterns);
  (void)applyPatternsGreedily(function, std::move(patterns));

  bool isSupported = true;
  for (Block *body : getBodies(function)) {
    separateResults(*body);
    for (auto op : body->getOps<linalg::GenericOp>()) {
      isSupported &= succeeded(checkOutputMaps(op));
      dropUnreadOperands(op);
    }
  }
  simplify(function);
  return success(isSupported);
}
