//===- Csv.h - Delimited text, as spreadsheets save it ----------*- C++ -*-===//

#ifndef SNUG_TOOLS_SNUG_PLAN_CSV_H
#define SNUG_TOOLS_SNUG_PLAN_CSV_H

#include "snug/Support/Result.h"

#include <string>
#include <string_view>
#include <vector>

namespace snug::csv {

/// Drops a byte-order mark, turns UTF-16 into UTF-8, and turns every line end
/// into a line feed. Other bytes stay as they are.
Result<std::string> decode(std::string_view bytes);

class Reader {
public:
  Reader(std::string_view text, char delimiter, size_t line)
      : rest(text), delimiter(delimiter), line(line) {}

  bool isAtEnd() const { return rest.empty(); }

  /// The line on which the next row starts.
  size_t getLine() const { return line; }

  /// Spaces around a cell are dropped, unless they are inside its quotes.
  Result<std::vector<std::string>> readRow();

private:
  Result<std::string> readCell();
  Result<std::string> readQuotedCell();
  void skipSpaces();
  bool consume(char expected);

  std::string_view rest;
  char delimiter;
  size_t line;
};

/// Appends `cell` and a comma, in quotes if it would not read back otherwise.
void appendCell(std::string &row, std::string_view cell);

} // namespace snug::csv

#endif // SNUG_TOOLS_SNUG_PLAN_CSV_H
