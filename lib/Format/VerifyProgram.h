//===- VerifyProgram.h - Check indices and ranges ---------------*- C++ -*-===//

#ifndef SNUG_LIB_FORMAT_VERIFYPROGRAM_H
#define SNUG_LIB_FORMAT_VERIFYPROGRAM_H

#include "snug/Format/Program.h"
#include "snug/Format/Result.h"

namespace snug::format {

/// Checks that every index and range of `program` lies within what it refers
/// to, and that no dispatch needs more than `program.requirements` declares.
/// The file's constants end at `constantsEndBytes`.
Status verifyProgram(const Program &program, uint64_t constantsEndBytes);

} // namespace snug::format

#endif // SNUG_LIB_FORMAT_VERIFYPROGRAM_H
