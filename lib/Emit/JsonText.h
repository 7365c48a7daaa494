//===- JsonText.h - Names as valid JSON text --------------------*- C++ -*-===//

#ifndef SNUG_LIB_EMIT_JSONTEXT_H
#define SNUG_LIB_EMIT_JSONTEXT_H

#include "llvm/Support/JSON.h"

namespace snug {

/// Names come from the model, and may hold any bytes.
inline std::string toText(llvm::StringRef bytes) {
  return llvm::json::isUTF8(bytes) ? bytes.str() : llvm::json::fixUTF8(bytes);
}

} // namespace snug

#endif // SNUG_LIB_EMIT_JSONTEXT_H
