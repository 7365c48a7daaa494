//===- Traffic.h - What a call copies and computes --------------*- C++ -*-===//

#ifndef SNUG_FORMAT_TRAFFIC_H
#define SNUG_FORMAT_TRAFFIC_H

#include "snug/Format/Program.h"

#include <functional>

namespace snug::format {

/// Gives each command with how often a call runs it. A loop without a count
/// counts as one trip, and both arms of a branch count.
void forEachRun(const Entry &entry,
                const std::function<void(const Command &, double)> &visit);

struct Traffic {
  /// Between the host and the arena: uploads, and spills both ways.
  double copiedBytes = 0;
  /// As in `Dispatch`.
  double work = 0;
};

Traffic measureTraffic(const Entry &entry);

} // namespace snug::format

#endif // SNUG_FORMAT_TRAFFIC_H
