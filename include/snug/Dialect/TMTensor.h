//===- TMTensor.h - The ops that torch-mlir keeps private -------*- C++ -*-===//

#ifndef SNUG_DIALECT_TMTENSOR_H
#define SNUG_DIALECT_TMTENSOR_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "snug/Dialect/TMTensorDialect.h.inc"

#define GET_OP_CLASSES
#include "snug/Dialect/TMTensorOps.h.inc"

#endif // SNUG_DIALECT_TMTENSOR_H
