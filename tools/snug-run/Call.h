//===- Call.h - One call of an entry point ----------------------*- C++ -*-===//

#ifndef SNUG_TOOLS_RUN_CALL_H
#define SNUG_TOOLS_RUN_CALL_H

#include "Options.h"
#include "snug/TensorIO/Array.h"
#include "snug/snug.h"

#include <ostream>

namespace snug::run {

/// A tensor of the program, as the host needs to know it.
struct Value {
  snug_tensor id = {};
  format::Tensor tensor;
  /// `input 0 of 'main'`.
  std::string description;
  /// As `getSizeNames` gives them. If there are any, `tensor` has the bound.
  std::vector<std::string> sizeNames;
};

class Call {
public:
  /// Reads and checks all the call's files, and needs no device. With no inputs
  /// of its own, it keeps those of a `previous` call of the same entry point.
  static Result<Call> prepare(const snug_file *file, const CallOptions &options,
                              const Call *previous);

  /// Prints the time to `out` if the call is repeated, and with `profile` that
  /// of each step in the round of median time.
  Status run(snug_instance *instance, bool profile, std::ostream &out) const;

  /// Writes, compares or previews what `run` has computed.
  Status deliver(snug_instance *instance, std::ostream &out) const;

private:
  explicit Call(CallOptions options) : options(std::move(options)) {}

  Status findValues(const snug_file *file);
  Result<Value> findValue(const snug_file *file, snug_tensor id) const;
  Result<Value> findValue(const snug_file *file,
                          const std::string &valueName) const;
  Status checkCounts(bool keepsInputs) const;
  Status readInputs();
  Status readExpected();
  Status writeInput(snug_instance *instance, size_t index) const;

  CallOptions options;
  std::string name;
  uint32_t entry = 0;
  uint64_t timingCount = 0;
  std::vector<Value> inputs;
  std::vector<Value> results;
  /// One for each of `options.reads`.
  std::vector<Value> reads;
  /// What is printed when no flag asks for a value.
  std::vector<Value> previews;
  std::vector<std::vector<uint64_t>> inputShapes;
  std::vector<std::vector<std::byte>> inputBytes;
  std::vector<format::Array> expected;
};

} // namespace snug::run

#endif // SNUG_TOOLS_RUN_CALL_H
