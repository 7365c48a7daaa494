//===- Safetensors.h - Named tensors in .safetensors files ------*- C++ -*-===//

#ifndef SNUG_TENSORIO_SAFETENSORS_H
#define SNUG_TENSORIO_SAFETENSORS_H

#include "snug/Support/AtomicFile.h"
#include "snug/Support/MappedFile.h"
#include "snug/TensorIO/Tensors.h"

#include <map>
#include <memory>
#include <optional>
#include <set>

namespace snug::format {

struct Safetensor {
  std::string name;
  /// As the file spells it: `F32`.
  std::string dtype;
  std::vector<uint64_t> shape;
  /// Dense, row-major and little-endian, but perhaps not aligned.
  std::span<const std::byte> bytes;
  /// The file that holds `bytes`; both are empty after `parseSafetensors`.
  std::string path;
  std::shared_ptr<const MappedFile> file;

  /// Signed and unsigned integers of one width give the same type. A dtype that
  /// snug does not compute with, such as `F8_E4M3`, gives none.
  std::optional<ElementType> getElementType() const;
};

/// The dtype under which `type` is written.
std::string_view getDtype(ElementType type);

/// The tensors of one file, in the order of their bytes, which stay in `bytes`.
Result<std::vector<Safetensor>>
parseSafetensors(std::span<const std::byte> bytes);

/// The shard of each tensor, from a `model.safetensors.index.json`.
Result<std::map<std::string, std::string>>
parseSafetensorsIndex(std::span<const std::byte> bytes);

/// The tensors of any number of mapped files, by name.
class Safetensors {
public:
  static Result<Safetensors> open(const std::string &path);

  /// Takes a file, the index of a sharded set, a shard that lies beside its
  /// index, or a folder with one file or one set. A file that is here already
  /// is skipped; a name that another file holds too is an error.
  Status add(const std::string &path);

  /// Null if there is none.
  const Safetensor *find(const std::string &name) const;
  const std::map<std::string, Safetensor> &getTensors() const {
    return tensors;
  }

  /// Every file that was read, indexes too.
  const std::set<std::string> &getPaths() const { return resolvedPaths; }

private:
  Status addFile(const std::string &path);
  Status addShards(const std::string &indexPath);

  std::map<std::string, Safetensor> tensors;
  std::set<std::string> resolvedPaths;
};

/// Writes a file that appears whole, at `commit`, or not at all.
class SafetensorsWriter {
public:
  struct Entry {
    std::string name;
    ElementType type = ElementType::F32;
    std::vector<uint64_t> shape;
    bool isUnsigned = false;
  };

  static Result<SafetensorsWriter> create(const std::string &path,
                                          std::span<const Entry> entries);

  /// Adds the next piece of the bytes of `entries[index]`.
  Status append(size_t index, std::span<const std::byte> bytes);
  /// Fails unless every tensor has all of its bytes.
  Status commit();

private:
  struct Slot {
    std::string name;
    uint64_t nextBytes = 0;
    uint64_t endBytes = 0;
  };

  SafetensorsWriter(std::string path, AtomicFile file, std::vector<Slot> slots)
      : path(std::move(path)), file(std::move(file)), slots(std::move(slots)) {}

  std::string path;
  AtomicFile file;
  std::vector<Slot> slots;
};

} // namespace snug::format

#endif // SNUG_TENSORIO_SAFETENSORS_H
