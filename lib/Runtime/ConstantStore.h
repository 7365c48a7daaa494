//===- ConstantStore.h - A device's constants, by content -------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_CONSTANTSTORE_H
#define SNUG_LIB_RUNTIME_CONSTANTSTORE_H

#include "Buffer.h"
#include "snug/Format/Reader.h"

#include <map>

namespace snug::runtime {

/// Where a constant lies. Its block lasts until the last place in it is gone.
struct Place {
  std::shared_ptr<const Buffer> block;
  uint64_t offsetBytes = 0;
};

/// What loading a program would find on the device, and what it would add.
struct ConstantLayout {
  /// By constant. Without a block, the offset is in the new one.
  std::vector<Place> places;
  /// By block of the file; 0 where nothing is to be allocated.
  std::vector<uint64_t> newBlockBytes;
};

/// Owns nothing: the programs do.
class ConstantStore {
public:
  /// Fails if an external constant is not on the device.
  Result<ConstantLayout> layOut(const format::Program &program) const;

  /// Uploads what is new, checks all of the file's constants, and gives their
  /// places. The staging is freed on return.
  Result<std::vector<Place>> load(Context &context, const format::Reader &file,
                                  ConstantLayout layout);

private:
  using Key = std::pair<Hash, uint64_t>;
  struct Resident {
    std::weak_ptr<const Buffer> block;
    uint64_t offsetBytes = 0;
  };

  Place find(const format::Constant &constant) const;

  std::map<Key, Resident> residents;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_CONSTANTSTORE_H
