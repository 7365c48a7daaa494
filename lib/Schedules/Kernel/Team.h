//===- Team.h - Invocations that share a reduction --------------*- C++ -*-===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_TEAM_H
#define SNUG_LIB_SCHEDULES_KERNEL_TEAM_H

#include "KernelBuilder.h"

namespace snug {

/// The most reductions in one kernel that a team shares.
constexpr unsigned maxSharedReductions = 4;

/// The most invocations that share one row; a power of two.
int64_t getMaxTeamSize(const Target &target);

/// Whether a team of this size, alone in its workgroup, joins by subgroups.
bool fillsSubgroup(int64_t size, const Target &target);

/// A workgroup as `count` teams of `size` members each. Every invocation must
/// take part in each join.
class Team {
public:
  /// Which invocations are neighbours, and so load neighbouring addresses.
  enum class Neighbours : uint8_t { Members, Teams };

  /// The values of each invocation that a join has in shared memory at once.
  static constexpr int64_t maxBatch = 4;

  /// `size` is a power of two.
  Team(KernelBuilder &builder, const IndexExpr &invocation, int64_t count,
       int64_t size, Neighbours neighbours)
      : Team(builder, invocation, count * size, size,
             neighbours == Neighbours::Members ? 1 : count) {}
  /// The members of a team lie `stride` invocations apart.
  Team(KernelBuilder &builder, const IndexExpr &invocation, int64_t invocations,
       int64_t size, int64_t stride);

  /// Gives every member the totals of `partials`, which have one type.
  /// `combiner` names a binary op of arith that may be reordered.
  Values join(llvm::StringRef combiner, Values partials);

  int64_t count, size;
  IndexExpr number, member;

private:
  mlir::Value combine(llvm::StringRef combiner, mlir::Value left,
                      mlir::Value right);
  void joinInTree(llvm::StringRef combiner, int64_t radix,
                  llvm::MutableArrayRef<mlir::Value> values);
  mlir::Value reduceSubgroup(llvm::StringRef combiner, mlir::Value partial);
  Values joinSubgroups(llvm::StringRef combiner, Values partials);

  KernelBuilder &builder;
  IndexExpr invocation;
  /// Between the invocations of consecutive members.
  int64_t stride;
};

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_TEAM_H
