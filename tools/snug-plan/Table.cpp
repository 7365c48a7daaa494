//===- Table.cpp - The buffers of a CSV file ------------------------------===//
// The header is the first line that names the four columns, and it decides the
// delimiter. Whatever could be read in two ways is refused.
//===----------------------------------------------------------------------===//

#include "Table.h"

#include "Csv.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_map>

namespace snug::planner {
namespace {

enum Column : uint8_t { Id, Lower, Upper, Size, Alignment, Offset, Other };
constexpr std::array<std::string_view, Other> columnNames = {
    "id", "lower", "upper", "size", "alignment", "offset"};
constexpr std::array requiredColumns = {Id, Lower, Upper, Size};

struct Header {
  std::vector<std::string> names;
  std::vector<Column> columns;
  size_t line;
  /// Positioned at the first row.
  csv::Reader reader;
};

Error locate(const std::string &path, size_t line, const std::string &message) {
  return {path + ", line " + std::to_string(line) + ": " + message};
}

/// Keeps a message on one short line.
std::string quote(std::string_view cell) {
  constexpr size_t maxLength = 40;
  std::string text(cell.substr(0, maxLength));
  std::ranges::replace_if(text, [](char c) { return uint8_t(c) < ' '; }, '?');
  return "'" + text + (cell.size() > maxLength ? "...'" : "'");
}

/// Drops ordinary and no-break spaces at both ends, and folds the case.
std::string normalize(std::string_view text) {
  for (size_t length = 0; length != text.size();) {
    length = text.size();
    for (std::string_view space : {" ", "\t", "\xC2\xA0"}) {
      if (text.starts_with(space))
        text.remove_prefix(space.size());
      if (text.ends_with(space))
        text.remove_suffix(space.size());
    }
  }
  std::string folded(text);
  for (char &c : folded)
    if ('A' <= c && c <= 'Z')
      c += 'a' - 'A';
  return folded;
}

Column identifyColumn(std::string_view name) {
  return Column(std::ranges::find(columnNames, normalize(name)) -
                columnNames.begin());
}

Result<Header> findHeader(std::string_view text, const std::string &path) {
  Error failure{path + ": no line names the columns id, lower, upper and size"};
  size_t fewestMissing = requiredColumns.size() - 1;
  for (size_t line = 1; !text.empty(); ++line) {
    size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    std::string_view candidate = text.substr(0, length);
    text.remove_prefix(length);
    for (char delimiter : {',', ';', '\t', '|'}) {
      auto names = csv::Reader(candidate, delimiter, line).readRow();
      if (!names.ok())
        continue;
      Header header{*names, {}, line, {text, delimiter, line + 1}};
      for (const std::string &name : header.names)
        header.columns.push_back(identifyColumn(name));
      std::vector<Column> missing;
      for (Column column : requiredColumns)
        if (std::ranges::count(header.columns, column) == 0)
          missing.push_back(column);
      if (missing.empty())
        return header;
      if (missing.size() >= fewestMissing)
        continue;
      fewestMissing = missing.size();
      failure = locate(path, line,
                       "the header has no column " +
                           quote(columnNames[missing.front()]) +
                           "; it needs id, lower, upper and size");
    }
  }
  return failure;
}

/// What may follow the digits of a number: its factor, if `suffix` is one.
std::optional<uint64_t> parseSuffix(std::string_view suffix, Column column) {
  // Data frames write 64.0, but 64.000 is how much of the world writes 64000.
  if (suffix.empty() || suffix == ".0" || suffix == ".00")
    return 1;
  constexpr std::array<std::string_view, 4> units = {"b", "kib", "mib", "gib"};
  auto unit = std::ranges::find(units, normalize(suffix));
  if (unit == units.end() || column == Lower || column == Upper)
    return std::nullopt;
  return uint64_t(1) << (10 * (unit - units.begin()));
}

template <typename Integer>
Status parseNumber(std::string &cell, Column column, Integer &value) {
  auto refuse = [&](const char *reason) {
    return Error{std::string(columnNames[column]) + " " + quote(cell) + reason};
  };
  std::string normalized = normalize(cell);
  std::string_view text = normalized;
  if (text.empty())
    return Error{std::string(columnNames[column]) + " is missing"};
  if (std::is_unsigned_v<Integer> && text.starts_with('-'))
    return refuse(" is negative");
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  auto [end, status] =
      std::from_chars(text.data(), text.data() + text.size(), value);
  std::optional<uint64_t> factor =
      parseSuffix(text.substr(end - text.data()), column);
  if (status == std::errc::invalid_argument || !factor)
    return refuse(" is not a whole number in plain digits");
  if (status != std::errc() || __builtin_mul_overflow(value, *factor, &value))
    return refuse(" overflows 64 bits");
  cell = std::to_string(value);
  return {};
}

/// Rewrites the numbers among `cells` in plain digits.
Result<Buffer> parseBuffer(std::vector<std::string> &cells,
                           const std::vector<Column> &columns) {
  Buffer buffer;
  for (size_t index = 0; index < columns.size(); ++index) {
    std::string &cell = cells[index];
    Column column = columns[index];
    if (column == Id && cell.empty())
      return Error{"id is missing"};
    if (column == Lower)
      SNUG_TRY(parseNumber(cell, column, buffer.lower));
    if (column == Upper)
      SNUG_TRY(parseNumber(cell, column, buffer.upper));
    if (column == Size)
      SNUG_TRY(parseNumber(cell, column, buffer.sizeBytes));
    if (column == Alignment && !cell.empty())
      SNUG_TRY(parseNumber(cell, column, buffer.alignmentBytes));
  }
  if (buffer.upper < buffer.lower)
    return Error{"upper " + std::to_string(buffer.upper) + " is below lower " +
                 std::to_string(buffer.lower)};
  if (buffer.alignmentBytes == 0)
    return Error{"alignment is 0; it must be at least 1"};
  return buffer;
}

class TableBuilder {
public:
  TableBuilder(Header &header, const std::string &path)
      : header(header), path(path),
        idIndex(std::ranges::find(header.columns, Id) -
                header.columns.begin()) {}

  Result<Table> build(size_t maxRowCount) {
    lineOfId.reserve(maxRowCount);
    table.buffers.reserve(maxRowCount);
    table.rows.reserve(maxRowCount);
    if (Status status = addHeader(); !status.ok())
      return locate(path, header.line, status.error().message);
    while (!header.reader.isAtEnd()) {
      size_t line = header.reader.getLine();
      if (Status status = addRow(line); !status.ok())
        return locate(path, line, status.error().message);
    }
    return std::move(table);
  }

private:
  Status addHeader() {
    while (header.names.back().empty()) {
      header.names.pop_back();
      header.columns.pop_back();
    }
    for (size_t index = 0; index < header.names.size(); ++index) {
      Column column = header.columns[index];
      if (column == Other)
        continue;
      header.names[index] = columnNames[column];
      if (std::ranges::count(header.columns, column) > 1)
        return Error{"two columns are named " + quote(columnNames[column])};
    }
    table.header = joinCells(header.names);
    return {};
  }

  Status addRow(size_t line) {
    SNUG_TRY_LET(cells, header.reader.readRow());
    while (!cells.empty() && cells.back().empty())
      cells.pop_back();
    if (cells.empty())
      return {};
    if (cells.size() > header.columns.size())
      return Error{"the row has " + std::to_string(cells.size()) +
                   " cells, but the header has " +
                   std::to_string(header.columns.size())};
    cells.resize(header.columns.size());
    SNUG_TRY_LET(buffer, parseBuffer(cells, header.columns));
    if (auto [first, isNew] = lineOfId.emplace(cells[idIndex], line); !isNew)
      return Error{"id " + quote(cells[idIndex]) + " is already on line " +
                   std::to_string(first->second)};
    if (normalize(cells[idIndex]) == "total" && addsUpEarlierRows(buffer))
      return Error{"this row holds the totals of those above; remove it"};
    // This is what a file with inclusive ends looks like.
    if (buffer.lower == buffer.upper && table.warnings.empty())
      table.warnings.push_back(
          locate(path, line,
                 "lower equals upper, so the buffer is never live and may "
                 "overlap any other; if upper is its last step, add 1")
              .message);
    table.buffers.push_back(buffer);
    table.origins.emplace_back(cells[idIndex], line);
    table.rows.push_back(joinCells(cells));
    return {};
  }

  bool addsUpEarlierRows(const Buffer &row) const {
    uint64_t sizeBytes = 0, upper = 0;
    for (const Buffer &buffer : table.buffers) {
      sizeBytes += buffer.sizeBytes;
      upper += buffer.upper;
    }
    return table.buffers.size() > 1 && row.sizeBytes == sizeBytes &&
           uint64_t(row.upper) == upper;
  }

  std::string joinCells(const std::vector<std::string> &cells) const {
    std::string row;
    for (size_t index = 0; index < cells.size(); ++index)
      if (header.columns[index] != Offset)
        csv::appendCell(row, cells[index]);
    return row;
  }

  Header &header;
  const std::string &path;
  size_t idIndex;
  std::unordered_map<std::string, size_t> lineOfId;
  Table table;
};

/// The first step at which the sizes of the live buffers overflow.
std::optional<int64_t> findOverflowingStep(const std::vector<Buffer> &buffers) {
  // At one step, ends sort before starts.
  std::vector<std::tuple<int64_t, bool, uint64_t>> events;
  for (const Buffer &buffer : buffers) {
    if (buffer.lower == buffer.upper)
      continue;
    events.emplace_back(buffer.lower, true, buffer.sizeBytes);
    events.emplace_back(buffer.upper, false, buffer.sizeBytes);
  }
  std::ranges::sort(events);
  uint64_t liveBytes = 0;
  for (auto [step, starts, sizeBytes] : events) {
    liveBytes =
        starts ? addSaturating(liveBytes, sizeBytes) : liveBytes - sizeBytes;
    if (liveBytes == UINT64_MAX)
      return step;
  }
  return std::nullopt;
}

} // namespace

std::string describeOverflow(const Table &table) {
  constexpr size_t maxNamedRows = 5;
  const std::vector<Buffer> &buffers = table.buffers;
  std::optional<int64_t> step = findOverflowingStep(buffers);
  std::vector<size_t> rows;
  for (size_t row = 0; row < buffers.size(); ++row)
    if (!step || (buffers[row].lower <= *step && *step < buffers[row].upper))
      rows.push_back(row);
  // Without such a step, the padding or the planner's gaps are the cause.
  auto getShare = [&](size_t row) {
    return addSaturating(buffers[row].sizeBytes,
                         step ? 0 : buffers[row].alignmentBytes - 1);
  };
  std::ranges::stable_sort(rows, std::greater(), getShare);

  std::string text =
      step ? "at step " + std::to_string(*step) + " the largest rows are"
           : "the largest rows are";
  uint64_t namedBytes = 0;
  for (size_t index = 0; index < rows.size() && namedBytes != UINT64_MAX;
       ++index) {
    if (index == maxNamedRows)
      return text + ", and " + std::to_string(rows.size() - index) + " more";
    const Buffer &buffer = buffers[rows[index]];
    const auto &[id, line] = table.origins[rows[index]];
    text += (index == 0 ? " " : ", ") + quote(id) + " on line " +
            std::to_string(line) + " (size " + std::to_string(buffer.sizeBytes);
    if (!step && buffer.alignmentBytes != 1)
      text += ", alignment " + std::to_string(buffer.alignmentBytes);
    text += ")";
    namedBytes = addSaturating(namedBytes, getShare(rows[index]));
  }
  return text;
}

Result<Table> parseTable(std::string_view bytes, const std::string &path) {
  Result<std::string> decoded = csv::decode(bytes);
  if (!decoded.ok())
    return decoded.error().within(path);
  const std::string &text = *decoded;
  SNUG_TRY_LET(header, findHeader(text, path));
  return TableBuilder(header, path).build(std::ranges::count(text, '\n'));
}

std::string formatTable(const Table &table, const Plan &plan) {
  std::string text = table.header + "offset\n";
  for (size_t index = 0; index < table.rows.size(); ++index)
    text.append(table.rows[index])
        .append(std::to_string(plan.offsets[index])) += '\n';
  return text;
}

} // namespace snug::planner
