//===- DispatchCosts.h - How long a dispatch may take -----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_DISPATCHCOSTS_H
#define SNUG_LIB_RUNTIME_DISPATCHCOSTS_H

#include "snug/Format/Program.h"

namespace snug::runtime {

/// `dispatch.work`, or an estimate if that is 0.
uint64_t getWork(const format::Dispatch &dispatch);

class DispatchCosts {
public:
  explicit DispatchCosts(const format::Program &program);

  /// The multiply-adds of a matrix product that would take as long.
  uint64_t get(const format::Dispatch &dispatch) const;

private:
  /// By kernel: the cost of the instructions of one workgroup.
  std::vector<double> workgroupCosts;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_DISPATCHCOSTS_H
