//===- Report.cpp - The report as JSON and as a summary -------------------===//

#include "snug/Emit/Report.h"

#include "CompressionReport.h"
#include "JsonText.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace snug;
using llvm::formatv;
using llvm::json::OStream;

static void writeBuffer(OStream &json, const PlannedBuffer &buffer) {
  json.attribute("name", toText(buffer.name));
  json.attribute("location", toText(buffer.location));
  json.attribute("lower", buffer.lower);
  json.attribute("upper", buffer.upper);
  json.attribute("size", buffer.sizeBytes);
  json.attribute("offset", buffer.offsetBytes);
  json.attribute("aliases",
                 llvm::json::Array(llvm::map_range(buffer.aliases, toText)));
}

static auto getSizes(const Report &report, const EntryPlan &entry) {
  return llvm::make_second_range(
      llvm::make_range(report.sizes.equal_range(entry.name)));
}

static format::Traffic getTraffic(const Report &report,
                                  const EntryPlan &entry) {
  auto found = report.traffic.find(entry.name);
  return found == report.traffic.end() ? format::Traffic() : found->second;
}

static uint64_t getCopiedBytes(const format::Traffic &traffic) {
  return uint64_t(std::min(traffic.copiedBytes, 0x1p63));
}

static void writeSize(OStream &json, const format::Size &size) {
  json.attribute("name", toText(size.name));
  json.attribute("lower", size.lower);
  json.attribute("upper", size.upper);
  json.attribute("from_data", size.kind == format::Size::Kind::Data);
}

static void writeEntry(OStream &json, const Report &report,
                       const EntryPlan &entry) {
  json.attribute("name", toText(entry.name));
  json.attribute("arena_bytes", entry.arenaBytes);
  json.attribute("lower_bound_bytes", entry.lowerBoundBytes);
  json.attribute("optimal", entry.optimal);
  json.attribute("no_reuse_bytes", entry.noReuseBytes);
  json.attribute("dispatches", entry.dispatchCount);
  json.attribute("copied_bytes", getCopiedBytes(getTraffic(report, entry)));
  if (report.sizes.contains(entry.name))
    json.attributeArray("sizes", [&] {
      for (const format::Size &size : getSizes(report, entry))
        json.object([&] { writeSize(json, size); });
    });
  json.attributeArray("buffers", [&] {
    for (const PlannedBuffer &buffer : entry.buffers)
      json.object([&] { writeBuffer(json, buffer); });
  });
}

static void writeConstant(OStream &json, const StoredConstant &constant) {
  json.attribute("name", toText(constant.name));
  json.attribute("location", toText(constant.location));
  json.attribute("size", constant.sizeBytes);
  json.attribute("folding", toText(constant.folding));
  json.attribute("shared", constant.isShared);
  json.attribute("streamed", constant.isStreamed);
}

static void writeBudgetStep(OStream &json, const BudgetStep &step) {
  json.attribute("kind", step.kind);
  json.attribute("location", toText(step.location));
  json.attribute("description", step.description);
  json.attribute("count", step.count);
  json.attribute("estimated_cost", step.estimatedCost);
}

std::string snug::formatJson(const Report &report) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  OStream json(stream, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("constant_bytes", report.constantBytes);
    json.attribute("streamed_bytes", report.streamedBytes);
    json.attribute("spilled_bytes", report.spilledBytes);
    json.attribute("state_bytes", report.stateBytes);
    json.attribute("arena_bytes", report.arenaBytes);
    json.attribute("device_bytes", report.deviceBytes);
    json.attributeArray("constants", [&] {
      for (const StoredConstant &constant : report.constants)
        json.object([&] { writeConstant(json, constant); });
    });
    writeCompression(json, report.compression);
    writeStateCompression(json, report.stateCompression);
    json.attributeArray("budget_steps", [&] {
      for (const BudgetStep &step : report.budgetSteps)
        json.object([&] { writeBudgetStep(json, step); });
    });
    json.attributeArray("entries", [&] {
      for (const EntryPlan &entry : report.entries)
        json.object([&] { writeEntry(json, report, entry); });
    });
  });
  return text + "\n";
}

std::string snug::formatSize(uint64_t sizeBytes) {
  if (sizeBytes < 1024)
    return formatv("{0} B", sizeBytes);
  unsigned power = std::min(llvm::Log2_64(sizeBytes) / 10, 4U);
  return formatv("{0:f2} {1}iB",
                 double(sizeBytes) / double(uint64_t(1) << 10 * power),
                 "KMGT"[power - 1]);
}

static void printBudgetSteps(llvm::raw_ostream &stream,
                             llvm::ArrayRef<BudgetStep> steps) {
  std::map<std::string, std::pair<int64_t, double>> totals;
  for (const BudgetStep &step : steps) {
    totals[step.kind].first += step.count;
    totals[step.kind].second += step.estimatedCost;
  }
  for (const auto &[kind, total] : totals)
    stream << formatv(
        "budget: {0} {1} step{2}, for an estimated {3:P0} more time\n",
        total.first, kind, total.first == 1 ? "" : "s", total.second);
}

static void printTraffic(llvm::raw_ostream &stream, llvm::StringRef name,
                         const format::Traffic &traffic) {
  // 25 GB/s of PCIe 4, against 6 trillion multiply-adds a second.
  constexpr double workPerCopiedByte = 250;
  if (traffic.copiedBytes == 0)
    return;
  stream << formatv(
      "@{0}: each call copies {1} between the host and the device\n", name,
      formatSize(getCopiedBytes(traffic)));
  if (double ratio =
          traffic.copiedBytes * workPerCopiedByte / std::max(traffic.work, 1.0);
      ratio > 1)
    stream << formatv(
        "warning: on a discrete GPU those copies will take about {0:f1} "
        "times as long as the arithmetic; a larger budget would copy less\n",
        ratio);
}

std::string snug::formatSummary(const Report &report) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  printCompression(stream, report.compression);
  printStateCompression(stream, report.stateCompression);
  printBudgetSteps(stream, report.budgetSteps);
  uint64_t sharedBytes = 0;
  for (const StoredConstant &constant : report.constants)
    sharedBytes += constant.isShared ? constant.sizeBytes : 0;
  stream << formatv("constants {0,11}", formatSize(report.constantBytes));
  if (sharedBytes != 0)
    stream << formatv("  (and {0} shared)", formatSize(sharedBytes));
  stream << "\n";
  if (report.streamedBytes != 0)
    stream << formatv("streamed  {0,11}  (read from the file during calls)\n",
                      formatSize(report.streamedBytes));
  if (report.spilledBytes != 0)
    stream << formatv("spilled   {0,11}  (in host memory, or in a file)\n",
                      formatSize(report.spilledBytes));
  if (report.stateBytes != 0)
    stream << formatv("state     {0,11}\n", formatSize(report.stateBytes));
  stream << formatv("arena     {0,11}\n", formatSize(report.arenaBytes))
         << formatv("device    {0,11}  ({1} bytes on target '{2}')\n",
                    formatSize(report.deviceBytes), report.deviceBytes,
                    report.target);
  for (const EntryPlan &entry : report.entries)
    stream << formatv("@{0}: arena {1} (lower bound {2}, {3} without reuse), "
                      "{4} dispatch{5}\n",
                      entry.name, formatSize(entry.arenaBytes),
                      formatSize(entry.lowerBoundBytes),
                      formatSize(entry.noReuseBytes), entry.dispatchCount,
                      entry.dispatchCount == 1 ? "" : "es");
  for (const EntryPlan &entry : report.entries)
    printTraffic(stream, entry.name, getTraffic(report, entry));
  return text;
}
