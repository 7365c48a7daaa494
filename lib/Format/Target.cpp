//===- Target.cpp - Preset targets, and targets as JSON -------------------===//

#include "snug/Format/Target.h"

#include "snug/Support/MappedFile.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>

namespace snug {
namespace {

using OrderedJson = nlohmann::ordered_json;

/// In the order of `Tiling`.
constexpr std::array<std::string_view, 3> tilingNames = {"gpu", "cpu", "none"};

/// The values that a numeric field may take.
struct Bounds {
  uint64_t least = 0;
  /// Zero passes where `least` allows it.
  bool powerOfTwo = false;
};

/// The one list of fields, for printing and for parsing. The least values are
/// below Vulkan's own, so that a description can tighten a limit.
template <typename TargetType, typename Visitor>
void forEachField(TargetType &target, Visitor visit) {
  visit("name", target.name);
  visit("tiling", target.tiling);
  visit("has_int64", target.hasInt64);
  visit("has_float64", target.hasFloat64);
  visit("has_float16", target.hasFloat16);
  visit("max_bindings", target.maxBindings, Bounds{2});
  visit("max_invocations", target.maxInvocations, Bounds{1});
  visit("max_shared_bytes", target.maxSharedBytes, Bounds{0});
  visit("max_workgroup_count", target.maxWorkgroupCount, Bounds{1});
  visit("subgroup_size", target.subgroupSize, Bounds{0, true});
  visit("max_binding_bytes", target.maxBindingBytes, Bounds{16});
  visit("max_allocation_bytes", target.maxAllocationBytes, Bounds{16});
  visit("max_allocation_count", target.maxAllocationCount, Bounds{1});
  visit("alignment_bytes", target.alignmentBytes, Bounds{16, true});
  visit("allocation_granule_bytes", target.allocationGranuleBytes,
        Bounds{1, true});
  visit("unified_memory", target.unifiedMemory);
}

std::string print(const OrderedJson &json, int indent = -1) {
  // A driver's device name need not be valid UTF-8.
  return json.dump(indent, ' ', false, OrderedJson::error_handler_t::replace);
}

OrderedJson toJson(Tiling tiling) {
  return tilingNames[static_cast<size_t>(tiling)];
}
OrderedJson toJson(const auto &value) { return value; }

// Each of these fails with what the value should have been.

Status parseValue(const OrderedJson &json, std::string &value) {
  if (!json.is_string())
    return Error{"a string"};
  value = json.get<std::string>();
  return {};
}

Status parseValue(const OrderedJson &json, bool &value) {
  if (!json.is_boolean())
    return Error{"true or false"};
  value = json.get<bool>();
  return {};
}

Status parseValue(const OrderedJson &json, Tiling &value) {
  for (size_t index = 0; index < tilingNames.size(); ++index) {
    if (json.is_string() && json.get<std::string>() == tilingNames[index]) {
      value = static_cast<Tiling>(index);
      return {};
    }
  }
  return Error{R"("gpu", "cpu" or "none")"};
}

template <std::unsigned_integral Number>
Status parseValue(const OrderedJson &json, Number &value, Bounds bounds) {
  // The compiler counts in signed 64-bit integers.
  constexpr uint64_t most = std::min<uint64_t>(
      std::numeric_limits<Number>::max(), std::numeric_limits<int64_t>::max());
  if (!json.is_number_unsigned() || json.get<uint64_t>() < bounds.least ||
      json.get<uint64_t>() > most)
    return Error{"an integer from " + std::to_string(bounds.least) + " to " +
                 std::to_string(most)};
  value = json.get<Number>();
  if (bounds.powerOfTwo && value != 0 && !std::has_single_bit(value))
    return Error{"a power of two"};
  return {};
}

Status parseField(const std::string &key, const OrderedJson &json,
                  Target &target) {
  std::optional<Status> parsed;
  std::string knownKeys;
  forEachField(target, [&](const char *name, auto &field, auto... bounds) {
    knownKeys += (knownKeys.empty() ? "" : ", ") + std::string(name);
    if (key == name)
      parsed = parseValue(json, field, bounds...);
  });
  if (!parsed)
    return Error{"unknown key " + print(key) + "; the keys are " + knownKeys};
  if (parsed->ok())
    return {};
  std::string found = json.is_structured()
                          ? "an " + std::string(json.type_name())
                          : print(json);
  return Error{key + " must be " + parsed->error().message + ", not " + found};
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
  Target target;
  for (const auto &item : json.items())
    SNUG_TRY(parseField(item.key(), item.value(), target));
  if (std::min(target.maxBindingBytes, target.maxAllocationBytes) <
      target.alignmentBytes)
    return Error{"max_binding_bytes and max_allocation_bytes must be at least "
                 "alignment_bytes, " +
                 std::to_string(target.alignmentBytes)};
  return target;
}

std::optional<Target> getPresetTarget(std::string_view name) {
  if (name == "gpu")
    return Target{};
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
  forEachField(target, [&](const char *name, const auto &field, auto...) {
    json[name] = toJson(field);
  });
  return print(json, 2) + "\n";
}

Result<Target> loadTarget(const std::string &nameOrPath) {
  if (std::optional<Target> preset = getPresetTarget(nameOrPath))
    return *preset;
  Result<MappedFile> file = MappedFile::open(nameOrPath);
  if (!file.ok())
    return Error{
        "target '" + nameOrPath +
        "' is neither a preset (gpu, minimal, cpu) nor a description: " +
        file.error().message};
  Result<Target> target = parseTarget(file->getBytes());
  if (!target.ok())
    return Error{nameOrPath + ": " + target.error().message};
  return target;
}

} // namespace snug
