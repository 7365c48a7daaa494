//===- DeviceBytes.h - The device memory of a planned module ----*- C++ -*-===//

#ifndef SNUG_ANALYSIS_DEVICEBYTES_H
#define SNUG_ANALYSIS_DEVICEBYTES_H

#include "mlir/IR/BuiltinOps.h"

namespace snug {

/// The report's `device_bytes` for a module that `snug-plan-memory` has
/// planned. No constant is evaluated, so the report gives less where recipes
/// come out equal, or `--share-with` holds a constant.
mlir::FailureOr<uint64_t> computeDeviceBytes(mlir::ModuleOp planned);

} // namespace snug

#endif // SNUG_ANALYSIS_DEVICEBYTES_H
