//===- ConstantBytes.h - The bytes of a constant attribute ------*- C++ -*-===//

#ifndef SNUG_DIALECT_CONSTANTBYTES_H
#define SNUG_DIALECT_CONSTANTBYTES_H

#include "mlir/IR/BuiltinAttributes.h"

namespace snug {

/// The elements as the device stores them. They are not copied, unless MLIR
/// keeps them in another form, in which case they are put in `storage`. None
/// for a resource without data, or an attribute that is not dense.
std::optional<llvm::ArrayRef<char>>
getConstantBytes(mlir::ElementsAttr value, std::vector<char> &storage);

/// These release the pages that they read. A value without bytes equals only
/// itself.
uint64_t hashConstant(mlir::ElementsAttr value);
bool haveEqualBytes(mlir::ElementsAttr left, mlir::ElementsAttr right);

} // namespace snug

#endif // SNUG_DIALECT_CONSTANTBYTES_H
