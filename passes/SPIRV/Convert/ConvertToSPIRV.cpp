//===- ConvertToSPIRV.cpp - Run upstream's conversions on a kernel --------===//

#include "ConvertKernel.h"

#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/GPUToSPIRV/GPUToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/MemRefToSPIRV/MemRefToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Conversion/UBToSPIRV/UBToSPIRV.h"
#include "mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/Passes.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/Pass/PassManager.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Format/Features.h"
#include "snug/Schedules/BuildKernel.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

/// What Vulkan 1.1 takes.
constexpr spirv::Version spirvVersion = spirv::Version::V_1_3;

static spirv::TargetEnvAttr
getEnvironment(MLIRContext *context, const Target &target,
               spirv::Version version = spirvVersion) {
  SmallVector<spirv::Capability> capabilities = {spirv::Capability::Shader};
  if (target.subgroupSize != 0)
    capabilities.push_back(spirv::Capability::GroupNonUniformArithmetic);
  for (const Feature &feature : deviceFeatures)
    if (target.*feature.isOffered)
      capabilities.push_back(
          *spirv::symbolizeCapability(feature.spirvCapability));
  SmallVector<spirv::Extension> extensions = {
      spirv::Extension::SPV_KHR_storage_buffer_storage_class,
      spirv::Extension::SPV_KHR_16bit_storage,
      spirv::Extension::SPV_KHR_8bit_storage,
      spirv::Extension::SPV_KHR_physical_storage_buffer};
  // Upstream asks for these to convert what is only stored. SPIR-V does not, so
  // they are dropped afterwards.
  if (target.hasStorage16)
    capabilities.push_back(spirv::Capability::Int16);
  if (target.hasStorage8)
    capabilities.push_back(spirv::Capability::Int8);
  if (target.hasIntegerDot) {
    capabilities.push_back(spirv::Capability::DotProductInput4x8BitPacked);
    extensions.push_back(spirv::Extension::SPV_KHR_integer_dot_product);
  }
  return spirv::TargetEnvAttr::get(
      spirv::VerCapExtAttr::get(version, capabilities, extensions, context),
      spirv::getDefaultResourceLimits(context), spirv::ClientAPI::Vulkan);
}

namespace {
template <typename Op, typename SpirvOp>
struct KeepExact : OpConversionPattern<Op> {
  explicit KeepExact(const SPIRVTypeConverter &converter, MLIRContext *context)
      : OpConversionPattern<Op>(converter, context, /*benefit=*/2) {}

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (!attr::exact.isOn(op))
      return failure();
    rewriter
        .replaceOpWithNewOp<SpirvOp>(op, adaptor.getLhs(), adaptor.getRhs())
        ->setAttr("no_contraction", rewriter.getUnitAttr());
    return success();
  }
};

/// Upstream passes a loop's results through variables. Those would be half of a
/// tiled kernel, and a driver may keep what it made of them in memory. A loop
/// that surely runs has its test at the end, which saves lavapipe an idle trip.
struct LoopWithResults : OpConversionPattern<scf::ForOp> {
  LoopWithResults(const SPIRVTypeConverter &converter, MLIRContext *context)
      : OpConversionPattern(converter, context, /*benefit=*/2) {}

  LogicalResult
  matchAndRewrite(scf::ForOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Location location = op.getLoc();
    std::optional<APInt> trips = op.getStaticTripCount();
    bool testsLast = trips && !trips->isZero();
    SmallVector<Value> starts = {adaptor.getLowerBound()};
    llvm::append_range(starts, adaptor.getInitArgs());
    auto loop = spirv::LoopOp::create(
        rewriter, location, adaptor.getInitArgs().getTypes(),
        op->hasAttr(rolledLoopName) ? spirv::LoopControl::DontUnroll
                                    : spirv::LoopControl::None);
    Block *entry = rewriter.createBlock(&loop.getBody());
    Block *header = rewriter.createBlock(
        &loop.getBody(), loop.getBody().end(), ValueRange(starts).getTypes(),
        SmallVector<Location>(starts.size(), location));
    Block *merge = rewriter.createBlock(&loop.getBody(), loop.getBody().end());
    rewriter.setInsertionPointToEnd(entry);
    spirv::BranchOp::create(rewriter, location, header, starts);

    TypeConverter::SignatureConversion signature(starts.size());
    for (auto [position, argument] : llvm::enumerate(header->getArguments()))
      signature.remapInput(position, {argument});
    Block *body = rewriter.applySignatureConversion(op.getBody(), signature,
                                                    getTypeConverter());
    rewriter.inlineRegionBefore(op.getRegion(), merge);
    Value counter = header->getArgument(0), end = adaptor.getUpperBound();
    auto branch = [&](Value trip, Block *next, ValueRange arguments) {
      Value continues =
          op.getUnsignedCmp()
              ? Value(spirv::ULessThanOp::create(rewriter, location, trip, end))
              : spirv::SLessThanOp::create(rewriter, location, trip, end);
      spirv::BranchConditionalOp::create(rewriter, location, continues, next,
                                         arguments, merge, ValueRange());
    };
    rewriter.setInsertionPointToEnd(header);
    if (testsLast)
      spirv::BranchOp::create(rewriter, location, body);
    else
      branch(counter, body, {});

    Operation *yield = body->getTerminator();
    rewriter.setInsertionPoint(yield);
    SmallVector<Value> nexts;
    if (failed(rewriter.getRemappedValues(yield->getOperands(), nexts)))
      return failure();
    nexts.insert(
        nexts.begin(),
        spirv::IAddOp::create(rewriter, location, counter, adaptor.getStep()));
    if (testsLast)
      branch(nexts.front(), header, nexts);
    else
      spirv::BranchOp::create(rewriter, location, header, nexts);
    rewriter.eraseOp(yield);
    rewriter.setInsertionPointToEnd(merge);
    spirv::MergeOp::create(
        rewriter, location,
        (testsLast ? ValueRange(nexts) : header->getArguments()).drop_front());
    rewriter.replaceOp(op, loop);
    return success();
  }
};
} // namespace

static LogicalResult applyConversions(gpu::GPUModuleOp kernels,
                                      spirv::TargetEnvAttr environment) {
  SPIRVConversionOptions options;
  // A narrow type that is left must fail, and not be read as a wide one.
  options.emulateLT32BitScalarTypes = false;
  SPIRVTypeConverter converter(environment, options);
  ScfToSPIRVContext loops;
  RewritePatternSet patterns(kernels.getContext());
  patterns.add<KeepExact<arith::AddFOp, spirv::FAddOp>,
               KeepExact<arith::SubFOp, spirv::FSubOp>,
               KeepExact<arith::MulFOp, spirv::FMulOp>>(converter,
                                                        kernels.getContext());
  patterns.add<LoopWithResults>(converter, kernels.getContext());
  arith::populateArithToSPIRVPatterns(converter, patterns);
  populateGPUToSPIRVPatterns(converter, patterns);
  populateMathToSPIRVPatterns(converter, patterns);
  populateMemRefToSPIRVPatterns(converter, patterns);
  populateSCFToSPIRVPatterns(converter, loops, patterns);
  populateVectorToSPIRVPatterns(converter, patterns);
  ub::populateUBToSPIRVConversionPatterns(converter, patterns);
  return applyFullConversion(kernels, *SPIRVConversionTarget::get(environment),
                             std::move(patterns));
}

/// The serializer gives no id to a loop's result that an outer loop carries, so
/// such a result goes through a variable after all.
static void copyCarriedResults(spirv::ModuleOp module) {
  module.walk([](spirv::LoopOp loop) {
    Operation *backEdge = loop.getContinueBlock()->getTerminator();
    ImplicitLocOpBuilder builder(loop.getLoc(), backEdge);
    for (OpOperand &next : backEdge->getOpOperands()) {
      if (!next.get().getDefiningOp<spirv::LoopOp>())
        continue;
      auto storage = spirv::StorageClass::Function;
      Value variable = spirv::VariableOp::create(
          builder, spirv::PointerType::get(next.get().getType(), storage),
          storage, /*initializer=*/nullptr);
      spirv::StoreOp::create(builder, variable, next.get());
      next.set(spirv::LoadOp::create(builder, variable));
    }
  });
}

/// The atomics only keep neighbours in a word apart, and order nothing.
static void relaxAtomics(spirv::ModuleOp module) {
  module.walk([](Operation *op) {
    TypeSwitch<Operation *>(op).Case<spirv::AtomicAndOp, spirv::AtomicOrOp>(
        [](auto atomic) { atomic.setSemantics(spirv::MemorySemantics::None); });
  });
}

/// Tells the driver, and the validation layer, how each binding is used.
static void decorateBindings(spirv::ModuleOp module) {
  SymbolTable symbols(module);
  DenseSet<uint32_t> written;
  module.walk([&](Operation *op) {
    if (!isa<spirv::StoreOp, spirv::AtomicAndOp, spirv::AtomicOrOp>(op))
      return;
    Operation *pointer = op->getOperand(0).getDefiningOp();
    while (auto chain = dyn_cast<spirv::AccessChainOp>(pointer))
      pointer = chain.getBasePtr().getDefiningOp();
    if (auto address = dyn_cast<spirv::AddressOfOp>(pointer))
      if (auto binding =
              symbols.lookup<spirv::GlobalVariableOp>(address.getVariable())
                  .getBinding())
        written.insert(*binding);
  });

  auto variables = module.getOps<spirv::GlobalVariableOp>();
  UnitAttr unit = UnitAttr::get(module.getContext());
  for (spirv::GlobalVariableOp variable : variables) {
    std::optional<uint32_t> binding = variable.getBinding();
    if (!binding)
      continue;
    if (!written.contains(*binding))
      variable->setAttr("non_writable", unit);
    else if (module.getAddressingModel() != spirv::AddressingModel::Logical ||
             llvm::count_if(variables, [&](auto other) {
               return other.getBinding() == binding;
             }) > 1)
      variable->setAttr("aliased", unit);
  }
}

static void declareAddresses(spirv::ModuleOp module) {
  bool readsAddresses = false;
  module.walk([&](spirv::ConvertUToPtrOp) { readsAddresses = true; });
  module.setAddressingModel(
      readsAddresses ? spirv::AddressingModel::PhysicalStorageBuffer64
                     : spirv::AddressingModel::Logical);
  if (!readsAddresses)
    return;
  auto builder = OpBuilder::atBlockBegin(module.getBody());
  spirv::GlobalVariableOp::create(builder, module.getLoc(),
                                  getAddressTableType(module.getContext()),
                                  addressTableName, FlatSymbolRefAttr());
}

/// Upstream takes dot products to need SPIR-V 1.6, though their extension,
/// which it also lists, brings them to any version.
static LogicalResult deduceRequirements(spirv::ModuleOp module,
                                        const Target &target) {
  MLIRContext *context = module.getContext();
  module->setAttr(spirv::getTargetEnvAttrName(),
                  getEnvironment(context, target, spirv::Version::V_1_6));
  auto manager = PassManager::on<spirv::ModuleOp>(context);
  manager.addPass(spirv::createSPIRVUpdateVCEPass());
  if (failed(manager.run(module)))
    return failure();
  spirv::VerCapExtAttr needs = *module.getVceTriple();
  auto capabilities = llvm::to_vector(needs.getCapabilities());
  llvm::erase(capabilities, spirv::Capability::Int16);
  llvm::erase(capabilities, spirv::Capability::Int8);
  auto extensions = llvm::to_vector(needs.getExtensions());
  llvm::replace(extensions, spirv::Extension::SPV_EXT_physical_storage_buffer,
                spirv::Extension::SPV_KHR_physical_storage_buffer);
  // Upstream does not look at which built-in variables are used.
  if (target.joinsLoads &&
      !llvm::is_contained(capabilities, spirv::Capability::GroupNonUniform))
    capabilities.push_back(spirv::Capability::GroupNonUniform);
  module.setVceTripleAttr(spirv::VerCapExtAttr::get(
      target.joinsLoads ? spirvVersion
                        : std::min(needs.getVersion(), spirvVersion),
      capabilities, extensions, context));
  module->removeAttr(spirv::getTargetEnvAttrName());
  return success();
}

FailureOr<spirv::ModuleOp> snug::convertToSPIRV(gpu::GPUModuleOp kernels,
                                                const Target &target) {
  MLIRContext *context = kernels.getContext();
  Block *block = kernels->getBlock();
  spirv::TargetEnvAttr environment = getEnvironment(context, target);
  kernels->setAttr(spirv::getTargetEnvAttrName(), environment);
  if (failed(applyConversions(kernels, environment)))
    return failure();

  spirv::ModuleOp module = *block->getOps<spirv::ModuleOp>().begin();
  copyCarriedResults(module);
  relaxAtomics(module);
  declareAddresses(module);
  auto manager = PassManager::on<spirv::ModuleOp>(context);
  manager.addPass(spirv::createSPIRVLowerABIAttributesPass());
  if (failed(manager.run(module)) || failed(deduceRequirements(module, target)))
    return failure();
  decorateBindings(module);
  return module;
}
