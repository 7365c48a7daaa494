//===- Csv.cpp - Delimited text, as spreadsheets save it ------------------===//

#include "Csv.h"

#include "snug/Support/Try.h"

#include <algorithm>
#include <cstdint>
#include <iconv.h>

namespace snug::csv {

static Result<std::string> decodeUtf16(std::string bytes) {
  std::string text(bytes.size() * 2, '\0');
  char *from = bytes.data(), *to = text.data();
  size_t unread = bytes.size(), room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread != 0)
    return Error{"the UTF-16 text is damaged at byte " +
                 std::to_string(bytes.size() - unread)};
  return text.erase(text.size() - room);
}

Result<std::string> decode(std::string_view bytes) {
  std::string converted;
  if (bytes.starts_with("\xEF\xBB\xBF")) {
    bytes.remove_prefix(3);
  } else if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    SNUG_TRY_LET(decoded, decodeUtf16(std::string(bytes)));
    converted = std::move(decoded);
    bytes = converted;
  }
  std::string text;
  text.reserve(bytes.size());
  for (size_t at = 0; at < bytes.size(); ++at)
    if (!bytes.substr(at).starts_with("\r\n"))
      text += bytes[at] == '\r' ? '\n' : bytes[at];
  return text;
}

static bool isSpace(char c) { return c == ' ' || c == '\t'; }

bool Reader::consume(char expected) {
  if (!rest.starts_with(expected))
    return false;
  rest.remove_prefix(1);
  return true;
}

void Reader::skipSpaces() {
  while (!rest.empty() && rest.front() != delimiter && isSpace(rest.front()))
    rest.remove_prefix(1);
}

Result<std::string> Reader::readQuotedCell() {
  std::string cell;
  for (;;) {
    size_t quote = rest.find('"');
    if (quote == std::string_view::npos)
      return Error{"a quote is never closed"};
    cell += rest.substr(0, quote);
    rest.remove_prefix(quote + 1);
    if (!consume('"'))
      break;
    cell += '"';
  }
  line += std::ranges::count(cell, '\n');
  skipSpaces();
  if (!rest.empty() && rest.front() != delimiter && rest.front() != '\n')
    return Error{"text follows a closing quote"};
  return cell;
}

Result<std::string> Reader::readCell() {
  skipSpaces();
  if (consume('"'))
    return readQuotedCell();
  std::string_view cell(rest.begin(), std::ranges::find_if(rest, [&](char c) {
                          return c == delimiter || c == '\n';
                        }));
  rest.remove_prefix(cell.size());
  while (!cell.empty() && isSpace(cell.back()))
    cell.remove_suffix(1);
  return std::string(cell);
}

Result<std::vector<std::string>> Reader::readRow() {
  std::vector<std::string> cells;
  do {
    SNUG_TRY_LET(cell, readCell());
    cells.push_back(std::move(cell));
  } while (consume(delimiter));
  line += consume('\n');
  return cells;
}

void appendCell(std::string &row, std::string_view cell) {
  bool needsQuotes =
      cell.find_first_of(",\"\n") != std::string_view::npos ||
      (!cell.empty() && (isSpace(cell.front()) || isSpace(cell.back())));
  if (needsQuotes)
    row += '"';
  for (char c : cell)
    row.append(c == '"' ? 2 : 1, c);
  row += needsQuotes ? "\"," : ",";
}

} // namespace snug::csv
