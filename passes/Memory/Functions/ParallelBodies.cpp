//===- ParallelBodies.cpp - Regions that run a known number of times ------===//

#include "PlanFunction.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Analysis/Buffers/Forwarding.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace snug;

constexpr llvm::StringLiteral threadNumberName = "omp_get_thread_num";

uint64_t ParallelBody::countCopies() const {
  uint64_t count = 1;
  for (const Dimension &dimension : dimensions)
    count = llvm::SaturatingMultiply(count, dimension.count);
  return count;
}

static bool addDimension(ParallelBody &body, Value counter,
                         std::optional<int64_t> first,
                         std::optional<int64_t> end,
                         std::optional<int64_t> step) {
  if (!first || !end || !(step > 0))
    return false;
  std::optional<int64_t> distance = llvm::checkedSub(*end, *first);
  if (distance > *step)
    body.dimensions.push_back(
        {counter, *first, *step,
         llvm::divideCeil(uint64_t(*distance), uint64_t(*step))});
  return distance.has_value();
}

static bool addLoops(ParallelBody &body, LoopLikeOpInterface loop,
                     SizeBounds &bounds) {
  SmallVector<Value> counters = *loop.getLoopInductionVars();
  SmallVector<OpFoldResult> firsts = *loop.getLoopLowerBounds(),
                            ends = *loop.getLoopUpperBounds(),
                            steps = *loop.getLoopSteps();
  for (auto [counter, first, end, step] :
       llvm::zip_equal(counters, firsts, ends, steps))
    if (!addDimension(body, counter, getConstantIntValue(first),
                      bounds.findUpperBound(end), getConstantIntValue(step)))
      return false;
  return true;
}

static bool addLoops(ParallelBody &body, affine::AffineParallelOp loop) {
  auto getConstant = [](AffineMap map) {
    return map.isSingleConstant() ? std::optional(map.getSingleConstantResult())
                                  : std::nullopt;
  };
  SmallVector<int64_t, 8> steps = loop.getSteps();
  return llvm::all_of(llvm::seq(loop.getNumDims()), [&](unsigned dim) {
    return addDimension(body, loop.getIVs()[dim],
                        getConstant(loop.getLowerBoundMap(dim)),
                        getConstant(loop.getUpperBoundMap(dim)), steps[dim]);
  });
}

static bool addLoops(ParallelBody &body, omp::LoopNestOp loop) {
  for (auto [counter, first, end, step] :
       llvm::zip_equal(loop.getIVs(), loop.getLoopLowerBounds(),
                       loop.getLoopUpperBounds(), loop.getLoopSteps()))
    if (loop.getLoopInclusive() ||
        !addDimension(body, counter, getConstantIntValue(first),
                      getConstantIntValue(end), getConstantIntValue(step)))
      return false;
  return true;
}

/// A team may have fewer threads than it asks for, but never more.
static bool addThreads(ParallelBody &body, omp::ParallelOp team) {
  return team.getNumThreads() &&
         addDimension(body, nullptr, 0,
                      getConstantIntValue(team.getNumThreads()), 1);
}

std::optional<ParallelBody> snug::matchParallelBody(Operation *op,
                                                    SizeBounds &bounds) {
  if (op->getNumRegions() != 1)
    return std::nullopt;
  ParallelBody body = {&op->getRegion(0), op};
  bool isCounted =
      TypeSwitch<Operation *, bool>(op)
          .Case([&](scf::ParallelOp loop) {
            return addLoops(body, loop, bounds);
          })
          .Case([&](scf::ForallOp loop) {
            return !loop.getMapping() && addLoops(body, loop, bounds);
          })
          .Case([&](affine::AffineParallelOp loop) {
            return addLoops(body, loop);
          })
          .Case([&](omp::ParallelOp team) { return addThreads(body, team); })
          .Case([&](omp::LoopNestOp loop) {
            auto team =
                dyn_cast<omp::ParallelOp>(op->getParentOp()->getParentOp());
            body.anchor = team;
            return team && isa<omp::WsloopOp>(op->getParentOp()) &&
                   (addThreads(body, team) || addLoops(body, loop));
          })
          .Default(false);
  return isCounted ? std::optional(body) : std::nullopt;
}

static std::string describeUncounted(Operation *op) {
  auto forall = dyn_cast<scf::ForallOp>(op);
  if (isa<gpu::LaunchOp>(op) || (forall && forall.getMapping()))
    return "it is allocated in device code, whose threads may share it";
  if (isa<scf::ParallelOp, scf::ForallOp, affine::AffineParallelOp>(op))
    return "it is allocated in a parallel loop of unknown size";
  if (isa<omp::ParallelOp>(op))
    return "it is allocated in 'omp.parallel' without a constant num_threads";
  return ("it is allocated in '" + op->getName().getStringRef() +
          "', which may run its region several times at once")
      .str();
}

Scope snug::findScope(Operation *op, SizeBounds &bounds) {
  Region *innermost = nullptr;
  for (op = op->getParentOp(); !isa<func::FuncOp>(op); op = op->getParentOp()) {
    if (getRegionOrder(op) == RegionOrder::Sequential)
      continue;
    std::optional<ParallelBody> body = matchParallelBody(op, bounds);
    if (!body)
      return {nullptr, describeUncounted(op)};
    innermost = innermost ? innermost : body->region;
    op = body->anchor;
  }
  return {innermost ? innermost : &op->getRegion(0), ""};
}

static Value createThreadNumber(ImplicitLocOpBuilder &builder, Operation *user,
                                SymbolTableCollection &symbols) {
  SymbolTable &table =
      symbols.getSymbolTable(SymbolTable::getNearestSymbolTable(user));
  Type number = builder.getI32Type();
  if (!table.lookup(threadNumberName)) {
    auto declaration =
        func::FuncOp::create(builder.getLoc(), threadNumberName,
                             builder.getFunctionType({}, number));
    declaration.setPrivate();
    table.insert(declaration);
  }
  return func::CallOp::create(builder, threadNumberName, number).getResult(0);
}

Value snug::createOwnSlice(const ParallelBody &body, Value slices,
                           uint64_t sliceBytes,
                           SymbolTableCollection &symbols) {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(slices.getLoc(),
                                                    &body.region->front());
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  Value shift;
  uint64_t strideBytes = sliceBytes;
  for (auto [counter, first, step, count] : llvm::reverse(body.dimensions)) {
    Value number =
        counter ? counter : createThreadNumber(builder, body.anchor, symbols);
    if (!number.getType().isIndex())
      number =
          arith::IndexCastOp::create(builder, builder.getIndexType(), number);
    if (first != 0)
      number = arith::SubIOp::create(builder, number, constant(first));
    if (step != 1)
      number = arith::DivUIOp::create(builder, number, constant(step));
    Value term = arith::MulIOp::create(builder, number, constant(strideBytes));
    shift = shift ? arith::AddIOp::create(builder, shift, term) : term;
    strideBytes *= count;
  }
  return memref::ViewOp::create(
      builder,
      cast<MemRefType>(
          cast<MemRefType>(slices.getType()).clone({int64_t(sliceBytes)})),
      slices, shift ? shift : constant(0), ValueRange());
}
