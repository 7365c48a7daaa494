//===- Info.h - What a file holds, without a device -------------*- C++ -*-===//

#ifndef SNUG_TOOLS_RUN_INFO_H
#define SNUG_TOOLS_RUN_INFO_H

#include "snug/Support/Result.h"
#include "snug/snug.h"

#include <span>
#include <string>
#include <vector>

namespace snug::run {

/// As `snug_tensor_info::sizes`; empty if the shape is static.
std::vector<std::string> getSizeNames(const snug_tensor_info &info);

/// `1x{n}x3`.
std::string describeShape(std::span<const uint64_t> shape,
                          std::span<const std::string> sizeNames);

Result<std::string> describeFile(const snug_file *file, bool asJson);

} // namespace snug::run

#endif // SNUG_TOOLS_RUN_INFO_H
