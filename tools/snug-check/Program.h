//===- Program.h - Call a compiled file on the device -----------*- C++ -*-===//

#ifndef SNUG_TOOLS_CHECK_PROGRAM_H
#define SNUG_TOOLS_CHECK_PROGRAM_H

#include "../snug-run/Handles.h"
#include "Sizes.h"

namespace snug::check {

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

} // namespace snug::check

#endif // SNUG_TOOLS_CHECK_PROGRAM_H
