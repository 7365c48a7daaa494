//===- ConstantIndex.cpp - Find the constant at an address ----------------===//

#include "snug/Format/ConstantIndex.h"

#include <algorithm>

namespace snug::format {
namespace {

std::pair<uint32_t, uint64_t> getPlace(const Constant *constant) {
  return {constant->block, constant->offsetBytes};
}

} // namespace

ConstantIndex::ConstantIndex(const Program &program) {
  for (const Constant &constant : program.constants)
    if (constant.stored.sizeBytes != 0)
      sorted.push_back(&constant);
  std::ranges::sort(sorted, {}, getPlace);
}

const Constant *ConstantIndex::find(uint32_t block,
                                    uint64_t offsetBytes) const {
  auto next = std::ranges::upper_bound(sorted, std::pair(block, offsetBytes),
                                       {}, getPlace);
  if (next == sorted.begin())
    return nullptr;
  const Constant *found = *std::prev(next);
  bool holds = found->block == block &&
               offsetBytes - found->offsetBytes < found->stored.sizeBytes;
  return holds ? found : nullptr;
}

} // namespace snug::format
