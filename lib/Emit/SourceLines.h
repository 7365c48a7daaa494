//===- SourceLines.h - Quote the lines that locations name ------*- C++ -*-===//

#ifndef SNUG_LIB_EMIT_SOURCELINES_H
#define SNUG_LIB_EMIT_SOURCELINES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <map>
#include <string>

namespace snug {

/// The start of the line for each `file:line:col` of `locations` that is in the
/// text file `path`. No other file is read: a model could name any file in a
/// location, and reports get passed around.
std::map<std::string, std::string>
readSourceLines(llvm::StringRef path,
                llvm::ArrayRef<llvm::StringRef> locations);

} // namespace snug

#endif // SNUG_LIB_EMIT_SOURCELINES_H
