//===- LaunchAttributes.h - How a lowered kernel is launched ----*- C++ -*-===//

#ifndef SNUG_PASSES_LAUNCHATTRIBUTES_H
#define SNUG_PASSES_LAUNCHATTRIBUTES_H

#include "llvm/ADT/StringRef.h"

namespace snug {

/// Attributes of a kernel's `spirv.module`: three i32, an i64 and an i64.
constexpr llvm::StringLiteral workgroupsAttrName = "snug.workgroups";
constexpr llvm::StringLiteral invocationsAttrName = "snug.invocations";
constexpr llvm::StringLiteral sharedBytesAttrName = "snug.shared_bytes";

} // namespace snug

#endif // SNUG_PASSES_LAUNCHATTRIBUTES_H
