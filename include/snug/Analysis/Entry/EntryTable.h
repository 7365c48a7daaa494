//===- EntryTable.h - Planned entry points, in the file's terms -*- C++ -*-===//

#ifndef SNUG_ANALYSIS_ENTRY_ENTRYTABLE_H
#define SNUG_ANALYSIS_ENTRY_ENTRYTABLE_H

#include "snug/Analysis/EntryPlan.h"
#include "snug/Dialect/Snug.h"
#include "snug/Format/Program.h"
#include "snug/Format/Target.h"

namespace snug {

/// The type and the shape, at offset 0.
format::Tensor describeTensor(mlir::Type type);

/// A table with nothing but an empty arena.
format::Program startTable(const Target &target);

/// Appends a state that starts as zeros, and returns its place.
format::Range reserveState(StateOp state, const Target &target,
                           format::Program &table);

/// What commands refer to outside the arena.
struct EntryReferences {
  /// Where the resident constant or the state that a load names starts.
  llvm::function_ref<mlir::FailureOr<format::Range>(LoadOp)> getPlace;
  /// The position of a load's constant among the streamed ones.
  llvm::function_ref<mlir::FailureOr<uint32_t>(LoadOp)> getStreamed;
  /// Completes a command that has its bindings, its step and its location.
  llvm::function_ref<mlir::LogicalResult(DispatchOp, format::Dispatch &)>
      setKernel;
};

/// Appends each entry point of `planned` to `table`, and sizes the arena.
mlir::FailureOr<std::vector<EntryPlan>>
addEntries(mlir::ModuleOp planned, const EntryReferences &references,
           format::Program &table);

/// Whether the launcher can run an upload on memrefs: it copies a dense part of
/// a streamed constant, or rows of one, to a dense part of the arena.
bool isLaunchableUpload(UploadOp upload, const mlir::SymbolTable &symbols);

/// Whether `value` is a load of a constant that stays in the file.
bool isStreamedLoad(mlir::Value value, const mlir::SymbolTable &symbols);

} // namespace snug

#endif // SNUG_ANALYSIS_ENTRY_ENTRYTABLE_H
