//===- StateEncoding.cpp - Compressed state, in kernels -------------------===//
// A group's scale lies right after its codes. A row is thus still one run of
// memory, which one op writes in whole words and one binding reads.
//===----------------------------------------------------------------------===//

#include "StateEncoding.h"

#include "CodeRange.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Format/StateCodec.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

constexpr int64_t stateCodesPerWord = 4;

RankedTensorType StateEncoding::getStoredType(Type decoded) const {
  auto type = cast<RankedTensorType>(decoded);
  Builder builder(type.getContext());
  if (groupSize == 0)
    return type.clone(builder.getF16Type());
  int64_t length = type.getShape().back();
  return type.clone(withLength(type.getShape(), type.getRank() - 1,
                               length / stateCodesPerWord + length / groupSize),
                    builder.getI32Type());
}

/// Of each row of `tensor`, in f32. A NaN wins.
static Value findLargestMagnitudes(ImplicitLocOpBuilder &builder,
                                   Value tensor) {
  ArrayRef<int64_t> shape = getShape(tensor);
  auto type = RankedTensorType::get(shape.drop_back(), builder.getF32Type());
  Value zeros = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  AffineMap identity = builder.getMultiDimIdentityMap(shape.size());
  SmallVector<utils::IteratorType> iterators(shape.size(),
                                             utils::IteratorType::parallel);
  iterators.back() = utils::IteratorType::reduction;
  return linalg::GenericOp::create(
             builder, type, tensor, zeros,
             ArrayRef{identity, identity.dropResult(type.getRank())}, iterators,
             [](OpBuilder &inner, Location location, ValueRange values) {
               ImplicitLocOpBuilder body(location, inner);
               ArithValue magnitude =
                   toF32({body, values[0]}).apply<math::AbsFOp>();
               linalg::YieldOp::create(body, Value(arith::MaximumFOp::create(
                                                 body, values[1], magnitude)));
             })
      .getResult(0);
}

Value StateEncoding::encode(ImplicitLocOpBuilder &builder, Value tensor) const {
  if (groupSize == 0)
    return mapElements(builder, tensor, builder.getF16Type(),
                       [&](ArithValue element) {
                         Type half = element.getBuilder().getF16Type();
                         if (!convertsByBits)
                           return toF32(element).to<arith::TruncFOp>(half);
                         return encodeFloat(toF32(element), APFloat::IEEEhalf())
                             .resize(16)
                             .to<arith::BitcastOp>(half);
                       });
  unsigned axis = getShape(tensor).size() - 1;
  Value groups = splitAxis(builder, tensor, axis, groupSize);
  Value largest = findLargestMagnitudes(builder, groups);
  // With room for the scale, so that one op makes all words.
  Value quads = splitAxis(builder, groups, axis + 1, stateCodesPerWord);
  int64_t scaleWord = groupSize / stateCodesPerWord;
  quads = padWithZeros(builder, quads, axis + 1, scaleWord + 1);

  AffineMap identity = builder.getMultiDimIdentityMap(axis + 2);
  SmallVector<Value> inputs(stateCodesPerWord, quads);
  SmallVector<AffineMap> maps;
  for (int64_t place = 0; place < stateCodesPerWord; ++place)
    maps.push_back(
        identity.insertResult(builder.getAffineConstantExpr(place), axis + 2));
  inputs.push_back(largest);
  maps.push_back(identity.dropResult(axis + 1));
  Value words = createElementwise(
      builder, getShape(quads).drop_back(), builder.getI32Type(), inputs, maps,
      [&](ImplicitLocOpBuilder &body, ValueRange values) -> Value {
        ArithValue scaleBits = (ArithValue(body, values[stateCodesPerWord]) /
                                format::largestStateCode)
                                   .toBits() &
                               format::stateScaleMask;
        ArithValue scale = scaleBits.to<arith::BitcastOp>(body.getF32Type());
        ArithValue word = scaleBits.like(0);
        for (int64_t place = 0; place < stateCodesPerWord; ++place) {
          ArithValue code = CodeRange(8)
                                .round(toF32({body, values[place]}), scale)
                                .to<arith::FPToSIOp>(body.getI32Type());
          word = word | ((code & 0xff) << 8 * place);
        }
        return ArithValue(body, linalg::IndexOp::create(body, axis + 1))
            .equals(scaleWord)
            .select(scaleBits, isFinite(scale).select(word, 0));
      });
  return joinAxes(builder, words, axis);
}

Value StateEncoding::decode(ImplicitLocOpBuilder &builder, Value stored,
                            Type decoded) const {
  auto type = cast<RankedTensorType>(decoded);
  if (groupSize == 0)
    return mapElements(
        builder, stored, type.getElementType(), [&](ArithValue half) {
          return convertsByBits ? decodeFloat(half.toBits().resize(32),
                                              APFloat::IEEEhalf())
                                : toF32(half);
        });
  unsigned axis = type.getRank() - 1;
  int64_t scaleWord = groupSize / stateCodesPerWord;
  Value groups = splitAxis(builder, stored, axis, scaleWord + 1);
  Value scales = mapElements(
      builder,
      joinAxes(builder, sliceAxis(builder, groups, axis + 1, scaleWord, 1),
               axis),
      builder.getF32Type(), [](ArithValue word) {
        return word.to<arith::BitcastOp>(word.getBuilder().getF32Type());
      });

  Value words = sliceAxis(builder, groups, axis + 1, 0, scaleWord);
  SmallVector<int64_t> shape(getShape(words));
  shape.push_back(stateCodesPerWord);
  Value codes = createElementwise(
      builder, shape, builder.getI8Type(), words,
      {builder.getMultiDimIdentityMap(axis + 3).dropResult(axis + 2)},
      [&](ImplicitLocOpBuilder &body, ValueRange values) -> Value {
        ArithValue place(body, linalg::IndexOp::create(body, axis + 2));
        return (ArithValue(body, values[0]) >> place.resize(32) * 8).resize(8);
      });
  attr::widens.mark(codes.getDefiningOp());
  codes = joinAxes(builder, joinAxes(builder, codes, axis + 1), axis);
  SmallVector<int64_t> sizes(type.getRank(), 1);
  sizes.back() = groupSize;
  return DequantizeOp::create(builder, type, /*bits=*/8, /*is_unsigned=*/false,
                              sizes, codes, scales, /*zeros=*/nullptr);
}
