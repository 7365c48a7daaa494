//===- FoldPostponed.cpp - Evaluate recipes into the IR -------------------===//

#include "mlir/IR/AsmState.h"
#include "snug/Evaluate/ConstantEvaluator.h"
#include "snug/Passes/Constants.h"
#include "snug/Transforms/Quantized.h"

namespace snug {
#define GEN_PASS_DEF_FOLDPOSTPONEDPASS
#include "snug/Passes/Constants.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// Of a resource's bytes; enough for any element and for vector loads.
constexpr size_t alignmentBytes = 16;

namespace {
struct FoldPostponedPass
    : snug::impl::FoldPostponedPassBase<FoldPostponedPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    ConstantEvaluator::getDependentDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    packCodes(module);
    // A recipe that only other recipes load is evaluated as part of them.
    DenseSet<StringRef> needed, loadedByRecipes;
    module.walk([&](LoadOp load) {
      (load->getParentOfType<ConstantOp>() ? loadedByRecipes : needed)
          .insert(load.getSymbol());
    });
    auto isOnlyInRecipes = [&](ConstantOp constant) {
      return loadedByRecipes.contains(constant.getSymName()) &&
             !needed.contains(constant.getSymName());
    };
    SmallVector<std::pair<ConstantOp, ElementsAttr>> folded;
    ConstantEvaluator evaluator(module);
    for (auto constant : module.getOps<ConstantOp>()) {
      if (!constant.hasRecipe() || isOnlyInRecipes(constant))
        continue;
      FailureOr<ArrayRef<char>> bytes = evaluator.evaluate(constant);
      if (failed(bytes))
        return signalPassFailure();
      folded.emplace_back(constant,
                          DenseResourceElementsAttr::get(
                              constant.getTensorType(), constant.getSymName(),
                              HeapAsmResourceBlob::allocateAndCopyWithAlign(
                                  *bytes, alignmentBytes)));
    }
    for (auto [constant, value] : folded) {
      constant.setValueAttr(value);
      constant.getRecipe().dropAllReferences();
      constant.getRecipe().getBlocks().clear();
    }
    for (auto constant :
         llvm::make_early_inc_range(module.getOps<ConstantOp>()))
      if (isOnlyInRecipes(constant))
        constant.erase();
  }
};
} // namespace
