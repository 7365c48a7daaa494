//===- Config.h - The choices that shape one kernel -------------*- C++ -*-===//

#ifndef SNUG_SCHEDULES_CONFIG_H
#define SNUG_SCHEDULES_CONFIG_H

#include "snug/Dialect/Snug.h"

#include <map>

namespace snug {

/// The fields of a `#snug.config`, by keys that its schedule defines.
using Config = std::map<llvm::StringRef, int64_t>;

ConfigAttr convertToAttribute(mlir::MLIRContext *context, const Config &config);

/// The values that a field may take.
struct FieldRange {
  int64_t most;
  int64_t least = 1;
  bool isPowerOfTwo = false;
  /// If not 0, the value divides this.
  int64_t divides = 0;
};

/// Reads a configuration that may have been written by hand.
class ConfigReader {
public:
  explicit ConfigReader(ConfigAttr config) : config(config) {}

  bool has(llvm::StringRef key) const {
    return config.getFields().contains(key);
  }

  /// For a field that is missing or out of range, notes the fault and gives
  /// `range.least`. So the caller can go on; its work is then dropped.
  int64_t read(llvm::StringRef key, FieldRange range);

  /// The first fault, or else a key that was never read; empty if all is well.
  std::string findFault() const;

private:
  ConfigAttr config;
  llvm::SmallVector<llvm::StringRef> keys;
  std::string fault;
};

} // namespace snug

#endif // SNUG_SCHEDULES_CONFIG_H
