//===- LowerMemRefs.cpp - Memrefs as pointers -----------------------------===//
// Upstream makes an array of each memref, which cannot be a view. Here it is a
// pointer, followed by the offset, sizes and strides that its type leaves open.
// An arena's bytes hold floats now and integers later, which C's aliasing rules
// forbid, so every pointer is to a typedef that is exempt from them.
//===----------------------------------------------------------------------===//

#include "LowerToEmitC.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Func/Transforms/FuncConversions.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace snug;

static emitc::PointerType getPointerType(MemRefType type) {
  return emitc::PointerType::get(emitc::OpaqueType::get(
      type.getContext(), getAliasingTypeName(type.getElementType())));
}

/// The offset, the sizes and the strides. The strides of a dense layout follow
/// from its sizes, and are left out.
static SmallVector<int64_t> getNumbers(MemRefType type) {
  auto [strides, offset] = type.getStridesAndOffset();
  SmallVector<int64_t> numbers = {offset};
  llvm::append_range(numbers, type.getShape());
  if (!type.getLayout().isIdentity())
    numbers.append(strides);
  return numbers;
}

namespace {
struct Descriptor {
  Value pointer;
  OpFoldResult offset;
  SmallVector<OpFoldResult> sizes = {};
  SmallVector<OpFoldResult> strides = {};
};

/// Lowers one op, given the values that its operands have become.
class MemRefLowering {
public:
  MemRefLowering(Operation *op, ArrayRef<ValueRange> operands,
                 ConversionPatternRewriter &rewriter)
      : op(op), operands(operands), rewriter(rewriter), location(op->getLoc()) {
  }

  LogicalResult run();

private:
  template <typename Op, typename... Arguments>
  Op create(Arguments &&...arguments) {
    return Op::create(rewriter, location,
                      std::forward<Arguments>(arguments)...);
  }
  Value toValue(OpFoldResult number);
  OpFoldResult multiply(OpFoldResult left, OpFoldResult right);
  Value get(Value operand);
  SmallVector<OpFoldResult> get(ArrayRef<OpFoldResult> numbers);
  Descriptor unpack(unsigned position);
  Descriptor describeDense(Value pointer, ValueRange dynamicSizes);
  SmallVector<Value> pack(MemRefType type, const Descriptor &descriptor);
  Value castPointer(Value pointer, MemRefType type);
  TypedValue<emitc::LValueType> locate(unsigned position);
  MemRefType getResultType() {
    return cast<MemRefType>(op->getResultTypes()[0]);
  }
  void replace(const Descriptor &descriptor) {
    rewriter.replaceOpWithMultiple(op, {pack(getResultType(), descriptor)});
  }

  void lower(memref::AllocOp alloc);
  void lower(memref::AllocaOp alloca);
  void lower(memref::ViewOp view);
  void lower(memref::TransposeOp transpose);
  void lower(memref::ExtractStridedMetadataOp extract);
  void lower(memref::DimOp dim);
  void lower(memref::StoreOp store);
  void lower(arith::SelectOp select);

  Operation *op;
  ArrayRef<ValueRange> operands;
  ConversionPatternRewriter &rewriter;
  Location location;
};
} // namespace

Value MemRefLowering::toValue(OpFoldResult number) {
  return getValueOrCreateConstantIndexOp(rewriter, location, number);
}

OpFoldResult MemRefLowering::multiply(OpFoldResult left, OpFoldResult right) {
  if (isOneInteger(right))
    return left;
  if (isa<Attribute>(left) && isa<Attribute>(right))
    return rewriter.getIndexAttr(*getConstantIntValue(left) *
                                 *getConstantIntValue(right));
  Value first = toValue(left);
  return create<arith::MulIOp>(first, toValue(right)).getResult();
}

Value MemRefLowering::get(Value operand) {
  return operands[llvm::find(op->getOperands(), operand) - op->operand_begin()]
      .front();
}

SmallVector<OpFoldResult> MemRefLowering::get(ArrayRef<OpFoldResult> numbers) {
  return llvm::map_to_vector(numbers, [&](OpFoldResult number) -> OpFoldResult {
    return isa<Value>(number) ? get(cast<Value>(number)) : number;
  });
}

Descriptor MemRefLowering::unpack(unsigned position) {
  auto type = cast<MemRefType>(op->getOperand(position).getType());
  SmallVector<OpFoldResult> numbers = getMixedValues(
      getNumbers(type), operands[position].drop_front(), op->getContext());
  Descriptor descriptor = {operands[position].front(), numbers.front()};
  descriptor.sizes.assign(ArrayRef(numbers).slice(1, type.getRank()));
  descriptor.strides.assign(ArrayRef(numbers).drop_front(1 + type.getRank()));
  if (type.getLayout().isIdentity()) {
    descriptor.strides.assign(type.getRank(), rewriter.getIndexAttr(1));
    for (int64_t dim = type.getRank() - 1; dim > 0; --dim)
      descriptor.strides[dim - 1] =
          multiply(descriptor.sizes[dim], descriptor.strides[dim]);
  }
  return descriptor;
}

Descriptor MemRefLowering::describeDense(Value pointer,
                                         ValueRange dynamicSizes) {
  MemRefType type = getResultType();
  return {castPointer(pointer, type), rewriter.getIndexAttr(0),
          get(getMixedValues(type.getShape(), dynamicSizes, op->getContext()))};
}

SmallVector<Value> MemRefLowering::pack(MemRefType type,
                                        const Descriptor &descriptor) {
  SmallVector<OpFoldResult> numbers = {descriptor.offset};
  numbers.append(descriptor.sizes);
  numbers.append(descriptor.strides);
  SmallVector<Value> values = {descriptor.pointer};
  for (auto [declared, number] : llvm::zip(getNumbers(type), numbers))
    if (ShapedType::isDynamic(declared))
      values.push_back(toValue(number));
  return values;
}

/// `emitc.cast` takes no array. The way through `void *` drops `const` too.
Value MemRefLowering::castPointer(Value pointer, MemRefType type) {
  std::string cast =
      "(" + getAliasingTypeName(type.getElementType()) + "*)(void*)";
  return create<emitc::CallOpaqueOp>(getPointerType(type), cast, pointer)
      .getResult(0);
}

/// The element that a memref operand and the indices after it name.
TypedValue<emitc::LValueType> MemRefLowering::locate(unsigned position) {
  Descriptor memref = unpack(position);
  OpFoldResult flat = memref.offset;
  for (auto [index, stride] :
       llvm::zip(operands.drop_front(position + 1), memref.strides)) {
    Value term = toValue(multiply(index.front(), stride));
    flat =
        isZeroInteger(flat) ? term : create<arith::AddIOp>(toValue(flat), term);
  }
  return create<emitc::SubscriptOp>(
      cast<TypedValue<emitc::PointerType>>(memref.pointer), toValue(flat));
}

void MemRefLowering::lower(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  auto alignmentBytes =
      int64_t(std::max<uint64_t>(alloc.getAlignment().value_or(0), 16));
  Type element = type.getElementType();
  OpFoldResult sizeBytes = rewriter.getIndexAttr(
      element.isIndex() ? 8
                        : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8));
  for (OpFoldResult size : get(alloc.getMixedSizes()))
    sizeBytes = multiply(size, sizeBytes);
  // `aligned_alloc` wants a multiple of the alignment.
  Value padded = create<arith::AddIOp>(
      toValue(sizeBytes), toValue(rewriter.getIndexAttr(alignmentBytes - 1)));
  Value rounded = create<arith::AndIOp>(
      padded, toValue(rewriter.getIndexAttr(-alignmentBytes)));
  auto bytes = create<emitc::CallOpaqueOp>(
      emitc::PointerType::get(emitc::OpaqueType::get(op->getContext(), "void")),
      "aligned_alloc",
      ValueRange{toValue(rewriter.getIndexAttr(alignmentBytes)), rounded});
  replace(describeDense(bytes.getResult(0), alloc.getDynamicSizes()));
}

void MemRefLowering::lower(memref::AllocaOp alloca) {
  MemRefType type = alloca.getType();
  int64_t count = std::max<int64_t>(type.getNumElements(), 1);
  // Bytes may be viewed as any element, so they get the widest alignment.
  auto array =
      type.getElementType().isInteger(8)
          ? emitc::ArrayType::get((count + 7) / 8, rewriter.getI64Type())
          : emitc::ArrayType::get(count, getPointerType(type).getPointee());
  replace(
      describeDense(create<emitc::VariableOp>(
                        array, emitc::OpaqueAttr::get(op->getContext(), "")),
                    {}));
}

void MemRefLowering::lower(memref::ViewOp view) {
  auto bytes = cast<TypedValue<emitc::PointerType>>(operands[0].front());
  Value first = create<emitc::SubscriptOp>(bytes, get(view.getByteShift()));
  replace(describeDense(create<emitc::AddressOfOp>(bytes.getType(), first),
                        view.getSizes()));
}

void MemRefLowering::lower(memref::TransposeOp transpose) {
  Descriptor source = unpack(0);
  AffineMap map = transpose.getPermutation();
  replace({source.pointer, source.offset,
           applyPermutationMap<OpFoldResult>(map, source.sizes),
           applyPermutationMap<OpFoldResult>(map, source.strides)});
}

void MemRefLowering::lower(memref::ExtractStridedMetadataOp extract) {
  Descriptor source = unpack(0);
  SmallVector<Value> results = {source.pointer, toValue(source.offset)};
  for (OpFoldResult number :
       llvm::concat<OpFoldResult>(source.sizes, source.strides))
    results.push_back(toValue(number));
  rewriter.replaceOp(extract, results);
}

void MemRefLowering::lower(memref::DimOp dim) {
  Value size = toValue(rewriter.getIndexAttr(0));
  Descriptor source = unpack(0);
  if (std::optional<int64_t> known = dim.getConstantIndex();
      known && uint64_t(*known) < source.sizes.size())
    return rewriter.replaceOp(dim, toValue(source.sizes[*known]));
  for (auto [number, candidate] : llvm::enumerate(source.sizes)) {
    Value isWanted =
        create<arith::CmpIOp>(arith::CmpIPredicate::eq, get(dim.getIndex()),
                              toValue(rewriter.getIndexAttr(int64_t(number))));
    size = create<arith::SelectOp>(isWanted, toValue(candidate), size);
  }
  rewriter.replaceOp(dim, size);
}

void MemRefLowering::lower(memref::StoreOp store) {
  TypedValue<emitc::LValueType> place = locate(1);
  rewriter.replaceOpWithNewOp<emitc::AssignOp>(
      store, place,
      create<emitc::CastOp>(place.getType().getValueType(), operands[0][0]));
}

void MemRefLowering::lower(arith::SelectOp select) {
  SmallVector<Value> chosen;
  for (auto [first, second] : llvm::zip(operands[1], operands[2]))
    chosen.push_back(create<emitc::ConditionalOp>(
        first.getType(), operands[0][0], first, second));
  rewriter.replaceOpWithMultiple(select, {chosen});
}

LogicalResult MemRefLowering::run() {
  bool isKnown = true;
  TypeSwitch<Operation *>(op)
      .Case<memref::AllocOp, memref::AllocaOp, memref::ViewOp,
            memref::TransposeOp, memref::ExtractStridedMetadataOp,
            memref::DimOp, memref::StoreOp, arith::SelectOp>(
          [&](auto known) { lower(known); })
      .Case<memref::CastOp, memref::AssumeAlignmentOp,
            memref::MemorySpaceCastOp>([&](auto) { replace(unpack(0)); })
      .Case([&](memref::ReinterpretCastOp cast) {
        replace({operands[0].front(), get(cast.getMixedOffsets()).front(),
                 get(cast.getMixedSizes()), get(cast.getMixedStrides())});
      })
      .Case([&](UnrealizedConversionCastOp global) {
        isKnown = llvm::hasSingleElement(operands) &&
                  op->getOperand(0).getDefiningOp<emitc::GetGlobalOp>();
        if (isKnown)
          replace(describeDense(operands[0].front(), {}));
      })
      .Case([&](memref::LoadOp load) {
        TypedValue<emitc::LValueType> place = locate(0);
        rewriter.replaceOpWithNewOp<emitc::CastOp>(
            op, load.getType(),
            create<emitc::LoadOp>(place.getType().getValueType(), place));
      })
      .Case([&](memref::ExtractAlignedPointerAsIndexOp) {
        rewriter.replaceOpWithNewOp<emitc::CallOpaqueOp>(
            op, rewriter.getIndexType(), "(ptrdiff_t)", operands[0].front());
      })
      .Case([&](memref::DeallocOp) {
        rewriter.replaceOpWithNewOp<emitc::CallOpaqueOp>(
            op, TypeRange(), "free", operands[0].front());
      })
      .Default([&](Operation *) { isKnown = false; });
  return success(isKnown);
}

namespace {
struct MemRefPattern : ConversionPattern {
  MemRefPattern(const TypeConverter &converter, MLIRContext *context)
      : ConversionPattern(converter, MatchAnyOpTypeTag(), /*benefit=*/0,
                          context) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                  ConversionPatternRewriter &rewriter) const override {
    return MemRefLowering(op, operands, rewriter).run();
  }
};
} // namespace

LogicalResult snug::lowerMemRefs(ModuleOp module) {
  MLIRContext *context = module.getContext();
  TypeConverter converter;
  converter.addConversion([](Type type) { return type; });
  converter.addConversion([&](MemRefType type, SmallVectorImpl<Type> &types) {
    types.push_back(getPointerType(type));
    types.append(llvm::count_if(getNumbers(type), ShapedType::isDynamic),
                 IndexType::get(context));
    return success();
  });

  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([&](Operation *op) {
    auto function = dyn_cast<func::FuncOp>(op);
    return function ? converter.isSignatureLegal(function.getFunctionType())
                    : converter.isLegal(op);
  });
  RewritePatternSet patterns(context);
  patterns.add<MemRefPattern>(converter, context);
  populateFunctionOpInterfaceTypeConversionPattern<func::FuncOp>(patterns,
                                                                 converter);
  populateCallOpTypeConversionPattern(patterns, converter);
  populateReturnOpTypeConversionPattern(patterns, converter);
  scf::populateSCFStructuralTypeConversions(converter, patterns);
  return applyFullConversion(module, target, std::move(patterns));
}
