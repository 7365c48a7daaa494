//===- NarrowWeight.cpp - One weight as codes and scales ------------------===//
// Scales are bf16, which has the range of f32 and widens by a shift.
//===----------------------------------------------------------------------===//

#include "NarrowWeight.h"

#include "CodeRange.h"
#include "SearchScales.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Transforms/Quantized.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

/// A scale for a whole channel would let a few outliers take the precision of
/// all the rest. With 16, it costs a bit for each element.
static int64_t getGroupElements(unsigned bits) {
  return bits > 4 && bits < 8 ? 32 : 16;
}

NarrowWeight::NarrowWeight(ConstantOp weight, unsigned bits,
                           ArrayRef<unsigned> channelDims, SymbolTable &symbols,
                           int exponent)
    : weight(weight), bits(bits), exponent(exponent) {
  if (hasScales()) {
    chooseGroups(channelDims);
    scales = addRecipe(symbols, ".scales", [&](Builder &builder) {
      return searchScales(builder,
                          createLoad(builder, builder.getLoc(), weight), groups,
                          CodeRange(bits));
    });
  }
  values = addRecipe(symbols, ".narrow",
                     [&](Builder &builder) { return createValues(builder); });
}

/// A group is a range of a channel's longest dimension, with all of its others,
/// such as a convolution's window.
void NarrowWeight::chooseGroups(ArrayRef<unsigned> channelDims) {
  int64_t length = 0, channelElements = 1;
  for (auto [dim, extent] :
       llvm::enumerate(weight.getTensorType().getShape())) {
    groups.push_back(llvm::is_contained(channelDims, dim) ? 1 : extent);
    channelElements *= groups.back();
    if (groups.back() > length) {
      length = groups.back();
      groupDim = dim;
    }
  }
  int64_t least = bits == 8 ? 1 : 2;
  int64_t most =
      std::max<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(
                            getGroupElements(bits), channelElements / length)),
                        least);
  // Groups of equal length, so that an odd size leaves no tiny one.
  int64_t groupCount = llvm::divideCeilSigned(length, most);
  groups[groupDim] = least * llvm::divideCeilSigned(length, least * groupCount);
}

uint64_t NarrowWeight::getStoredBytes() {
  uint64_t valueBytes = *getSizeBytes(values.getTensorType());
  if (!hasScales())
    return valueBytes;
  int64_t length = weight.getTensorType().getDimSize(groupDim);
  return valueBytes / length *
             std::min(CodePlanes{bits, groupDim, length}.countBytes(), length) +
         *getSizeBytes(scales.getTensorType());
}

//===----------------------------------------------------------------------===//
// Recipes
//===----------------------------------------------------------------------===//

ConstantOp NarrowWeight::addRecipe(SymbolTable &symbols, StringRef suffix,
                                   function_ref<Value(Builder &)> build) {
  Builder builder(weight.getLoc(), weight.getContext());
  auto constant = ConstantOp::create(
      builder, (weight.getSymName() + suffix).str(), weight.getTensorType());
  symbols.insert(constant, std::next(weight->getIterator()));
  builder.createBlock(&constant.getRecipe());
  Value result = build(builder);
  YieldOp::create(builder, result);
  constant.setType(cast<RankedTensorType>(result.getType()));
  return constant;
}

/// The nearest f16 that is not subnormal, since a device may take those for 0.
static ArithValue roundToNormalHalf(ArithValue real) {
  constexpr double least = 0x1p-14;
  ArithValue raised =
      (real > least / 2)
          .select(least, (real < -least / 2).select(-least, real.like(0)));
  return (real.apply<math::AbsFOp>() < least)
      .select(raised, real)
      .to<arith::TruncFOp>(real.getBuilder().getF16Type());
}

static ArithValue timesPowerOfTwo(ArithValue real, int exponent) {
  return exponent == 0 ? real : real * std::ldexp(1.0, exponent);
}

Value NarrowWeight::createValues(Builder &builder) {
  Value exact = createLoad(builder, builder.getLoc(), weight);
  if (!hasScales())
    return mapElements(builder, exact, builder.getF16Type(),
                       [&](ArithValue own) {
                         return roundToNormalHalf(timesPowerOfTwo(
                             own.getWidth() > 16 ? own : toF32(own), exponent));
                       });
  return createElementwise(
      builder, getShape(exact), builder.getI8Type(),
      {exact, createLoad(builder, builder.getLoc(), scales)},
      {builder.getMultiDimIdentityMap(groups.size()),
       getGroupMap(builder.getContext(), groups)},
      [&](Builder &body, ValueRange elements) -> Value {
        return CodeRange(bits)
            .round(toF32({body, elements[0]}), toF32({body, elements[1]}))
            .to<arith::FPToSIOp>(body.getI8Type());
      });
}

ConstantOp NarrowWeight::createErrorSums(SymbolTable &symbols) {
  Type f64 = Float64Type::get(weight.getContext());
  auto buildBody = [&](OpBuilder &inner, Location location, ValueRange values) {
    Builder body(location, inner);
    auto read = [&](unsigned position) {
      return ArithValue(body, values[position]).to<arith::ExtFOp>(f64);
    };
    ArithValue exact = read(0), error = read(1) - exact;
    linalg::YieldOp::create(body, ValueRange{read(2) + error * error,
                                             read(3) + exact * exact,
                                             read(4).apply<arith::MaxNumFOp>(
                                                 error.apply<math::AbsFOp>())});
  };
  return addRecipe(symbols, ".error", [&](Builder &builder) -> Value {
    Value inputs[] = {createLoad(builder, builder.getLoc(), weight),
                      loadWidened(builder)};
    unsigned rank = weight.getTensorType().getRank();
    SmallVector<Value> zeros(
        3, arith::ConstantOp::create(
               builder, builder.getZeroAttr(RankedTensorType::get({}, f64))));
    SmallVector<AffineMap> maps(2, builder.getMultiDimIdentityMap(rank));
    maps.append(3, AffineMap::get(rank, 0, builder.getContext()));
    SmallVector<Value> sums;
    for (Value sum :
         linalg::GenericOp::create(builder, ValueRange(zeros).getTypes(),
                                   inputs, zeros, maps,
                                   SmallVector<utils::IteratorType>(
                                       rank, utils::IteratorType::reduction),
                                   buildBody)
             .getResults())
      sums.push_back(tensor::ExtractOp::create(builder, sum, ValueRange()));
    return tensor::FromElementsOp::create(builder, sums);
  });
}

//===----------------------------------------------------------------------===//
// Widening
//===----------------------------------------------------------------------===//

Value NarrowWeight::loadWidened(Builder &builder) {
  Value stored = createLoad(builder, builder.getLoc(), values);
  if (hasScales())
    return DequantizeOp::create(
        builder, weight.getTensorType().clone(builder.getF32Type()), bits,
        /*is_unsigned=*/false, groups, stored,
        createLoad(builder, builder.getLoc(), scales), /*zeros=*/nullptr);
  Value wide =
      mapElements(builder, stored, builder.getF32Type(), [&](ArithValue half) {
        return timesPowerOfTwo(toF32(half), -exponent);
      });
  attr::widens.mark(wide.getDefiningOp());
  return wide;
}

/// If `element` is only extended to f32, makes it an f32 itself.
static bool dropExtensions(Value element) {
  if (element.use_empty() ||
      !llvm::all_of(element.getUsers(), [](Operation *user) {
        return isa<arith::ExtFOp>(user) && user->getResult(0).getType().isF32();
      }))
    return false;
  element.setType(Float32Type::get(element.getContext()));
  for (Operation *user : llvm::to_vector(element.getUsers()))
    IRRewriter(user).replaceOp(user, element);
  return true;
}

static bool onlyMoves(OpOperand &use) {
  Operation *op = use.getOwner();
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return isReshapeOrSlice(op);
  return op->getNumOperands() == 2 && generic.isDpsInput(&use) &&
         LoopNest(op->getOpResult(0)).isElementwise() &&
         generic.getBody()->getOperations().size() == 1 &&
         generic.getBody()->back().getOperand(0) ==
             generic.getMatchingBlockArgument(&use);
}

/// Gives `wide` to the readers of `rounded`, its 16-bit form, that would extend
/// it to f32 again.
static void skipRounding(Value rounded, Value wide) {
  for (OpOperand *use :
       llvm::to_vector(llvm::make_pointer_range(rounded.getUses()))) {
    Operation *op = use->getOwner();
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (onlyMoves(*use)) {
      OpBuilder builder(op);
      Operation *copy = builder.clone(*op);
      Value moved = copy->getResult(0);
      Type f32 = builder.getF32Type();
      copy->setOperand(0, wide);
      moved.setType(cast<ShapedType>(moved.getType()).clone(f32));
      if (generic) {
        builder.setInsertionPoint(copy);
        copy->setOperand(1, createEmptyLike(builder, moved));
        for (Value argument : copy->getRegion(0).getArguments())
          argument.setType(f32);
      }
      skipRounding(op->getResult(0), moved);
    } else if (generic
                   ? generic.isDpsInput(use) &&
                         dropExtensions(generic.getMatchingBlockArgument(use))
                   : isa<tensor::ExtractOp>(op) &&
                         dropExtensions(op->getResult(0))) {
      use->set(wide);
    }
  }
}

void NarrowWeight::replace(LoadOp load) {
  Builder builder(load.getLoc(), load);
  Value wide = loadWidened(builder), seen = wide;
  Type element = weight.getTensorType().getElementType();
  bool isRounded = element.getIntOrFloatBitWidth() < 32;
  if (!element.isF32())
    seen = mapElements(builder, wide, element, [&](ArithValue own) {
      return isRounded ? own.to<arith::TruncFOp>(element)
                       : own.to<arith::ExtFOp>(element);
    });
  IRRewriter(load).replaceOp(load, seen);
  if (isRounded)
    skipRounding(seen, wide);
}
