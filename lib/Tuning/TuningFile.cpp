//===- TuningFile.cpp - The configurations that a device chose ------------===//

#include "snug/Tuning/TuningFile.h"

#include "Json.h"
#include "snug/Support/MappedFile.h"

#include <cmath>

namespace snug::tuning {
namespace {

Result<const Json *> findField(const Json &object, const std::string &key,
                               Json::value_t type) {
  auto found = object.find(key);
  if (found == object.end())
    return Error{"the field '" + key + "' is missing"};
  if (found->type() != type)
    return Error{"the field '" + key + "' must be a JSON " +
                 Json(type).type_name()};
  return &*found;
}

Result<Choice> readChoice(const Json &json) {
  SNUG_TRY_LET(config, findField(json, "config", Json::value_t::object));
  Choice choice;
  for (const auto &[key, value] : config->items()) {
    if (key.empty())
      return Error{"a key of its configuration is empty"};
    if (!value.is_number_integer() ||
        (value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX))
      return Error{"'" + key + "' must be an integer, not " + printJson(value)};
    choice.config[key] = value;
  }
  if (json.contains("name") && json["name"].is_string())
    choice.name = json["name"];
  if (json.contains("speedup") && json["speedup"].is_number())
    choice.speedup = json["speedup"];
  return choice;
}

/// Empty if `found` is what is wanted.
std::string findMismatch(const Tuning &found, const Tuning &wanted) {
  if (found.version != wanted.version)
    return "it is for snug " + found.version + ", not " + wanted.version;
  if (found.target.name != wanted.target.name)
    return "it is for the target '" + found.target.name + "', not '" +
           wanted.target.name + "'";
  if (found.target != wanted.target)
    return "it is for another description of the target '" + found.target.name +
           "'";
  if (!wanted.device.empty() && found.device != wanted.device)
    return "it is from the device '" + found.device + "', not '" +
           wanted.device + "'";
  return "";
}

} // namespace

std::string getVersion() { return SNUG_VERSION; }

std::string formatTuning(const Tuning &tuning) {
  Json kernels = Json::object();
  for (const auto &[key, choice] : tuning.choices)
    kernels[key] = {{"config", choice.config},
                    {"name", choice.name},
                    {"speedup", std::round(choice.speedup * 100) / 100}};
  return printJson({{"snug_version", tuning.version},
                    {"device", tuning.device},
                    {"target", convertTarget(tuning.target)},
                    {"kernels", kernels}},
                   2) +
         "\n";
}

Result<Tuning> parseTuning(std::span<const std::byte> bytes,
                           const std::string &version) {
  using enum Json::value_t;
  SNUG_TRY_LET(json, parseJson(bytes));
  SNUG_TRY_LET(ownVersion, findField(json, "snug_version", string));
  Tuning tuning{.version = *ownVersion};
  if (tuning.version != version)
    return tuning;
  SNUG_TRY_LET(device, findField(json, "device", string));
  SNUG_TRY_LET(description, findField(json, "target", object));
  SNUG_TRY_LET(target, readTarget(*description));
  SNUG_TRY_LET(kernels, findField(json, "kernels", object));
  tuning.device = *device;
  tuning.target = target;
  for (const auto &[key, value] : kernels->items()) {
    Result<Choice> choice = readChoice(value);
    if (!choice.ok())
      return choice.error().within("kernel " + key);
    tuning.choices[key] = *choice;
  }
  return tuning;
}

Result<Tuning> loadTuning(const std::string &path, const Tuning &wanted,
                          const Warn &warn) {
  SNUG_TRY_LET(file, MappedFile::open(path));
  Result<Tuning> found = parseTuning(file.getBytes(), wanted.version);
  if (!found.ok())
    return found.error().within(path + " is damaged, or is no tuning file");
  std::string mismatch = findMismatch(*found, wanted);
  if (mismatch.empty())
    return found;
  warn("the tuning in " + path + " is ignored: " + mismatch);
  return wanted;
}

} // namespace snug::tuning
