//===- TextWithoutWeights.cpp - A model's text without its weights --------===//
// MLIR's parser would hold the whole text and, on the heap, all that it
// decodes. So a scan that knows only strings and comments decodes the data to a
// file first. A resource keeps its key and gets its number as its data, which
// leaves keys, and their clashes between files, to the parser. A large inline
// literal becomes a resource with its number in its key. Known weakness: a
// literal written as a list of numbers still enters the context.
//===----------------------------------------------------------------------===//

#include "TextWithoutWeights.h"

#include "ScratchFile.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "snug/Dialect/MappedBytes.h"
#include "snug/Support/Sizes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace snug;

constexpr size_t chunkBytes = 2 << 20;
constexpr size_t blobAlignmentBytes = 64;
/// Shorter literals stay, since some ops must be able to read theirs.
constexpr size_t minInlineDigits = 128 << 10;
constexpr StringLiteral inlineOpening = "dense<";
constexpr StringLiteral inlineKeyPrefix = "inline.";

/// Whether `rest` goes on as `> : tensor<...>` of that many plain bytes. That
/// rules out i1, which is packed, and a wrong size, which the parser explains.
static bool continuesWithTypeOfSize(StringRef rest, uint64_t sizeBytes) {
  SmallVector<StringRef> parts;
  llvm::Regex type("^>[ \t\r\n]*:[ \t\r\n]*tensor<(([0-9]+x)+)"
                   "(f|bf|i|si|ui)(8|16|32|64)>");
  if (!type.match(rest.take_front(256), &parts))
    return false;
  uint64_t bits = 0;
  parts[4].getAsInteger(10, bits);
  for (StringRef digits : llvm::split(parts[1].drop_back(), 'x')) {
    uint64_t extent = 0;
    digits.getAsInteger(10, extent);
    bits = multiplySaturating(bits, extent);
  }
  return bits / 8 == sizeBytes;
}

namespace {
class Extractor {
public:
  Extractor(const MappedFile &file, StringRef path, MLIRContext &context)
      : file(file), path(path), context(context),
        rest(reinterpret_cast<const char *>(file.getBytes().data()),
             file.getBytes().size()) {
    rest.consume_front("\xEF\xBB\xBF");
  }

  std::optional<TextWithoutWeights> run() {
    while (!rest.empty())
      if (failed(step()))
        return std::nullopt;
    file.release(file.getBytes());
    TextWithoutWeights model{std::move(text)};
    if (ranges.empty())
      return model;
    Result<MappedFile> mapped = scratch.map();
    if (failed(check(mapped)))
      return std::nullopt;
    auto data = std::make_shared<const MappedFile>(std::move(*mapped));
    registerMapping(&context, data);
    for (auto [offsetBytes, sizeBytes] : ranges)
      model.blobs.push_back(data->getBytes().subspan(offsetBytes, sizeBytes));
    return model;
  }

private:
  void keep(size_t sizeBytes) {
    text += rest.take_front(sizeBytes);
    rest = rest.substr(sizeBytes);
  }

  void release(StringRef part) {
    file.release(std::as_bytes(std::span(part.data(), part.size())));
  }

  LogicalResult step() {
    if (rest.starts_with("//")) {
      keep(rest.find_first_of("\r\n"));
      return success();
    }
    bool isValue = previous == ':';
    if (!llvm::isSpace(rest.front()))
      previous = rest.front();
    if (rest.starts_with("\"0x")) {
      if (isInMetadata && isValue)
        return moveResource();
      if (StringRef(text).ends_with(inlineOpening))
        return moveInlineLiteral();
    }
    if (rest.front() == '"') {
      size_t end = 1;
      while (end < rest.size() && rest[end] != '"' && rest[end] != '\n')
        end += rest[end] == '\\' ? 2 : 1;
      keep(end + 1);
      return success();
    }
    if (rest.starts_with("{-#") || rest.starts_with("#-}"))
      isInMetadata = rest.front() == '{';
    keep(1);
    return success();
  }

  /// What lies between `"0x` and the next quote.
  FailureOr<StringRef> findDigits() {
    StringRef digits = rest.drop_front(3);
    for (size_t start = 0; start < digits.size(); start += chunkBytes) {
      StringRef chunk = digits.substr(start, chunkBytes);
      size_t end = chunk.find('"');
      if (end != StringRef::npos)
        return digits.take_front(start + end);
      release(chunk);
    }
    return refuse(rest.begin(), "the file ends inside this data");
  }

  LogicalResult moveResource() {
    FailureOr<StringRef> digits = findDigits();
    if (failed(digits))
      return failure();
    uint32_t alignment = 0;
    if (digits->size() < 8 ||
        digits->take_front(8).getAsInteger(16, alignment) ||
        !llvm::isPowerOf2_32(alignment))
      return refuse(digits->begin(),
                    "a resource must start with its alignment, "
                    "a power of two in eight digits");
    std::array<uint8_t, 4> number;
    llvm::support::endian::write32le(number.data(), ranges.size());
    if (failed(decode(digits->drop_front(8))))
      return failure();
    text += "\"0x01000000" + llvm::toHex(number) + '"';
    return success();
  }

  LogicalResult moveInlineLiteral() {
    FailureOr<StringRef> digits = findDigits();
    if (failed(digits))
      return failure();
    size_t literalBytes = digits->size() + 4;
    if (digits->size() < minInlineDigits ||
        !continuesWithTypeOfSize(rest.substr(literalBytes),
                                 digits->size() / 2)) {
      keep(literalBytes);
      return success();
    }
    std::string key = inlineKeyPrefix.str() + std::to_string(ranges.size());
    if (failed(decode(*digits)))
      return failure();
    text.resize(text.size() - inlineOpening.size());
    text += "dense_resource<" + key;
    return success();
  }

  /// Adds a range to the scratch file, and skips the literal.
  LogicalResult decode(StringRef digits) {
    bytes.assign(roundUp(scratch.getSizeBytes(), blobAlignmentBytes) -
                     scratch.getSizeBytes(),
                 '\0');
    if (failed(check(scratch.append(bytes))))
      return failure();
    ranges.emplace_back(scratch.getSizeBytes(), digits.size() / 2);
    for (size_t start = 0; start < digits.size(); start += chunkBytes) {
      StringRef chunk = digits.substr(start, chunkBytes);
      if (!llvm::tryGetFromHex(chunk, bytes))
        return refuse(llvm::find_if_not(chunk, llvm::isHexDigit),
                      "expected a hexadecimal digit in this data");
      if (failed(check(scratch.append(bytes))))
        return failure();
      release(chunk);
    }
    if (digits.size() % 2 != 0)
      return refuse(digits.end(), "this data has an odd number of digits");
    rest = rest.substr(digits.end() + 1 - rest.data());
    return success();
  }

  /// `place` lies in the literal that `rest` starts with.
  LogicalResult refuse(const char *place, StringRef message) {
    size_t column = text.size() - text.rfind('\n') + (place - rest.data());
    return emitError(FileLineColLoc::get(&context, path,
                                         llvm::count(text, '\n') + 1, column),
                     message);
  }

  LogicalResult check(const auto &outcome) {
    if (outcome.ok())
      return success();
    return emitError(UnknownLoc::get(&context))
           << "cannot decode the weights of " << path << ": "
           << outcome.error().message;
  }

  const MappedFile &file;
  StringRef path;
  MLIRContext &context;
  StringRef rest;
  /// The last character that is no space and no comment.
  char previous = 0;
  bool isInMetadata = false;
  std::string text, bytes;
  ScratchFile scratch;
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
};
} // namespace

std::optional<TextWithoutWeights>
TextWithoutWeights::extract(const MappedFile &file, StringRef path,
                            MLIRContext &context) {
  return Extractor(file, path, context).run();
}

static std::optional<uint32_t> getNumber(DenseResourceElementsHandle handle) {
  uint32_t number = 0;
  if (AsmResourceBlob *blob = handle.getBlob()) {
    if (blob->getData().size() == sizeof number)
      return llvm::support::endian::read32le(blob->getData().data());
  } else if (StringRef key = handle.getKey();
             key.consume_front(inlineKeyPrefix) &&
             !key.consumeInteger(10, number)) {
    return number;
  }
  return std::nullopt;
}

OwningOpRef<ModuleOp> TextWithoutWeights::parse(StringRef source,
                                                StringRef path,
                                                MLIRContext &context) const {
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(
      source, ParserConfig(&context, /*verifyAfterParse=*/false), path);
  if (!module)
    return nullptr;
  DenseSet<void *> restored;
  AttrTypeWalker walker;
  walker.addWalk([&](DenseResourceElementsAttr value) {
    DenseResourceElementsHandle handle = value.getRawHandle();
    if (!restored.insert(handle.getResource()).second)
      return;
    if (auto number = getNumber(handle); number && *number < blobs.size())
      handle.getResource()->setBlob(createMappedBlob(blobs[*number]));
  });
  module->walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
  return succeeded(verify(*module)) ? std::move(module) : nullptr;
}
