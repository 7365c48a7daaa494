//===- Call.h - One call of an entry point ----------------------*- C++ -*-===//

#ifndef SNUG_TOOLS_RUN_CALL_H
#define SNUG_TOOLS_RUN_CALL_H

#include "Options.h"
#include "snug/Format/Array.h"
#include "snug/Runtime/Instance.h"

#include <ostream>

namespace snug::run {

class Call {
public:
  /// Reads and checks all the call's files, and needs no device. With no inputs
  /// of its own, it keeps those of a `previous` call of the same entry point.
  static Result<Call> prepare(const format::Program &program,
                              const CallOptions &options, const Call *previous);

  /// Prints the time to `out` if the call is repeated.
  Status run(runtime::Instance &instance, std::ostream &out) const;

  /// Writes, compares or previews the results of `run`.
  Status deliverResults(runtime::Instance &instance, std::ostream &out) const;

private:
  Call(CallOptions options, const format::Entry &entry, size_t entryIndex)
      : options(std::move(options)), name(entry.name), entryIndex(entryIndex),
        inputTensors(entry.inputs), resultTensors(entry.results) {}

  Status checkCounts(bool keepsInputs) const;
  Status readInputs();
  Status readExpected();
  std::string describe(const char *role, size_t index) const;

  CallOptions options;
  std::string name;
  size_t entryIndex;
  std::vector<format::Tensor> inputTensors;
  std::vector<format::Tensor> resultTensors;
  std::vector<std::vector<std::byte>> inputs;
  std::vector<format::Array> expected;
};

} // namespace snug::run

#endif // SNUG_TOOLS_RUN_CALL_H
