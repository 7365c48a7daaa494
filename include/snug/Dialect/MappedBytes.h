//===- MappedBytes.h - Constants that stay in mapped files ------*- C++ -*-===//

#ifndef SNUG_DIALECT_MAPPEDBYTES_H
#define SNUG_DIALECT_MAPPEDBYTES_H

#include "mlir/IR/AsmState.h"
#include "mlir/IR/MLIRContext.h"
#include "snug/Support/MappedFile.h"

#include <memory>

namespace snug {

/// Keeps `file` mapped for as long as `context` lives, so that resources may
/// point into it. No other thread may be using the context.
void registerMapping(mlir::MLIRContext *context,
                     std::shared_ptr<const MappedFile> file);

/// Drops the pages of `bytes` from the resident set if they lie in a registered
/// file, and otherwise does nothing. They stay readable either way.
void releasePages(mlir::MLIRContext *context, llvm::ArrayRef<char> bytes);

/// A read-only blob that points to `bytes`, which need not be aligned.
mlir::AsmResourceBlob createMappedBlob(std::span<const std::byte> bytes);

} // namespace snug

#endif // SNUG_DIALECT_MAPPEDBYTES_H
