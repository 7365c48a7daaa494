//===- Codes.cpp - Factors that come from bytes ---------------------------===//

#include "Codes.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

static bool traceWords(Value tensor, Index index,
                       SmallVectorImpl<StoredWord> &words) {
  if (!isa<TensorType>(tensor.getType()))
    return true;
  if (auto input = dyn_cast<BlockArgument>(tensor)) {
    int64_t bytes = getElementBytes(getElementTypeOrSelf(tensor));
    words.push_back(
        {input, linearize(index, getShape(tensor)).getConstant() * bytes / 4});
    return true;
  }
  Operation *op = tensor.getDefiningOp();
  if (countElements(tensor) == 0)
    return false;
  if (std::optional<Index> source = getViewSourceIndex(op, index))
    return traceWords(op->getOperand(0), *source, words);
  // A strip or a piece of a weight is seen through such a window.
  if (auto window = dyn_cast<tensor::InsertSliceOp>(op);
      window && op->getNumOperands() == 2 && window.getDroppedDims().none()) {
    for (auto [coordinate, offset] :
         llvm::zip_equal(index, window.getStaticOffsets()))
      coordinate = (coordinate - offset).max(0);
    return traceWords(window.getSource(), index, words);
  }
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return isa<arith::ConstantOp, tensor::SplatOp>(op);
  LoopNest nest(cast<OpResult>(tensor));
  return nest.isElementwise() &&
         llvm::all_of(generic.getDpsInputOperands(), [&](OpOperand *input) {
           return traceWords(input->get(),
                             applyMap(generic.getMatchingIndexingMap(input),
                                      nest.getLoops(index)),
                             words);
         });
}

SmallVector<StoredWord> snug::findStoredWords(Value tensor,
                                              const Index &index) {
  SmallVector<StoredWord> words;
  if (!traceWords(tensor, index, words))
    words.clear();
  return words;
}

SmallVector<StoredWord> snug::findCodeWords(Value tensor, const Index &index) {
  SmallVector<StoredWord> words = findStoredWords(tensor, index);
  if (!words.empty() && !getElementTypeOrSelf(words.front().input).isInteger(8))
    words.clear();
  return words;
}

std::optional<ByteSign> snug::findByteSign(Value factor) {
  if (auto argument = dyn_cast<BlockArgument>(factor)) {
    auto op = dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
    OpOperand *operand = op ? op.getMatchingOpOperand(argument) : nullptr;
    return operand && op.isDpsInput(operand) ? findByteSign(operand->get())
                                             : std::nullopt;
  }
  Operation *op = factor.getDefiningOp();
  if (isa<arith::ExtSIOp, arith::ExtUIOp>(op) &&
      op->getOperand(0).getType().isInteger(8))
    return isa<arith::ExtSIOp>(op) ? ByteSign::Signed : ByteSign::Unsigned;
  if (isReshapeOrSlice(op))
    return findByteSign(op->getOperand(0));
  if (auto generic = dyn_cast<linalg::GenericOp>(op);
      generic && op->getNumResults() == 1 && !isReduction(op))
    return findByteSign(generic.getBody()->back().getOperand(0));
  return std::nullopt;
}

/// The word whose byte at `place` is the low byte of `value`, if one shows.
static Value findWordOfByte(Value value, int64_t place) {
  while (
      isa_and_present<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(
          value.getDefiningOp()) &&
      value.getDefiningOp()->getOperand(0).getType().getIntOrFloatBitWidth() >=
          8)
    value = value.getDefiningOp()->getOperand(0);
  auto shift = value.getDefiningOp<arith::ShRUIOp>();
  return shift && shift.getType().isInteger(32) &&
                 getConstantIntValue(shift.getRhs()) == 8 * place
             ? shift.getLhs()
             : Value();
}

Value snug::packBytes(KernelBuilder &builder, ValueRange values) {
  Value whole = findWordOfByte(values.front(), 0);
  if (whole && llvm::all_of(llvm::enumerate(values), [&](auto byte) {
        return findWordOfByte(byte.value(), byte.index()) == whole;
      }))
    return whole;
  ArithValue word(builder, builder.getZero(builder.getI32Type()));
  for (auto [place, value] : llvm::enumerate(values))
    word = word | ((ArithValue(builder, value) & 0xff) << 8 * place);
  return word;
}

Value snug::createByteDot(KernelBuilder &builder, Value left, ByteSign leftSign,
                          Value right, ByteSign rightSign) {
  Type i32 = builder.getI32Type();
  auto format = spirv::PackedVectorFormatAttr::get(
      builder.getContext(),
      spirv::PackedVectorFormat::PackedVectorFormat4x8Bit);
  if (leftSign == ByteSign::Signed && rightSign == ByteSign::Signed)
    return spirv::SDotOp::create(builder, i32, left, right, format);
  if (leftSign == rightSign)
    return spirv::UDotOp::create(builder, i32, left, right, format);
  if (rightSign == ByteSign::Signed)
    std::swap(left, right);
  return spirv::SUDotOp::create(builder, i32, left, right, format);
}

Value snug::takeOutScale(MutableArrayRef<Value> factors) {
  auto getScale = [](Value factor) {
    auto product = factor.getDefiningOp<arith::MulFOp>();
    return product && attr::widens.isOn(product) ? product.getRhs() : Value();
  };
  Value scale = factors.size() > 1 ? getScale(factors.front()) : Value();
  if (!scale || llvm::any_of(factors, [&](Value factor) {
        return getScale(factor) != scale;
      }))
    return nullptr;
  for (Value &factor : factors)
    factor = factor.getDefiningOp()->getOperand(0);
  return scale;
}
