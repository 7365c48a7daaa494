//===- SizeNames.cpp - A file's run-time sizes as C sees them -------------===//

#include "SizeNames.h"

#include "snug/Format/Sizes.h"

namespace snug::runtime {

SizeNames::SizeNames(const format::Program &program) {
  formulas.reserve(program.entries.size());
  for (const format::Entry &entry : program.entries) {
    named.emplace_back();
    for (const format::Size &size : entry.sizes)
      if (format::isNamed(size))
        named.back().push_back(&size);
    formulas.push_back(format::describeSizes(entry.sizes));
    for (const auto *tensors : {&entry.inputs, &entry.results})
      for (const format::Tensor &tensor : *tensors)
        add(tensor);
    for (const format::Exposed &exposed : entry.exposed)
      add(exposed.tensor);
  }
}

/// It belongs to the latest entry point.
void SizeNames::add(const format::Tensor &tensor) {
  for (int32_t size : tensor.sizes)
    byTensor[&tensor].push_back(size < 0 ? "" : formulas.back()[size].c_str());
}

const char *const *SizeNames::find(const format::Tensor &tensor) const {
  auto found = byTensor.find(&tensor);
  return found == byTensor.end() ? nullptr : found->second.data();
}

} // namespace snug::runtime
