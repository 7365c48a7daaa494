//===- Import.cpp - Bring a model into the expected form ------------------===//

#include "ImportSteps.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Input.h"
#include "snug/Passes/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_IMPORTPASS
#include "snug/Passes/Input.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

void snug::simplify(Operation *op) {
  MLIRContext *context = op->getContext();
  RewritePatternSet patterns(context);
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    name.getCanonicalizationPatterns(patterns, context);
  foldAndMerge(op, std::move(patterns));
}

static bool holdsTosa(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        return isa_and_nonnull<tosa::TosaDialect>(op->getDialect())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

static OpPassManager buildTosaLowering() {
  OpPassManager manager(ModuleOp::getOperationName());
  // Validation would hold the model to a TOSA profile, which we have no need
  // of.
  tosa::addTosaToLinalgPasses(manager, {}, {}, std::nullopt);
  manager.addNestedPass<func::FuncOp>(createTosaToSCFPass());
  manager.addPass(createTosaToTensorPass());
  manager.addPass(createTosaToArithPass({/*includeApplyRescale=*/true}));
  return manager;
}

namespace {
struct ImportPass : snug::impl::ImportPassBase<ImportPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    buildTosaLowering().getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(chooseTarget()) || failed(import()))
      signalPassFailure();
  }

  LogicalResult chooseTarget() {
    if (target.empty())
      return success();
    Result<Target> loaded = loadTarget(target);
    if (!loaded.ok())
      return emitError(UnknownLoc::get(&getContext()), loaded.error().message);
    setTarget(getOperation(), *loaded);
    return success();
  }

  LogicalResult import() {
    ModuleOp module = getOperation();
    // A failed step does not stop the check, so that one run lists everything.
    bool isSupported =
        succeeded(inlineSymbols(module)) && !module->hasAttr(unparsedAttrName);
    // A kernel cannot stop; it clamps the indices that exporters assert on.
    module.walk([](cf::AssertOp op) { op.erase(); });
    if (holdsTosa(module)) {
      OpPassManager lowering = buildTosaLowering();
      isSupported &= succeeded(runPipeline(lowering, module));
    }
    // Exporters leave casts to dynamic shapes that fold away.
    simplify(module);
    Target device = getTarget(module);
    if (failed(checkSupport(module, device)) || !isSupported)
      return failure();

    for (auto function : module.getOps<func::FuncOp>())
      isSupported &= succeeded(normalize(function));
    // Decompositions bring in ops of their own.
    return success(isSupported && succeeded(checkSupport(module, device)));
  }
};
} // namespace
