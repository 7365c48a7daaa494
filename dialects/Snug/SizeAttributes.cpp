//===- SizeAttributes.cpp - Run-time sizes, as attributes -----------------===//

#include "snug/Dialect/SizeAttributes.h"

#include "snug/Dialect/Annotations.h"

using namespace mlir;
using namespace snug;

/// In the order of `format::Size::Kind`.
constexpr std::array<StringLiteral, 11> sizeKindNames = {
    "input",        "data", "constant", "add",  "subtract", "multiply",
    "floor_divide", "min",  "max",      "less", "equal"};

LogicalResult SizeAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               StringRef kind, StringRef, int64_t lower,
                               int64_t upper, uint32_t, uint32_t) {
  if (!llvm::is_contained(sizeKindNames, kind))
    return emitError() << "a size's kind is one of "
                       << llvm::join(sizeKindNames, ", ") << ", not '" << kind
                       << "'";
  if (lower > upper)
    return emitError() << "a size cannot range from " << lower << " to "
                       << upper;
  return success();
}

SizeAttr snug::convertToAttribute(MLIRContext *context,
                                  const format::Size &size) {
  return SizeAttr::get(context, sizeKindNames[size_t(size.kind)], size.name,
                       size.lower, size.upper, size.left, size.right);
}

format::Size snug::convertToSize(SizeAttr attribute) {
  return {format::Size::Kind(llvm::find(sizeKindNames, attribute.getKind()) -
                             sizeKindNames.begin()),
          attribute.getName().str(),
          attribute.getLower(),
          attribute.getUpper(),
          attribute.getLeft(),
          attribute.getRight()};
}

DenseI32ArrayAttr snug::getHeldSizes(DictionaryAttr attributes) {
  return attributes ? attributes.getAs<DenseI32ArrayAttr>(attr::holdsSizes)
                    : nullptr;
}
