//===- Json.h - What tuning's two kinds of JSON share -----------*- C++ -*-===//

#ifndef SNUG_LIB_TUNING_JSON_H
#define SNUG_LIB_TUNING_JSON_H

#include "snug/Support/Try.h"
#include "snug/Tuning/TuningFile.h"

#include <nlohmann/json.hpp>

namespace snug::tuning {

using Json = nlohmann::json;

inline std::string printJson(const Json &json, int indent = -1) {
  // A driver's device name need not be valid UTF-8.
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Without the library's "[json.exception.ID] ".
inline std::string getCause(const Json::exception &exception) {
  std::string text = exception.what();
  return text.substr(text.find(' ') + 1);
}

inline Result<Json> parseJson(std::span<const std::byte> bytes) {
  const auto *text = reinterpret_cast<const char *>(bytes.data());
  // Copying or printing deeply nested values would recurse.
  auto dropNested = [](int depth, Json::parse_event_t, Json &) {
    return depth <= 8;
  };
  try {
    return Json::parse(text, text + bytes.size(), dropNested);
  } catch (const Json::exception &exception) {
    return Error{"not valid JSON: " + getCause(exception)};
  }
}

inline Json convertTarget(const Target &target) {
  return Json::parse(describeTarget(target));
}

inline Result<Target> readTarget(const Json &json) {
  std::string text = printJson(json);
  Result<Target> target = parseTarget(std::as_bytes(std::span(text)));
  return target.ok() ? target : target.error().within("its target");
}

} // namespace snug::tuning

#endif // SNUG_LIB_TUNING_JSON_H
