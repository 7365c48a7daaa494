//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//
// A file is a magic string, a version, the header's length, the header and the
// elements. The header is a Python literal:
//   {'descr': '<f4', 'fortran_order': False, 'shape': (6, 40), }
//===----------------------------------------------------------------------===//

#include "snug/TensorIO/Npy.h"

#include "snug/Support/AtomicFile.h"
#include "snug/Support/MappedFile.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

namespace snug::format {
namespace {

constexpr std::string_view npyMagic = "\x93NUMPY";
constexpr size_t lengthOffsetBytes = npyMagic.size() + 2;
constexpr size_t dataAlignmentBytes = 64;
/// NumPy itself refuses more than 10,000 unless told otherwise.
constexpr size_t maxHeaderBytes = 64 << 10;

size_t getLengthBytes(int version) { return version == 1 ? 2 : 4; }

struct NpyHeader {
  std::optional<std::string_view> descr;
  std::optional<bool> fortranOrder;
  std::optional<std::vector<uint64_t>> shape;
};

class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  Result<NpyHeader> parse() {
    NpyHeader header;
    bool parsed =
        take("{") && takeItems("}", [&] { return takeField(header); });
    if (isStructured)
      return Error{"arrays of records are not supported"};
    skipSpace();
    if (!parsed || !rest.empty() || !header.descr || !header.fortranOrder ||
        !header.shape)
      return Error{"its header is malformed"};
    return header;
  }

private:
  void skipSpace() {
    rest.remove_prefix(
        std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
  }

  bool take(std::string_view token) {
    skipSpace();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  /// Items between commas, with or without a last comma.
  template <typename TakeItem>
  bool takeItems(std::string_view closer, TakeItem takeItem) {
    while (!take(closer)) {
      if (!takeItem())
        return false;
      if (!take(","))
        return take(closer);
    }
    return true;
  }

  std::optional<std::string_view> takeString() {
    for (std::string_view quote : {"'", "\""}) {
      if (!take(quote))
        continue;
      std::string_view text = rest.substr(0, rest.find(quote));
      rest.remove_prefix(text.size());
      return take(quote) ? std::optional(text) : std::nullopt;
    }
    return std::nullopt;
  }

  bool takeExtent(std::vector<uint64_t> &shape) {
    skipSpace();
    auto [end, failure] = std::from_chars(
        rest.data(), rest.data() + rest.size(), shape.emplace_back());
    rest.remove_prefix(end - rest.data());
    take("L"); // Python 2 wrote this after long integers.
    return failure == std::errc();
  }

  bool takeField(NpyHeader &header) {
    std::optional<std::string_view> key = takeString();
    if (!take(":"))
      return false;
    if (key == "descr") {
      isStructured = take("[");
      header.descr = takeString();
      return header.descr.has_value();
    }
    if (key == "fortran_order") {
      header.fortranOrder = take("True");
      return *header.fortranOrder || take("False");
    }
    std::vector<uint64_t> &shape = header.shape.emplace();
    return key == "shape" && take("(") &&
           takeItems(")", [&] { return takeExtent(shape); });
  }

  std::string_view rest;
  bool isStructured = false;
};

Result<ArrayType> parseType(std::string_view descr) {
  constexpr auto supported = std::to_array<std::string_view>(
      {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"});
  if (descr.starts_with("|O"))
    return Error{"it is an array of Python objects; convert it with astype"};
  if (descr.find_first_of("<>|=") != 0 ||
      std::ranges::find(supported, descr.substr(1)) == supported.end()) {
    constexpr size_t shownBytes = 16;
    std::string shown(descr.substr(0, shownBytes));
    std::ranges::replace_if(
        shown, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
    return Error{"its type, '" + shown +
                 "', is not a bool, an integer or a float of at most 64 bits"};
  }
  return ArrayType{static_cast<NumberKind>(descr[1]),
                   static_cast<uint32_t>(descr[2] - '0')};
}

/// Removes all but the elements from `file`.
Result<NpyHeader> takeHeader(std::string_view &file) {
  if (!file.starts_with(npyMagic))
    return Error{"it is not a .npy file"};
  Error truncated{"it is truncated inside its header"};
  if (file.size() < lengthOffsetBytes)
    return truncated;
  int version = static_cast<unsigned char>(file[npyMagic.size()]);
  if (version < 1 || version > 3)
    return Error{"it has .npy version " + std::to_string(version) +
                 "; versions 1 to 3 are supported"};
  size_t headerOffsetBytes = lengthOffsetBytes + getLengthBytes(version);
  if (file.size() < headerOffsetBytes)
    return truncated;
  uint32_t headerBytes = 0;
  std::memcpy(&headerBytes, &file[lengthOffsetBytes], getLengthBytes(version));
  if (headerBytes > maxHeaderBytes)
    return Error{"its header has " + std::to_string(headerBytes) +
                 " bytes, and the limit is " + std::to_string(maxHeaderBytes)};
  if (!fitsWithin(headerOffsetBytes, headerBytes, file.size()))
    return truncated;
  HeaderParser parser(file.substr(headerOffsetBytes, headerBytes));
  file.remove_prefix(headerOffsetBytes + headerBytes);
  return parser.parse();
}

/// In Fortran order, the first axis varies fastest.
std::vector<std::byte> fromFortranOrder(std::span<const std::byte> data,
                                        std::span<const uint64_t> shape,
                                        size_t elementBytes) {
  std::vector<uint64_t> strideBytes(shape.size(), elementBytes);
  for (size_t axis = 1; axis < shape.size(); ++axis)
    strideBytes[axis] = strideBytes[axis - 1] * shape[axis - 1];
  std::vector<std::byte> ordered(data.size());
  std::vector<uint64_t> position(shape.size());
  uint64_t from = 0;
  for (uint64_t to = 0; to < data.size(); to += elementBytes) {
    std::memcpy(&ordered[to], &data[from], elementBytes);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strideBytes[axis];
      if (++position[axis] < shape[axis])
        break;
      from -= std::exchange(position[axis], 0) * strideBytes[axis];
    }
  }
  return ordered;
}

void swapByteOrder(Array &array) {
  size_t elementBytes = array.type.elementBytes;
  for (size_t offset = 0; offset < array.bytes.size(); offset += elementBytes)
    std::ranges::reverse(std::span(array.bytes).subspan(offset, elementBytes));
}

std::string makeHeader(const Array &array) {
  std::string text = "{'descr': '";
  text += array.type.elementBytes == 1 ? '|' : '<';
  text += static_cast<char>(array.type.kind);
  text += std::to_string(array.type.elementBytes) +
          "', 'fortran_order': False, 'shape': (";
  for (size_t axis = 0; axis < array.shape.size(); ++axis)
    text += (axis ? ", " : "") + std::to_string(array.shape[axis]);
  text += array.shape.size() == 1 ? ",), }" : "), }";

  char version = text.size() + dataAlignmentBytes <= UINT16_MAX ? 1 : 2;
  size_t headerOffsetBytes = lengthOffsetBytes + getLengthBytes(version);
  size_t headerBytes =
      roundUp(headerOffsetBytes + text.size() + 1, dataAlignmentBytes) -
      headerOffsetBytes;
  text.resize(headerBytes - 1, ' ');
  std::string header = std::string(npyMagic) + version + '\0';
  for (size_t byte = 0; byte < getLengthBytes(version); ++byte)
    header += static_cast<char>(headerBytes >> 8 * byte);
  return header + text + '\n';
}

} // namespace

Result<Array> parseNpy(std::span<const std::byte> bytes) {
  std::string_view rest(reinterpret_cast<const char *>(bytes.data()),
                        bytes.size());
  SNUG_TRY_LET(header, takeHeader(rest));
  SNUG_TRY_LET(type, parseType(*header.descr));
  if (header.shape->size() > maxRank)
    return Error{"it has rank " + std::to_string(header.shape->size()) +
                 ", and the limit is " + std::to_string(maxRank)};
  uint64_t neededBytes =
      multiplySaturating(countElements(*header.shape), type.elementBytes);
  if (neededBytes == overflowedBytes)
    return Error{"its shape is impossibly large"};
  if (rest.size() != neededBytes)
    return Error{"it has " + std::to_string(rest.size()) +
                 " bytes of data, but " + describeShape(*header.shape) + " " +
                 getTypeName(type) + " takes " + std::to_string(neededBytes)};
  std::span<const std::byte> data = bytes.last(rest.size());
  Array array{type, std::move(*header.shape)};
  if (*header.fortranOrder)
    array.bytes = fromFortranOrder(data, array.shape, type.elementBytes);
  else
    array.bytes.assign(data.begin(), data.end());
  if (header.descr->starts_with('>'))
    swapByteOrder(array);
  return array;
}

Result<Array> readNpy(const std::string &path) {
  SNUG_TRY_LET(file, MappedFile::open(path));
  Result<Array> array = parseNpy(file.getBytes());
  if (!array.ok())
    return Error{"cannot read " + path + ": " + array.error().message};
  return array;
}

Status writeNpy(const std::string &path, const Array &array) {
  std::string header = makeHeader(array);
  SNUG_TRY_LET(file, AtomicFile::create(path));
  SNUG_TRY(file.writeAt(0, std::as_bytes(std::span(header))));
  SNUG_TRY(file.writeAt(header.size(), array.bytes));
  return file.commit();
}

} // namespace snug::format
