//===- GatheredBox.cpp - What a gather reads in some iterations -----------===//
// Resizing, flipping and padding by reflection are gathers whose indices come
// from the loops and from constant tables. Interval arithmetic bounds those.
// An index that comes from data may be anything.
//===----------------------------------------------------------------------===//

#include "OpTiler.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "snug/Dialect/ConstantBytes.h"

using namespace mlir;
using namespace snug;

/// Of tensors, each made from the one before.
constexpr unsigned maxTracedDepth = 8;
constexpr int64_t maxTableElements = 1 << 22;
/// Far more than the error of any f32 operation on a device.
constexpr double floatSlack = 0x1p-20;

namespace {
/// Both ends belong to it. Doubles hold every index exactly.
struct Interval {
  void include(Interval other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }

  double low = 0, high = 0;
};

/// None if the value may be anything.
using Bounds = std::optional<Interval>;

/// Bounds the scalars of one generic, in a box of its iterations.
class ScalarBounds {
public:
  ScalarBounds(linalg::GenericOp op, const Box &loops, OpTiler &tiler,
               unsigned depth)
      : op(op), loops(loops), tiler(tiler), depth(depth) {}

  Bounds get(Value scalar) {
    if (auto found = known.find(scalar); found != known.end())
      return found->second;
    Bounds bounds = compute(scalar);
    if (bounds && !(bounds->low > -0x1p52 && bounds->high < 0x1p52))
      bounds.reset();
    return known[scalar] = bounds;
  }

private:
  Bounds compute(Value scalar);
  Bounds computeInteger(InferIntRangeInterface arithmetic);
  Bounds computeFloat(Operation *arithmetic);

  linalg::GenericOp op;
  const Box &loops;
  OpTiler &tiler;
  unsigned depth;
  DenseMap<Value, Bounds> known;
};
} // namespace

template <typename Element>
static Bounds scanTable(ArrayRef<char> bytes, ArrayRef<int64_t> shape,
                        const Box &box) {
  Interval all{INFINITY, -INFINITY};
  for (int64_t number = 0, count = box.countElements(); number < count;
       ++number) {
    int64_t position = 0, stride = 1, rest = number;
    for (size_t dim : llvm::reverse(llvm::seq(shape.size()))) {
      position += (box.offsets[dim] + rest % box.sizes[dim]) * stride;
      rest /= box.sizes[dim];
      stride *= shape[dim];
    }
    Element element;
    std::memcpy(&element, &bytes[position * sizeof(Element)], sizeof(Element));
    if (std::isnan(double(element)))
      return std::nullopt;
    all.include({double(element), double(element)});
  }
  return all;
}

static Bounds scanConstant(ElementsAttr value, const Box &box) {
  std::vector<char> storage;
  std::optional<ArrayRef<char>> bytes;
  if (value.getNumElements() <= maxTableElements)
    bytes = getConstantBytes(value, storage);
  Type type = value.getElementType();
  auto *scan = type.isInteger(32)                     ? scanTable<int32_t>
               : type.isInteger(64) || type.isIndex() ? scanTable<int64_t>
               : type.isF32()                         ? scanTable<float>
                                                      : nullptr;
  return bytes && scan ? scan(*bytes, value.getShapedType().getShape(), box)
                       : std::nullopt;
}

static Bounds boundElements(Value tensor, const Box &box, OpTiler &tiler,
                            unsigned depth) {
  if (++depth > maxTracedDepth || box.countElements() == 0)
    return std::nullopt;
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    auto dispatch = dyn_cast<DispatchOp>(argument.getOwner()->getParentOp());
    return dispatch
               ? boundElements(dispatch->getOperand(argument.getArgNumber()),
                               box, tiler, depth)
               : std::nullopt;
  }
  Operation *op = tensor.getDefiningOp();
  if (canCutIntoStrips(op))
    return boundElements(cast<DispatchOp>(op).getYieldedValues().front(), box,
                         tiler, depth);
  if (isConstantLoad(op)) {
    ConstantOp constant = tiler.findConstant(cast<LoadOp>(op));
    if (constant.hasRecipe())
      return boundElements(constant.getRecipe().front().back().getOperand(0),
                           box, tiler, depth);
    return constant.getValue() ? scanConstant(constant.getValueAttr(), box)
                               : std::nullopt;
  }
  auto result = cast<OpResult>(tensor);
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    const LoopNest &nest = tiler.getFacts(result).nest;
    if (!nest.isElementwise() || !tiler.getFacts(result).gathers.empty())
      return std::nullopt;
    return ScalarBounds(generic, tiler.plan(result, box).places.front(), tiler,
                        depth)
        .get(generic.getBody()->back().getOperand(result.getResultNumber()));
  }
  OpTile tile = tiler.plan(result, box);
  if (tile.kind != OpTile::Slice && tile.kind != OpTile::Reshape)
    return std::nullopt;
  return boundElements(tile.reads.front().first, tile.reads.front().second,
                       tiler, depth);
}

Bounds ScalarBounds::compute(Value scalar) {
  auto ofExpr = [](AffineExpr expr, const Box &variables) {
    auto [low, high] = findBounds(expr, variables);
    return Interval{double(low), double(high)};
  };
  if (auto argument = dyn_cast<BlockArgument>(scalar)) {
    if (argument.getOwner() != op.getBody())
      return std::nullopt;
    OpOperand *operand = op.getMatchingOpOperand(argument);
    if (op.isScalar(operand))
      return get(operand->get());
    Box read;
    for (AffineExpr expr : op.getMatchingIndexingMap(operand).getResults()) {
      auto [low, high] = findBounds(expr, loops);
      read.offsets.push_back(low);
      read.sizes.push_back(high - low + 1);
    }
    return boundElements(operand->get(),
                         read.intersect(Box::ofWhole(operand->get())), tiler,
                         depth);
  }
  Operation *source = scalar.getDefiningOp();
  if (std::optional<unsigned> loop = matchLoop(scalar))
    return ofExpr(getAffineDimExpr(*loop, op.getContext()), loops);
  if (auto apply = dyn_cast<affine::AffineApplyOp>(source)) {
    Box operands;
    for (Value operand : apply.getOperands()) {
      Bounds bounds = get(operand);
      if (!bounds || apply.getMap().getNumSymbols() != 0)
        return std::nullopt;
      operands.offsets.push_back(int64_t(bounds->low));
      operands.sizes.push_back(int64_t(bounds->high - bounds->low) + 1);
    }
    return ofExpr(apply.getMap().getResult(0), operands);
  }
  if (source->getNumResults() != 1)
    return std::nullopt;
  auto isInteger = [](Type type) { return type.isIntOrIndex(); };
  if (auto arithmetic = dyn_cast<InferIntRangeInterface>(source);
      arithmetic && isInteger(scalar.getType()) &&
      llvm::all_of(source->getOperandTypes(), isInteger))
    return computeInteger(arithmetic);
  return computeFloat(source);
}

Bounds ScalarBounds::computeInteger(InferIntRangeInterface arithmetic) {
  SmallVector<ConstantIntRanges> ranges;
  for (Value operand : arithmetic->getOperands()) {
    unsigned bits = ConstantIntRanges::getStorageBitwidth(operand.getType());
    Bounds bounds = get(operand);
    ranges.push_back(bounds && llvm::isIntN(bits, int64_t(bounds->low)) &&
                             llvm::isIntN(bits, int64_t(bounds->high))
                         ? ConstantIntRanges::fromSigned(
                               APInt(bits, int64_t(bounds->low), true),
                               APInt(bits, int64_t(bounds->high), true))
                         : ConstantIntRanges::maxRange(bits));
  }
  Bounds result;
  arithmetic.inferResultRanges(ranges,
                               [&](Value, const ConstantIntRanges &range) {
                                 result = {range.smin().signedRoundToDouble(),
                                           range.smax().signedRoundToDouble()};
                               });
  return result;
}

Bounds ScalarBounds::computeFloat(Operation *arithmetic) {
  Type type = arithmetic->getResult(0).getType();
  if (!type.isF32() && !type.isF64() && !type.isInteger(32) &&
      !type.isInteger(64))
    return std::nullopt;
  if (FloatAttr constant; matchPattern(arithmetic, m_Constant(&constant)))
    return Interval{constant.getValueAsDouble(), constant.getValueAsDouble()};
  using Function = double (*)(double, double);
  // Each is monotonic in each operand, so its extremes lie at their ends.
  Function function =
      TypeSwitch<Operation *, Function>(arithmetic)
          .Case<arith::SIToFPOp, arith::ExtFOp, arith::TruncFOp>(
              [](auto) { return +[](double a, double) { return a; }; })
          .Case<arith::FPToSIOp>([](auto) {
            return +[](double a, double) { return std::trunc(a); };
          })
          .Case<math::FloorOp>([](auto) {
            return +[](double a, double) { return std::floor(a); };
          })
          .Case<math::CeilOp>([](auto) {
            return +[](double a, double) { return std::ceil(a); };
          })
          .Case<arith::AddFOp>(
              [](auto) { return +[](double a, double b) { return a + b; }; })
          .Case<arith::SubFOp>(
              [](auto) { return +[](double a, double b) { return a - b; }; })
          .Case<arith::MulFOp>(
              [](auto) { return +[](double a, double b) { return a * b; }; })
          .Case<arith::DivFOp>(
              [](auto) { return +[](double a, double b) { return a / b; }; })
          .Case<arith::MinimumFOp, arith::MinNumFOp>([](auto) {
            return +[](double a, double b) { return std::min(a, b); };
          })
          .Case<arith::MaximumFOp, arith::MaxNumFOp>([](auto) {
            return +[](double a, double b) { return std::max(a, b); };
          })
          .Default([](auto) { return nullptr; });
  if (!function)
    return std::nullopt;
  Bounds left = get(arithmetic->getOperands().front()),
         right = get(arithmetic->getOperands().back());
  if (!left || !right ||
      (isa<arith::DivFOp>(arithmetic) && right->low * right->high <= 0))
    return std::nullopt;
  auto [low, high] = std::minmax(
      {function(left->low, right->low), function(left->low, right->high),
       function(left->high, right->low), function(left->high, right->high)});
  if (type.isInteger(32) && std::max(-low, high) > INT32_MAX)
    return std::nullopt;
  bool rounds = isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
                    arith::TruncFOp>(arithmetic) ||
                std::max(-low, high) > 0x1p24;
  double slack = rounds ? floatSlack * std::max(-low, high) : 0;
  return Interval{low - slack, high + slack};
}

Box snug::findGatheredBox(tensor::ExtractOp gather, linalg::GenericOp op,
                          const Box &loops, OpTiler &tiler) {
  Box box = Box::ofWhole(gather.getTensor());
  if (box.countElements() == 0)
    return box;
  ScalarBounds scalars(op, loops, tiler, /*depth=*/0);
  for (auto [dim, index] : llvm::enumerate(gather.getIndices())) {
    Bounds bounds = box.sizes[dim] > 1 ? scalars.get(index) : std::nullopt;
    if (!bounds)
      continue;
    // A kernel clamps the index likewise.
    auto clamp = [&](double value) {
      return std::clamp<int64_t>(int64_t(value), 0, box.sizes[dim] - 1);
    };
    box = box.withRange(dim, clamp(bounds->low),
                        clamp(bounds->high) - clamp(bounds->low) + 1);
  }
  return box;
}
