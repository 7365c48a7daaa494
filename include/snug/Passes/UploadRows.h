//===- UploadRows.h - Upload the rows that a gather selects -----*- C++ -*-===//

#ifndef SNUG_PASSES_UPLOADROWS_H
#define SNUG_PASSES_UPLOADROWS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace snug {

/// What `snug-upload-rows` does to each function.
void uploadRows(mlir::func::FuncOp function);

} // namespace snug

#endif // SNUG_PASSES_UPLOADROWS_H
