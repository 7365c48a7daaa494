//===- SafetensorsWriter.cpp - Write tensors piece by piece ---------------===//
// The format allows no gaps. So the header is padded with spaces and the widest
// elements go first, which leaves every tensor aligned.
//===----------------------------------------------------------------------===//

#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Safetensors.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

namespace snug::format {

static Error makeTensorError(const std::string &path, const std::string &name,
                             const std::string &cause) {
  return {"cannot write " + path + ": tensor \"" + name + "\" " + cause};
}

Result<SafetensorsWriter>
SafetensorsWriter::create(const std::string &path,
                          std::span<const Entry> entries) {
  std::vector<size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) {
    return std::pair(-int64_t(getElementBytes(entries[index].type)), index);
  });

  auto header = nlohmann::json::object();
  std::vector<Slot> slots(entries.size());
  uint64_t endBytes = 0;
  for (size_t index : order) {
    const Entry &entry = entries[index];
    if (entry.name == "__metadata__" || header.contains(entry.name))
      return makeTensorError(path, entry.name, "has a name that is taken");
    uint64_t beginBytes = endBytes;
    endBytes += countElements(entry.shape) * getElementBytes(entry.type);
    std::string dtype(getDtype(entry.type));
    if (entry.isUnsigned)
      dtype.front() = 'U';
    header[entry.name] = {{"dtype", dtype},
                          {"shape", entry.shape},
                          {"data_offsets", {beginBytes, endBytes}}};
    slots[index] = {entry.name, beginBytes, endBytes};
  }

  std::string text;
  try {
    text = header.dump();
  } catch (const nlohmann::json::type_error &) {
    return Error{"cannot write " + path + ": a tensor's name is not UTF-8"};
  }
  uint64_t headerBytes = roundUp(text.size(), sizeof headerBytes);
  text.resize(headerBytes, ' ');
  text.insert(0, reinterpret_cast<const char *>(&headerBytes),
              sizeof headerBytes);
  for (Slot &slot : slots) {
    slot.nextBytes += text.size();
    slot.endBytes += text.size();
  }
  SNUG_TRY_LET(file, AtomicFile::create(path));
  SNUG_TRY(file.writeAt(0, std::as_bytes(std::span(text))));
  return SafetensorsWriter(path, std::move(file), std::move(slots));
}

Status SafetensorsWriter::append(size_t index,
                                 std::span<const std::byte> bytes) {
  Slot &slot = slots[index];
  if (!fitsWithin(slot.nextBytes, bytes.size(), slot.endBytes))
    return makeTensorError(path, slot.name, "got more bytes than it holds");
  SNUG_TRY(file.writeAt(slot.nextBytes, bytes));
  slot.nextBytes += bytes.size();
  return {};
}

Status SafetensorsWriter::commit() {
  for (const Slot &slot : slots)
    if (uint64_t missingBytes = slot.endBytes - slot.nextBytes)
      return makeTensorError(
          path, slot.name, "lacks " + std::to_string(missingBytes) + " bytes");
  return file.commit();
}

} // namespace snug::format
