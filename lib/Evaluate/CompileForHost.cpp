//===- CompileForHost.cpp - Run tensor code on the CPU --------------------===//

#include "CompileForHost.h"

#include "HostAlgorithms.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/Passes.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Quantized.h"
#include "snug/Transforms/Scalar/ExpandScalarOps.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace snug;

/// Each takes memory, and a model may have a recipe for every weight.
constexpr size_t maxEngines = 16;

static void clampOperand(OpOperand &index, int64_t extent) {
  ImplicitLocOpBuilder builder(index.getOwner()->getLoc(), index.getOwner());
  Value low = arith::MaxSIOp::create(
      builder, index.get(), arith::ConstantIndexOp::create(builder, 0));
  index.set(
      arith::MinSIOp::create(builder, low,
                             arith::ConstantIndexOp::create(
                                 builder, std::max<int64_t>(extent - 1, 0))));
}

static void clampOffsets(OffsetSizeAndStrideOpInterface op, Value whole) {
  for (auto [dim, size, stride, extent] : llvm::enumerate(
           op.getStaticSizes(), op.getStaticStrides(), getShape(whole)))
    if (op.isDynamicOffset(dim))
      clampOperand(op->getOpOperand(op.getIndexOfDynamicOffset(dim)),
                   extent - (size - 1) * stride);
}

/// Replaces a divisor that would trap by 1. The least integer over -1 traps
/// too, and over 1 it gives the same wrapped quotient and remainder.
static void guardDivisor(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value divisor = op->getOperand(1);
  Type type = divisor.getType();
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  auto constant = [&](const APInt &value) {
    return arith::ConstantOp::create(builder,
                                     builder.getIntegerAttr(type, value));
  };
  auto equals = [&](Value value, const APInt &other) -> Value {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, value,
                                 constant(other));
  };
  Value traps = equals(divisor, APInt::getZero(bits));
  if (!isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op))
    traps = arith::OrIOp::create(
        builder, traps,
        arith::AndIOp::create(
            builder, equals(divisor, APInt::getAllOnes(bits)),
            equals(op->getOperand(0), APInt::getSignedMinValue(bits))));
  op->setOperand(1, arith::SelectOp::create(builder, traps,
                                            constant(APInt(bits, 1)), divisor));
}

static void guardAgainstFaults(ModuleOp module) {
  module.walk([](Operation *op) {
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      for (auto [index, extent] : llvm::zip_equal(
               extract.getIndicesMutable(), getShape(extract.getTensor())))
        clampOperand(index, extent);
    else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      clampOffsets(slice, slice.getSource());
    else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
      clampOffsets(insert, insert.getDest());
    else if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
                 arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(
                 op))
      guardDivisor(op);
  });
}

/// A recipe that `snug-import` has not seen may hold any op on tensors.
static LogicalResult expandToLinalg(ModuleOp module) {
  lowerAlgorithmsForHost(module);
  module.walk(expandDequantizeForHost);
  module.walk([](linalg::SoftmaxOp op) {
    IRRewriter rewriter(op);
    if (auto parts = op.decomposeOperation(rewriter); succeeded(parts))
      rewriter.replaceOp(op, *parts);
  });
  expandScalarOps(module);
  PassManager manager(module.getContext());
  manager.addPass(createConvertElementwiseToLinalgPass());
  manager.addPass(createLinalgGeneralizeNamedOpsPass());
  return manager.run(module);
}

static LogicalResult bufferize(ModuleOp module) {
  PassManager manager(module.getContext());
  // Fused chains need no buffers between their ops.
  manager.addPass(createLinalgElementwiseOpFusionPass());
  manager.addPass(bufferization::createEmptyTensorEliminationPass());
  if (failed(manager.run(module)))
    return failure();

  bufferization::OneShotBufferizationOptions options;
  // A strided memref.copy would call a runtime library.
  options.memCpyFn = [](OpBuilder &builder, Location location, Value from,
                        Value to) {
    linalg::CopyOp::create(builder, location, from, to);
    return success();
  };
  bufferization::BufferizationState state;
  return bufferization::runOneShotBufferize(module, options, state);
}

/// Left alone, upstream would not round between two functions of f16, and would
/// compute `log1p` and `expm1` by formulas that lose a small argument.
static LogicalResult prepareFunctions(ModuleOp module) {
  PassManager manager(module.getContext());
  manager.addPass(math::createMathExpandOpsPass({{"fpowi"}}));
  manager.addPass(math::createMathExtendToSupportedTypes({{}, "f32"}));
  if (failed(manager.run(module)))
    return failure();
  SmallVector<Operation *> delicate;
  module.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<arith::ExtFOp, arith::TruncFOp>(
            [](auto cast) { cast.removeFastmathAttr(); })
        .Case<math::Log1pOp, math::ExpM1Op>(
            [&](auto) { delicate.push_back(op); });
  });
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  return applyOpPatternsGreedily(delicate, std::move(patterns),
                                 GreedyRewriteConfig().setStrictness(
                                     GreedyRewriteStrictness::ExistingOps));
}

static void addLoweringToLLVM(OpPassManager &manager) {
  bufferization::buildBufferDeallocationPipeline(manager, {});
  // Without this, a chain that did not fuse holds all its buffers to the end.
  manager.addNestedPass<func::FuncOp>(
      bufferization::createOptimizeAllocationLivenessPass());
  manager.addPass(createConvertLinalgToLoopsPass());
  manager.addPass(memref::createExpandStridedMetadataPass());
  manager.addPass(createLowerAffinePass());
  manager.addPass(createSCFToControlFlowPass());
  manager.addPass(arith::createArithExpandOpsPass({/*includeBf16=*/true}));
  manager.addPass(createConvertMathToLLVMPass());
  manager.addPass(createConvertMathToLibmPass());
  manager.addPass(createConvertFuncToLLVMPass({/*useBarePtrCallConv=*/true}));
  manager.addPass(createConvertToLLVMPass());
  manager.addPass(createReconcileUnrealizedCastsPass());
}

/// LLVM takes the spare bits of an i4's byte to be zero. The device ignores
/// them when it loads, and stores the sign there.
static void accessWholeBytes(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type byte = builder.getI8Type();
  auto isPartial = [](Type type) {
    auto integer = dyn_cast<IntegerType>(type);
    return integer && integer.getWidth() > 1 && integer.getWidth() < 8;
  };
  if (auto store = dyn_cast<LLVM::StoreOp>(op);
      store && isPartial(store.getValue().getType()))
    store.getValueMutable().assign(
        LLVM::SExtOp::create(builder, byte, store.getValue()));
  if (auto load = dyn_cast<LLVM::LoadOp>(op); load && isPartial(load.getType()))
    IRRewriter(op).replaceOpWithNewOp<LLVM::TruncOp>(
        op, load.getType(),
        LLVM::LoadOp::create(builder, byte, load.getAddr()));
}

/// As on the device, a number out of range saturates, and a NaN becomes 0.
static void saturateConversion(Operation *op) {
  if (!isa<LLVM::FPToSIOp, LLVM::FPToUIOp>(op))
    return;
  IRRewriter rewriter(op);
  rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
      op, op->getResult(0).getType(),
      rewriter.getStringAttr(op->getName().getStringRef() + ".sat"),
      op->getOperands());
}

void snug::getHostDialects(DialectRegistry &registry) {
  OpPassManager manager(ModuleOp::getOperationName());
  addLoweringToLLVM(manager);
  manager.getDependentDialects(registry);
  registry.insert<math::MathDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

/// What LLVM calls to round to bf16, which the C++ runtime may not have. The
/// result travels in the low half of a floating-point register.
template <typename Wide>
static float roundToBFloat(Wide wide) {
  APFloat value(wide);
  bool isInexact = false;
  value.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &isInexact);
  return llvm::bit_cast<float>(
      static_cast<uint32_t>(value.bitcastToAPInt().getZExtValue()));
}

static llvm::orc::SymbolMap getHelpers(llvm::orc::MangleAndInterner intern) {
  using Symbol = llvm::orc::ExecutorSymbolDef;
  return {{intern("__truncsfbf2"), Symbol::fromPtr(&roundToBFloat<float>)},
          {intern("__truncdfbf2"), Symbol::fromPtr(&roundToBFloat<double>)}};
}

/// Reports an error and returns null on failure.
static std::unique_ptr<ExecutionEngine> compile(ModuleOp module) {
  if (failed(expandToLinalg(module)))
    return nullptr;
  guardAgainstFaults(module);
  PassManager lowering(module.getContext());
  addLoweringToLLVM(lowering);
  if (failed(bufferize(module)) || failed(prepareFunctions(module)) ||
      failed(lowering.run(module)))
    return nullptr;
  module.walk(accessWholeBytes);
  module.walk(saturateConversion);

  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  auto optimize =
      makeOptimizingTransformer(/*optLevel=*/1, /*sizeLevel=*/0, nullptr);
  ExecutionEngineOptions options;
  options.transformer = optimize;
  options.enableGDBNotificationListener = false;
  options.enablePerfNotificationListener = false;
  auto engine = ExecutionEngine::create(module, options);
  if (!engine) {
    emitError(module.getLoc(), "cannot compile for the host: ")
        << toString(engine.takeError());
    return nullptr;
  }
  (*engine)->registerSymbols(getHelpers);
  (*engine)->registerSymbols(getHostAlgorithms);
  return std::move(*engine);
}

HostFunction::HostFunction(Location location, Type resultType)
    : builder(location, location.getContext()),
      module(ModuleOp::create(location)) {
  builder.getContext()
      ->loadDialect<bufferization::BufferizationDialect, func::FuncDialect>();
  builder.setInsertionPointToStart(module->getBody());
  function =
      func::FuncOp::create(builder, "compute", builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  addBuffer(resultType);
}

Value HostFunction::addBuffer(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  return function.front().addArgument(
      MemRefType::get(tensor.getShape(), tensor.getElementType()),
      builder.getLoc());
}

Value HostFunction::addInput(Type type) {
  return bufferization::ToTensorOp::create(builder, type, addBuffer(type),
                                           /*restrict=*/true);
}

void HostFunction::finish(Value result) {
  bufferization::MaterializeInDestinationOp::create(
      builder, Type(), result, function.getArgument(0),
      /*restrict=*/true, /*writable=*/true);
  func::ReturnOp::create(builder);
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
}

llvm::Error HostFunction::run(MutableArrayRef<const void *> buffers,
                              Engines &engines) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  if (engines.size() >= maxEngines && !engines.contains(text))
    engines.clear();
  std::unique_ptr<ExecutionEngine> &engine = engines[text];
  if (!engine)
    engine = compile(*module);
  if (!engine)
    return llvm::createStringError("it does not compile for the host");
  SmallVector<void *> arguments(llvm::make_pointer_range(buffers));
  return engine->invokePacked("compute", arguments);
}
