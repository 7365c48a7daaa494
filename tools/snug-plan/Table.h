//===- Table.h - The buffers of a CSV file ----------------------*- C++ -*-===//

#ifndef SNUG_TOOLS_SNUG_PLAN_TABLE_H
#define SNUG_TOOLS_SNUG_PLAN_TABLE_H

#include "snug/Planner/Planner.h"

namespace snug::planner {

struct Table {
  std::vector<Buffer> buffers;
  /// The output's lines, complete but for the last column, `offset`.
  std::string header;
  std::vector<std::string> rows;
  std::vector<std::string> warnings;
  /// For messages: each row's id and its line in the file.
  std::vector<std::pair<std::string, size_t>> origins;
};

/// `path` names the file in messages.
Result<Table> parseTable(std::string_view bytes, const std::string &path);

/// Names the rows that take most of an arena which overflows 64 bits: those
/// live at the first step where their sizes do, or else any.
std::string describeOverflow(const Table &table);

std::string formatTable(const Table &table, const Plan &plan);

} // namespace snug::planner

#endif // SNUG_TOOLS_SNUG_PLAN_TABLE_H
