//===- HtmlReport.cpp - The report as a page ------------------------------===//
// The page is the files of Page/ and two blocks of JSON: the JSON report, and
// the details that only the page shows. Text from the model appears nowhere
// else, and the script puts it into text nodes only.
//===----------------------------------------------------------------------===//

#include "snug/Emit/HtmlReport.h"

#include "JsonText.h"
#include "SourceLines.h"
#include "snug/Planner/Planner.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace snug;
using llvm::StringRef;
namespace json = llvm::json;

constexpr llvm::StringLiteral markup =
#include "snug/Emit/report.html.inc"
    ;
constexpr llvm::StringLiteral style =
#include "snug/Emit/report.css.inc"
    ;
constexpr llvm::StringLiteral script =
#include "snug/Emit/report.js.inc"
    ;

/// Leaves out a baseline whose arena overflows.
static json::Value planBaselines(const EntryPlan &entry) {
  using planner::Method;
  std::vector<planner::Buffer> buffers;
  buffers.reserve(entry.buffers.size());
  // The sizes are multiples of the target's alignment, so offsets are too.
  for (const PlannedBuffer &buffer : entry.buffers)
    buffers.push_back({buffer.lower, buffer.upper, buffer.sizeBytes});
  json::Array baselines;
  for (Method method : {Method::Greedy, Method::Nnvm, Method::ExecuTorch,
                        Method::Nntrainer, Method::None})
    if (Result<planner::Plan> plan = planner::plan(buffers, {method});
        plan.ok())
      baselines.push_back(
          json::Object{{"name", std::string(planner::getMethodName(method))},
                       {"arena_bytes", plan->arenaBytes}});
  return baselines;
}

static json::Value quoteSources(const Report &report,
                                llvm::ArrayRef<std::string> inputPaths) {
  std::vector<StringRef> locations;
  for (const EntryPlan &entry : report.entries)
    for (const PlannedBuffer &buffer : entry.buffers)
      locations.emplace_back(buffer.location);
  json::Object sources;
  for (const std::string &path : inputPaths)
    for (const auto &[location, text] : readSourceLines(path, locations))
      sources[toText(location)] = toText(text);
  return sources;
}

/// In JSON a `<` can only be inside a string. Without any, no text can end the
/// element or open a comment.
static std::string embedJson(StringRef id, StringRef text) {
  std::string element =
      (R"(<script type="application/json" id=")" + id + "\">").str();
  for (char character : text)
    element += character == '<' ? "\\u003c" : StringRef(&character, 1);
  return element + "</script>\n";
}

std::string snug::formatHtml(const Report &report,
                             llvm::ArrayRef<std::string> inputPaths,
                             StringRef plannerName, StringRef title) {
  auto names = llvm::map_range(inputPaths, [](StringRef path) {
    return llvm::sys::path::filename(path);
  });
  json::Value details = json::Object{
      {"model", toText(title.empty() ? llvm::join(names, ", ") : title.str())},
      {"target", toText(report.target)},
      {"planner", toText(plannerName)},
      {"baselines",
       json::Array(llvm::map_range(report.entries, planBaselines))},
      {"sources", quoteSources(report, inputPaths)}};
  auto [head, rest] = markup.split("<!-- style -->\n");
  auto [body, tail] = rest.split("<!-- scripts -->\n");
  return (head + "<style>\n" + style + "</style>\n" + body +
          embedJson("report", formatJson(report)) +
          embedJson("details", llvm::formatv("{0}", details).str()) +
          "<script>\n" + script + "</script>\n" + tail)
      .str();
}
