//===- KernelBuilder.cpp - Loops, indices and the launch grid -------------===//

#include "KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/Matchers.h"
#include "snug/Dialect/Snug.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace snug;

int64_t snug::findDivisor(int64_t number, int64_t limit) {
  while (number % limit != 0)
    --limit;
  return limit;
}

KernelBuilder::KernelBuilder(gpu::GPUFuncOp function, const Target &target)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()),
      target(target), entry(function.getBody().front()) {
  setInsertionPointToEnd(&entry);
  setInsertionPoint(gpu::ReturnOp::create(*this));
}

IndexExpr KernelBuilder::bindInvocation(int64_t invocations) {
  if (!target.joinsLoads || invocations % target.subgroupSize != 0)
    return bind(gpu::ThreadIdOp::create(*this, gpu::Dimension::x), invocations);
  IndexExpr subgroup =
      bindSteady(gpu::SubgroupIdOp::create(*this, /*upper_bound=*/nullptr),
                 invocations / target.subgroupSize);
  lane = bind(gpu::LaneIdOp::create(*this, /*upper_bound=*/nullptr),
              target.subgroupSize);
  return subgroup * target.subgroupSize + lane;
}

void KernelBuilder::launch(int64_t workgroups, int64_t invocations,
                           function_ref<void(IndexExpr, IndexExpr)> body) {
  grid.invocations = invocations;
  // What one dimension cannot hold spills into the next.
  IndexExpr workgroup;
  int64_t covered = 1;
  for (auto [dim, count] : llvm::enumerate(grid.workgroups)) {
    int64_t left = llvm::divideCeil(workgroups, covered);
    count = dim == 2
                ? left
                : llvm::divideCeil(
                      left, llvm::divideCeil(left, target.maxWorkgroupCount));
    workgroup =
        workgroup +
        bindSteady(gpu::BlockIdOp::create(*this, gpu::Dimension(dim)), count) *
            covered;
    covered *= count;
  }
  IndexExpr invocation = bindInvocation(invocations);
  when(isLess(workgroup, workgroups),
       [&] { body(bind(emit(workgroup), workgroups), invocation); });
}

void KernelBuilder::launchEach(int64_t count, int64_t invocations,
                               function_ref<void(IndexExpr)> body) {
  launch(llvm::divideCeil(count, invocations), invocations,
         [&](const IndexExpr &workgroup, const IndexExpr &invocation) {
           IndexExpr number = workgroup * invocations + invocation;
           when(isLess(number, count),
                [&] { body(bind(emit(number), count)); });
         });
}

Values KernelBuilder::loopUpTo(const IndexExpr &count, const Values &state,
                               function_ref<Values(IndexExpr, Values)> body) {
  int64_t most = count.getHighest();
  auto op = scf::ForOp::create(*this, emit(0), emit(count), emit(1), state);
  if (!mayUnroll)
    op->setAttr(rolledLoopName, getUnitAttr());
  InsertionGuard guard(*this);
  tripCount += repeatCount * (most + 1);
  llvm::SaveAndRestore repeats(repeatCount, repeatCount * most);
  op.getBody()->clear();
  setInsertionPointToEnd(op.getBody());
  Value trip = op.getInductionVar();
  // Lavapipe runs the body once more, with no lane active.
  if (target.joinsLoads)
    trip = arith::MinUIOp::create(*this, trip, emit(most - 1));
  scf::YieldOp::create(
      *this, body(bindSteady(trip, most), Values(op.getRegionIterArgs())));
  return Values(op.getResults());
}

Values KernelBuilder::loop(int64_t count, int64_t unroll, Values state,
                           function_ref<Values(IndexExpr, Values)> body) {
  int64_t trips = count / unroll;
  int64_t done = 0;
  if (trips > 1) {
    state = loopUpTo(trips, state, [&](const IndexExpr &trip, Values carried) {
      for (int64_t step = 0; step < unroll; ++step)
        carried = body(trip * unroll + step, carried);
      return carried;
    });
    done = trips * unroll;
  }
  for (; done < count; ++done)
    state = body(done, state);
  return state;
}

void KernelBuilder::forEachRun(
    const Values &values, int64_t width,
    function_ref<void(IndexExpr, ValueRange)> visit) {
  int64_t runs = int64_t(values.size()) / width;
  loop(runs, target.tiling == Tiling::Cpu ? 1 : runs, values,
       [&](const IndexExpr &run, Values waiting) {
         visit(run, ArrayRef(waiting).take_front(width));
         std::copy(waiting.begin() + width, waiting.end(), waiting.begin());
         return waiting;
       });
}

void KernelBuilder::when(Value condition, function_ref<void()> body) {
  if (matchPattern(condition, m_One()))
    return body();
  if (matchPattern(condition, m_Zero()))
    return;
  auto op = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPoint(op.thenYield());
  body();
}

Value KernelBuilder::allocateShared(int64_t count, Type element) {
  auto vector = dyn_cast<VectorType>(element);
  grid.sharedBytes +=
      count * (vector ? *getSizeBytes(vector) : getElementBytes(element));
  InsertionGuard guard(*this);
  setInsertionPointToStart(&entry);
  return memref::AllocOp::create(
      *this,
      MemRefType::get({count}, element, MemRefLayoutAttrInterface(),
                      spirv::StorageClassAttr::get(
                          getContext(), spirv::StorageClass::Workgroup)));
}

Value KernelBuilder::borrowShared(int64_t count, Type element) {
  Value &shared = borrowed[element];
  if (!shared)
    return shared = allocateShared(count, element);
  barrier();
  auto type = cast<MemRefType>(shared.getType());
  if (int64_t more = count - type.getNumElements(); more > 0) {
    grid.sharedBytes += more * getElementBytes(element);
    shared.setType(type.clone(ArrayRef(count)));
  }
  return shared;
}

void KernelBuilder::barrier() {
  using enum spirv::MemorySemantics;
  spirv::ControlBarrierOp::create(*this, spirv::Scope::Workgroup,
                                  spirv::Scope::Workgroup,
                                  AcquireRelease | WorkgroupMemory |
                                      (ordersBuffers ? UniformMemory : None));
}

IndexExpr KernelBuilder::bind(Value value, int64_t extent) {
  IndexExpr variable = pool.addVariable(extent);
  if (!variable.isConstant()) {
    const IndexAtom *atom = variable.getTerms().front().atom;
    variables[atom] = value;
    definitions[atom] = formulas.lookup(value);
  }
  return variable;
}

IndexExpr KernelBuilder::bindSteady(Value value, int64_t extent) {
  IndexExpr variable = bind(value, extent);
  for (IndexExpr::Term term : variable.getTerms())
    steady.insert(term.atom);
  return variable;
}

Index KernelBuilder::bindEach(const IndexExpr &position,
                              ArrayRef<int64_t> shape) {
  Index index = delinearize(position, shape);
  for (auto [coordinate, extent] : llvm::zip_equal(index, shape))
    coordinate = bind(emit(coordinate), extent);
  return index;
}

/// A wrong answer would cost only time.
static bool isSameInAllLanes(Value value) {
  SetVector<Operation *> sources;
  sources.insert(value.getDefiningOp());
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next];
    if (!op)
      continue;
    if (isa<gpu::ThreadIdOp, gpu::LaneIdOp>(op) || op->getNumRegions() != 0)
      return false;
    for (Value operand : op->getOperands())
      sources.insert(operand.getDefiningOp());
  }
  return true;
}

IndexExpr KernelBuilder::bindClamped(Value value, int64_t extent) {
  Value clamped = hoist<arith::MinSIOp>(hoist<arith::MaxSIOp>(value, emit(0)),
                                        emit(extent - 1));
  return target.joinsLoads && isSameInAllLanes(value)
             ? bindSteady(clamped, extent)
             : bind(clamped, extent);
}

template <typename Op, typename... Attributes>
Value KernelBuilder::hoist(Value left, Value right, Attributes... attributes) {
  Block *block = left.getParentRegion()->isAncestor(right.getParentRegion())
                     ? right.getParentBlock()
                     : left.getParentBlock();
  InsertionGuard guard(*this);
  if (block != getInsertionBlock())
    setInsertionPoint(
        block->findAncestorOpInBlock(*getInsertionBlock()->getParentOp()));
  return Op::create(*this, attributes..., left, right);
}

Value KernelBuilder::emitAtom(const IndexAtom &atom) {
  if (atom.kind == IndexAtom::Variable)
    return variables.at(&atom);
  Value operand = emit(atom.operand);
  bool isPowerOfTwo = llvm::isPowerOf2_64(atom.parameter);
  switch (atom.kind) {
  case IndexAtom::FloorDiv:
    return isPowerOfTwo ? hoist<arith::ShRUIOp>(
                              operand, emit(llvm::Log2_64(atom.parameter)))
                        : hoist<arith::DivUIOp>(operand, emit(atom.parameter));
  case IndexAtom::Mod:
    return isPowerOfTwo
               ? hoist<arith::AndIOp>(operand, emit(atom.parameter - 1))
               : hoist<arith::RemUIOp>(operand, emit(atom.parameter));
  case IndexAtom::Min:
    return hoist<arith::MinSIOp>(operand, emit(atom.parameter));
  default:
    return hoist<arith::MaxSIOp>(operand, emit(atom.parameter));
  }
}

Value KernelBuilder::emit(const IndexExpr &expr) {
  if (expr.isConstant())
    return getInteger(getIndexType(), expr.getConstant());
  if (auto known = emitted.find(expr); known != emitted.end())
    return known->second;

  // The constant goes last, where a driver can fold it into an address.
  IndexExpr last = expr.getConstant() != 0 ? IndexExpr(expr.getConstant())
                                           : IndexExpr(expr.getTerms().back());
  auto [atom, factor] = expr.getTerms().back();
  Value value;
  if (last != expr)
    value = hoist<arith::AddIOp>(emit(expr - last), emit(last));
  else if (factor != 1)
    value = hoist<arith::MulIOp>(emit(IndexExpr({atom, 1})), emit(factor));
  else
    value = emitAtom(*atom);
  formulas.try_emplace(value, expr);
  return emitted[expr] = value;
}

Value KernelBuilder::getConstant(TypedAttr value) {
  Value &constant = constants[value];
  if (!constant) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&entry);
    constant = arith::ConstantOp::create(*this, value);
  }
  return constant;
}

Value KernelBuilder::getInteger(Type type, int64_t value) {
  return getConstant(getIntegerAttr(type, value));
}

Value KernelBuilder::isLess(const IndexExpr &left, const IndexExpr &right) {
  IndexExpr gap = right - left;
  if (gap.getLowest() > 0 || gap.getHighest() <= 0)
    return getConstant(getBoolAttr(gap.getLowest() > 0));
  return hoist<arith::CmpIOp>(emit(left), emit(right),
                              arith::CmpIPredicate::slt);
}

Value KernelBuilder::isWithin(const IndexExpr &expr, int64_t extent) {
  Value isAboveStart = isLess(-1, expr);
  return both(isAboveStart, isLess(expr, extent));
}

Value KernelBuilder::both(Value left, Value right) {
  if (matchPattern(left, m_One()) || matchPattern(right, m_Zero()))
    return right;
  if (matchPattern(right, m_One()) || matchPattern(left, m_Zero()))
    return left;
  return hoist<arith::AndIOp>(left, right);
}

Value KernelBuilder::select(Value condition, Value ifTrue, Value ifFalse) {
  return createOrFold<arith::SelectOp>(condition, ifTrue, ifFalse);
}

Value KernelBuilder::selectOften(Value condition, Value ifTrue, Value ifFalse) {
  if (!target.joinsLoads || repeatCount == 1 || !ifTrue.getType().isF32() ||
      !matchPattern(ifFalse, m_PosZeroFloat()) ||
      matchPattern(condition, m_Constant()))
    return select(condition, ifTrue, ifFalse);
  // The driver would take a word that all lanes share through an integer
  // register. It keeps a vector if it cannot see that their masks are equal.
  Type i32 = getI32Type();
  Value &mask = masks[condition];
  if (!mask) {
    InsertionGuard guard(*this);
    setInsertionPointAfterValue(condition);
    Value invocation = arith::IndexCastOp::create(
        *this, i32, gpu::ThreadIdOp::create(*this, gpu::Dimension::x));
    Value zero = arith::ShRUIOp::create(*this, invocation, getInteger(i32, 30));
    mask = arith::OrIOp::create(
        *this, zero, select(condition, getInteger(i32, -1), getZero(i32)));
  }
  Value bits = arith::BitcastOp::create(*this, i32, ifTrue);
  return arith::BitcastOp::create(*this, ifTrue.getType(),
                                  arith::AndIOp::create(*this, bits, mask));
}

bool KernelBuilder::isVisible(Value value) const {
  return value.getParentRegion()->isAncestor(getInsertionBlock()->getParent());
}
