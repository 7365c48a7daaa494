//===- CodePlanes.cpp - Pack and unpack codes of under 8 bits -------------===//
// The places in a byte are a dimension of their own. Every indexing map thus
// stays a projection, which any pass can cut, and where a kernel unrolls along
// the axis its shifts are constants.
//===----------------------------------------------------------------------===//

#include "snug/Transforms/Quantized.h"

#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

namespace {
struct Plane {
  int64_t countPerByte() const { return 8 / width; }

  /// Which bits of a code it has.
  unsigned firstBit, width;
  /// Where it lies along the axis.
  int64_t firstByte, byteCount;
};
} // namespace

static SmallVector<Plane> listPlanes(const CodePlanes &layout) {
  SmallVector<Plane> planes;
  int64_t firstByte = 0;
  for (unsigned bit = 0; bit < layout.bits; bit += planes.back().width) {
    unsigned width = llvm::bit_floor(layout.bits - bit);
    planes.push_back({bit, width, firstByte,
                      llvm::divideCeilSigned(layout.length * width, 8)});
    firstByte += planes.back().byteCount;
  }
  return planes;
}

int64_t CodePlanes::countBytes() const {
  Plane last = listPlanes(*this).back();
  return last.firstByte + last.byteCount;
}

static Value packPlane(ImplicitLocOpBuilder &builder, Value codes,
                       unsigned axis, const Plane &plane) {
  int64_t perByte = plane.countPerByte();
  Value places = splitAxis(
      builder, padWithZeros(builder, codes, axis, plane.byteCount * perByte),
      axis, perByte);
  AffineMap identity = builder.getMultiDimIdentityMap(getShape(codes).size());
  SmallVector<AffineMap> maps;
  for (int64_t place = 0; place < perByte; ++place)
    maps.push_back(
        identity.insertResult(builder.getAffineConstantExpr(place), axis + 1));
  return createElementwise(
      builder, withLength(getShape(codes), axis, plane.byteCount),
      builder.getI8Type(), SmallVector<Value>(perByte, places), maps,
      [&](ImplicitLocOpBuilder &body, ValueRange values) -> Value {
        ArithValue byte = ArithValue(body, values.front()).like(0);
        for (auto [place, code] : llvm::enumerate(values.drop_back()))
          byte = byte | (((ArithValue(body, code) >> plane.firstBit) &
                          ((1 << plane.width) - 1))
                         << place * plane.width);
        return byte;
      });
}

Value CodePlanes::pack(ImplicitLocOpBuilder &builder, Value codes) const {
  Value whole = tensor::EmptyOp::create(
      builder, withLength(getShape(codes), axis, countBytes()),
      builder.getI8Type());
  for (const Plane &plane : listPlanes(*this)) {
    Value bytes = packPlane(builder, codes, axis, plane);
    if (bytes.getType() == whole.getType())
      return bytes;
    SmallVector<int64_t> offsets(getShape(codes).size());
    offsets[axis] = plane.firstByte;
    whole = createSlice<tensor::InsertSliceOp>(
        builder, builder.getLoc(), offsets, getShape(bytes), bytes, whole);
  }
  return whole;
}

static Value unpackPlane(ImplicitLocOpBuilder &builder, Value planes,
                         unsigned axis, const Plane &plane, bool hasSign) {
  Value bytes =
      sliceAxis(builder, planes, axis, plane.firstByte, plane.byteCount);
  SmallVector<int64_t> shape(getShape(bytes));
  shape.insert(&shape[axis] + 1, plane.countPerByte());
  Value fields = createElementwise(
      builder, shape, builder.getI32Type(), bytes,
      {builder.getMultiDimIdentityMap(shape.size()).dropResult(axis + 1)},
      [&](ImplicitLocOpBuilder &body, ValueRange values) -> Value {
        ArithValue byte = ArithValue(body, values.front())
                              .to<arith::ExtSIOp>(body.getI32Type());
        ArithValue shift =
            ArithValue(body, linalg::IndexOp::create(body, axis + 1))
                .resize(32) *
            plane.width;
        unsigned spare = 32 - plane.width;
        ArithValue field = hasSign ? (byte << (shift.like(spare) - shift))
                                         .apply<arith::ShRSIOp>(spare)
                                   : (byte >> shift) & ((1 << plane.width) - 1);
        return field << plane.firstBit;
      });
  attr::widens.mark(fields.getDefiningOp());
  return joinAxes(builder, fields, axis);
}

Value CodePlanes::unpack(ImplicitLocOpBuilder &builder, Value planes,
                         bool isUnsigned) const {
  SmallVector<Value> fields;
  for (const Plane &plane : listPlanes(*this)) {
    bool hasSign = !isUnsigned && plane.firstBit + plane.width == bits;
    fields.push_back(
        sliceAxis(builder, unpackPlane(builder, planes, axis, plane, hasSign),
                  axis, 0, length));
  }
  if (fields.size() == 1)
    return fields.front();
  ArrayRef<int64_t> shape = getShape(fields.front());
  Value codes = createElementwise(
      builder, shape, builder.getI32Type(), fields,
      SmallVector<AffineMap>(fields.size(),
                             builder.getMultiDimIdentityMap(shape.size())),
      [&](ImplicitLocOpBuilder &body, ValueRange values) -> Value {
        ArithValue code(body, values.front());
        for (Value field : values.drop_front().drop_back())
          code = code | ArithValue(body, field);
        return code;
      });
  attr::widens.mark(codes.getDefiningOp());
  return codes;
}
