//===- HtmlReport.h - The report as a page ----------------------*- C++ -*-===//

#ifndef SNUG_EMIT_HTMLREPORT_H
#define SNUG_EMIT_HTMLREPORT_H

#include "snug/Emit/Report.h"

namespace snug {

/// One page that needs no other file. It quotes the lines of `inputPaths` that
/// locations name, if those are text files. `plannerName` made the plan.
/// Without a `title`, the names of the inputs head it.
std::string formatHtml(const Report &report,
                       llvm::ArrayRef<std::string> inputPaths,
                       llvm::StringRef plannerName, llvm::StringRef title = "");

} // namespace snug

#endif // SNUG_EMIT_HTMLREPORT_H
