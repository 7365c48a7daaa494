//===- Team.cpp - Invocations that share a reduction ----------------------===//
// Members join in a wide tree through shared memory. A team that is the whole
// workgroup uses subgroup operations where the target has them, whatever their
// size. Vulkan does not say which invocations share a subgroup, so smaller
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

bool snug::fillsSubgroup(int64_t size, const Target &target) {
  // Where the size varies, this is a usual one.
  return target.subgroupSize != 0 ? size >= target.subgroupSize
                                  : target.hasSubgroups && size >= 32;
}

Team::Team(KernelBuilder &builder, const IndexExpr &invocation,
           int64_t invocations, int64_t size, int64_t stride)
    : count(invocations / size), size(size), builder(builder),
      invocation(invocation), stride(stride) {
  Index role = builder.bindEach(invocation, {count / stride, size, stride});
  number = role[0] * stride + role[2];
  member = role[1];
}

Value Team::combine(StringRef combiner, Value left, Value right) {
  return builder
      .OpBuilder::create(builder.getLoc(), builder.getStringAttr(combiner),
                         {left, right}, left.getType())
      ->getResult(0);
}

void Team::joinInTree(StringRef combiner, int64_t radix,
                      MutableArrayRef<Value> values) {
  Value shared = builder.borrowShared(int64_t(values.size()) * count * size,
                                      values.front().getType());
  auto getSlot = [&](size_t value, const IndexExpr &distance) {
    return builder.emit(invocation + distance * stride + value * count * size);
  };
  auto gather = [&](size_t value, const IndexExpr &first, int64_t step,
                    int64_t number) {
    Value total;
    for (int64_t other = 0; other < number; ++other) {
      Value next = memref::LoadOp::create(builder, shared,
                                          getSlot(value, first + other * step));
      total = total ? combine(combiner, total, next) : next;
    }
    return total;
  };
  for (auto [position, value] : llvm::enumerate(values))
    memref::StoreOp::create(builder, value, shared, getSlot(position, 0));
  builder.barrier();
  int64_t left = size;
  while (left > radix) {
    left /= radix;
    builder.when(builder.isLess(member, left), [&] {
      for (size_t position = 0; position < values.size(); ++position) {
        Value total = gather(position, 0, left, radix);
        memref::StoreOp::create(builder, total, shared, getSlot(position, 0));
      }
    });
    builder.barrier();
  }
  for (auto [position, value] : llvm::enumerate(values))
    value = gather(position, member * -1, 1, left);
}

template <typename Op>
static Value createReduction(KernelBuilder &builder, Value value) {
  return Op::create(builder, value.getType(), spirv::Scope::Subgroup,
                    spirv::GroupOperation::Reduce, value,
                    /*cluster_size=*/Value());
}

Value Team::reduceSubgroup(StringRef combiner, Value partial) {
  if (combiner == arith::AddFOp::getOperationName())
    return createReduction<spirv::GroupNonUniformFAddOp>(builder, partial);
  // The subgroup's maximum drops a NaN, which its sum does not.
  Value isNan = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO,
                                      partial, partial);
  Value nanOrZero = createReduction<spirv::GroupNonUniformFAddOp>(
      builder,
      builder.select(isNan, partial, builder.getZero(partial.getType())));
  return arith::AddFOp::create(
      builder, createReduction<spirv::GroupNonUniformFMaxOp>(builder, partial),
      nanOrZero);
}

Values Team::joinSubgroups(StringRef combiner, Values partials) {
  for (Value &partial : partials)
    partial = reduceSubgroup(combiner, partial);
  const Target &target = builder.getTarget();
  if (target.joinsLoads && size == target.subgroupSize)
    return partials;

  // Vulkan lets a driver leave subgroups partly empty, so there may be `size`.
  auto values = int64_t(partials.size());
  Value shared = builder.borrowShared(values * size, builder.getF32Type());
  auto getSlot = [&](Value subgroup, size_t value) {
    return builder.emit(builder.bind(subgroup, size) * values + value);
  };
  Value own = gpu::SubgroupIdOp::create(builder, /*upper_bound=*/nullptr);
  builder.when(spirv::GroupNonUniformElectOp::create(
                   builder, builder.getI1Type(), spirv::Scope::Subgroup),
               [&] {
                 for (auto [value, partial] : llvm::enumerate(partials))
                   memref::StoreOp::create(builder, partial, shared,
                                           getSlot(own, value));
               });
  builder.barrier();
  for (auto [value, partial] : llvm::enumerate(partials))
    partial = memref::LoadOp::create(builder, shared, builder.emit(value));
  Value subgroups =
      gpu::NumSubgroupsOp::create(builder, /*upper_bound=*/nullptr);
  auto loop = scf::ForOp::create(builder, builder.emit(1), subgroups,
                                 builder.emit(1), partials);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(loop.getBody());
  Values totals(loop.getRegionIterArgs());
  for (auto [value, total] : llvm::enumerate(totals))
    total =
        combine(combiner, total,
                memref::LoadOp::create(builder, shared,
                                       getSlot(loop.getInductionVar(), value)));
  scf::YieldOp::create(builder, totals);
  return Values(loop.getResults());
}

Values Team::join(StringRef combiner, Values partials) {
  if (size == 1)
    return partials;
  Type type = partials.front().getType();
  bool usesSubgroups = count == 1 && type.isF32() &&
                       fillsSubgroup(size, builder.getTarget()) &&
                       (combiner == arith::AddFOp::getOperationName() ||
                        combiner == arith::MaximumFOp::getOperationName());
  for (MutableArrayRef<Value> rest = partials; !rest.empty();) {
    MutableArrayRef<Value> batch = rest.take_front(maxBatch);
    if (usesSubgroups)
      llvm::copy(joinSubgroups(combiner, Values(batch)), batch.begin());
    else // For one value the barriers cost most, and for more the loads.
      joinInTree(combiner, partials.size() == 1 ? 16 : 4, batch);
    rest = rest.drop_front(batch.size());
  }
  return partials;
}
