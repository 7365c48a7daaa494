//===- FuzzCsv.cpp - The reader of snug-plan ------------------------------===//

#include "Fuzz.h"
#include "Table.h"

bool snug::test::fuzz(std::span<const std::byte> bytes) {
  Result<planner::Table> table = planner::parseTable(
      {reinterpret_cast<const char *>(bytes.data()), bytes.size()}, "a.csv");
  if (!table.ok())
    return false;
  planner::Plan plan{std::vector<uint64_t>(table->buffers.size())};
  ensure(planner::formatTable(*table, plan).ends_with('\n'));
  return true;
}
