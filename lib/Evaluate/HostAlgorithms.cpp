//===- HostAlgorithms.cpp - Scans, sorts and the like on the CPU ----------===//
// These are what `snug-check` holds the kernels to, so they share no algorithm
// with them. Scans and scatters are plain loops. Sorts and Fourier transforms
// call HostRoutines.cpp, on a copy of the data in 64-bit numbers.
//===----------------------------------------------------------------------===//

#include "HostAlgorithms.h"

#include "HostRoutines.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/ExpandAlgorithms.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

using Values = SmallVector<Value>;

llvm::orc::SymbolMap
snug::getHostAlgorithms(llvm::orc::MangleAndInterner intern) {
  using Symbol = llvm::orc::ExecutorSymbolDef;
  return {{intern("snug_sort"), Symbol::fromPtr(&sortOnHost)},
          {intern("snug_transform"), Symbol::fromPtr(&transformOnHost)}};
}

/// A copy of `tensor` that the function `name` has changed. The function sees
/// the dimensions of `shape`.
static Value callHost(ImplicitLocOpBuilder &builder, StringRef name,
                      Value tensor, ArrayRef<int64_t> shape, unsigned axis,
                      int64_t options) {
  Value buffer = memref::AllocOp::create(
      builder, MemRefType::get(getShape(tensor), getElementTypeOrSelf(tensor)));
  bufferization::MaterializeInDestinationOp::create(
      builder, Type(), tensor, buffer, /*restrict=*/false, /*writable=*/true);
  Values arguments = {
      memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer)};
  for (int64_t number : {llvm::product_of(shape.take_front(axis)), shape[axis],
                         llvm::product_of(shape.drop_front(axis + 1)), options})
    arguments.push_back(arith::ConstantIndexOp::create(builder, number));
  auto call = func::CallOp::create(builder, name, TypeRange(), arguments);
  if (auto module = call->getParentOfType<ModuleOp>();
      !module.lookupSymbol(name)) {
    auto declaration =
        func::FuncOp::create(builder.getLoc(), name, call.getCalleeType());
    declaration.setPrivate();
    module.push_back(declaration);
  }
  return bufferization::ToTensorOp::create(builder, tensor.getType(), buffer,
                                           /*restrict=*/true);
}

/// A tensor whose elements are `compute` of their indices.
static Value
tabulate(ImplicitLocOpBuilder &builder, ArrayRef<int64_t> shape, Type element,
         function_ref<Value(ImplicitLocOpBuilder &, Values)> compute) {
  return createElementwise(builder, shape, element, {}, {},
                           [&](ImplicitLocOpBuilder &body, ValueRange) {
                             Values index;
                             for (size_t dim = 0; dim < shape.size(); ++dim)
                               index.push_back(
                                   linalg::IndexOp::create(body, dim));
                             return compute(body, index);
                           });
}

static ArithValue readAt(ImplicitLocOpBuilder &builder, Value tensor,
                         ValueRange index) {
  return {builder, tensor::ExtractOp::create(builder, tensor, index)};
}

/// Threads `tensors` through each index of `shape`, in row-major order.
static Values visitIndices(
    ImplicitLocOpBuilder &builder, ArrayRef<int64_t> shape, ValueRange tensors,
    function_ref<Values(ImplicitLocOpBuilder &, Values, Values)> visit) {
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  Values starts(shape.size(), constant(0)), steps(shape.size(), constant(1));
  return scf::buildLoopNest(builder, builder.getLoc(), starts,
                            llvm::map_to_vector(shape, constant), steps,
                            tensors,
                            [&](OpBuilder &inner, Location location,
                                ValueRange index, ValueRange current) {
                              ImplicitLocOpBuilder body(location, inner);
                              return visit(body, index, current);
                            })
      .results;
}

static Values applyCombiner(OpBuilder &builder, Region &combiner,
                            ValueRange arguments) {
  IRMapping mapping;
  mapping.map(combiner.getArguments(), arguments);
  for (Operation &op : combiner.front().without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(
      combiner.front().back().getOperands(),
      [&](Value yielded) { return mapping.lookupOrDefault(yielded); });
}

static Values lower(ImplicitLocOpBuilder &builder, ScanOp op) {
  ArrayRef<int64_t> shape = getShape(op.getResult(0));
  unsigned axis = op.getAxis();
  auto scanOne = [&](ImplicitLocOpBuilder &body, Values index, Values results) {
    ArithValue step(body, index[axis]), isFirst = step.equals(0);
    auto moveTo = [&](ArithValue number) {
      index[axis] =
          op.getReverse() ? step.like(shape[axis] - 1) - number : number;
      return index;
    };
    Values own = moveTo(step),
           previous = moveTo(isFirst.select(step, step - 1));
    index.erase(&index[axis]);
    Values earlier, later;
    for (auto [number, input] : llvm::enumerate(op.getInputs())) {
      ArithValue total = readAt(body, results[number], previous);
      earlier.push_back(
          op.getInitial().empty()
              ? total
              : isFirst.select(readAt(body, op.getInitial()[number], index),
                               total));
      later.push_back(readAt(body, input, op.getExclusive() ? previous : own));
    }
    Values totals =
        applyCombiner(body, op.getCombiner(),
                      llvm::to_vector(llvm::concat<Value>(earlier, later)));
    for (auto [result, total, first] : llvm::zip_equal(
             results, totals, op.getExclusive() ? earlier : later)) {
      if (op.getExclusive() || op.getInitial().empty())
        total = arith::SelectOp::create(body, isFirst, first, total);
      result = tensor::InsertOp::create(body, total, result, own);
    }
    return results;
  };
  Values copies;
  for (Value input : op.getInputs())
    copies.push_back(bufferization::AllocTensorOp::create(
        builder, cast<RankedTensorType>(input.getType()), ValueRange(), input));
  return visitIndices(builder, shape, copies, scanOne);
}

static Values lower(ImplicitLocOpBuilder &builder, ScatterOp op) {
  auto applyOne = [&](ImplicitLocOpBuilder &body, Values index,
                      const Values &result) -> Values {
    // As every index is clamped, a size of 1 is broadcast.
    ArithValue target = readAt(body, op.getIndices(), index);
    ArithValue update = readAt(body, op.getUpdates(), index);
    ArithValue isInside = target.isBelowUnsigned(getShape(op)[op.getAxis()]);
    index[op.getAxis()] =
        isInside.select(target, 0).to<arith::IndexCastOp>(body.getIndexType());
    ArithValue old = readAt(body, result[0], index);
    if (!op.getCombiner().empty())
      update = {body,
                applyCombiner(body, op.getCombiner(), Values{old, update})[0]};
    return {tensor::InsertOp::create(body, isInside.select(update, old),
                                     result[0], index)};
  };
  return visitIndices(builder, getShape(op.getUpdates()), op.getDestination(),
                      applyOne);
}

template <typename Op>
static Values lowerSort(ImplicitLocOpBuilder &builder, Op op,
                        bool isDescending) {
  Value input = op.getInput();
  Type element = getElementTypeOrSelf(input), i64 = builder.getI64Type();
  bool isUnsigned = op.getIsUnsigned() || element.isInteger(1);
  Value keys = mapElements(builder, input, i64, [&](ArithValue key) {
    if (element.isFloat())
      return key.to<arith::ExtFOp>(builder.getF64Type()).toBits();
    return isUnsigned || element.isIndex() ? key.resize(64)
                                           : key.to<arith::ExtSIOp>(i64);
  });
  Value order =
      callHost(builder, "snug_sort", keys, getShape(input), op.getAxis(),
               HostOption::Reversed * isDescending +
                   HostOption::Real * element.isFloat() +
                   HostOption::Unsigned * isUnsigned);
  ArrayRef<int64_t> shape = getShape(op.getValues());
  Type integer = getElementTypeOrSelf(op.getIndices());
  return {
      tabulate(builder, shape, element,
               [&](ImplicitLocOpBuilder &body, Values index) -> Value {
                 index[op.getAxis()] =
                     readAt(body, order, index)
                         .template to<arith::IndexCastOp>(body.getIndexType());
                 return readAt(body, input, index);
               }),
      tabulate(builder, shape, integer,
               [&](ImplicitLocOpBuilder &body, const Values &index) -> Value {
                 return readAt(body, order, index)
                     .resize(integer.getIntOrFloatBitWidth());
               })};
}

static Values lower(ImplicitLocOpBuilder &builder, SortOp op) {
  return lowerSort(builder, op, op.getDescending());
}

static Values lower(ImplicitLocOpBuilder &builder, TopKOp op) {
  return lowerSort(builder, op, !op.getSmallest());
}

static Values lower(ImplicitLocOpBuilder &builder, FftOp op) {
  OperandRange inputs = op.getInputs();
  ArrayRef<int64_t> shape =
      getShape(op.getInverse() ? op.getResult(0) : inputs.front());
  SmallVector<int64_t> packed(shape);
  packed.push_back(2);
  Type f64 = builder.getF64Type(), element = getElementTypeOrSelf(inputs[0]);
  Value signal = tabulate(
      builder, packed, f64,
      [&](ImplicitLocOpBuilder &body, Values index) -> Value {
        ArithValue part(body, index.pop_back_val());
        ArithValue real = readAt(body, inputs.front(), index);
        return part.equals(0)
            .select(real, inputs.size() == 2 ? readAt(body, inputs[1], index)
                                             : real.like(0))
            .to<arith::ExtFOp>(f64);
      });
  Value spectrum =
      callHost(builder, "snug_transform", signal, shape, op.getAxis(),
               HostOption::Reversed * op.getInverse() +
                   HostOption::Real * (op.getNumResults() == 1));
  return llvm::map_to_vector(op.getResults(), [&](OpResult result) {
    return tabulate(
        builder, getShape(result), element,
        [&](ImplicitLocOpBuilder &body, Values index) -> Value {
          index.push_back(
              arith::ConstantIndexOp::create(body, result.getResultNumber()));
          return readAt(body, spectrum, index).to<arith::TruncFOp>(element);
        });
  });
}

void snug::lowerAlgorithmsForHost(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isAlgorithm(op))
      return;
    op->getContext()
        ->loadDialect<arith::ArithDialect, linalg::LinalgDialect,
                      math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                      tensor::TensorDialect>();
    if (expandWithoutSweeps(op))
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    TypeSwitch<Operation *>(op).Case<ScanOp, ScatterOp, SortOp, TopKOp, FftOp>(
        [&](auto typed) {
          Values results = lower(builder, typed);
          IRRewriter(op).replaceOp(op, results);
        });
  });
}
