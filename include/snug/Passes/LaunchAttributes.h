//===- LaunchAttributes.h - How a lowered kernel is launched ----*- C++ -*-===//

#ifndef SNUG_PASSES_LAUNCHATTRIBUTES_H
#define SNUG_PASSES_LAUNCHATTRIBUTES_H

#include "llvm/ADT/StringRef.h"

namespace snug {

/// Attributes of a kernel's `spirv.module`: three i32, then an i64 each.
constexpr llvm::StringLiteral workgroupsAttrName = "snug.workgroups";
constexpr llvm::StringLiteral invocationsAttrName = "snug.invocations";
constexpr llvm::StringLiteral sharedBytesAttrName = "snug.shared_bytes";
/// Roughly how many terms and elements it computes.
constexpr llvm::StringLiteral workAttrName = "snug.work";

} // namespace snug

#endif // SNUG_PASSES_LAUNCHATTRIBUTES_H
