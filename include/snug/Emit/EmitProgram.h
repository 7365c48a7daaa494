//===- EmitProgram.h - Write a lowered module as a .snug file ---*- C++ -*-===//

#ifndef SNUG_EMIT_EMITPROGRAM_H
#define SNUG_EMIT_EMITPROGRAM_H

#include "mlir/IR/BuiltinOps.h"
#include "snug/Emit/Report.h"
#include "snug/Format/Writer.h"

namespace snug {

/// A file that lacks only its table.
struct EmittedProgram {
  format::Program table;
  Report report;
};

/// Streams the constants of a module that `snug-pipeline` has lowered into
/// `writer`, evaluating recipes one at a time, and validates every kernel.
mlir::FailureOr<EmittedProgram> emitProgram(mlir::ModuleOp module,
                                            format::Writer &writer);

} // namespace snug

#endif // SNUG_EMIT_EMITPROGRAM_H
