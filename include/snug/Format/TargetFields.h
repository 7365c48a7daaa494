//===- TargetFields.h - A target, field by field ----------------*- C++ -*-===//
// Both the JSON of a target and its attribute are read and written through
// this.
//===----------------------------------------------------------------------===//

#ifndef SNUG_FORMAT_TARGETFIELDS_H
#define SNUG_FORMAT_TARGETFIELDS_H

#include "snug/Format/Target.h"

#include <variant>
#include <vector>

namespace snug {

/// The first alternative stands for any value that no field takes.
using FieldValue = std::variant<std::monostate, bool, uint64_t, std::string>;

struct TargetField {
  std::string key;
  FieldValue value;
  /// The value as its author wrote it, for messages.
  std::string text;
};

std::vector<TargetField> listFields(const Target &target);

/// Fields that are left out keep the values of `gpu`.
Result<Target> createTarget(const std::vector<TargetField> &fields);

} // namespace snug

#endif // SNUG_FORMAT_TARGETFIELDS_H
