//===- SizeAttributes.h - Run-time sizes, as attributes ---------*- C++ -*-===//

#ifndef SNUG_DIALECT_SIZEATTRIBUTES_H
#define SNUG_DIALECT_SIZEATTRIBUTES_H

#include "snug/Dialect/Snug.h"
#include "snug/Format/Program.h"

namespace snug {

SizeAttr convertToAttribute(mlir::MLIRContext *context,
                            const format::Size &size);
format::Size convertToSize(SizeAttr attribute);

/// The items of `snug.sizes` that an argument or a result holds; null unless
/// the value is one that the caller never sees.
mlir::DenseI32ArrayAttr getHeldSizes(mlir::DictionaryAttr attributes);

} // namespace snug

#endif // SNUG_DIALECT_SIZEATTRIBUTES_H
