//===- ConstantIndex.h - Find the constant at an address --------*- C++ -*-===//

#ifndef SNUG_FORMAT_CONSTANTINDEX_H
#define SNUG_FORMAT_CONSTANTINDEX_H

#include "snug/Format/Program.h"

#include <span>

namespace snug::format {

/// Points into a program, which must outlive it.
class ConstantIndex {
public:
  explicit ConstantIndex(const Program &program);

  /// The constants that are not empty, by block and then by offset.
  std::span<const Constant *const> getSorted() const { return sorted; }

  /// One that holds the byte at `offsetBytes` of `block`, or null.
  const Constant *find(uint32_t block, uint64_t offsetBytes) const;

private:
  std::vector<const Constant *> sorted;
};

} // namespace snug::format

#endif // SNUG_FORMAT_CONSTANTINDEX_H
