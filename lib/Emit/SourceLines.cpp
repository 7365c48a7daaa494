//===- SourceLines.cpp - Quote the lines that locations name --------------===//
// Streams the file up to the last line wanted, since one line can hold
// megabytes of weights.
//===----------------------------------------------------------------------===//

#include "SourceLines.h"

#include "llvm/Support/FileSystem.h"

#include <array>
#include <fstream>
#include <limits>

using llvm::StringRef;

constexpr size_t maxQuoteBytes = 240;

/// Consumes a line, and returns its start without the indentation.
static std::string quoteLine(std::istream &file) {
  while (file.peek() == ' ' || file.peek() == '\t')
    file.get();
  std::string text;
  for (char next = 0; file.get(next) && next != '\n';) {
    // The cut must not split a character of UTF-8, which has at most 4 bytes.
    bool continuesCharacter = (next & 0xC0) == 0x80;
    if (text.size() >= maxQuoteBytes + (continuesCharacter ? 3 : 0)) {
      file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
      return text + "…";
    }
    text += next;
  }
  return StringRef(text).rtrim().str();
}

/// Leaves a text file at its first character, and returns false for bytecode.
static bool skipToText(std::istream &file) {
  std::array<char, 4> bytes = {};
  file.read(bytes.data(), bytes.size());
  StringRef head(bytes.data(), bytes.size());
  file.clear();
  file.seekg(head.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  return head != "ML\xEFR";
}

std::map<std::string, std::string>
snug::readSourceLines(StringRef path, llvm::ArrayRef<StringRef> locations) {
  std::map<uint64_t, std::vector<StringRef>> wanted;
  for (StringRef location : locations) {
    auto [name, lineText] = location.rsplit(':').first.rsplit(':');
    uint64_t line = 0;
    if (name == path && !lineText.getAsInteger(10, line) && line > 0)
      wanted[line].push_back(location);
  }
  // A pipe has been drained already, and opening it again could block.
  if (!llvm::sys::fs::is_regular_file(path))
    return {};
  std::ifstream file(path.str(), std::ios::binary);
  if (!skipToText(file))
    return {};

  std::map<std::string, std::string> quotes;
  uint64_t nextLine = 1;
  for (const auto &[line, lineLocations] : wanted) {
    for (; nextLine < line && file.good(); ++nextLine)
      file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    if (!file.good())
      break;
    std::string text = quoteLine(file);
    ++nextLine;
    for (StringRef location : lineLocations)
      quotes[location.str()] = text;
  }
  return quotes;
}
