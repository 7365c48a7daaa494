//===- Call.cpp - One call of an entry point ------------------------------===//

#include "Call.h"

#include "Handles.h"
#include "Info.h"
#include "Timings.h"
#include "snug/Support/Text.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Compare.h"
#include "snug/TensorIO/Npy.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <map>

namespace snug::run {
namespace {

using format::Array;
using format::Tensor;

std::string countOf(size_t count, const std::string &noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string describeType(const Value &value) {
  return describeShape(value.tensor.shape, value.sizeNames) + " " +
         format::describeElementType(value.tensor);
}

/// The value's tensor with the run-time sizes of `array`. The launcher checks
/// their ranges. The error continues "it should be ...".
Result<Tensor> takeSizes(const Value &value, const Array &array) {
  Tensor tensor = value.tensor;
  if (value.sizeNames.empty())
    return tensor;
  if (array.shape.size() == tensor.shape.size())
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis)
      if (!value.sizeNames[axis].empty())
        tensor.shape[axis] = array.shape[axis];
  if (tensor.shape == array.shape)
    return tensor;
  return Error{describeType(value) + ", not " +
               format::describeShape(array.shape) + " " +
               format::getTypeName(array.type)};
}

Result<std::vector<std::byte>> toInputBytes(Array array, const Value &value) {
  SNUG_TRY_LET(tensor, takeSizes(value, array));
  return format::toTensorBytes(std::move(array), tensor);
}

Result<Array> toExpected(Array array, const Value &value) {
  SNUG_TRY_LET(tensor, takeSizes(value, array));
  SNUG_TRY(format::checkMatches(array, tensor));
  // Floats are compared as they are, since a reference is often more precise.
  if (array.type.kind == format::NumberKind::Float)
    return array;
  SNUG_TRY_LET(bytes, format::toTensorBytes(std::move(array), tensor));
  return format::fromTensorBytes(std::move(bytes), tensor);
}

Status compareResult(const Array &result, const Array &expected,
                     double tolerance) {
  if (result.shape != expected.shape)
    return Error{"its shape is " + format::describeShape(result.shape) +
                 ", not " + format::describeShape(expected.shape)};
  return format::compareArrays(result, expected, tolerance);
}

Result<Array> readValue(snug_instance *instance, const Value &value) {
  Tensor tensor = value.tensor;
  SNUG_TRY(check(snug_instance_get_shape(
      instance, value.id, tensor.shape.data(), tensor.shape.size())));
  std::vector<std::byte> bytes(format::getTensorBytes(tensor));
  SNUG_TRY(check(
      snug_instance_read(instance, value.id, bytes.data(), bytes.size())));
  return format::fromTensorBytes(std::move(bytes), tensor);
}

Error refuse(const std::string &path, const Value &value,
             const Error &mismatch) {
  return {path + ": " + value.description + " is " + mismatch.message};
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

Result<Call> Call::prepare(const snug_file *file, const CallOptions &options,
                           const Call *previous) {
  Call call(options);
  SNUG_TRY(check(snug_file_find_entry(
      file, options.entry ? options.entry->c_str() : nullptr, &call.entry)));
  SNUG_TRY(call.findValues(file));
  SNUG_TRY(call.checkCounts(options.inputs.empty() && previous &&
                            previous->entry == call.entry));
  SNUG_TRY(call.readInputs());
  SNUG_TRY(call.readExpected());
  return call;
}

Result<Value> Call::findValue(const snug_file *file, snug_tensor id) const {
  SNUG_TRY_LET(info, query<snug_tensor_info>(snug_file_get_tensor, file, id));
  std::string label = "'" + std::string(info.name) + "'";
  if (id.role == SNUG_INPUT || id.role == SNUG_RESULT)
    label = (id.role == SNUG_INPUT ? "input " : "result ") +
            std::to_string(id.index);
  return Value{id, toTensor(info), label + " of '" + name + "'",
               getSizeNames(info)};
}

Result<Value> Call::findValue(const snug_file *file,
                              const std::string &valueName) const {
  snug_tensor id = {};
  SNUG_TRY(check(snug_file_find_tensor(file, entry, valueName.c_str(), &id)));
  return findValue(file, id);
}

Status Call::findValues(const snug_file *file) {
  SNUG_TRY_LET(info, query<snug_entry_info>(snug_file_get_entry, file, entry));
  name = info.name;
  timingCount = info.timing_count;
  for (uint32_t index = 0; index < info.input_count; ++index) {
    SNUG_TRY_LET(value, findValue(file, snug_tensor{SNUG_INPUT, entry, index}));
    inputs.push_back(std::move(value));
  }
  for (uint32_t index = 0; index < info.result_count; ++index) {
    SNUG_TRY_LET(value,
                 findValue(file, snug_tensor{SNUG_RESULT, entry, index}));
    results.push_back(std::move(value));
  }
  for (const Read &read : options.reads) {
    SNUG_TRY_LET(value, findValue(file, read.name));
    reads.push_back(std::move(value));
  }
  bool wantsResults = !options.outputs.empty() || !options.expects.empty();
  previews = results;
  if (options.until) {
    SNUG_TRY_LET(value, findValue(file, *options.until));
    if (wantsResults)
      return Error{"'" + name + "' has no results when it stops at '" +
                   *options.until +
                   "'; use --read instead of --output or --expect"};
    previews = {value};
  }
  if (wantsResults || !reads.empty())
    previews.clear();
  return {};
}

Status Call::checkCounts(bool keepsInputs) const {
  if (!keepsInputs && options.inputs.size() != inputs.size()) {
    std::string types;
    for (const Value &input : inputs)
      types += (types.empty() ? " (" : ", ") + describeType(input);
    return Error{"'" + name + "' takes " + countOf(inputs.size(), "input") +
                 (types.empty() ? "" : types + ")") + ", but got " +
                 countOf(options.inputs.size(), "--input flag")};
  }
  for (auto [flag, count] :
       {std::pair("--output flag", options.outputs.size()),
        std::pair("--expect flag", options.expects.size())})
    if (count > results.size())
      return Error{"'" + name + "' has " + countOf(results.size(), "result") +
                   ", but got " + countOf(count, flag)};
  return {};
}

Status Call::readInputs() {
  for (size_t index = 0; index < options.inputs.size(); ++index) {
    SNUG_TRY_LET(array, format::readNpy(options.inputs[index]));
    inputShapes.push_back(array.shape);
    auto bytes = toInputBytes(std::move(array), inputs[index]);
    if (!bytes.ok())
      return refuse(options.inputs[index], inputs[index], bytes.error());
    inputBytes.push_back(std::move(*bytes));
  }
  return {};
}

Status Call::readExpected() {
  for (size_t index = 0; index < options.expects.size(); ++index) {
    SNUG_TRY_LET(array, format::readNpy(options.expects[index]));
    Result<Array> converted = toExpected(std::move(array), results[index]);
    if (!converted.ok())
      return refuse(options.expects[index], results[index], converted.error());
    expected.push_back(std::move(*converted));
  }
  return {};
}

Status Call::writeInput(snug_instance *instance, size_t index) const {
  const std::vector<uint64_t> &shape = inputShapes[index];
  if (Status set = check(snug_instance_set_shape(instance, inputs[index].id,
                                                 shape.data(), shape.size()));
      !set.ok())
    return set.error().within(options.inputs[index]);
  return check(snug_instance_write(instance, inputs[index].id,
                                   inputBytes[index].data(),
                                   inputBytes[index].size()));
}

Status Call::run(snug_instance *instance, bool profile,
                 std::ostream &out) const {
  using Clock = std::chrono::steady_clock;
  std::vector<double> milliseconds;
  std::multimap<double, std::vector<snug_timing>> profiles;
  for (uint32_t round = 0; round < options.repeat.value_or(1); ++round) {
    for (size_t index = 0; index < inputBytes.size(); ++index)
      if (round == 0 || inputs[index].tensor.donated)
        SNUG_TRY(writeInput(instance, index));
    Clock::time_point start = Clock::now();
    SNUG_TRY(check(snug_instance_call(
        instance, entry, options.until ? options.until->c_str() : nullptr)));
    milliseconds.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
    if (profile) {
      SNUG_TRY_LET(timings, readTimings(instance, entry, timingCount));
      profiles.emplace(milliseconds.back(), std::move(timings));
    }
  }
  if (profile) {
    auto median = std::next(profiles.begin(), (std::ssize(profiles) - 1) / 2);
    printTimings(name, median->second, median->first, out);
  }
  if (options.repeat)
    out << escapeControls(name) << ": median " << std::fixed
        << std::setprecision(3) << getMedian(std::move(milliseconds))
        << " ms over " << countOf(*options.repeat, "call") << "\n";
  return {};
}

Status Call::deliver(snug_instance *instance, std::ostream &out) const {
  for (const Value &value : previews) {
    SNUG_TRY_LET(array, readValue(instance, value));
    out << escapeControls(value.description) << ": "
        << format::describeShape(array.shape) << " "
        << format::describeElementType(value.tensor) << " "
        << previewElements(array) << "\n";
  }
  out.flush(); // An output may be /dev/stdout.
  for (size_t index = 0; index < reads.size(); ++index) {
    SNUG_TRY_LET(array, readValue(instance, reads[index]));
    SNUG_TRY(format::writeNpy(options.reads[index].path, array));
  }
  // Every output is written even after a mismatch, which is when it is needed.
  Status compared;
  for (size_t index = 0;
       index < std::max(options.outputs.size(), expected.size()); ++index) {
    SNUG_TRY_LET(result, readValue(instance, results[index]));
    if (index < options.outputs.size())
      SNUG_TRY(format::writeNpy(options.outputs[index], result));
    if (index >= expected.size() || !compared.ok())
      continue;
    if (Status matches =
            compareResult(result, expected[index], options.tolerance);
        !matches.ok())
      compared =
          matches.error().within(results[index].description +
                                 " does not match " + options.expects[index]);
  }
  return compared;
}

} // namespace snug::run
