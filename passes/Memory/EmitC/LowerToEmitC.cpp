//===- LowerToEmitC.cpp - From planned loops to C -------------------------===//
// Upstream lowers the arithmetic, the loops and the functions. An index becomes
// `ptrdiff_t`, since upstream's `size_t` divides and compares negative ones
// wrongly. Parallel loops run in order.
//===----------------------------------------------------------------------===//

#include "LowerToEmitC.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToEmitC/ArithToEmitC.h"
#include "mlir/Conversion/FuncToEmitC/FuncToEmitC.h"
#include "mlir/Conversion/SCFToEmitC/SCFToEmitC.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "snug/Passes/Memory.h"

namespace snug {
#define GEN_PASS_DEF_LOWERTOEMITCPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static OpPassManager buildExpansion() {
  OpPassManager manager(ModuleOp::getOperationName());
  manager.addPass(createConvertLinalgToLoopsPass());
  manager.addPass(createLowerAffinePass());
  manager.addPass(createForallToForLoopPass());
  manager.addPass(createParallelForToNestedForsPass());
  manager.addPass(memref::createExpandStridedMetadataPass());
  manager.addPass(createLowerAffinePass());
  manager.addPass(
      math::createMathExpandOpsPass({{"rsqrt", "fpowi", "clampf"}}));
  manager.addPass(arith::createArithExpandOpsPass());
  return manager;
}

/// Also notes the elements of memrefs.
static LogicalResult checkTypeForC(Location location, Type type,
                                   SetVector<Type> &elements) {
  auto memref = dyn_cast<MemRefType>(type);
  if (getCTypeName(memref ? memref.getElementType() : type).empty() ||
      (memref && !memref.isStrided()))
    return refuseForC(location) << "it has no type like " << type
                                << "; use scalars, and strided memrefs of them";
  if (memref)
    elements.insert(memref.getElementType());
  return success();
}

static LogicalResult checkOpForC(Operation *op, SetVector<Type> &elements) {
  if (op->getNumSuccessors() != 0)
    return refuseForC(op->getLoc())
           << "write control flow with scf, not blocks";
  if (isa<memref::AllocOp, memref::AllocaOp>(op)) {
    auto type = cast<MemRefType>(op->getResult(0).getType());
    if (!type.getLayout().isIdentity())
      return refuseForC(op->getLoc())
             << "an allocation has a layout; run snug-plan-memory";
    // A variable of C ends with its braces.
    if (isa<memref::AllocaOp>(op) &&
        (!type.hasStaticShape() ||
         (!isa<func::FuncOp>(op->getParentOp()) &&
          llvm::any_of(op->getBlock()->back().getOperandTypes(),
                       llvm::IsaPred<MemRefType>))))
      return refuseForC(op->getLoc())
             << "a 'memref.alloca' has a dynamic size, "
                "or may outlive its region";
  }
  SmallVector<Type> types(op->getResultTypes());
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    llvm::append_range(types, function.getArgumentTypes());
    llvm::append_range(types, function.getResultTypes());
  }
  return success(llvm::all_of(types, [&](Type type) {
    return succeeded(checkTypeForC(op->getLoc(), type, elements));
  }));
}

/// The function of C's library that `op` is, or nothing.
static std::string getLibraryName(Operation *op) {
  if (isa<cf::AssertOp>(op))
    return "assert";
  StringRef name = op->getName().stripDialect();
  if (isa<math::IsFiniteOp, math::IsInfOp, math::IsNaNOp, math::IsNormalOp>(op))
    return name.str();
  if (isa<math::AbsFOp, math::PowFOp, math::RoundEvenOp, arith::RemFOp>(op))
    name = StringSwitch<StringRef>(name)
               .Case("absf", "fabs")
               .Case("powf", "pow")
               .Case("roundeven", "nearbyint")
               .Default("fmod");
  else if (!isa<math::AcosOp, math::AcoshOp, math::AsinOp, math::AsinhOp,
                math::AtanOp, math::Atan2Op, math::AtanhOp, math::CbrtOp,
                math::CeilOp, math::CopySignOp, math::CosOp, math::CoshOp,
                math::ErfOp, math::ErfcOp, math::ExpOp, math::Exp2Op,
                math::ExpM1Op, math::FloorOp, math::FmaOp, math::LogOp,
                math::Log10Op, math::Log1pOp, math::Log2Op, math::RoundOp,
                math::SinOp, math::SinhOp, math::SqrtOp, math::TanOp,
                math::TanhOp, math::TruncOp>(op))
    return "";
  return (name + (op->getResult(0).getType().isF64() ? "" : "f")).str();
}

/// For what upstream has no pattern for, and what C has no use for.
static void prepareOp(Operation *op) {
  IRRewriter rewriter(op);
  if (std::string name = getLibraryName(op); !name.empty()) {
    rewriter.replaceOpWithNewOp<emitc::CallOpaqueOp>(op, op->getResultTypes(),
                                                     name, op->getOperands());
  } else if (isa<func::FuncOp, func::CallOp>(op)) {
    op->removeAttr("arg_attrs");
    op->removeAttr("res_attrs");
  }
}

/// Upstream lowers these for integers only.
static void computeOnInteger(Operation *op) {
  if (!isa<arith::DivUIOp, arith::RemUIOp, arith::AndIOp, arith::OrIOp,
           arith::XOrIOp>(op) ||
      !op->getResult(0).getType().isIndex())
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(arith::IndexCastUIOp::create(builder, builder.getI64Type(),
                                             operand.get()));
  builder.setInsertionPointAfter(op);
  Value result = op->getResult(0);
  result.setType(builder.getI64Type());
  auto index =
      arith::IndexCastOp::create(builder, builder.getIndexType(), result);
  result.replaceAllUsesExcept(index, index);
}

static LogicalResult convertWithUpstream(ModuleOp module) {
  module.walk(computeOnInteger);
  MLIRContext *context = module.getContext();
  Type index = emitc::PtrDiffTType::get(context);
  TypeConverter converter;
  converter.addConversion([](Type type) { return type; });
  RewritePatternSet patterns(context);
  populateArithToEmitCPatterns(converter, patterns);
  populateSCFToEmitCConversionPatterns(patterns, converter);
  populateFuncToEmitCPatterns(converter, patterns);
  // The last conversion wins over the one that came with those.
  converter.addConversion([=](IndexType) { return index; });
  ConversionTarget target(*context);
  target.addLegalDialect<emitc::EmitCDialect>();
  target.addLegalOp<UnrealizedConversionCastOp>();
  target.addDynamicallyLegalOp<ModuleOp>(
      [&](ModuleOp op) { return op == module; });
  if (failed(applyFullConversion(module, target, std::move(patterns))))
    return failure();

  // The ops of EmitC that were there before still take and give indices.
  module.walk([&](Operation *op) {
    for (Value result : op->getResults())
      if (result.getType().isIndex())
        result.setType(index);
  });
  WalkResult walked = module.walk([](UnrealizedConversionCastOp cast) {
    if (!llvm::equal(cast->getOperandTypes(), cast->getResultTypes()))
      return WalkResult(refuseForC(cast.getLoc())
                        << "a cast is left unrealized");
    IRRewriter(cast).replaceOp(cast, cast.getInputs());
    return WalkResult::advance();
  });
  return failure(walked.wasInterrupted());
}

namespace {
struct LowerToEmitC : snug::impl::LowerToEmitCPassBase<LowerToEmitC> {
  void getDependentDialects(DialectRegistry &registry) const override {
    buildExpansion().getDependentDialects(registry);
    registry.insert<emitc::EmitCDialect, linalg::LinalgDialect,
                    memref::MemRefDialect, scf::SCFDialect>();
  }

  void runOnOperation() override {
    if (failed(lower(getOperation())))
      signalPassFailure();
  }

  LogicalResult lower(ModuleOp module) {
    expandForC(module);
    OpPassManager expansion = buildExpansion();
    SetVector<Type> elements;
    if (failed(runPipeline(expansion, module)) ||
        module
            .walk<WalkOrder::PreOrder>([&](Operation *op) {
              return WalkResult(checkOpForC(op, elements));
            })
            .wasInterrupted() ||
        failed(nameForC(module)) || failed(lowerGlobals(module)))
      return failure();
    module.getBody()->walk(prepareOp);
    if (failed(lowerMemRefs(module)))
      return failure();
    returnThroughPointers(module);
    if (failed(convertWithUpstream(module)))
      return failure();
    declareForC(module, elements.getArrayRef());
    return success();
  }
};
} // namespace
