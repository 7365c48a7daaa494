//===- TextWithoutWeights.h - A model's text without its weights ----------===//

#ifndef SNUG_LIB_DRIVER_TEXTWITHOUTWEIGHTS_H
#define SNUG_LIB_DRIVER_TEXTWITHOUTWEIGHTS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "snug/Support/MappedFile.h"

namespace snug {

struct TextWithoutWeights {
  /// Moves the hexadecimal data of `file` into a temporary file that `context`
  /// keeps mapped. Reports errors to the context.
  static std::optional<TextWithoutWeights> extract(const MappedFile &file,
                                                   llvm::StringRef path,
                                                   mlir::MLIRContext &context);

  /// Parses and verifies `source`, which is `text` or an edited copy, with the
  /// data put back as resources.
  mlir::OwningOpRef<mlir::ModuleOp> parse(llvm::StringRef source,
                                          llvm::StringRef path,
                                          mlir::MLIRContext &context) const;

  /// Has the file's lines, with numbers in place of the data.
  std::string text;
  std::vector<std::span<const std::byte>> blobs;
};

} // namespace snug

#endif // SNUG_LIB_DRIVER_TEXTWITHOUTWEIGHTS_H
