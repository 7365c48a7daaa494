//===- NarrowWeight.cpp - One weight as values and scales -----------------===//
// A group's scale takes its element of largest magnitude to the lowest level,
// so zero is exact and int4 uses all of its 16. Scales are bf16, which has the
// range of f32 and widens by a shift. Groups, and the places in a byte, are
// dimensions of their own. Every indexing map thus stays a projection, which
// any pass can tile, and a kernel's shifts are constants.
//===----------------------------------------------------------------------===//

#include "NarrowWeight.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/Compression.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

using Values = SmallVector<Value>;

/// A scale then costs one bit for each element. One for a whole channel would
/// let a few outliers take the precision of all the rest.
constexpr int64_t groupElements = 16;

namespace {
/// A tensor, and the loops that index it.
struct Operand {
  Value tensor;
  ArrayRef<unsigned> dims;
};
} // namespace

/// The first input has every loop, or else the first output has.
static linalg::GenericOp createGeneric(
    ImplicitLocOpBuilder &builder, ArrayRef<Operand> inputs,
    ArrayRef<Operand> outputs,
    function_ref<Values(ImplicitLocOpBuilder &, ValueRange)> buildBody) {
  size_t rank = std::max(inputs[0].dims.size(), outputs[0].dims.size());
  Values tensors;
  SmallVector<AffineMap> maps;
  for (const Operand &operand : llvm::concat<const Operand>(inputs, outputs)) {
    tensors.push_back(operand.tensor);
    maps.push_back(AffineMap::getMultiDimMapWithTargets(rank, operand.dims,
                                                        builder.getContext()));
  }
  SmallVector<utils::IteratorType> iterators(rank,
                                             utils::IteratorType::reduction);
  for (unsigned dim : outputs[0].dims)
    iterators[dim] = utils::IteratorType::parallel;
  ValueRange inits = ValueRange(tensors).drop_front(inputs.size());
  return linalg::GenericOp::create(
      builder, inits.getTypes(), ValueRange(tensors).take_front(inputs.size()),
      inits, maps, iterators,
      [&](OpBuilder &inner, Location location, ValueRange arguments) {
        ImplicitLocOpBuilder body(location, inner);
        linalg::YieldOp::create(body, buildBody(body, arguments));
      });
}

static Value createZero(ImplicitLocOpBuilder &builder, Type type) {
  return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
}

static Value createReal(ImplicitLocOpBuilder &builder, float value) {
  return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
}

static Value createInteger(ImplicitLocOpBuilder &builder, int32_t value) {
  return arith::ConstantOp::create(builder, builder.getI32IntegerAttr(value));
}

static Value createEmpty(ImplicitLocOpBuilder &builder, RankedTensorType type) {
  return tensor::EmptyOp::create(builder, type.getShape(),
                                 type.getElementType());
}

static Value createZeros(ImplicitLocOpBuilder &builder, RankedTensorType type) {
  Value zero = createZero(builder, type.getElementType());
  return linalg::FillOp::create(builder, zero, createEmpty(builder, type))
      .getResult(0);
}

static Value convertFloat(ImplicitLocOpBuilder &builder, Value value,
                          Type type) {
  if (value.getType() == type)
    return value;
  unsigned bits = value.getType().getIntOrFloatBitWidth();
  if (bits < type.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(builder, type, value);
  if (bits == type.getIntOrFloatBitWidth())
    value = arith::ExtFOp::create(builder, builder.getF32Type(), value);
  return arith::TruncFOp::create(builder, type, value);
}

/// The first of a byte's values lies in its low bits.
static Value getShift(ImplicitLocOpBuilder &builder, Value place) {
  Value number =
      arith::IndexCastOp::create(builder, builder.getI32Type(), place);
  return arith::MulIOp::create(builder, number, createInteger(builder, 4));
}

static std::pair<float, float> getLevels(WeightFormat format) {
  return format == WeightFormat::Int8 ? std::pair(-127.F, 127.F)
                                      : std::pair(-8.F, 7.F);
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

NarrowWeight::NarrowWeight(ConstantOp weight, WeightFormat format,
                           ArrayRef<unsigned> channelDims, SymbolTable &symbols)
    : weight(weight), format(format), shape(weight.getTensorType().getShape()) {
  if (hasScales())
    splitIntoGroups(channelDims);
  valueDims = allDims = llvm::to_vector(llvm::seq<unsigned>(shape.size()));
  if (hasScales()) {
    llvm::erase(valueDims, groupDim + 2);
    scales = addRecipe(symbols, ".scales",
                       [&](Builder &builder) { return createScales(builder); });
  }
  values = addRecipe(symbols, ".narrow",
                     [&](Builder &builder) { return createValues(builder); });
}

/// A group is a range of a channel's longest dimension, with all of its others,
/// such as a convolution's window.
void NarrowWeight::splitIntoGroups(ArrayRef<unsigned> channelDims) {
  int64_t length = 0, channelElements = 1;
  for (auto [dim, extent] : llvm::enumerate(shape)) {
    if (llvm::is_contained(channelDims, dim))
      continue;
    channelElements *= extent;
    if (extent > length) {
      length = extent;
      groupDim = dim;
    }
  }
  int64_t perByte = format == WeightFormat::Int4 ? 2 : 1;
  int64_t maxGroupLength =
      std::max<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(
                            groupElements, channelElements / length)),
                        perByte);
  // Groups of equal length, so that an odd size needs little padding.
  int64_t groupCount = llvm::divideCeilSigned(length, maxGroupLength);
  shape[groupDim] = groupCount;
  shape.insert(&shape[groupDim] + 1,
               {llvm::divideCeilSigned(length, perByte * groupCount), perByte});
  for (unsigned dim : channelDims)
    scaleDims.push_back(dim > groupDim ? dim + 2 : dim);
  scaleDims.insert(llvm::lower_bound(scaleDims, groupDim), groupDim);
}

RankedTensorType NarrowWeight::getType(ArrayRef<unsigned> dims,
                                       Type element) const {
  return RankedTensorType::get(
      llvm::map_to_vector(dims, [&](unsigned dim) { return shape[dim]; }),
      element);
}

SmallVector<ReassociationIndices> NarrowWeight::getReassociation() const {
  SmallVector<ReassociationIndices> groups;
  for (unsigned dim : allDims) {
    if (dim <= groupDim || dim > groupDim + 2)
      groups.emplace_back();
    groups.back().push_back(dim);
  }
  return groups;
}

uint64_t NarrowWeight::getStoredBytes() {
  return *getSizeBytes(values.getTensorType()) +
         (scales ? *getSizeBytes(scales.getTensorType()) : 0);
}

//===----------------------------------------------------------------------===//
// Recipes
//===----------------------------------------------------------------------===//

ConstantOp NarrowWeight::addRecipe(SymbolTable &symbols, StringRef suffix,
                                   function_ref<Value(Builder &)> build) {
  Builder builder(weight.getLoc(), weight.getContext());
  auto constant = ConstantOp::create(
      builder, (weight.getSymName() + suffix).str(), weight.getTensorType());
  symbols.insert(constant, std::next(weight->getIterator()));
  builder.createBlock(&constant.getRecipe());
  Value result = build(builder);
  YieldOp::create(builder, result);
  constant.setType(cast<RankedTensorType>(result.getType()));
  return constant;
}

/// The weight in `shape`, padded with zeros.
Value NarrowWeight::loadInGroups(Builder &builder) {
  Value tensor = createLoad(builder, builder.getLoc(), weight);
  if (!hasScales())
    return tensor;
  Type element = getElementTypeOrSelf(tensor);
  int64_t padding = llvm::product_of(ArrayRef(shape).slice(groupDim, 3)) -
                    getShape(tensor)[groupDim];
  if (padding > 0) {
    SmallVector<OpFoldResult> low(getShape(tensor).size(),
                                  builder.getIndexAttr(0));
    SmallVector<OpFoldResult> high = low;
    high[groupDim] = builder.getIndexAttr(padding);
    tensor = tensor::PadOp::create(builder, Type(), tensor, low, high,
                                   createZero(builder, element));
  }
  return tensor::ExpandShapeOp::create(builder, getType(allDims, element),
                                       tensor, getReassociation());
}

Value NarrowWeight::createScales(Builder &builder) {
  Type f32 = builder.getF32Type(), bf16 = builder.getBF16Type();
  auto keepExtreme = [&](Builder &body, ValueRange arguments) -> Values {
    Value element = convertFloat(body, arguments[0], f32);
    Value magnitude = math::AbsFOp::create(body, element);
    Value isLarger =
        arith::CmpFOp::create(body, arith::CmpFPredicate::OGT, magnitude,
                              math::AbsFOp::create(body, arguments[1]));
    return {arith::SelectOp::create(body, isLarger, element, arguments[1])};
  };
  auto divide = [&](Builder &body, ValueRange arguments) -> Values {
    Value scale = arith::DivFOp::create(
        body, arguments[0], createReal(body, getLevels(format).first));
    return {convertFloat(body, scale, bf16)};
  };
  Operand elements{loadInGroups(builder), allDims};
  Operand zeros{createZeros(builder, getType(scaleDims, f32)), scaleDims};
  auto dims = llvm::to_vector(llvm::seq<unsigned>(scaleDims.size()));
  Operand extremes{
      createGeneric(builder, elements, zeros, keepExtreme).getResult(0), dims};
  Operand output{createEmpty(builder, getType(scaleDims, bf16)), dims};
  return createGeneric(builder, extremes, output, divide).getResult(0);
}

/// `element` in steps of `scale`, as an i32.
static Value quantize(ImplicitLocOpBuilder &builder, Value element, Value scale,
                      WeightFormat format) {
  Type f32 = builder.getF32Type();
  scale = convertFloat(builder, scale, f32);
  Value isZero = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ,
                                       scale, createReal(builder, 0));
  Value step =
      arith::SelectOp::create(builder, isZero, createReal(builder, 1), scale);
  Value level = math::RoundEvenOp::create(
      builder, arith::DivFOp::create(
                   builder, convertFloat(builder, element, f32), step));
  // These also remove a NaN, whose conversion would be undefined.
  auto [lowest, highest] = getLevels(format);
  level =
      arith::MinNumFOp::create(builder, level, createReal(builder, highest));
  level = arith::MaxNumFOp::create(builder, level, createReal(builder, lowest));
  return arith::FPToSIOp::create(builder, builder.getI32Type(), level);
}

Value NarrowWeight::createValues(Builder &builder) {
  SmallVector<Operand> inputs = {{loadInGroups(builder), allDims}};
  if (scales)
    inputs.push_back(
        {createLoad(builder, builder.getLoc(), scales), scaleDims});
  Type narrow = scales ? Type(builder.getI8Type()) : builder.getF16Type();
  RankedTensorType type = getType(valueDims, narrow);
  Operand output{format == WeightFormat::Int4 ? createZeros(builder, type)
                                              : createEmpty(builder, type),
                 valueDims};
  auto buildBody = [&](Builder &body, ValueRange arguments) -> Values {
    if (format == WeightFormat::F16)
      return {convertFloat(body, arguments[0], narrow)};
    Value level = quantize(body, arguments[0], arguments[1], format);
    if (format == WeightFormat::Int8)
      return {arith::TruncIOp::create(body, narrow, level)};
    Value bits = arith::AndIOp::create(body, level, createInteger(body, 15));
    bits = arith::ShLIOp::create(
        body, bits,
        getShift(body, linalg::IndexOp::create(body, groupDim + 2)));
    return {arith::OrIOp::create(body, arguments[2],
                                 arith::TruncIOp::create(body, narrow, bits))};
  };
  return createGeneric(builder, inputs, output, buildBody).getResult(0);
}

ConstantOp NarrowWeight::createErrorSums(SymbolTable &symbols) {
  Type f64 = Float64Type::get(weight.getContext());
  auto buildBody = [&](Builder &body, ValueRange arguments) -> Values {
    Value exact = convertFloat(body, arguments[0], f64);
    Value error = arith::SubFOp::create(
        body, convertFloat(body, arguments[1], f64), exact);
    auto addSquare = [&](Value sum, Value term) -> Value {
      return arith::AddFOp::create(body, sum,
                                   arith::MulFOp::create(body, term, term));
    };
    return {addSquare(arguments[2], error), addSquare(arguments[3], exact),
            arith::MaxNumFOp::create(body, arguments[4],
                                     math::AbsFOp::create(body, error))};
  };
  return addRecipe(symbols, ".error", [&](Builder &builder) -> Value {
    // In groups, so that the widening fuses and takes no buffer.
    Operand exact{loadInGroups(builder), allDims};
    Operand widened{widenInGroups(builder, loadStored(builder)), allDims};
    SmallVector<Operand> outputs(3,
                                 {createZeros(builder, getType({}, f64)), {}});
    Values sums;
    for (Value sum :
         createGeneric(builder, {exact, widened}, outputs, buildBody)
             .getResults())
      sums.push_back(tensor::ExtractOp::create(builder, sum, ValueRange()));
    return tensor::FromElementsOp::create(builder, sums);
  });
}

//===----------------------------------------------------------------------===//
// Widening
//===----------------------------------------------------------------------===//

Value NarrowWeight::widenElement(Builder &builder, ValueRange stored,
                                 Value place) {
  Value element = stored[0];
  if (format == WeightFormat::Int4) {
    Value byte = arith::ExtSIOp::create(builder, builder.getI32Type(), element);
    Value spareBits = createInteger(builder, 28);
    Value atTop = arith::ShLIOp::create(
        builder, byte,
        arith::SubIOp::create(builder, spareBits, getShift(builder, place)));
    element = arith::ShRSIOp::create(builder, atTop, spareBits);
  }
  if (scales)
    element = arith::MulFOp::create(
        builder,
        arith::SIToFPOp::create(builder, builder.getF32Type(), element),
        convertFloat(builder, stored[1], builder.getF32Type()));
  return convertFloat(builder, element,
                      weight.getTensorType().getElementType());
}

Values NarrowWeight::loadStored(Builder &builder) {
  Values stored = {createLoad(builder, builder.getLoc(), values)};
  if (scales)
    stored.push_back(createLoad(builder, builder.getLoc(), scales));
  return stored;
}

Value NarrowWeight::widenInGroups(Builder &builder, ValueRange stored) {
  SmallVector<Operand> inputs = {{stored[0], valueDims}};
  if (scales)
    inputs.push_back({stored[1], scaleDims});
  Type element = weight.getTensorType().getElementType();
  Operand output{createEmpty(builder, getType(allDims, element)), allDims};
  auto buildBody = [&](Builder &body, ValueRange arguments) -> Values {
    Value place;
    if (format == WeightFormat::Int4)
      place = linalg::IndexOp::create(body, groupDim + 2);
    return {widenElement(body, arguments, place)};
  };
  linalg::GenericOp op = createGeneric(builder, inputs, output, buildBody);
  attr::widens.mark(op);
  return op.getResult(0);
}

Value NarrowWeight::widen(Builder &builder, ValueRange stored) {
  Value wide = widenInGroups(builder, stored);
  if (!hasScales())
    return wide;
  wide = tensor::CollapseShapeOp::create(builder, wide, getReassociation());
  ArrayRef<int64_t> sizes = weight.getTensorType().getShape();
  if (getShape(wide) == sizes)
    return wide;
  return createSlice<tensor::ExtractSliceOp>(builder, builder.getLoc(),
                                             SmallVector<int64_t>(sizes.size()),
                                             sizes, wide);
}

/// Takes single elements of the stored constants, with the row's index as it
/// was, so that a table can still be split or streamed by rows.
Value NarrowWeight::widenGathered(tensor::ExtractOp gather, ValueRange stored) {
  Builder builder(gather.getLoc(), gather);
  Values index(gather.getIndices());
  Value place;
  if (hasScales()) {
    auto constant = [&](int64_t value) -> Value {
      return arith::ConstantIndexOp::create(builder, value);
    };
    // Clamping each part by itself would not give the nearest element.
    Value position =
        arith::MaxSIOp::create(builder, index[groupDim], constant(0));
    position = arith::MinSIOp::create(
        builder, position,
        constant(getShape(gather.getTensor())[groupDim] - 1));
    Value groupBytes = constant(shape[groupDim + 1]);
    Value perByte = constant(shape[groupDim + 2]);
    Value byte = arith::DivUIOp::create(builder, position, perByte);
    place = arith::RemUIOp::create(builder, position, perByte);
    index[groupDim] = arith::DivUIOp::create(builder, byte, groupBytes);
    index.insert(&index[groupDim] + 1,
                 {arith::RemUIOp::create(builder, byte, groupBytes), place});
  }
  Values elements;
  std::array<ArrayRef<unsigned>, 2> dimsOfStored = {valueDims, scaleDims};
  for (auto [tensor, dims] : llvm::zip(stored, dimsOfStored))
    elements.push_back(tensor::ExtractOp::create(
        builder, tensor,
        llvm::map_to_vector(dims, [&](unsigned dim) { return index[dim]; })));
  return widenElement(builder, elements, place);
}

void NarrowWeight::replace(LoadOp load) {
  Builder builder(load.getLoc(), load);
  Values stored = loadStored(builder);
  for (Operation *user : llvm::to_vector(load->getUsers())) {
    if (auto gather = dyn_cast<tensor::ExtractOp>(user)) {
      gather.replaceAllUsesWith(widenGathered(gather, stored));
      gather.erase();
    }
  }
  if (!load->use_empty())
    load.replaceAllUsesWith(widen(builder, stored));
  load.erase();
}
