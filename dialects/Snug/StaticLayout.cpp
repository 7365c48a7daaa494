//===- StaticLayout.cpp - Where a memref's elements lie -------------------===//

#include "snug/Dialect/StaticLayout.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace snug;

std::optional<StaticLayout> snug::getStaticLayout(MemRefType type) {
  if (!type.hasStaticShape())
    return std::nullopt;
  StaticLayout layout;
  // Upstream calls the strides outside an extent of 0 dynamic.
  if (llvm::is_contained(type.getShape(), 0)) {
    layout.strides.assign(type.getRank(), 0);
    return layout;
  }
  // Upstream is slow for the plain layout: it builds affine expressions.
  if (type.getLayout().isIdentity())
    layout.strides = computeStrides(type.getShape());
  else if (failed(type.getStridesAndOffset(layout.strides, layout.offset)))
    return std::nullopt;
  for (auto [stride, extent] : llvm::zip(layout.strides, type.getShape()))
    if (extent == 1)
      stride = 0;
  if (ShapedType::isDynamic(layout.offset) ||
      ShapedType::isDynamicShape(layout.strides))
    return std::nullopt;
  return layout;
}

bool snug::isDenseRowMajor(MemRefType type) {
  if (type.getLayout().isIdentity())
    return true;
  std::optional<StaticLayout> layout = getStaticLayout(type);
  std::optional<StaticLayout> dense =
      getStaticLayout(MemRefType::get(type.getShape(), type.getElementType()));
  return layout && dense && layout->strides == dense->strides;
}

ElementSpan snug::getSpan(MemRefType type) {
  if (type.getNumElements() == 0)
    return {};
  StaticLayout layout = *getStaticLayout(type);
  ElementSpan span{layout.offset, layout.offset + 1};
  for (auto [stride, extent] : llvm::zip(layout.strides, type.getShape()))
    (stride < 0 ? span.begin : span.end) += stride * (extent - 1);
  return span;
}

MemRefType snug::rebase(MemRefType type, int64_t origin) {
  StaticLayout layout = *getStaticLayout(type);
  MemRefLayoutAttrInterface strided;
  if (type.getNumElements() != 0 &&
      (layout.offset != origin || !isDenseRowMajor(type)))
    strided = StridedLayoutAttr::get(type.getContext(), layout.offset - origin,
                                     layout.strides);
  return MemRefType::get(type.getShape(), type.getElementType(), strided);
}
