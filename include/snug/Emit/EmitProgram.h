//===- EmitProgram.h - Write a lowered module as a .snug file ---*- C++ -*-===//

#ifndef SNUG_EMIT_EMITPROGRAM_H
#define SNUG_EMIT_EMITPROGRAM_H

#include "mlir/IR/BuiltinOps.h"
#include "snug/Emit/Report.h"
#include "snug/Evaluate/ConstantEvaluator.h"
#include "snug/Format/Reader.h"
#include "snug/Format/Writer.h"

namespace snug {

struct EmitOptions {
  ConstantCallbacks callbacks;
  /// The constants that this file holds are left out.
  const format::Reader *base = nullptr;
  /// Called after each constant, with the bytes done and the bytes in all.
  std::function<void(uint64_t, uint64_t)> onProgress;
};

/// A file that lacks only its table.
struct EmittedProgram {
  format::Program table;
  Report report;
};

/// Streams the constants of a module that `snug-pipeline` has lowered into
/// `writer`, evaluating recipes one at a time, and validates every kernel.
mlir::FailureOr<EmittedProgram> emitProgram(mlir::ModuleOp module,
                                            format::Writer &writer,
                                            const EmitOptions &options = {});

/// Appends the only kernel of a lowered module to `table`, and completes a
/// dispatch of it that has its bindings.
mlir::LogicalResult emitLoneKernel(mlir::ModuleOp module,
                                   format::Dispatch &dispatch,
                                   format::Program &table);

} // namespace snug

#endif // SNUG_EMIT_EMITPROGRAM_H
