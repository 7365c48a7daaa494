//===- Team.h - Invocations that share a reduction --------------*- C++ -*-===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_TEAM_H
#define SNUG_LIB_SCHEDULES_KERNEL_TEAM_H

#include "KernelBuilder.h"

namespace snug {

/// The most reductions in one kernel that a team shares.
constexpr unsigned maxSharedReductions = 4;

/// The most invocations that share one row; a power of two.
int64_t getMaxTeamSize(const Target &target);

/// A workgroup as `count` teams of `size` members each. Every invocation must
/// take part in each join.
class Team {
public:
  /// Which invocations are neighbours, and so load neighbouring addresses.
  enum class Neighbours : uint8_t { Members, Teams };

  /// `size` is a power of two.
  Team(KernelBuilder &builder, const IndexExpr &invocation, int64_t count,
       int64_t size, Neighbours neighbours);

  /// Gives every member the totals of `partials`, which have one type.
  /// `combiner` names a binary op of arith that may be reordered.
  Values join(llvm::StringRef combiner, Values partials);

  int64_t count, size;
  IndexExpr number, member;

private:
  mlir::Value combine(llvm::StringRef combiner, mlir::Value left,
                      mlir::Value right);
  void joinInTree(llvm::StringRef combiner, mlir::Value shared,
                  llvm::MutableArrayRef<mlir::Value> values);
  mlir::Value joinSubgroups(llvm::StringRef combiner, mlir::Value partial);

  KernelBuilder &builder;
  IndexExpr invocation;
  /// Between the invocations of consecutive members.
  int64_t stride;
};

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_TEAM_H
