//===- Import.cpp - Bring a model into the expected form ------------------===//
// Import is a list of small steps. Those before the check of support go on
// after a failure, so that one run lists everything that is wrong. Those after
// it rely on the check.
//===----------------------------------------------------------------------===//

#include "ImportSteps.h"

#include "DynamicShapes.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Dialect/Annotations.h"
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

/// Exporters mark code that they know to be wrong by asserting false.
static LogicalResult settleAssertions(ModuleOp module) {
  bool canHold = true;
  for (auto function : module.getOps<func::FuncOp>()) {
    // Assertions on sizes that vary become checks of each call.
    if (hasDynamicShapes(function))
      continue;
    function.walk([&](cf::AssertOp op) {
      if (matchPattern(op.getArg(), m_Zero())) {
        emitError(op.getLoc(), "this assertion fails: ") << op.getMsg();
        canHold = false;
      }
      op.erase();
    });
    for (Block &block : function)
      eraseDeadOps(block);
  }
  return success(canHold);
}

namespace {
/// What the steps of one run share.
struct ImportRun {
  ModuleOp module;
  StringRef until;
  ArrayRef<std::string> bounds;
  function_ref<LogicalResult(OpPassManager &)> runPipeline;
  bool heldTosa = false;
  /// The dynamic shapes that are left have been reported.
  bool failedToBound = false;
};

struct ImportStep {
  StringLiteral name;
  LogicalResult (*run)(ImportRun &);
};
} // namespace

/// The step that calls `Rewrite`: on the module if it takes one, else on each
/// public function.
template <auto Rewrite>
static LogicalResult runStep(ImportRun &run) {
  auto apply = [](auto op) {
    if constexpr (std::is_void_v<decltype(Rewrite(op))>)
      return Rewrite(op), true;
    else
      return succeeded(Rewrite(op));
  };
  if constexpr (std::is_invocable_v<decltype(Rewrite), ModuleOp>) {
    return success(apply(run.module));
  } else {
    bool isValid = true;
    for (auto function : run.module.getOps<func::FuncOp>())
      if (function.isPublic())
        isValid &= apply(function);
    return success(isValid);
  }
}

/// A kernel cannot stop; it clamps the indices that exporters assert on.
static void dropInnerAssertions(ModuleOp module) {
  module.walk([](cf::AssertOp op) {
    if (!isa<func::FuncOp>(op->getParentOp()))
      op.erase();
  });
}

static LogicalResult lowerTosa(ImportRun &run) {
  if (!holdsTosa(run.module))
    return success();
  run.heldTosa = true;
  convertTosaScatters(run.module);
  hideConstants(run.module, mayBeTosaParameter);
  OpPassManager lowering = buildTosaLowering();
  LogicalResult lowered = run.runPipeline(lowering);
  importGlobals(run.module);
  return lowered;
}

static void hideAllButShapes(ModuleOp module) {
  hideConstants(module, mayBeShape);
}

static LogicalResult replaceTypesOf(ImportRun &run) {
  replaceTypes(run.module, run.heldTosa);
  return success();
}

static LogicalResult cutAtUntil(ImportRun &run) {
  return run.until.empty() ? success() : cutAfterExposed(run.module, run.until);
}

static LogicalResult applyBounds(ImportRun &run) {
  run.failedToBound = failed(boundSizes(run.module, run.bounds));
  LogicalResult settled = settleAssertions(run.module);
  // Those of a function that could not be bounded are no fault of their own.
  run.module.walk([](cf::AssertOp op) { op.erase(); });
  return failure(run.failedToBound || failed(settled));
}

static LogicalResult checkForTarget(ImportRun &run) {
  return checkSupport(run.module, getTarget(run.module), !run.failedToBound);
}

constexpr ImportStep loweringSteps[] = {
    {"expose-values", runStep<importExposedValues>},
    {"inline-calls", runStep<inlineCalls>},
    {"import-globals", runStep<importGlobals>},
    {"inline-scratch", runStep<inlineScratchScopes>},
    {"drop-inner-assertions", runStep<dropInnerAssertions>},
    {"lower-tosa", lowerTosa},
    {"hide-constants", runStep<hideAllButShapes>},
    // Exporters leave casts to dynamic shapes that fold away.
    {"simplify", runStep<simplify>},
    {"settle-assertions", runStep<settleAssertions>},
    {"convert-tm-tensor", runStep<convertTMTensor>},
    {"decompose-tensor-ops", runStep<decomposeTensorOps>},
    {"expand-scalar-ops", runStep<expandScalarOps>},
    {"replace-types", replaceTypesOf},
    {"hide-constants", runStep<hideAllButShapes>},
    {"simplify", runStep<simplify>},
    {"until", cutAtUntil},
    {"bound-sizes", applyBounds},
    {"check-support", checkForTarget}};

constexpr ImportStep checkedSteps[] = {
    {"import-signatures", runStep<importSignatures>},
    {"thread-state", runStep<threadState>},
    {"isolate-control-flow", runStep<isolateControlFlow>},
    {"normalize", runStep<normalize>},
    {"erase-unused-symbols", runStep<eraseUnusedSymbols>},
    // Decompositions bring in ops of their own.
    {"check-support", checkForTarget}};

static LogicalResult runAllSteps(ImportRun &run) {
  bool isSupported = !attr::unparsed.isOn(run.module);
  for (const ImportStep &step : loweringSteps)
    isSupported &= succeeded(step.run(run));
  return success(isSupported &&
                 llvm::all_of(checkedSteps, [&](const ImportStep &step) {
                   return succeeded(step.run(run));
                 }));
}

static LogicalResult runNamedStep(ImportRun &run, StringRef name) {
  SetVector<StringRef> names;
  for (const ImportStep &step : loweringSteps) {
    if (step.name == name)
      return step.run(run);
    names.insert(step.name);
  }
  for (const ImportStep &step : checkedSteps) {
    if (step.name == name)
      return succeeded(checkForTarget(run))
                 ? step.run(run)
                 : emitError(UnknownLoc::get(run.module.getContext()))
                       << "the step '" << name
                       << "' needs IR that passes check-support";
    names.insert(step.name);
  }
  return emitError(UnknownLoc::get(run.module.getContext()))
         << "unknown step '" << name << "'; the steps are "
         << llvm::join(names, ", ");
}

namespace {
struct ImportPass : snug::impl::ImportPassBase<ImportPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    buildTosaLowering().getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(verifyAnnotations(getOperation())) || failed(chooseTarget()) ||
        failed(runSteps()))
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

  LogicalResult runSteps() {
    auto runNested = [&](OpPassManager &manager) {
      return runPipeline(manager, getOperation());
    };
    ImportRun run{getOperation(), until, *bounds, runNested};
    if (steps.empty())
      return runAllSteps(run);
    return success(llvm::all_of(steps, [&](const std::string &name) {
      return succeeded(runNamedStep(run, name));
    }));
  }
};
} // namespace
