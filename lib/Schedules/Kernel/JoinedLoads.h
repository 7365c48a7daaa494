//===- JoinedLoads.h - Vector loads on a CPU's driver -----------*- C++ -*-===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_JOINEDLOADS_H
#define SNUG_LIB_SCHEDULES_KERNEL_JOINEDLOADS_H

#include "KernelBuilder.h"

namespace snug {

class JoinedLoads {
public:
  explicit JoinedLoads(KernelBuilder &builder) : builder(builder) {}

  /// The word at `position` of the binding. Null unless the target joins loads
  /// and the lanes' positions lie at fixed distances.
  mlir::Value load(unsigned binding, mlir::Type type,
                   const IndexExpr &position);

private:
  std::optional<IndexExpr> findInLane(const IndexExpr &expr, int64_t lane);
  std::optional<IndexExpr> findInLane(const IndexAtom &atom, int64_t lane);
  mlir::Value getAddress(unsigned binding);
  mlir::Value loadShared(unsigned binding, mlir::Type type,
                         const IndexExpr &position);

  KernelBuilder &builder;
  std::map<unsigned, mlir::Value> addresses;
  std::map<std::pair<unsigned, IndexExpr>, mlir::Value> starts;
  llvm::DenseMap<std::pair<const IndexAtom *, int64_t>,
                 std::optional<IndexExpr>>
      known;
};

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_JOINEDLOADS_H
