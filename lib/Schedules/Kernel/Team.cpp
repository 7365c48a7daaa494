//===- Team.cpp - Invocations that share a reduction ----------------------===//
// Members join in a tree through shared memory. A team that is the whole
// workgroup uses subgroup operations where the target has them, which needs one
// barrier. Vulkan does not say which invocations share a subgroup, so smaller
// teams cannot.
//===----------------------------------------------------------------------===//

#include "Team.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

int64_t snug::getMaxTeamSize(const Target &target) {
  // Each member shares a partial result of each of the row's reductions.
  uint32_t fitInShared =
      target.maxSharedBytes / (maxSharedReductions * sizeof(double));
  return llvm::bit_floor(
      std::clamp(std::min(target.maxInvocations, fitInShared), 1U, 256U));
}

Team::Team(KernelBuilder &builder, const IndexExpr &invocation, int64_t count,
           int64_t size, Neighbours neighbours)
    : count(count), size(size), builder(builder), invocation(invocation),
      stride(neighbours == Neighbours::Members ? 1 : count) {
  bool membersAreInner = neighbours == Neighbours::Members;
  Index role = membersAreInner ? builder.bindEach(invocation, {count, size})
                               : builder.bindEach(invocation, {size, count});
  number = role[!membersAreInner];
  member = role[membersAreInner];
}

Value Team::combine(StringRef combiner, Value left, Value right) {
  return builder
      .OpBuilder::create(builder.getLoc(), builder.getStringAttr(combiner),
                         {left, right}, left.getType())
      ->getResult(0);
}

void Team::joinInTree(StringRef combiner, Value shared,
                      MutableArrayRef<Value> values) {
  auto getSlot = [&](size_t value, const IndexExpr &distance) {
    return builder.emit(invocation + distance * stride + value * count * size);
  };
  auto load = [&](size_t value, const IndexExpr &distance) -> Value {
    return memref::LoadOp::create(builder, shared, getSlot(value, distance));
  };
  for (auto [position, value] : llvm::enumerate(values))
    memref::StoreOp::create(builder, value, shared, getSlot(position, 0));
  builder.barrier();
  for (int64_t half = size / 2; half > 0; half /= 2) {
    builder.when(builder.isLess(member, half), [&] {
      for (size_t position = 0; position < values.size(); ++position) {
        Value own = load(position, 0);
        Value joined = combine(combiner, own, load(position, half));
        memref::StoreOp::create(builder, joined, shared, getSlot(position, 0));
      }
    });
    builder.barrier();
  }
  for (auto [position, value] : llvm::enumerate(values))
    value = load(position, member * -1);
}

template <typename Op>
static Value reduceSubgroup(KernelBuilder &builder, Value value) {
  return Op::create(builder, value.getType(), spirv::Scope::Subgroup,
                    spirv::GroupOperation::Reduce, value,
                    /*cluster_size=*/Value());
}

Value Team::joinSubgroups(StringRef combiner, Value partial) {
  Value total;
  if (combiner == arith::AddFOp::getOperationName()) {
    total = reduceSubgroup<spirv::GroupNonUniformFAddOp>(builder, partial);
  } else {
    // The subgroup's maximum drops a NaN, which its sum does not.
    Value isNan = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO,
                                        partial, partial);
    Value nanOrZero = reduceSubgroup<spirv::GroupNonUniformFAddOp>(
        builder,
        builder.select(isNan, partial, builder.getZero(partial.getType())));
    total = arith::AddFOp::create(
        builder, reduceSubgroup<spirv::GroupNonUniformFMaxOp>(builder, partial),
        nanOrZero);
  }
  Value shared = builder.allocateShared(size, partial.getType());
  Value subgroup = gpu::SubgroupIdOp::create(builder, /*upper_bound=*/nullptr);
  builder.when(
      spirv::GroupNonUniformElectOp::create(builder, builder.getI1Type(),
                                            spirv::Scope::Subgroup),
      [&] { memref::StoreOp::create(builder, total, shared, subgroup); });
  builder.barrier();
  Value subgroups =
      gpu::NumSubgroupsOp::create(builder, /*upper_bound=*/nullptr);
  Value first = memref::LoadOp::create(builder, shared, builder.emit(0));
  return scf::ForOp::create(
             builder, builder.emit(1), subgroups, builder.emit(1), first,
             [&](OpBuilder &, Location, Value other, ValueRange running) {
               Value next = memref::LoadOp::create(builder, shared, other);
               scf::YieldOp::create(builder,
                                    combine(combiner, running[0], next));
             })
      .getResult(0);
}

Values Team::join(StringRef combiner, Values partials) {
  if (size == 1)
    return partials;
  const Target &target = builder.getTarget();
  Type type = partials.front().getType();
  if (count == 1 && partials.size() == 1 && type.isF32() &&
      target.subgroupSize != 0 && size >= target.subgroupSize &&
      (combiner == arith::AddFOp::getOperationName() ||
       combiner == arith::MaximumFOp::getOperationName()))
    return {joinSubgroups(combiner, partials.front())};

  // As many at a time as the shared memory that is left can hold.
  int64_t batch = std::clamp<int64_t>(
      (target.maxSharedBytes - builder.getLaunch().sharedBytes) /
          int64_t(count * size * getElementBytes(type)),
      1, partials.size());
  Value shared = builder.allocateShared(batch * count * size, type);
  for (MutableArrayRef<Value> rest = partials; !rest.empty();) {
    MutableArrayRef<Value> next = rest.take_front(batch);
    joinInTree(combiner, shared, next);
    rest = rest.drop_front(next.size());
    if (!rest.empty())
      builder.barrier();
  }
  return partials;
}
