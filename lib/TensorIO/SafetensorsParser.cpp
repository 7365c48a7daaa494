//===- SafetensorsParser.cpp - Headers and indexes of safetensors ---------===//
// A file is a 64-bit length, that many bytes of JSON, then the tensors' bytes,
// which must cover the rest exactly. Nothing here reads those bytes.
//===----------------------------------------------------------------------===//

#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Safetensors.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

namespace snug::format {
namespace {

using Json = nlohmann::json;

/// The limit of the format's reference implementation.
constexpr uint64_t maxJsonBytes = 100'000'000;
constexpr size_t maxJsonDepth = 16;

struct Dtype {
  std::string_view name;
  uint64_t bits;
  std::optional<ElementType> type;
};

/// The first of each element type is the one that is written.
constexpr auto dtypes = std::to_array<Dtype>({{"BOOL", 8, ElementType::I1},
                                              {"I8", 8, ElementType::I8},
                                              {"I16", 16, ElementType::I16},
                                              {"I32", 32, ElementType::I32},
                                              {"I64", 64, ElementType::I64},
                                              {"U8", 8, ElementType::I8},
                                              {"U16", 16, ElementType::I16},
                                              {"U32", 32, ElementType::I32},
                                              {"U64", 64, ElementType::I64},
                                              {"F16", 16, ElementType::F16},
                                              {"BF16", 16, ElementType::BF16},
                                              {"F32", 32, ElementType::F32},
                                              {"F64", 64, ElementType::F64},
                                              {"F4", 4},
                                              {"F6_E2M3", 6},
                                              {"F6_E3M2", 6},
                                              {"F8_E4M3", 8},
                                              {"F8_E4M3FNUZ", 8},
                                              {"F8_E5M2", 8},
                                              {"F8_E5M2FNUZ", 8},
                                              {"F8_E8M0", 8},
                                              {"C64", 64}});

const Dtype *findDtype(std::string_view name) {
  const auto *found = std::ranges::find(dtypes, name, &Dtype::name);
  return found == dtypes.end() ? nullptr : found;
}

/// Escaped and cut short, so that a message stays one line.
std::string quote(const std::string &text) {
  return Json(text.substr(0, 200))
      .dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Finds what building the tree would hide or choke on: a repeated key, and
/// deep nesting.
class JsonChecker : public nlohmann::json_sax<Json> {
public:
  std::string problem;

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string &) override { return true; }
  bool string(std::string &) override { return true; }
  bool binary(binary_t &) override { return true; }
  bool start_object(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool start_array(size_t) override { return enter(); }
  bool end_array() override { return leave(); }

  bool key(std::string &name) override {
    return keys.back().insert(name).second ||
           fail("has the key " + quote(name) + " twice");
  }

  bool parse_error(size_t position, const std::string &,
                   const Json::exception &) override {
    return fail("is not valid JSON at byte " + std::to_string(position));
  }

private:
  bool enter() {
    keys.emplace_back();
    return keys.size() <= maxJsonDepth || fail("is nested too deeply");
  }

  bool leave() {
    keys.pop_back();
    return true;
  }

  bool fail(std::string cause) {
    problem = std::move(cause);
    return false;
  }

  std::vector<std::set<std::string>> keys;
};

Result<Json> parseObject(std::span<const std::byte> bytes,
                         const std::string &subject) {
  if (bytes.size() > maxJsonBytes)
    return Error{subject + " has " + std::to_string(bytes.size()) +
                 " bytes, over the limit of " + std::to_string(maxJsonBytes)};
  std::string_view text(reinterpret_cast<const char *>(bytes.data()),
                        bytes.size());
  // The JSON library would take it for the end of the text.
  if (text.find('\0') != std::string_view::npos)
    return Error{subject + " is not valid JSON: it holds a zero byte"};
  JsonChecker checker;
  if (!Json::sax_parse(text, &checker))
    return Error{subject + " " + checker.problem};
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object())
    return Error{subject + " is not a JSON object"};
  return json;
}

std::optional<std::vector<uint64_t>> getNumbers(const Json &entry,
                                                const char *key) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::ranges::all_of(*list, &Json::is_number_unsigned))
    return std::nullopt;
  return list->get<std::vector<uint64_t>>();
}

Result<Safetensor> parseTensor(const std::string &name, const Json &entry,
                               std::span<const std::byte> data) {
  std::string subject = "tensor " + quote(name);
  auto spelling = entry.find("dtype");
  if (spelling == entry.end() || !spelling->is_string())
    return Error{subject + " has no dtype"};
  const Dtype *dtype = findDtype(spelling->get<std::string>());
  if (!dtype)
    return Error{subject + " has the unknown dtype " + quote(*spelling)};
  auto shape = getNumbers(entry, "shape");
  if (!shape)
    return Error{subject + " needs a shape: a list of sizes"};
  auto offsets = getNumbers(entry, "data_offsets");
  if (!offsets || offsets->size() != 2 || offsets->front() > offsets->back())
    return Error{subject + " needs data_offsets: a start and an end, in order"};

  uint64_t beginBytes = offsets->front(), endBytes = offsets->back();
  uint64_t bits = multiplySaturating(countElements(*shape), dtype->bits);
  if (bits % 8 != 0 || bits / 8 != endBytes - beginBytes)
    return Error{subject + " has " + std::to_string(endBytes - beginBytes) +
                 " bytes, which is not the size of " +
                 describeShape(*shape).substr(0, 200) + " " +
                 std::string(dtype->name)};
  if (endBytes > data.size())
    return Error{"it is truncated: " + subject + " ends at byte " +
                 std::to_string(endBytes) + " of the data, which has " +
                 std::to_string(data.size())};
  return Safetensor{name, std::string(dtype->name), std::move(*shape),
                    data.subspan(beginBytes, endBytes - beginBytes)};
}

Status checkCoverage(const std::vector<Safetensor> &tensors,
                     std::span<const std::byte> data) {
  const std::byte *next = data.data();
  for (const Safetensor &tensor : tensors) {
    if (tensor.bytes.data() < next)
      return Error{"tensors " + quote((&tensor - 1)->name) + " and " +
                   quote(tensor.name) + " overlap"};
    if (tensor.bytes.data() > next)
      return Error{std::to_string(tensor.bytes.data() - next) +
                   " bytes before tensor " + quote(tensor.name) +
                   " belong to no tensor"};
    next += tensor.bytes.size();
  }
  if (ptrdiff_t restBytes = data.data() + data.size() - next)
    return Error{"the last " + std::to_string(restBytes) +
                 " bytes belong to no tensor"};
  return {};
}

} // namespace

std::optional<ElementType> Safetensor::getElementType() const {
  const Dtype *found = findDtype(dtype);
  return found ? found->type : std::nullopt;
}

std::string_view getDtype(ElementType type) {
  return std::ranges::find(dtypes, type, &Dtype::type)->name;
}

Result<std::vector<Safetensor>>
parseSafetensors(std::span<const std::byte> bytes) {
  uint64_t headerBytes = 0;
  if (bytes.size() < sizeof headerBytes)
    return Error{"it is truncated: " + std::to_string(bytes.size()) +
                 " bytes are too few for a safetensors file"};
  std::memcpy(&headerBytes, bytes.data(), sizeof headerBytes);
  bytes = bytes.subspan(sizeof headerBytes);
  if (headerBytes > maxJsonBytes)
    return Error{"it is not a safetensors file: its header would have " +
                 std::to_string(headerBytes) + " bytes, over the limit of " +
                 std::to_string(maxJsonBytes)};
  if (headerBytes > bytes.size())
    return Error{"it is truncated: the header has " +
                 std::to_string(bytes.size()) + " of its " +
                 std::to_string(headerBytes) + " bytes"};
  SNUG_TRY_LET(header, parseObject(bytes.first(headerBytes), "the header"));

  std::span<const std::byte> data = bytes.subspan(headerBytes);
  std::vector<Safetensor> tensors;
  for (const auto &item : header.items()) {
    if (item.key() == "__metadata__")
      continue;
    SNUG_TRY_LET(tensor, parseTensor(item.key(), item.value(), data));
    tensors.push_back(std::move(tensor));
  }
  std::ranges::sort(tensors, {}, [](const Safetensor &tensor) {
    return std::tuple(tensor.bytes.data(), tensor.bytes.size(),
                      std::string_view(tensor.name));
  });
  SNUG_TRY(checkCoverage(tensors, data));
  return tensors;
}

Result<std::map<std::string, std::string>>
parseSafetensorsIndex(std::span<const std::byte> bytes) {
  SNUG_TRY_LET(index, parseObject(bytes, "the index"));
  auto weightMap = index.find("weight_map");
  if (weightMap == index.end() || !weightMap->is_object())
    return Error{"the index has no weight_map object"};
  std::map<std::string, std::string> shards;
  for (const auto &item : weightMap->items()) {
    if (!item.value().is_string())
      return Error{"the shard of tensor " + quote(item.key()) +
                   " is not a file name"};
    shards.emplace(item.key(), item.value().get<std::string>());
  }
  return shards;
}

} // namespace snug::format
