//===- Info.cpp - What a file holds, without a device ---------------------===//

#include "Info.h"

#include "Handles.h"

#include "snug/Format/Sizes.h"
#include "snug/Support/Text.h"
#include "snug/Support/Try.h"

#include <nlohmann/json.hpp>

namespace snug::run {
namespace {

using Json = nlohmann::ordered_json;

/// In quotes and with escapes, so that no name can steer a terminal.
std::string printJson(const Json &json, int indent = -1) {
  return escapeControls(
      json.dump(indent, ' ', false, Json::error_handler_t::replace), "\n");
}

Result<Json> listTensors(const snug_file *file, snug_role role, uint32_t entry,
                         uint64_t count) {
  Json list = Json::array();
  for (uint32_t index = 0; index < count; ++index) {
    SNUG_TRY_LET(info,
                 query<snug_tensor_info>(snug_file_get_tensor, file,
                                         snug_tensor{role, entry, index}));
    format::Tensor tensor = toTensor(info);
    list.push_back({{"name", tensor.name},
                    {"type", format::describeElementType(tensor)},
                    {"shape", tensor.shape}});
    if (info.sizes)
      list.back()["sizes"] = getSizeNames(info);
    if (role == SNUG_INPUT)
      list.back()["donated"] = tensor.donated;
  }
  return list;
}

Result<Json> listSizes(const snug_file *file, uint32_t entry, uint64_t count) {
  Json list = Json::array();
  for (uint64_t index = 0; index < count; ++index) {
    SNUG_TRY_LET(size,
                 query<snug_size_info>(snug_file_get_size, file, entry, index));
    list.push_back({{"name", size.name},
                    {"lower", size.lower},
                    {"upper", size.upper},
                    {"from_data", size.is_from_data != 0}});
  }
  return list;
}

Result<Json> readInfo(const snug_file *file) {
  SNUG_TRY_LET(info, query<snug_file_info>(snug_file_get_info, file));
  Json entries = Json::array(), metadata = Json::object();
  for (uint32_t index = 0; index < info.entry_count; ++index) {
    SNUG_TRY_LET(entry,
                 query<snug_entry_info>(snug_file_get_entry, file, index));
    SNUG_TRY_LET(inputs,
                 listTensors(file, SNUG_INPUT, index, entry.input_count));
    SNUG_TRY_LET(results,
                 listTensors(file, SNUG_RESULT, index, entry.result_count));
    SNUG_TRY_LET(exposed,
                 listTensors(file, SNUG_EXPOSED, index, entry.exposed_count));
    entries.push_back({{"name", entry.name},
                       {"inputs", inputs},
                       {"results", results},
                       {"exposed", exposed}});
    SNUG_TRY_LET(sizes, listSizes(file, index, entry.size_count));
    if (!sizes.empty())
      entries.back()["sizes"] = sizes;
  }
  SNUG_TRY_LET(states, listTensors(file, SNUG_STATE, 0, info.state_count));
  for (uint64_t index = 0; index < info.metadata_count; ++index) {
    SNUG_TRY_LET(item,
                 query<snug_metadata>(snug_file_get_metadata, file, index));
    metadata[item.key] = item.value;
  }
  Json options = Json::array();
  for (const char *const *option = info.compiler_options; *option; ++option)
    options.push_back(*option);
  return Json{{"compiler_version", info.compiler_version},
              {"compiler_options", options},
              {"constant_bytes", info.constant_bytes},
              {"streamed_bytes", info.streamed_bytes},
              {"spilled_bytes", info.spilled_bytes},
              {"state_bytes", info.state_bytes},
              {"arena_bytes", info.arena_bytes},
              {"entries", entries},
              {"states", states},
              {"metadata", metadata}};
}

std::string formatSizes(const Json &sizes) {
  std::string text;
  for (const Json &size : sizes) {
    text += "  size " + printJson(size["name"]) + ": ";
    // The arithmetic that uses such a size bounds it.
    text += size["lower"] == INT32_MIN && size["upper"] == INT32_MAX
                ? "any"
                : printJson(size["lower"]) + ".." + printJson(size["upper"]);
    text += size["from_data"].get<bool>() ? ", from data\n" : "\n";
  }
  return text;
}

std::string formatTensors(const std::string &role, const Json &tensors) {
  std::string text;
  for (const Json &tensor : tensors) {
    auto shape = tensor["shape"].get<std::vector<uint64_t>>();
    auto sizeNames = tensor.value("sizes", std::vector<std::string>());
    std::string quoted = printJson(describeShape(shape, sizeNames));
    text += role + " " + printJson(tensor["name"]) + ": " +
            quoted.substr(1, quoted.size() - 2) + " " +
            tensor["type"].get<std::string>();
    if (!sizeNames.empty())
      text += ", at most " + format::describeShape(shape);
    text += tensor.value("donated", false) ? ", donated\n" : "\n";
  }
  return text;
}

} // namespace

std::vector<std::string> getSizeNames(const snug_tensor_info &info) {
  return {info.sizes, info.sizes + (info.sizes ? info.rank : 0)};
}

std::string describeShape(std::span<const uint64_t> shape,
                          std::span<const std::string> sizeNames) {
  format::Tensor tensor{.shape = {shape.begin(), shape.end()}};
  for (int32_t axis = 0; axis < std::ssize(sizeNames); ++axis)
    tensor.sizes.push_back(sizeNames[axis].empty() ? -1 : axis);
  return format::describeShape(tensor, sizeNames);
}

Result<std::string> describeFile(const snug_file *file, bool asJson) {
  SNUG_TRY_LET(info, readInfo(file));
  if (asJson)
    return printJson(info, 2) + "\n";
  std::string text;
  if (!info["compiler_options"].empty())
    text = "compiled by snug " + printJson(info["compiler_version"]) +
           " with " + printJson(info["compiler_options"]) + "\n";
  for (const auto &field : info.items())
    if (field.value().is_number())
      text += field.key() + ": " + printJson(field.value()) + "\n";
  for (const Json &entry : info["entries"])
    text += "entry point " + printJson(entry["name"]) + "\n" +
            formatSizes(entry.value("sizes", Json::array())) +
            formatTensors("  input", entry["inputs"]) +
            formatTensors("  result", entry["results"]) +
            formatTensors("  exposed", entry["exposed"]);
  text += formatTensors("state", info["states"]);
  for (const auto &item : info["metadata"].items())
    text += "metadata " + printJson(item.key()) + ": " +
            printJson(item.value()) + "\n";
  return text;
}

} // namespace snug::run
