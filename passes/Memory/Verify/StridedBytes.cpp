//===- StridedBytes.cpp - The bytes of a strided memref -------------------===//
// Two footprints share a byte if a linear equation over their indices has a
// solution within the bounds. The search fixes the index of the largest stride
// first; slices of one buffer then leave at most two choices at each level.
//===----------------------------------------------------------------------===//

#include "StridedBytes.h"

#include "mlir/IR/Value.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace snug::verify;

/// Holds a product of two sizes.
using Wide = __int128;

static int64_t saturate(Wide value) {
  return std::clamp<Wide>(value, -INT64_MAX, INT64_MAX);
}

std::optional<ElementSize> snug::verify::getElementSize(Type type,
                                                        Operation *scope) {
  int64_t lanes = 1;
  int64_t rows = 1;
  if (auto complex = dyn_cast<ComplexType>(type)) {
    rows = 2;
    type = complex.getElementType();
  } else if (auto vector = dyn_cast<VectorType>(type);
             vector && !vector.isScalable()) {
    for (int64_t extent : vector.getShape())
      rows = saturate(Wide(rows) * std::exchange(lanes, extent));
    type = vector.getElementType();
  }
  if (!type.isIntOrIndexOrFloat())
    return std::nullopt;
  int64_t bits = type.isIndex()
                     ? DataLayout::closest(scope).getTypeSizeInBits(type)
                     : type.getIntOrFloatBitWidth();
  int64_t rowBytes = llvm::PowerOf2Ceil(
      std::max<int64_t>(1, llvm::divideCeil(saturate(Wide(lanes) * bits), 8)));
  return ElementSize{saturate(Wide(rows) * rowBytes), rowBytes};
}

std::optional<StridedBytes> snug::verify::getStridedBytes(Value memref,
                                                          int64_t baseBytes) {
  auto type = dyn_cast<MemRefType>(memref.getType());
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (!type || !type.hasStaticShape())
    return std::nullopt;
  std::optional<ElementSize> element = getElementSize(
      type.getElementType(), memref.getParentBlock()->getParentOp());
  if (!element)
    return std::nullopt;
  if (llvm::is_contained(type.getShape(), 0))
    return StridedBytes{
        baseBytes, element->sizeBytes, {}, {baseBytes, baseBytes}};
  if (failed(type.getStridesAndOffset(strides, offset)) ||
      ShapedType::isDynamic(offset) || ShapedType::isDynamicShape(strides))
    return std::nullopt;

  int64_t firstByte = saturate(baseBytes + Wide(offset) * element->sizeBytes);
  StridedBytes strided{
      firstByte,
      element->sizeBytes,
      {},
      {firstByte, saturate(Wide(firstByte) + element->sizeBytes)}};
  auto &dimensions = strided.dimensions;
  for (auto [count, stride] : llvm::zip(type.getShape(), strides)) {
    if (count == 1)
      continue;
    int64_t strideBytes = saturate(Wide(stride) * element->sizeBytes);
    int64_t &edge = stride < 0 ? strided.span.begin : strided.span.end;
    edge = saturate(edge + Wide(count - 1) * strideBytes);
    if (!dimensions.empty() &&
        dimensions.back().strideBytes == Wide(count) * strideBytes)
      dimensions.back() = {saturate(Wide(count) * dimensions.back().count),
                           strideBytes};
    else
      dimensions.push_back({count, strideBytes});
  }
  return strided;
}

namespace {
/// Stands for `stride * index`, with the index in [0, `last`].
struct Term {
  Wide stride = 0;
  Wide last = 0;
  /// The largest sum of the terms with smaller strides.
  Wide restMax = 0;
  /// Divides this stride and all smaller ones.
  int64_t divisor = 0;
};
} // namespace

/// Whether `terms`, in order of rising stride, may add up to `sum`.
static bool maySumTo(ArrayRef<Term> terms, Wide sum, int64_t &stepsLeft) {
  if (terms.empty())
    return sum == 0;
  const Term &term = terms.back();
  if (sum % term.divisor != 0)
    return false;
  for (Wide index = std::min(term.last, sum / term.stride);
       index >= 0 && sum - index * term.stride <= term.restMax; --index) {
    --stepsLeft;
    if (stepsLeft < 0 ||
        maySumTo(terms.drop_back(), sum - index * term.stride, stepsLeft))
      return true;
  }
  return false;
}

bool snug::verify::mayShareBytes(const StridedBytes &first,
                                 const StridedBytes &second) {
  if (!first.span.overlaps(second.span))
    return false;
  // Counting up from the lowest byte of one and down from the highest of the
  // other makes every stride positive.
  std::map<int64_t, Wide> lastByStride;
  for (const StridedBytes *strided : {&first, &second}) {
    lastByStride[1] += strided->elementBytes - 1;
    for (auto [count, strideBytes] : strided->dimensions)
      if (strideBytes != 0)
        lastByStride[std::abs(strideBytes)] += count - 1;
  }
  SmallVector<Term> terms;
  Wide restMax = 0;
  int64_t divisor = 0;
  for (auto [stride, last] : lastByStride) {
    if (last == 0)
      continue;
    divisor = std::gcd(divisor, stride);
    terms.push_back({stride, last, restMax, divisor});
    restMax += stride * last;
  }
  int64_t stepsLeft = 1 << 20;
  return maySumTo(terms, Wide(second.span.end) - 1 - first.span.begin,
                  stepsLeft);
}
