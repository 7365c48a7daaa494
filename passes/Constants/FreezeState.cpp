//===- FreezeState.cpp - Turn state into constants ------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/Constants.h"

namespace snug {
#define GEN_PASS_DEF_FREEZESTATEPASS
#include "snug/Passes/Constants.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static LogicalResult freeze(StateOp state, ArrayRef<Operation *> users) {
  bool isStored = false;
  for (Operation *user :
       llvm::make_filter_range(users, llvm::IsaPred<StoreOp>)) {
    emitError(user->getLoc())
        << "cannot store to state '" << state.getSymName()
        << "', which is frozen; leave this entry point out, or end it earlier "
           "with --until";
    isStored = true;
  }
  if (isStored)
    return failure();

  auto splat = dyn_cast_if_present<SplatElementsAttr>(state.getValueAttr());
  for (Operation *user : users) {
    cast<LoadOp>(user).setIsState(false);
    if (splat)
      IRRewriter(user).replaceOpWithNewOp<arith::ConstantOp>(user, splat);
  }
  if (!splat) {
    OpBuilder builder(state);
    auto constant =
        ConstantOp::create(builder, state.getLoc(), state.getSymName(),
                           state.getTensorType(), state.getValueAttr());
    // Weights that were never given are a mistake, not zeros.
    if (!state.getValue())
      constant.setSourceAttr(state.getSymNameAttr());
  }
  state.erase();
  return success();
}

namespace {
struct FreezeStatePass : snug::impl::FreezeStatePassBase<FreezeStatePass> {
  using Base::Base;

  void runOnOperation() override {
    if (names.empty())
      return;
    ModuleOp module = getOperation();
    SmallVector<StateOp> states(module.getOps<StateOp>());
    auto known = llvm::map_to_vector(
        states, [](StateOp state) { return state.getSymName(); });
    for (const std::string &name : names) {
      if (name == "all" || llvm::is_contained(known, name))
        continue;
      emitError(UnknownLoc::get(&getContext()))
          << "cannot freeze '" << name << "': no entry point uses such a state";
      signalPassFailure();
    }

    SymbolTableCollection tables;
    SymbolUserMap users(tables, module);
    SmallVector<Attribute> frozen;
    if (auto earlier = attr::frozen.get(module))
      llvm::append_range(frozen, earlier);
    for (StateOp state : states) {
      if (!llvm::is_contained(names, "all") &&
          !llvm::is_contained(names, state.getSymName()))
        continue;
      frozen.push_back(state.getSymNameAttr());
      if (failed(freeze(state, users.getUsers(state))))
        signalPassFailure();
    }
    attr::frozen.set(module, ArrayAttr::get(&getContext(), frozen));
  }
};
} // namespace
