//===- Fills.h - Made-up operands that suit a kernel ------------*- C++ -*-===//

#ifndef SNUG_LIB_DRIVER_FILLS_H
#define SNUG_LIB_DRIVER_FILLS_H

#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Tuning/Candidates.h"

namespace snug {

/// False if made-up operands could be invalid, or keep it running for ever.
bool takesMadeUpOperands(KernelOp kernel);

/// For each of the `windows` of a dispatch of `kernel`.
std::vector<tuning::Fill> chooseFills(KernelOp kernel,
                                      llvm::ArrayRef<Window> windows);

} // namespace snug

#endif // SNUG_LIB_DRIVER_FILLS_H
