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
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ExpandScalarOps.h"

namespace snug {
#define GEN_PASS_DEF_IMPORTPASS
#include "snug/Passes/Input.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// Shapes, pads and positions must fold for types to become static.
static bool mayBeShape(ShapedType type) {
  constexpr int64_t maxShapeElements = 16;
  Type element = type.getElementType();
  return (element.isIndex() || element.isInteger(32) ||
          element.isInteger(64)) &&
         type.getNumElements() <= maxShapeElements;
}

/// The lowering wants to see vectors such as a rescale's multipliers.
static bool mayBeTosaParameter(ShapedType type) {
  return type.getRank() <= 1 && type.getElementType().isIntOrIndex();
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
  manager.addPass(createTosaToMLProgram());
  manager.addNestedPass<func::FuncOp>(createTosaToSCFPass());
  // Validation would hold the model to a TOSA profile, which we have no need
  // of.
  tosa::addTosaToLinalgPasses(manager, {}, {}, std::nullopt);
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

  /// Exporters mark code that they know to be wrong by asserting false.
  static LogicalResult settleAssertions(ModuleOp module) {
    bool canHold = true;
    module.walk([&](cf::AssertOp op) {
      if (matchPattern(op.getArg(), m_Zero())) {
        emitError(op.getLoc(), "this assertion fails: ") << op.getMsg();
        canHold = false;
      }
      op.erase();
    });
    for (auto function : module.getOps<func::FuncOp>())
      for (Block &block : function)
        eraseDeadOps(block);
    return success(canHold);
  }

  /// A failed step does not stop the check, so that one run lists everything.
  LogicalResult lowerAndCheck(ModuleOp module) {
    bool isSupported = !module->hasAttr(unparsedAttrName);
    isSupported &= succeeded(importExposedValues(module));
    isSupported &= succeeded(inlineCalls(module));
    importGlobals(module);
    inlineScratchScopes(module);
    // A kernel cannot stop; it clamps the indices that exporters assert on.
    module.walk([](cf::AssertOp op) {
      if (!isa<func::FuncOp>(op->getParentOp()))
        op.erase();
    });
    bool hasTosa = holdsTosa(module);
    if (hasTosa) {
      hideConstants(module, mayBeTosaParameter);
      OpPassManager lowering = buildTosaLowering();
      isSupported &= succeeded(runPipeline(lowering, module));
      importGlobals(module);
    }
    hideConstants(module, mayBeShape);
    // Exporters leave casts to dynamic shapes that fold away.
    simplify(module);
    isSupported &= succeeded(settleAssertions(module));
    decomposeTensorOps(module);
    expandScalarOps(module);
    replaceTypes(module, hasTosa);
    hideConstants(module, mayBeShape);
    simplify(module);
    if (!until.empty())
      isSupported &= succeeded(cutAfterExposed(module, until));
    return success(succeeded(checkSupport(module, getTarget(module))) &&
                   isSupported);
  }

  LogicalResult import() {
    ModuleOp module = getOperation();
    if (failed(lowerAndCheck(module)) || failed(importSignatures(module)))
      return failure();
    bool isSupported = true;
    for (auto function : module.getOps<func::FuncOp>()) {
      threadState(function);
      isolateControlFlow(function);
      isSupported &= succeeded(normalize(function));
    }
    eraseUnusedSymbols(module);
    // Decompositions bring in ops of their own.
    return success(isSupported &&
                   succeeded(checkSupport(module, getTarget(module))));
  }
};
} // namespace
