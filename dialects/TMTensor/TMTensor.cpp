//===- TMTensor.cpp - The ops that torch-mlir keeps private ---------------===//

#include "snug/Dialect/TMTensor.h"

#include "mlir/IR/Builders.h"

#include "snug/Dialect/TMTensorDialect.cpp.inc"

#define GET_OP_CLASSES
#include "snug/Dialect/TMTensorOps.cpp.inc"

void snug::tm_tensor::TMTensorDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "snug/Dialect/TMTensorOps.cpp.inc"
      >();
  // So that snug-import lists the others with all else that it cannot take.
  allowUnknownOperations();
}
