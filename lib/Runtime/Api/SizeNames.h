//===- SizeNames.h - A file's run-time sizes as C sees them -----*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_API_SIZENAMES_H
#define SNUG_LIB_RUNTIME_API_SIZENAMES_H

#include "snug/Format/Program.h"

#include <map>

namespace snug::runtime {

/// Owns the strings that `snug_tensor_info::sizes` points to.
class SizeNames {
public:
  /// `program` must outlive it.
  explicit SizeNames(const format::Program &program);
  SizeNames(const SizeNames &) = delete;

  std::span<const format::Size *const> getNamed(uint32_t entry) const {
    return named[entry];
  }
  /// Null for a static tensor.
  const char *const *find(const format::Tensor &tensor) const;

private:
  void add(const format::Tensor &tensor);

  /// Both by entry point.
  std::vector<std::vector<const format::Size *>> named;
  std::vector<std::vector<std::string>> formulas;
  std::map<const format::Tensor *, std::vector<const char *>> byTensor;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_API_SIZENAMES_H
