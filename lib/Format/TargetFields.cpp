//===- TargetFields.cpp - A target, field by field ------------------------===//

#include "snug/Format/TargetFields.h"

#include "snug/Format/Features.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace snug {
namespace {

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
  for (const Feature &feature : deviceFeatures)
    visit("has_" + std::string(feature.name), target.*feature.isOffered);
  visit("max_bindings", target.maxBindings, Bounds{2});
  visit("max_invocations", target.maxInvocations, Bounds{1});
  visit("max_shared_bytes", target.maxSharedBytes, Bounds{0});
  visit("max_workgroup_count", target.maxWorkgroupCount, Bounds{1});
  visit("subgroup_size", target.subgroupSize, Bounds{0, true});
  visit("register_words", target.registerWords, Bounds{16});
  visit("joins_loads", target.joinsLoads);
  visit("max_binding_bytes", target.maxBindingBytes, Bounds{16});
  visit("max_allocation_bytes", target.maxAllocationBytes, Bounds{16});
  visit("max_allocation_count", target.maxAllocationCount, Bounds{1});
  visit("alignment_bytes", target.alignmentBytes, Bounds{16, true});
  visit("allocation_granule_bytes", target.allocationGranuleBytes,
        Bounds{1, true});
  visit("unified_memory", target.unifiedMemory);
}

TargetField describeField(const std::string &key, const std::string &text) {
  return {key, text, '"' + text + '"'};
}
TargetField describeField(const std::string &key, Tiling tiling) {
  return describeField(key,
                       std::string(tilingNames[static_cast<size_t>(tiling)]));
}
TargetField describeField(const std::string &key, bool flag) {
  return {key, flag, flag ? "true" : "false"};
}
TargetField describeField(const std::string &key,
                          std::unsigned_integral auto number) {
  return {key, uint64_t(number), std::to_string(number)};
}

// Each of these fails with what the value should have been.

Status assignField(const FieldValue &value, std::string &field) {
  if (!std::holds_alternative<std::string>(value))
    return Error{"a string"};
  field = std::get<std::string>(value);
  return {};
}

Status assignField(const FieldValue &value, bool &field) {
  if (!std::holds_alternative<bool>(value))
    return Error{"true or false"};
  field = std::get<bool>(value);
  return {};
}

Status assignField(const FieldValue &value, Tiling &field) {
  for (size_t index = 0; index < tilingNames.size(); ++index) {
    if (value == FieldValue(std::string(tilingNames[index]))) {
      field = static_cast<Tiling>(index);
      return {};
    }
  }
  return Error{R"("gpu", "cpu" or "none")"};
}

template <std::unsigned_integral Integer>
Status assignField(const FieldValue &value, Integer &field, Bounds bounds) {
  // The compiler counts in signed 64-bit integers.
  constexpr uint64_t most = std::min<uint64_t>(
      std::numeric_limits<Integer>::max(), std::numeric_limits<int64_t>::max());
  const auto *number = std::get_if<uint64_t>(&value);
  if (!number || *number < bounds.least || *number > most)
    return Error{"an integer from " + std::to_string(bounds.least) + " to " +
                 std::to_string(most)};
  field = static_cast<Integer>(*number);
  if (bounds.powerOfTwo && field != 0 && !std::has_single_bit(field))
    return Error{"a power of two"};
  return {};
}

Status setField(const TargetField &given, Target &target) {
  std::optional<Status> assigned;
  std::string knownKeys;
  forEachField(target,
               [&](const std::string &key, auto &field, auto... bounds) {
                 knownKeys += (knownKeys.empty() ? "" : ", ") + key;
                 if (key == given.key)
                   assigned = assignField(given.value, field, bounds...);
               });
  if (!assigned)
    return Error{"unknown key \"" + given.key + "\"; the keys are " +
                 knownKeys};
  if (assigned->ok())
    return {};
  return Error{given.key + " must be " + assigned->error().message + ", not " +
               given.text};
}

} // namespace

std::vector<TargetField> listFields(const Target &target) {
  std::vector<TargetField> fields;
  forEachField(target, [&](const std::string &key, const auto &field, auto...) {
    fields.push_back(describeField(key, field));
  });
  return fields;
}

Result<Target> createTarget(const std::vector<TargetField> &fields) {
  Target target;
  for (const TargetField &field : fields)
    SNUG_TRY(setField(field, target));
  if (std::min(target.maxBindingBytes, target.maxAllocationBytes) <
      target.alignmentBytes)
    return Error{"max_binding_bytes and max_allocation_bytes must be at least "
                 "alignment_bytes, " +
                 std::to_string(target.alignmentBytes)};
  if (target.joinsLoads &&
      !(target.hasAddresses && target.hasInt64 && target.subgroupSize != 0))
    return Error{"joins_loads needs has_addresses, has_int64 and a "
                 "subgroup_size"};
  return target;
}

} // namespace snug
