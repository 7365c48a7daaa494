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

  /// Merges the loads of neighbours, since the driver keeps its IR in memory.
  void finish();

private:
  struct Word {
    mlir::Value value;
    /// Among all loads.
    size_t order = 0;
  };

  std::optional<IndexExpr> findInLane(const IndexExpr &expr, int64_t lane);
  std::optional<IndexExpr> findInLane(const IndexAtom &atom, int64_t lane);
  mlir::Value getAddress(unsigned binding);
  mlir::Value createLoad(mlir::Value start, int64_t offset, mlir::Type type);
  mlir::Value loadShared(unsigned binding, mlir::Type type,
                         const IndexExpr &position);

  KernelBuilder &builder;
  std::map<unsigned, mlir::Value> addresses;
  std::map<std::pair<unsigned, IndexExpr>, mlir::Value> starts;
  /// By the address that they start from, and then by their offset from that.
  llvm::MapVector<std::tuple<mlir::Value, mlir::Block *, mlir::Type>,
                  std::map<int64_t, Word>>
      words;
  size_t wordCount = 0;
  llvm::DenseMap<std::pair<const IndexAtom *, int64_t>,
                 std::optional<IndexExpr>>
      known;
};

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_JOINEDLOADS_H
