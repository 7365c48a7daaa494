//===- FuzzSnug.cpp - The .snug reader ------------------------------------===//
// A mutation almost never passes a checksum. So an input is read as it is, and
// again with its header made to agree with whatever its table has become.
//===----------------------------------------------------------------------===//

#include "Fuzz.h"
#include "Header.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Format/Reader.h"
#include "snug/Format/Sizes.h"

#include <cstring>

using namespace snug::format;

namespace {

void evaluateAtBounds(const Entry &entry) {
  std::vector<SizeValue> values;
  values.reserve(entry.sizes.size());
  for (const Size &size : entry.sizes)
    values.emplace_back(size.upper);
  snug::test::ensure(describeSizes(entry.sizes).size() == values.size());
  if (evaluateSizes(entry, values).ok())
    for (SizeValue value : values)
      snug::test::ensure(value.has_value());
}

bool readAll(std::span<const std::byte> bytes) {
  snug::Result<Reader> reader = Reader::openMemory(bytes);
  if (!reader.ok())
    return false;
  const Program &program = reader->getProgram();
  snug::test::ensure(getDeviceBytes(program, {}) >= getArenaBytes(program));
  for (const Entry &entry : program.entries)
    evaluateAtBounds(entry);
  auto ignore = [](uint64_t, std::span<const std::byte>) {
    return snug::Status();
  };
  for (const Constant &constant : program.constants)
    if (!constant.isExternal && !reader->readConstant(constant, ignore).ok())
      return false;
  return true;
}

} // namespace

bool snug::test::fuzz(std::span<const std::byte> bytes) {
  if (readAll(bytes))
    return true;
  Header header;
  if (bytes.size() < sizeof(header))
    return false;
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.tableOffsetBytes > bytes.size())
    return false;
  header.tableSizeBytes = bytes.size() - header.tableOffsetBytes;
  header.tableHash = hashBytes(bytes.subspan(header.tableOffsetBytes));
  header.headerHash = hashHeader(header);
  std::vector<std::byte> mended(bytes.begin(), bytes.end());
  std::memcpy(mended.data(), &header, sizeof(header));
  readAll(mended);
  return false;
}
