//===- Target.cpp - Preset targets, and targets as JSON -------------------===//

#include "snug/Format/Target.h"

#include "snug/Format/TargetFields.h"
#include "snug/Support/MappedFile.h"
#include "snug/Support/Try.h"

#include <nlohmann/json.hpp>

namespace snug {
namespace {

using OrderedJson = nlohmann::ordered_json;

std::string print(const OrderedJson &json, int indent = -1) {
  // A driver's device name need not be valid UTF-8.
  return json.dump(indent, ' ', false, OrderedJson::error_handler_t::replace);
}

TargetField readField(const std::string &key, const OrderedJson &json) {
  TargetField field{key,
                    {},
                    json.is_structured() ? "an " + std::string(json.type_name())
                                         : print(json)};
  if (json.is_boolean())
    field.value = json.get<bool>();
  else if (json.is_number_unsigned())
    field.value = json.get<uint64_t>();
  else if (json.is_string())
    field.value = json.get<std::string>();
  return field;
}

Result<OrderedJson> parseJson(std::span<const std::byte> bytes) {
  const auto *text = reinterpret_cast<const char *>(bytes.data());
  // A description is flat, and copying deeply nested values would recurse.
  auto dropNested = [](int depth, OrderedJson::parse_event_t, OrderedJson &) {
    return depth <= 1;
  };
  try {
    return OrderedJson::parse(text, text + bytes.size(), dropNested);
  } catch (const OrderedJson::exception &exception) {
    std::string_view cause = exception.what(); // "[json.exception.ID] cause"
    return Error{"not valid JSON: " +
                 std::string(cause.substr(cause.find(' ') + 1))};
  }
}

} // namespace

Result<Target> parseTarget(std::span<const std::byte> bytes) {
  SNUG_TRY_LET(json, parseJson(bytes));
  if (!json.is_object())
    return Error{"a target is a JSON object, as `snug-run --describe` prints"};
  std::vector<TargetField> fields;
  for (const auto &item : json.items())
    fields.push_back(readField(item.key(), item.value()));
  return createTarget(fields);
}

std::optional<Target> getPresetTarget(std::string_view name) {
  if (name == "gpu")
    return Target{};
  if (name == "mobile")
    return Target{.name = "mobile",
                  .hasStorage16 = true,
                  .hasSubgroups = true,
                  .registerWords = 64};
  if (name == "desktop")
    return Target{.name = "desktop",
                  .hasInt64 = true,
                  .maxBindings = 16,
                  .maxInvocations = 1024,
                  .maxSharedBytes = 32 << 10,
                  .hasStorage16 = true,
                  .hasStorage8 = true,
                  .hasSubgroups = true};
  if (name == "minimal")
    return Target{.name = "minimal", .maxBindings = 4, .maxInvocations = 128};
  if (name == "cpu")
    return Target{.name = "cpu",
                  .tiling = Tiling::Cpu,
                  .hasInt64 = true,
                  .maxBindings = 16};
  return std::nullopt;
}

std::string describeTarget(const Target &target) {
  OrderedJson json;
  for (const TargetField &field : listFields(target)) {
    if (const auto *flag = std::get_if<bool>(&field.value))
      json[field.key] = *flag;
    else if (const auto *number = std::get_if<uint64_t>(&field.value))
      json[field.key] = *number;
    else
      json[field.key] = std::get<std::string>(field.value);
  }
  return print(json, 2) + "\n";
}

Result<Target> loadTarget(const std::string &nameOrPath) {
  if (std::optional<Target> preset = getPresetTarget(nameOrPath))
    return *preset;
  Result<MappedFile> file = MappedFile::open(nameOrPath);
  if (!file.ok())
    return Error{"target '" + nameOrPath +
                 "' is neither a preset (gpu, mobile, desktop, minimal, cpu) "
                 "nor a description: " +
                 file.error().message};
  Result<Target> target = parseTarget(file->getBytes());
  if (!target.ok())
    return Error{nameOrPath + ": " + target.error().message};
  return target;
}

} // namespace snug
