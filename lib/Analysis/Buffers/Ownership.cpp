//===- Ownership.cpp - Code that decides who frees a buffer ---------------===//
// Upstream's ownership-based deallocation compares addresses to free each
// buffer once. In an arena two buffers may get one address, but that changes
// only who owns them, and a buffer in an arena is never freed.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Buffers/Ownership.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Analysis/Buffers/Forwarding.h"

using namespace mlir;
using namespace snug;

static bool isOnlyReadByHelper(Value list) {
  return llvm::all_of(list.getUsers(), [&](Operation *user) {
    if (auto cast = dyn_cast<memref::CastOp>(user))
      return isOnlyReadByHelper(cast);
    if (auto call = dyn_cast<func::CallOp>(user))
      return call.getCallee().starts_with("dealloc_helper");
    if (auto store = dyn_cast<memref::StoreOp>(user))
      return store.getValue() != list;
    return isa<memref::DeallocOp>(user);
  });
}

/// With several buffers to free, upstream passes lists of their addresses and
/// flags to a function that compares them. One may have been planned already.
static bool isListForHelper(Value list) {
  return isa_and_present<memref::AllocOp, memref::ViewOp>(
             list.getDefiningOp()) &&
         isOnlyReadByHelper(list);
}

static bool freesOrClones(scf::IfOp branch) {
  auto clone =
      branch.elseBlock()
          ? dyn_cast<bufferization::CloneOp>(branch.elseBlock()->front())
          : nullptr;
  if (clone)
    return llvm::hasSingleElement(*branch.thenBlock()) &&
           clone->getNextNode() == branch.elseYield() &&
           llvm::equal(branch.thenYield().getResults(), clone->getOperands()) &&
           llvm::equal(branch.elseYield().getResults(), clone->getResults());
  // Planning may have put a test of the address around the deallocation.
  return !branch.elseBlock() &&
         llvm::all_of(*branch.thenBlock(), [](Operation &op) {
           auto inner = dyn_cast<scf::IfOp>(op);
           return inner ? freesOrClones(inner)
                        : isa<memref::DeallocOp>(op) || isMemoryEffectFree(&op);
         });
}

bool snug::isOwnershipFlag(Value flag) {
  SetVector<Value> flags;
  flags.insert(flag);
  for (size_t next = 0; next < flags.size(); ++next) {
    for (OpOperand &use : flags[next].getUses()) {
      Operation *user = use.getOwner();
      if (auto branch = dyn_cast<scf::IfOp>(user)) {
        if (!freesOrClones(branch))
          return false;
      } else if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp,
                     arith::SelectOp, bufferization::DeallocOp>(user)) {
        if (!llvm::all_of(user->getResultTypes(),
                          [](Type type) { return type.isInteger(1); }))
          return false;
        flags.insert_range(user->getResults());
      } else if (auto store = dyn_cast<memref::StoreOp>(user)) {
        if (!isListForHelper(store.getMemRef()))
          return false;
      } else {
        SmallVector<Value> forwarded = getForwardedValues(use);
        if (forwarded.empty())
          return false;
        flags.insert_range(forwarded);
      }
    }
  }
  return true;
}

bool snug::isOnlyComparedForOwnership(Value address) {
  return llvm::all_of(address.getUsers(), [](Operation *user) {
    if (auto store = dyn_cast<memref::StoreOp>(user))
      return isListForHelper(store.getMemRef());
    auto compare = dyn_cast<arith::CmpIOp>(user);
    return compare &&
           llvm::is_contained(
               {arith::CmpIPredicate::eq, arith::CmpIPredicate::ne},
               compare.getPredicate()) &&
           isOwnershipFlag(compare);
  });
}
