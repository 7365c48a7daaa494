//===- SizeTable.cpp - The sizes of one entry point -----------------------===//

#include "SizeTable.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/SizeAttributes.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

using SizeKind = format::Size::Kind;

static RankedTensorType getHolderType(MLIRContext *context, int64_t count) {
  return RankedTensorType::get({count}, IntegerType::get(context, 32));
}

static Value createStandIn(OpBuilder &builder, Location location) {
  return UnrealizedConversionCastOp::create(
             builder, location, getHolderType(builder.getContext(), 1),
             ValueRange())
      .getResult(0);
}

static void replaceStandIn(Value standIn, Value tensor) {
  standIn.replaceAllUsesWith(tensor);
  standIn.getDefiningOp()->erase();
}

SizeTable::SizeTable(func::FuncOp function, SizePool &pool)
    : function(function), pool(pool) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  argument = createStandIn(builder, function.getLoc());
}

static unsigned getOnlyAtom(const SizeExpr &named) {
  return named.getTerms().begin()->first.front();
}

SizeExpr SizeTable::addNamed(SizeKind kind, StringRef name, SizeRange range) {
  SizeExpr size = pool.addNamed(kind, name.str(), range);
  namedItems[getOnlyAtom(size)] = int32_t(items.size());
  items.push_back({{.kind = kind, .name = name.str()}});
  return size;
}

SizeExpr SizeTable::addInput(StringRef name, SizeRange range) {
  return addNamed(SizeKind::Input, name, range);
}

SizeExpr SizeTable::addData(StringRef name, SizeRange range, Value scalar) {
  SizeExpr size = addNamed(SizeKind::Data, name, range);
  unsigned atom = getOnlyAtom(size);
  items.back().lastData = atom;
  OpBuilder builder(function.getContext());
  builder.setInsertionPointAfterValue(isa<BlockArgument>(scalar) ? argument
                                                                 : scalar);
  Holder &holder = holders[atom];
  holder.scalar = scalar;
  holder.tensor = createStandIn(builder, scalar.getLoc());
  holder.items.insert(namedItems[atom]);
  return size;
}

int32_t SizeTable::getConstantItem(int64_t value) {
  auto [place, isNew] =
      known.try_emplace({SizeKind::Constant, value, 0}, items.size());
  if (isNew)
    items.push_back({{.lower = value, .upper = value}});
  return place->second;
}

int32_t SizeTable::combine(SizeKind kind, int32_t left, int32_t right) {
  auto [place, isNew] = known.try_emplace({kind, left, right}, items.size());
  if (!isNew)
    return place->second;
  std::optional<unsigned> last = items[left].lastData,
                          other = items[right].lastData;
  auto getPlace = [&](unsigned atom) {
    return holders[atom].tensor.getDefiningOp();
  };
  if (!last || (other && getPlace(*last)->isBeforeInBlock(getPlace(*other))))
    last = other;
  items.push_back(
      {{.kind = kind, .left = uint32_t(left), .right = uint32_t(right)}, last});
  return place->second;
}

int32_t SizeTable::getAtomItem(unsigned atom) {
  const SizeAtom &definition = pool.getAtom(atom);
  if (definition.isNamed())
    return namedItems[atom];
  if (auto found = atomItems.find(atom); found != atomItems.end())
    return found->second;
  int32_t left = getItem(definition.left);
  int32_t item = combine(definition.kind, left, getItem(definition.right));
  return atomItems[atom] = item;
}

int32_t SizeTable::getItem(const SizeExpr &size) {
  std::optional<int32_t> sum;
  for (bool isSubtracted : {false, true}) {
    for (const auto &[factors, coefficient] : llvm::reverse(size.getTerms())) {
      if ((coefficient < 0) != isSubtracted)
        continue;
      std::optional<int32_t> product;
      if (factors.empty() || std::abs(coefficient) != 1)
        product = getConstantItem(std::abs(coefficient));
      for (unsigned factor : factors)
        product =
            product ? combine(SizeKind::Multiply, *product, getAtomItem(factor))
                    : getAtomItem(factor);
      if (isSubtracted)
        sum = combine(SizeKind::Subtract, sum ? *sum : getConstantItem(0),
                      *product);
      else
        sum = sum ? combine(SizeKind::Add, *sum, *product) : *product;
    }
  }
  return sum ? *sum : getConstantItem(0);
}

void SizeTable::addCheck(const SizeExpr &condition,
                         const std::string &message) {
  int32_t item = getItem(condition);
  checks.insert(
      {item, SizeCheckAttr::get(function.getContext(), item, message)});
}

DenseI32ArrayAttr SizeTable::getDims(const Sizes &sizes) {
  if (llvm::none_of(sizes, std::mem_fn(&SizeExpr::varies)))
    return nullptr;
  return DenseI32ArrayAttr::get(
      function.getContext(),
      llvm::map_to_vector(sizes, [&](const SizeExpr &size) {
        if (!size.varies())
          return -1;
        // Kernels will be limited by it.
        int32_t item = getItem(size);
        if (std::optional<unsigned> atom = items[item].lastData)
          holders[*atom].items.insert(item);
        return item;
      }));
}

Value SizeTable::load(ImplicitLocOpBuilder &builder, int32_t item) {
  if (items[item].size.kind == SizeKind::Constant)
    return arith::ConstantIndexOp::create(builder, items[item].size.lower);
  Value tensor = argument;
  int64_t position = item;
  if (std::optional<unsigned> atom = items[item].lastData) {
    Holder &holder = holders[*atom];
    holder.items.insert(item);
    tensor = holder.tensor;
    position = llvm::find(holder.items, item) - holder.items.begin();
  }
  Value index = arith::ConstantIndexOp::create(builder, position);
  return arith::IndexCastOp::create(
      builder, builder.getIndexType(),
      tensor::ExtractOp::create(builder, tensor, index));
}

Value SizeTable::createValue(ImplicitLocOpBuilder &builder,
                             const SizeExpr &size) {
  if (std::optional<int64_t> constant = size.getConstant())
    return arith::ConstantIndexOp::create(builder, *constant);
  return load(builder, getItem(size));
}

/// A size that is out of range fails the call afterwards. Until then it does no
/// harm, since kernels clamp every index.
Value SizeTable::compute(ImplicitLocOpBuilder &builder, unsigned atom,
                         int32_t item, DenseMap<int32_t, Value> &done) {
  if (items[item].lastData != atom)
    return load(builder, item);
  if (Value value = done.lookup(item))
    return value;
  const format::Size &size = items[item].size;
  ArithValue left(builder, compute(builder, atom, int32_t(size.left), done));
  ArithValue right(builder, compute(builder, atom, int32_t(size.right), done));
  auto apply = [&] {
    switch (size.kind) {
    case SizeKind::Add:
      return left + right;
    case SizeKind::Subtract:
      return left - right;
    case SizeKind::Multiply:
      return left * right;
    case SizeKind::FloorDivide: {
      ArithValue isZero = right.equals(0);
      return isZero.select(
          0, left.apply<arith::FloorDivSIOp>(isZero.select(1, right)));
    }
    case SizeKind::Min:
      return left.apply<arith::MinSIOp>(right);
    case SizeKind::Max:
      return left.apply<arith::MaxSIOp>(right);
    case SizeKind::Less:
      return (left < right).select(left.like(1), 0);
    default:
      return left.equals(right).select(left.like(1), 0);
    }
  };
  return done[item] = apply();
}

Value SizeTable::createHolder(unsigned atom, Holder &holder) {
  ImplicitLocOpBuilder builder(holder.scalar.getLoc(),
                               holder.tensor.getDefiningOp());
  ArithValue scalar(builder, holder.scalar);
  if (scalar.getWidth() == 1)
    scalar = scalar.resize(32);
  // A wider size must not wrap into the range.
  if (scalar.getElementType().isInteger(64))
    scalar = scalar.apply<arith::MinSIOp>(INT32_MAX).apply<arith::MaxSIOp>(
        INT32_MIN);
  DenseMap<int32_t, Value> done = {
      {holder.items.front(),
       scalar.to<arith::IndexCastOp>(builder.getIndexType())}};
  SmallVector<Value> values =
      llvm::map_to_vector(holder.items, [&](int32_t item) {
        return compute(builder, atom, item, done);
      });
  return createElementwise(
      builder, {std::ssize(values)}, builder.getI32Type(), {}, {},
      [&](ImplicitLocOpBuilder &body, ValueRange) -> Value {
        ArithValue position(body, linalg::IndexOp::create(body, 0));
        ArithValue chosen(body, values.front());
        for (size_t number = 1; number < values.size(); ++number)
          chosen = position.equals(number).select(
              ArithValue(body, values[number]), chosen);
        return chosen.resize(32);
      });
}

void SizeTable::finish() {
  if (namedItems.empty())
    return argument.getDefiningOp()->erase();
  Builder builder(function.getContext());
  auto describeHolder = [&](ArrayRef<int32_t> held) {
    return builder.getDictionaryAttr(builder.getNamedAttr(
        attr::holdsSizes, builder.getDenseI32ArrayAttr(held)));
  };

  // The last first, since it may add to what earlier ones hold.
  auto pending = llvm::to_vector(llvm::make_first_range(holders));
  llvm::sort(pending, [&](unsigned left, unsigned right) {
    return holders[right].tensor.getDefiningOp()->isBeforeInBlock(
        holders[left].tensor.getDefiningOp());
  });
  Operation *terminator = function.front().getTerminator();
  for (unsigned atom : pending) {
    Holder &holder = holders[atom];
    Value tensor = createHolder(atom, holder);
    replaceStandIn(holder.tensor, tensor);
    terminator->insertOperands(terminator->getNumOperands(), tensor);
    (void)function.insertResult(function.getNumResults(), tensor.getType(),
                                describeHolder(holder.items.getArrayRef()));
  }

  SmallVector<int32_t> fromHost;
  for (auto [number, item] : llvm::enumerate(items))
    fromHost.push_back(item.lastData ? -1 : int32_t(number));
  (void)function.insertArgument(
      function.getNumArguments(),
      getHolderType(function.getContext(), std::ssize(items)),
      describeHolder(fromHost),
      NameLoc::get(builder.getStringAttr("sizes"), function.getLoc()));
  replaceStandIn(argument, function.getArguments().back());

  for (auto [atom, item] : namedItems) {
    SizeRange range = pool.getAtom(atom).range;
    items[item].size.lower = std::max<int64_t>(range.lower, INT32_MIN);
    items[item].size.upper = std::min<int64_t>(range.upper, INT32_MAX);
  }
  attr::sizes.set(function, builder.getArrayAttr(llvm::map_to_vector(
                                items, [&](const Item &item) -> Attribute {
                                  return convertToAttribute(
                                      function.getContext(), item.size);
                                })));
  if (!checks.empty())
    attr::sizeChecks.set(function, builder.getArrayAttr(llvm::to_vector(
                                       llvm::make_second_range(checks))));
}
