//===- Safetensors.cpp - Find and map the files of a set of weights -------===//

#include "snug/TensorIO/Safetensors.h"

#include "snug/Support/Paths.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <filesystem>
#include <strings.h>

namespace snug::format {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view fileSuffix = ".safetensors";
constexpr std::string_view indexSuffix = ".safetensors.index.json";

std::string resolve(const std::string &path) {
  std::error_code failure;
  fs::path resolved = fs::canonical(toPath(path), failure);
  return failure ? path : toUtf8(resolved);
}

bool isIndex(const std::string &path) {
  return ::strcasecmp(toUtf8(toPath(path).extension()).c_str(), ".json") == 0;
}

/// `m.safetensors.index.json` for `m-00001-of-00002.safetensors`, if it exists.
std::optional<std::string> findIndexOfShard(const std::string &path) {
  constexpr std::string_view pattern = "-#####-of-#####.safetensors";
  if (path.size() < pattern.size())
    return std::nullopt;
  size_t stemSize = path.size() - pattern.size();
  auto matches = [](char wanted, char found) {
    return wanted == '#' ? found >= '0' && found <= '9' : found == wanted;
  };
  std::string index = path.substr(0, stemSize) + std::string(indexSuffix);
  std::error_code ignored;
  if (std::ranges::equal(pattern, path.substr(stemSize), matches) &&
      fs::exists(toPath(path), ignored) && fs::exists(toPath(index), ignored))
    return index;
  return std::nullopt;
}

Result<std::string> findInFolder(const std::string &folder) {
  for (std::string_view suffix : {indexSuffix, fileSuffix}) {
    std::set<std::string> found;
    std::error_code failure;
    for (fs::directory_iterator entry(toPath(folder), failure), end;
         !failure && entry != end; entry.increment(failure))
      if (toUtf8(entry->path()).ends_with(suffix))
        found.insert(toUtf8(entry->path()));
    if (failure)
      return makeFileError("read", folder, failure.value());
    if (found.size() > 1)
      return Error{folder + " holds both " + *found.begin() + " and " +
                   *found.rbegin() + "; name the files to read"};
    if (!found.empty())
      return *found.begin();
  }
  return Error{folder + " holds no .safetensors file"};
}

} // namespace

Result<Safetensors> Safetensors::open(const std::string &path) {
  Safetensors set;
  SNUG_TRY(set.add(path));
  return set;
}

Status Safetensors::add(const std::string &path) {
  std::string file = path;
  if (std::error_code ignored; fs::is_directory(toPath(path), ignored)) {
    SNUG_TRY_LET(found, findInFolder(path));
    file = found;
  }
  file = findIndexOfShard(file).value_or(file);
  return isIndex(file) ? addShards(file) : addFile(file);
}

const Safetensor *Safetensors::find(const std::string &name) const {
  auto found = tensors.find(name);
  return found == tensors.end() ? nullptr : &found->second;
}

Status Safetensors::addFile(const std::string &path) {
  if (resolvedPaths.contains(resolve(path)))
    return {};
  SNUG_TRY_LET(mapped, MappedFile::open(path));
  auto file = std::make_shared<const MappedFile>(std::move(mapped));
  Result<std::vector<Safetensor>> parsed = parseSafetensors(file->getBytes());
  if (!parsed.ok())
    return Error{path + ": " + parsed.error().message};
  file->release(file->getBytes());
  for (Safetensor &tensor : *parsed) {
    if (const Safetensor *other = find(tensor.name))
      return Error{"tensor \"" + tensor.name + "\" is in both " + other->path +
                   " and " + path};
    tensor.path = path;
    tensor.file = file;
    tensors.emplace(tensor.name, tensor);
  }
  resolvedPaths.insert(resolve(path));
  return {};
}

Status Safetensors::addShards(const std::string &indexPath) {
  SNUG_TRY_LET(index, MappedFile::open(indexPath));
  auto shards = parseSafetensorsIndex(index.getBytes());
  if (!shards.ok())
    return Error{indexPath + ": " + shards.error().message};
  resolvedPaths.insert(resolve(indexPath));
  std::map<std::string, std::vector<std::string>> namesByShard;
  for (const auto &[name, shard] : *shards)
    namesByShard[toUtf8(toPath(indexPath).parent_path() / toPath(shard))]
        .push_back(name);

  auto describe = [&](const std::string &name, const std::string &shard) {
    return Error{indexPath + " puts tensor \"" + name + "\" in " + shard +
                 ", which does not hold it"};
  };
  for (const auto &[shard, names] : namesByShard) {
    if (Status added = addFile(shard); !added.ok())
      return Error{indexPath + ": " + added.error().message};
    for (const std::string &name : names) {
      const Safetensor *tensor = find(name);
      if (!tensor ||
          (tensor->path != shard && resolve(tensor->path) != resolve(shard)))
        return describe(name, shard);
    }
  }
  return {};
}

} // namespace snug::format
