//===- ConstantStore.h - Give constants and state their places --*- C++ -*-===//

#ifndef SNUG_LIB_EMIT_CONSTANTSTORE_H
#define SNUG_LIB_EMIT_CONSTANTSTORE_H

#include "snug/Emit/EmitProgram.h"
#include "snug/Format/Target.h"

namespace snug {

/// Writes each constant when it is first used, and fills the program's table
/// and report with where everything outside the arena lies.
class ConstantStore {
public:
  ConstantStore(mlir::ModuleOp module, format::Writer &writer,
                const EmitOptions &options, EmittedProgram &program);

  mlir::LogicalResult addStates();

  /// Where the constant or the state that `load` names starts.
  mlir::FailureOr<format::Range> getPlace(LoadOp load);
  /// The position of the constant that `load` names among the streamed ones.
  mlir::FailureOr<uint32_t> getStreamed(LoadOp load);

private:
  mlir::LogicalResult addState(StateOp op);
  mlir::FailureOr<format::Range> addConstant(ConstantOp op);
  StoredConstant &addToReport(ConstantOp op, uint64_t sizeBytes);
  mlir::FailureOr<format::StoredBytes> write(llvm::ArrayRef<char> bytes);
  /// Null if the base does not hold these bytes.
  mlir::FailureOr<const format::Constant *>
  findInBase(llvm::ArrayRef<char> bytes);
  void advance(uint64_t sizeBytes);

  mlir::ModuleOp module;
  format::Writer &writer;
  const EmitOptions &options;
  format::Program &table;
  Report &report;
  Target target;
  mlir::SymbolTable symbols;
  ConstantEvaluator evaluator;
  llvm::DenseMap<mlir::Attribute, format::Range> places;
  /// By whether the bytes lie in the base, and by their offset in their file.
  std::map<std::pair<bool, uint64_t>, format::Range> placesOfBytes;
  /// Positions among the streamed constants, by symbol and by file offset.
  llvm::DenseMap<mlir::Attribute, uint32_t> streamed;
  std::map<uint64_t, uint32_t> streamedByOffset;
  std::multimap<Hash, const format::Constant *> baseConstants;
  uint64_t doneBytes = 0, totalBytes = 0;
};

} // namespace snug

#endif // SNUG_LIB_EMIT_CONSTANTSTORE_H
