//===- Report.h - A program's memory, for people and scripts ----*- C++ -*-===//

#ifndef SNUG_EMIT_REPORT_H
#define SNUG_EMIT_REPORT_H

#include "snug/Analysis/EntryPlan.h"
#include "snug/Format/Program.h"
#include "snug/Format/Traffic.h"
#include "snug/Passes/Budget.h"
#include "snug/Passes/Compression.h"

#include <map>

namespace snug {

struct StoredConstant {
  std::string name;
  std::string location;
  uint64_t sizeBytes = 0;
  /// What was folded into it, and why no more.
  std::string folding;
  /// Another program holds it.
  bool isShared = false;
  /// It stays in the file.
  bool isStreamed = false;
};

struct Report {
  std::string target;
  /// On the device, with the padding between constants.
  uint64_t constantBytes = 0;
  /// Of the constants that stay in the file.
  uint64_t streamedBytes = 0;
  uint64_t stateBytes = 0;
  /// That of the entry point which needs most.
  uint64_t arenaBytes = 0;
  /// The most that the launcher ever holds, staging included.
  uint64_t deviceBytes = 0;
  /// Each distinct range once.
  std::vector<StoredConstant> constants;
  std::vector<EntryPlan> entries;
  Compression compression;
  std::vector<BudgetStep> budgetSteps;
  /// The run-time sizes that have names, by entry point.
  std::multimap<std::string, format::Size> sizes = {};
  Compression stateCompression = {};
  /// Of the store outside the device, of which each instance has one.
  uint64_t spilledBytes = 0;
  /// By entry point.
  std::map<std::string, format::Traffic> traffic = {};
};

std::string formatJson(const Report &report);

/// The few lines that `snug-compile` prints.
std::string formatSummary(const Report &report);

/// `44.6 MiB`, or `512 B`.
std::string formatSize(uint64_t sizeBytes);

} // namespace snug

#endif // SNUG_EMIT_REPORT_H
