//===- Device.h - Run a model, or a part of one, on the device --*- C++ -*-===//

#ifndef SNUG_TOOLS_CHECK_DEVICE_H
#define SNUG_TOOLS_CHECK_DEVICE_H

#include "Check.h"
#include "Program.h"
#include "snug/Support/Text.h"

namespace snug::check {

/// Prints the error, if there is one.
mlir::LogicalResult report(const auto &outcome) {
  if (!outcome.ok())
    llvm::errs() << "error: " << escapeControls(outcome.error().message)
                 << "\n";
  return mlir::success(outcome.ok());
}

class Device {
public:
  static Result<Device> open(const std::string &selector);

  /// As `--target` takes it.
  Result<Target> getTarget(const std::string &name) const;

  /// Just as `snug-compile` would.
  mlir::FailureOr<Program> compile(const Options &options) const;

  /// Compiles the ops of an imported module that lead from the `known` values
  /// to `results`, and runs them.
  mlir::FailureOr<BytesList> compute(llvm::ArrayRef<mlir::Value> results,
                                     const KnownValues &known,
                                     llvm::StringRef planner = "best") const;

private:
  run::Handle<snug_device> handle;
};

} // namespace snug::check

#endif // SNUG_TOOLS_CHECK_DEVICE_H
