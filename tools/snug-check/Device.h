//===- Device.h - Run a model, or a part of one, on the device --*- C++ -*-===//

#ifndef SNUG_TOOLS_CHECK_DEVICE_H
#define SNUG_TOOLS_CHECK_DEVICE_H

#include "../snug-run/Handles.h"
#include "Check.h"
#include "Sizes.h"

namespace snug::check {

/// Prints the error, if there is one.
mlir::LogicalResult report(const auto &outcome) {
  if (!outcome.ok())
    llvm::errs() << "error: " << outcome.error().message << "\n";
  return mlir::success(outcome.ok());
}

/// A loaded program, and one of its entry points.
class Program {
public:
  static Result<Program> load(snug_device *device, const std::string &path,
                              const std::optional<std::string> &entryName);

  /// Reads .npy files as the inputs, and takes its run-time sizes from them.
  Result<BytesList> readInputs(llvm::ArrayRef<std::string> paths);
  Status call(llvm::ArrayRef<Bytes> inputs);
  Result<DenseValue> readResult(uint32_t index);
  /// A state or an exposed value.
  Result<DenseValue> read(llvm::StringRef name);

  std::string entryName;
  /// What `readInputs` found, by name.
  std::map<std::string, uint64_t> inputSizes;

private:
  Result<Bytes> readInput(uint32_t index, const std::string &path);
  Result<DenseValue> read(snug_tensor tensor);

  run::Handle<snug_file> file;
  run::Handle<snug_instance> instance;
  uint32_t entry = 0;
};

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
