//===- Candidates.cpp - A file of candidates ------------------------------===//

#include "snug/Tuning/Candidates.h"

#include "Json.h"
#include "snug/Format/Reader.h"

#include <algorithm>

namespace snug::tuning {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fill, kind, numbers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TunableKernel, key, name, fills, configs)

namespace {

constexpr const char *metadataKey = "snug.candidates";

bool isValid(const Fill &fill) {
  if (fill.kind == Fill::Kind::Indices)
    return !fill.numbers.empty() && fill.numbers.front() > 0;
  return fill.kind == Fill::Kind::Numbers ? !fill.numbers.empty()
                                          : fill.kind < Fill::Kind::Numbers;
}

bool areAlternatives(const TunableKernel &kernel,
                     std::span<const format::Entry> entries) {
  return !entries.empty() && std::ranges::all_of(kernel.fills, isValid) &&
         std::ranges::all_of(entries, [&](const format::Entry &entry) {
           return entry.inputs.size() == kernel.fills.size() &&
                  entry.inputs == entries.front().inputs &&
                  entry.results == entries.front().results &&
                  entry.commands.size() == 1 &&
                  std::holds_alternative<format::Dispatch>(entry.commands[0]);
         });
}

/// `common` is the file's program without kernels and entry points.
format::Program extractEntry(const format::Program &file,
                             format::Program common, size_t position) {
  format::Entry &entry = common.entries.emplace_back(file.entries[position]);
  auto &dispatch = std::get<format::Dispatch>(entry.commands.front());
  common.kernels = {file.kernels[std::exchange(dispatch.kernel, 0)]};
  uint64_t endBytes = 0;
  for (const format::Range &range : dispatch.bindings)
    endBytes = std::max(endBytes, range.offsetBytes + range.sizeBytes);
  common.blocks = {{format::BlockKind::Arena, endBytes}};
  return common;
}

Result<Candidates> readCandidates(std::shared_ptr<const format::Program> file,
                                  const std::string &description) {
  SNUG_TRY_LET(json, parseJson(std::as_bytes(std::span(description))));
  SNUG_TRY_LET(target, readTarget(json.at("target")));
  Candidates candidates{json.at("snug_version"), target, json.at("kernels")};
  std::vector<size_t> firstEntries;
  std::span<const format::Entry> rest = file->entries;
  for (const TunableKernel &kernel : candidates.kernels) {
    size_t count = kernel.configs.size();
    if (count > rest.size() || !areAlternatives(kernel, rest.first(count)))
      return Error{"its entry points do not match kernel " + kernel.key};
    firstEntries.push_back(file->entries.size() - rest.size());
    rest = rest.subspan(count);
  }
  format::Program common = *file;
  common.kernels = {};
  common.entries = {};
  common.metadata = {};
  candidates.build = [file = std::move(file), common,
                      firstEntries](size_t kernel, size_t config) {
    return extractEntry(*file, common, firstEntries[kernel] + config);
  };
  return candidates;
}

} // namespace

format::Metadata describeCandidates(const Candidates &candidates) {
  return {metadataKey, printJson({{"snug_version", candidates.version},
                                  {"target", convertTarget(candidates.target)},
                                  {"kernels", candidates.kernels}})};
}

Result<Candidates> loadCandidates(const std::string &path) {
  SNUG_TRY_LET(reader, format::Reader::open(path));
  const std::vector<format::Metadata> &metadata = reader.getProgram().metadata;
  auto found = std::ranges::find(metadata, metadataKey, &format::Metadata::key);
  if (found == metadata.end())
    return Error{path + " holds no candidates; write them with snug-compile "
                        "--candidates=FILE"};
  std::string place = path + ": cannot read its candidates";
  try {
    Result<Candidates> candidates =
        readCandidates(reader.shareProgram(), found->value);
    return candidates.ok() ? candidates : candidates.error().within(place);
  } catch (const Json::exception &exception) {
    return Error{getCause(exception)}.within(place);
  }
}

} // namespace snug::tuning
