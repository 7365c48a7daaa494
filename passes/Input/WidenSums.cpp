//===- WidenSums.cpp - Reduce and scan 16-bit floats in f32 ---------------===//
// A sum in f16 stops growing at 2048 ones, and in bf16 at 256, so frameworks
// keep it in f32 and round once. That also lets the tiled schedules, whose
// partial results are 32 bits wide, take these ops.
//===----------------------------------------------------------------------===//

#include "ImportSteps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

template <typename Cast>
static Value convertTensor(OpBuilder &builder, Value tensor, Type element) {
  ImplicitLocOpBuilder located(tensor.getLoc(), builder);
  return mapElements(located, tensor, element,
                     [&](ArithValue own) { return own.to<Cast>(element); });
}

/// The op that joins each term to the running value of 16 bits, if there is
/// one.
static Operation *findNarrowCombiner(linalg::GenericOp op) {
  if (op.getNumResults() != 1)
    return nullptr;
  Value running = op.getRegionOutputArgs().front();
  if (!isa<Float16Type, BFloat16Type>(running.getType()) ||
      !running.hasOneUse() || LoopNest(op->getOpResult(0)).serial.empty())
    return nullptr;
  Operation *combiner = *running.user_begin();
  return isa<arith::AddFOp, arith::MaximumFOp, arith::MinimumFOp,
             arith::MaxNumFOp, arith::MinNumFOp>(combiner) &&
                 combiner->hasOneUse() &&
                 *combiner->user_begin() == op.getBody()->getTerminator()
             ? combiner
             : nullptr;
}

static void widen(linalg::GenericOp op, Operation *combiner) {
  OpBuilder builder(op);
  Type f32 = builder.getF32Type();
  Value running = op.getRegionOutputArgs().front();
  Type narrow = running.getType();
  Value initial =
      convertTensor<arith::ExtFOp>(builder, op.getOutputs()[0], f32);
  op.getOutputsMutable().assign(initial);
  Value result = op.getResult(0);
  result.setType(initial.getType());
  running.setType(f32);
  combiner->getResult(0).setType(f32);

  builder.setInsertionPoint(combiner);
  auto extend = [&](Value value) -> Value {
    return arith::ExtFOp::create(builder, value.getLoc(), f32, value);
  };
  OpOperand &term = combiner->getOpOperand(combiner->getOperand(0) == running);
  if (auto product = term.get().getDefiningOp<arith::MulFOp>()) {
    Value left = extend(product.getLhs());
    term.set(arith::MulFOp::create(builder, product.getLoc(), left,
                                   extend(product.getRhs())));
  } else {
    term.set(extend(term.get()));
  }
  eraseDeadOps(*op.getBody());

  builder.setInsertionPointAfter(op);
  Value rounded = convertTensor<arith::TruncFOp>(builder, result, narrow);
  result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
}

static bool isNarrowSum(ScanOp op) {
  Block &body = op.getCombiner().front();
  auto sum = body.back().getOperand(0).getDefiningOp<arith::AddFOp>();
  return sum && isa<Float16Type, BFloat16Type>(sum.getType()) &&
         body.getOperations().size() == 2 &&
         std::ranges::is_permutation(
             llvm::to_vector(sum->getOperands()),
             llvm::to_vector_of<Value>(body.getArguments()));
}

static void widen(ScanOp op) {
  OpBuilder builder(op);
  Type f32 = builder.getF32Type();
  for (OpOperand &operand : op->getOpOperands())
    operand.set(convertTensor<arith::ExtFOp>(builder, operand.get(), f32));
  Block &body = op.getCombiner().front();
  for (Value scalar :
       llvm::concat<Value>(body.getArguments(), body.front().getResults()))
    scalar.setType(f32);
  Value result = op.getResult(0);
  Type narrow = getElementTypeOrSelf(result);
  result.setType(op.getOperand(0).getType());
  builder.setInsertionPointAfter(op);
  Value rounded = convertTensor<arith::TruncFOp>(builder, result, narrow);
  result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
}

void snug::widenSums(func::FuncOp function) {
  for (Block *body : getBodies(function)) {
    for (auto op : body->getOps<linalg::GenericOp>())
      if (Operation *combiner = findNarrowCombiner(op))
        widen(op, combiner);
    for (auto op : body->getOps<ScanOp>())
      if (isNarrowSum(op))
        widen(op);
  }
}
