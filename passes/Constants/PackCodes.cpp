//===- PackCodes.cpp - Pack quantised weights -----------------------------===//

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Passes/Constants.h"
#include "snug/Transforms/Quantized.h"

namespace snug {
#define GEN_PASS_DEF_PACKCODESPASS
#include "snug/Passes/Constants.h.inc"
} // namespace snug

namespace {
struct PackCodesPass : snug::impl::PackCodesPassBase<PackCodesPass> {
  void runOnOperation() override { snug::packCodes(getOperation()); }
};
} // namespace
