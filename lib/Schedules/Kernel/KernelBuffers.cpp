//===- KernelBuffers.cpp - Loads and stores of a kernel -------------------===//

#include "KernelBuffers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "snug/Dialect/StaticLayout.h"

using namespace mlir;
using namespace snug;

static MemRefType getLayout(KernelOp kernel, unsigned operand) {
  return cast<MemRefType>(
      cast<TypeAttr>(kernel.getLayouts()[operand]).getValue());
}

KernelBuffers::KernelBuffers(KernelBuilder &builder, gpu::GPUFuncOp function,
                             KernelOp kernel)
    : builder(builder), function(function), kernel(kernel),
      runLength(getRunLength(builder.getTarget())), joined(builder) {}

int64_t snug::countElementsInWord(Block &body) {
  int64_t count = 1;
  for (Type type : body.getTerminator()->getOperandTypes())
    count = std::max<int64_t>(count,
                              4 / getElementBytes(getElementTypeOrSelf(type)));
  return count;
}

static IndexExpr getPosition(KernelOp kernel, unsigned operand, Index index) {
  MemRefType type = getLayout(kernel, operand);
  for (auto [coordinate, extent] : llvm::zip_equal(index, type.getShape()))
    coordinate = coordinate.max(0).min(extent - 1);
  StaticLayout layout = *getStaticLayout(type);
  return dot(index, layout.strides) + layout.offset;
}

bool snug::coincide(KernelOp kernel, unsigned left, unsigned right) {
  MemRefType a = getLayout(kernel, left), b = getLayout(kernel, right);
  if (kernel.getBindings()[left] != kernel.getBindings()[right] ||
      a.getNumElements() != b.getNumElements())
    return false;
  IndexPool pool;
  IndexExpr number = pool.addVariable(a.getNumElements());
  return getPosition(kernel, left, delinearize(number, a.getShape()))
             .recombine() ==
         getPosition(kernel, right, delinearize(number, b.getShape()))
             .recombine();
}

Value KernelBuffers::getView(unsigned binding, Type element) {
  BlockArgument &view = views[{binding, element}];
  if (!view)
    view = function.getBody().addArgument(
        MemRefType::get(
            {ShapedType::kDynamic}, element, MemRefLayoutAttrInterface(),
            spirv::StorageClassAttr::get(element.getContext(),
                                         spirv::StorageClass::StorageBuffer)),
        function.getLoc());
  return view;
}

void KernelBuffers::record(Operation *access, unsigned binding, Value view,
                           const IndexExpr &position) {
  IndexExpr lane = position.mod(runLength);
  if (!lane.isConstant() || getElementTypeOrSelf(view).isF64())
    return;
  Value start = builder.emit(position.floorDiv(runLength));
  Run &run = runs[{access->getName(), view, access->getBlock(), start}];
  run.binding = binding;
  run.position = start;
  run.lanes.emplace_back(access, lane.getConstant());
}

Value KernelBuffers::loadWord(unsigned binding, Type type,
                              const IndexExpr &position) {
  // Only a scatter reads what it has stored, in a later trip of its loop, where
  // this load is not visible. So a load never goes stale.
  Value &word = loaded[{binding, type.isFloat(), position}];
  if (word && word.getType() == type && builder.isVisible(word))
    return word;
  if (Value whole = joined.load(binding, type, position))
    return word = whole;
  Value view = getView(binding, type);
  // Ahead of the load, since a merged load takes the first one's place.
  builder.emit(position.floorDiv(runLength));
  word = memref::LoadOp::create(builder, view, builder.emit(position));
  record(word.getDefiningOp(), binding, view, position);
  return word;
}

void KernelBuffers::storeWord(unsigned binding, const IndexExpr &position,
                              Value word) {
  Value view = getView(binding, word.getType());
  builder.emit(position.floorDiv(runLength));
  record(memref::StoreOp::create(builder, word, view, builder.emit(position)),
         binding, view, position);
}

/// Where an element of `bits` bits starts in its word.
Value KernelBuffers::getShift(const IndexExpr &position, unsigned bits) {
  return builder.createOrFold<arith::IndexCastOp>(
      builder.getI32Type(), builder.emit(position.mod(32 / bits) * bits));
}

static bool isWordType(Type type) {
  return type.isF32() || type.isF64() || type.isInteger(32);
}

/// An index has 32 bits here. Wrapping would turn a wild one into a valid one.
static Value saturateToIndex(KernelBuilder &builder, Value low, Value high) {
  auto getSign = [&](Value word) -> Value {
    return arith::ShRSIOp::create(builder, word,
                                  builder.getInteger(word.getType(), 31));
  };
  Value fits = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, high,
                                     getSign(low));
  Value limit = arith::XOrIOp::create(
      builder, getSign(high), builder.getInteger(high.getType(), INT32_MAX));
  return arith::IndexCastOp::create(builder, builder.getIndexType(),
                                    builder.select(fits, low, limit));
}

Value KernelBuffers::load(unsigned operand, const Index &index) {
  Type type = getLayout(kernel, operand).getElementType();
  unsigned binding = kernel.getBindings()[operand];
  IndexExpr position = getPosition(kernel, operand, index);
  if (isWordType(type))
    return loadWord(binding, type, position);

  unsigned bits = getElementBytes(type) * 8;
  Type i32 = builder.getI32Type(), integer = builder.getIntegerType(bits);
  if (bits == 64) {
    Value low = loadWord(binding, i32, position * 2);
    if (type.isIndex())
      return saturateToIndex(builder, low,
                             loadWord(binding, i32, position * 2 + 1));
    Value high = arith::ShLIOp::create(
        builder,
        arith::ExtUIOp::create(builder, integer,
                               loadWord(binding, i32, position * 2 + 1)),
        builder.getInteger(integer, 32));
    return arith::OrIOp::create(builder, high,
                                arith::ExtUIOp::create(builder, integer, low));
  }

  Value word = loadWord(binding, i32, position.floorDiv(32 / bits));
  Value value = arith::TruncIOp::create(
      builder, integer,
      arith::ShRUIOp::create(builder, word, getShift(position, bits)));
  if (type.isInteger(1))
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, value,
                                 builder.getZero(integer));
  if (type.getIntOrFloatBitWidth() < bits)
    return arith::TruncIOp::create(builder, type, value);
  return builder.createOrFold<arith::BitcastOp>(type, value);
}

void KernelBuffers::store(unsigned operand, const Index &index, Value value) {
  if (operand == kernel.getBody().getNumArguments())
    firstResultStores.push_back(index);
  Type type = value.getType();
  unsigned binding = kernel.getBindings()[operand];
  IndexExpr position = getPosition(kernel, operand, index);
  if (isWordType(type))
    return storeWord(binding, position, value);

  unsigned bits = getElementBytes(type) * 8;
  Type i32 = builder.getI32Type(), integer = builder.getIntegerType(bits);
  if (type.isIndex())
    value = arith::IndexCastOp::create(builder, integer, value);
  else if (type.isFloat())
    value = arith::BitcastOp::create(builder, integer, value);
  else if (!type.isInteger(1) && type != integer)
    value = arith::ExtSIOp::create(builder, integer, value);
  if (bits == 64) {
    Value high =
        arith::ShRUIOp::create(builder, value, builder.getInteger(integer, 32));
    storeWord(binding, position * 2,
              arith::TruncIOp::create(builder, i32, value));
    storeWord(binding, position * 2 + 1,
              arith::TruncIOp::create(builder, i32, high));
    return;
  }

  // Other invocations may be storing the rest of the word.
  Value shift = getShift(position, bits);
  Value field = arith::ShLIOp::create(
      builder, builder.getInteger(i32, (1 << bits) - 1), shift);
  Value others =
      arith::XOrIOp::create(builder, field, builder.getInteger(i32, -1));
  Value wide = arith::ExtUIOp::create(builder, i32, value);
  Value placed = arith::ShLIOp::create(builder, wide, shift);
  Value view = getView(binding, i32);
  Value word = builder.emit(position.floorDiv(32 / bits));
  Value element = builder.emit(position);
  Operation *clear = memref::AtomicRMWOp::create(
      builder, arith::AtomicRMWKind::andi, others, view, word);
  Operation *set = memref::AtomicRMWOp::create(
      builder, arith::AtomicRMWKind::ori, placed, view, word);
  IndexExpr place = position.mod(32 / bits);
  fields[{view, set->getBlock(), word, 32 / bits}].push_back(
      {clear, set, place.isConstant() ? place.getConstant() : -1, binding, wide,
       element});
}

Type KernelBuffers::getRunType(Type word) {
  if (runLength == 2)
    return builder.getI64Type();
  return VectorType::get(runLength, word);
}

Value KernelBuffers::extractWord(Value run, int64_t lane, Type word) {
  if (isa<VectorType>(run.getType()))
    return vector::ExtractOp::create(builder, run, lane);
  Value shifted = builder.createOrFold<arith::ShRUIOp>(
      run, builder.getInteger(run.getType(), lane * 32));
  return builder.createOrFold<arith::BitcastOp>(
      word, arith::TruncIOp::create(builder, builder.getI32Type(), shifted));
}

Value KernelBuffers::joinWords(const Values &words) {
  Type type = getRunType(words.front().getType());
  if (isa<VectorType>(type))
    return vector::FromElementsOp::create(builder, type, words);
  Values halves = llvm::map_to_vector(words, [&](Value word) -> Value {
    return arith::ExtUIOp::create(
        builder, type,
        builder.createOrFold<arith::BitcastOp>(builder.getI32Type(), word));
  });
  return arith::OrIOp::create(
      builder, halves[0],
      arith::ShLIOp::create(builder, halves[1], builder.getInteger(type, 32)));
}

void KernelBuffers::mergeLoads(const Run &run) {
  Operation *first = run.lanes.front().first;
  builder.setInsertionPoint(first);
  Type word = first->getResult(0).getType();
  Value whole = memref::LoadOp::create(
      builder, getView(run.binding, getRunType(word)), run.position);
  for (auto [load, lane] : run.lanes) {
    builder.setInsertionPoint(load);
    load->getResult(0).replaceAllUsesWith(extractWord(whole, lane, word));
    load->erase();
  }
}

void KernelBuffers::mergeStores(const Run &run) {
  builder.setInsertionPoint(run.lanes.back().first);
  Values words(runLength);
  for (auto [store, lane] : run.lanes)
    words[lane] = cast<memref::StoreOp>(store).getValue();
  Value whole = joinWords(words);
  memref::StoreOp::create(builder, whole, getView(run.binding, whole.getType()),
                          run.position);
  for (auto [store, lane] : run.lanes)
    store->erase();
}

void KernelBuffers::mergeFields(ArrayRef<FieldStore> stores) {
  auto last = cast<memref::AtomicRMWOp>(stores.back().set);
  builder.setInsertionPoint(last);
  Value word = last.getValue();
  for (const FieldStore &store : stores.drop_back())
    word = arith::OrIOp::create(builder, word, store.set->getOperand(0));
  memref::StoreOp::create(builder, word, last.getMemref(), last.getIndices());
  for (const FieldStore &store : stores) {
    store.clear->erase();
    store.set->erase();
  }
}

void KernelBuffers::storeNarrow(const FieldStore &store, unsigned width) {
  builder.setInsertionPoint(store.set);
  Type narrow = builder.getIntegerType(width);
  memref::StoreOp::create(
      builder, spirv::UConvertOp::create(builder, narrow, store.bits),
      getView(store.binding, narrow), store.position);
  store.clear->erase();
  store.set->erase();
}

void KernelBuffers::finish() {
  joined.finish();
  const Target &target = builder.getTarget();
  for (const auto &[key, stores] : fields) {
    unsigned inWord = std::get<3>(key);
    if (std::ranges::is_permutation(stores,
                                    llvm::to_vector(llvm::seq<int64_t>(inWord)),
                                    {}, &FieldStore::place))
      mergeFields(stores);
    else if (inWord == 2 ? target.hasStorage16 : target.hasStorage8)
      for (const FieldStore &store : stores)
        storeNarrow(store, 32 / inWord);
  }

  for (const Run &run : llvm::make_second_range(runs)) {
    // Part of a run would cost lavapipe the whole, as it loads lane by lane.
    if (int64_t(run.lanes.size()) != runLength)
      continue;
    if (isa<memref::LoadOp>(run.lanes.front().first))
      mergeLoads(run);
    else
      mergeStores(run);
  }

  Block &body = function.getBody().front();
  SmallVector<Attribute> attributes;
  for (auto [key, view] : views) {
    if (view.use_empty()) {
      body.eraseArgument(view.getArgNumber());
      continue;
    }
    attributes.push_back(builder.getDictionaryAttr(builder.getNamedAttr(
        spirv::getInterfaceVarABIAttrName(),
        spirv::getInterfaceVarABIAttr(/*descriptorSet=*/0, key.first,
                                      std::nullopt, builder.getContext()))));
  }
  function.setFunctionType(
      builder.getFunctionType(body.getArgumentTypes(), {}));
  function.setArgAttrsAttr(builder.getArrayAttr(attributes));
}
