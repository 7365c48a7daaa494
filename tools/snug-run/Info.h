//===- Info.h - What a file holds, without a device -------------*- C++ -*-===//

#ifndef SNUG_TOOLS_SNUG_RUN_INFO_H
#define SNUG_TOOLS_SNUG_RUN_INFO_H

#include "snug/Support/Result.h"
#include "snug/TensorIO/Tensors.h"
#include "snug/snug.h"

namespace snug::run {

format::Tensor toTensor(const snug_tensor_info &info);

Result<std::string> describeFile(const snug_file *file, bool asJson);

} // namespace snug::run

#endif // SNUG_TOOLS_SNUG_RUN_INFO_H
