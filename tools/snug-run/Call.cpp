//===- Call.cpp - One call of an entry point ------------------------------===//

#include "Call.h"

#include "snug/Format/Compare.h"
#include "snug/Format/Npy.h"
#include "snug/Format/Tensors.h"
#include "snug/Format/Try.h"

#include <algorithm>
#include <chrono>
#include <iomanip>

namespace snug::run {
namespace {

using format::Array;
using format::Tensor;

std::string countOf(size_t count, const std::string &noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string describeType(const Tensor &tensor) {
  return format::describeShape(tensor.shape) + " " +
         std::string(format::getElementName(tensor.type));
}

Result<size_t> findEntry(const format::Program &program,
                         const std::optional<std::string> &name) {
  const std::vector<format::Entry> &entries = program.entries;
  if (entries.empty())
    return Error{"the program has no entry points"};
  if (!name && entries.size() == 1)
    return size_t{0};
  std::string wanted = name.value_or("main");
  std::string names;
  for (size_t index = 0; index < entries.size(); ++index) {
    if (entries[index].name == wanted)
      return index;
    names += (index ? ", " : "") + entries[index].name;
  }
  return Error{"there is no entry point '" + wanted +
               "'; choose with --entry among: " + names};
}

double getMedian(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string previewElements(const Array &array) {
  constexpr uint64_t shownCount = 10;
  std::string text;
  for (uint64_t index = 0; index < std::min(shownCount, array.size()); ++index)
    text += (index ? ", " : "") + array.describeElement(index);
  return "[" + text + (array.size() > shownCount ? ", ...]" : "]");
}

} // namespace

Result<Call> Call::prepare(const format::Program &program,
                           const CallOptions &options, const Call *previous) {
  SNUG_TRY_LET(entryIndex, findEntry(program, options.entry));
  Call call(options, program.entries[entryIndex], entryIndex);
  SNUG_TRY(call.checkCounts(options.inputs.empty() && previous &&
                            previous->entryIndex == entryIndex));
  SNUG_TRY(call.readInputs());
  SNUG_TRY(call.readExpected());
  return call;
}

std::string Call::describe(const char *role, size_t index) const {
  return role + (" " + std::to_string(index)) + " of '" + name + "'";
}

Status Call::checkCounts(bool keepsInputs) const {
  if (!keepsInputs && options.inputs.size() != inputTensors.size()) {
    std::string types;
    for (const Tensor &tensor : inputTensors)
      types += (types.empty() ? " (" : ", ") + describeType(tensor);
    return Error{"'" + name + "' takes " +
                 countOf(inputTensors.size(), "input") +
                 (types.empty() ? "" : types + ")") + ", but got " +
                 countOf(options.inputs.size(), "--input flag")};
  }
  for (auto [flag, count] :
       {std::pair("--output flag", options.outputs.size()),
        std::pair("--expect flag", options.expects.size())})
    if (count > resultTensors.size())
      return Error{"'" + name + "' has " +
                   countOf(resultTensors.size(), "result") + ", but got " +
                   countOf(count, flag)};
  return {};
}

Status Call::readInputs() {
  for (size_t index = 0; index < options.inputs.size(); ++index) {
    SNUG_TRY_LET(array, format::readNpy(options.inputs[index]));
    if (Status matches = format::checkMatches(array, inputTensors[index]);
        !matches.ok())
      return Error{options.inputs[index] + ": " + describe("input", index) +
                   " is " + matches.error().message};
    inputs.push_back(
        format::toTensorBytes(std::move(array), inputTensors[index]));
  }
  return {};
}

Status Call::readExpected() {
  for (size_t index = 0; index < options.expects.size(); ++index) {
    SNUG_TRY_LET(array, format::readNpy(options.expects[index]));
    const Tensor &tensor = resultTensors[index];
    // A reference is often computed in a wider type.
    bool areLikeFloats =
        array.shape == tensor.shape &&
        array.type.kind == format::NumberKind::Float &&
        format::getArrayType(tensor.type).kind == format::NumberKind::Float;
    if (Status matches = format::checkMatches(array, tensor);
        !matches.ok() && !areLikeFloats)
      return Error{options.expects[index] + ": " + describe("result", index) +
                   " is " + matches.error().message};
    expected.push_back(std::move(array));
  }
  return {};
}

Status Call::run(runtime::Instance &instance, std::ostream &out) const {
  using Clock = std::chrono::steady_clock;
  std::vector<double> milliseconds;
  for (uint32_t round = 0; round < options.repeat.value_or(1); ++round) {
    for (size_t index = 0; index < inputs.size(); ++index)
      if (round == 0 || inputTensors[index].donated)
        SNUG_TRY(instance.setInput(entryIndex, index, inputs[index]));
    Clock::time_point start = Clock::now();
    SNUG_TRY(instance.call(entryIndex));
    milliseconds.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
  }
  if (options.repeat)
    out << name << ": median " << std::fixed << std::setprecision(3)
        << getMedian(std::move(milliseconds)) << " ms over "
        << countOf(*options.repeat, "call") << "\n";
  return {};
}

Status Call::deliverResults(runtime::Instance &instance,
                            std::ostream &out) const {
  size_t wantedCount = std::max(options.outputs.size(), expected.size());
  bool previews = wantedCount == 0;
  // Every output is written even after a mismatch, which is when it is needed.
  Status compared;
  for (size_t index = 0;
       index < (previews ? resultTensors.size() : wantedCount); ++index) {
    const Tensor &tensor = resultTensors[index];
    std::vector<std::byte> bytes(format::getTensorBytes(tensor));
    SNUG_TRY(instance.readResult(entryIndex, index, bytes));
    Array result = format::fromTensorBytes(std::move(bytes), tensor);
    if (previews)
      out << describe("result", index) << ": " << describeType(tensor) << " "
          << previewElements(result) << "\n";
    if (index < options.outputs.size()) {
      out.flush(); // The output may be /dev/stdout.
      SNUG_TRY(format::writeNpy(options.outputs[index], result));
    }
    if (index >= expected.size() || !compared.ok())
      continue;
    if (Status matches =
            format::compareArrays(result, expected[index], options.tolerance);
        !matches.ok())
      compared = Error{describe("result", index) + " does not match " +
                       options.expects[index] + ": " + matches.error().message};
  }
  return compared;
}

} // namespace snug::run
