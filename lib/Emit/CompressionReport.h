//===- CompressionReport.h - Each weight's error ----------------*- C++ -*-===//

#ifndef SNUG_LIB_EMIT_COMPRESSIONREPORT_H
#define SNUG_LIB_EMIT_COMPRESSIONREPORT_H

#include "snug/Passes/Compression.h"
#include "llvm/Support/JSON.h"

namespace snug {

/// Neither writes anything unless compression was asked for.
void writeCompression(llvm::json::OStream &json,
                      const Compression &compression);
void printCompression(llvm::raw_ostream &stream,
                      const Compression &compression);
void writeStateCompression(llvm::json::OStream &json,
                           const Compression &compression);
void printStateCompression(llvm::raw_ostream &stream,
                           const Compression &compression);

} // namespace snug

#endif // SNUG_LIB_EMIT_COMPRESSIONREPORT_H
