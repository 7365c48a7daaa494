//===- VerifyProgram.h - Check indices and ranges ---------------*- C++ -*-===//

#ifndef SNUG_LIB_FORMAT_VERIFYPROGRAM_H
#define SNUG_LIB_FORMAT_VERIFYPROGRAM_H

#include "snug/Format/ConstantIndex.h"
#include "snug/Support/Result.h"

namespace snug::format {

/// Checks that every index and range of `program` lies within what it refers
/// to, and that no dispatch needs more than `program.requirements` declares.
/// The file's constants end at `constantsEndBytes`.
Status verifyProgram(const Program &program, uint64_t constantsEndBytes);

// Its parts.

Status verifyEntry(const Program &program, const ConstantIndex &constants,
                   const Entry &entry, uint32_t arena);
Status verifySizes(const Program &program, const Entry &entry, uint32_t arena);
Status verifyRange(const Program &program, const Range &range);
Status verifyTensor(const Program &program, const Tensor &tensor,
                    uint32_t block);
/// Fails if more of `what` is used than the requirements declare.
Status verifyDeclared(const std::string &what, uint64_t used,
                      uint64_t declared);
/// Puts `place` in front of a failure's message.
Status within(const std::string &place, const Status &status);

} // namespace snug::format

#endif // SNUG_LIB_FORMAT_VERIFYPROGRAM_H
