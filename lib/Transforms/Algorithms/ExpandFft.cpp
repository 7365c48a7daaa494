//===- ExpandFft.cpp - A Fourier transform as sweeps of butterflies -------===//
// A length with small factors takes a sweep for each, in Stockham's order,
// which needs no reordering at the end. Any other length becomes a convolution
// with a chirp, at a longer length that has small factors (Bluestein). Kernels
// compute all roots of unity themselves, so there are no tables.
// Weakness: a real signal costs as much as a complex one.
//===----------------------------------------------------------------------===//

#include "Expansions.h"

#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "snug/Transforms/Scalar/ArithComplex.h"

using namespace mlir;
using namespace snug;

/// So many complex numbers fit in an invocation's registers.
constexpr int64_t maxRadix = 16;

/// Empty if a prime factor is too large.
static SmallVector<int64_t> findRadices(int64_t length) {
  SmallVector<int64_t> radices;
  do {
    int64_t radix = maxRadix;
    while (length % radix != 0)
      --radix;
    if (radix == 1 && length > 1)
      return {};
    radices.push_back(radix);
    length /= radix;
  } while (length > 1);
  return radices;
}

/// exp(-pi i step^2 / length), for a step below the length.
static ArithComplex computeChirp(ArithValue step, int64_t length, Type type) {
  ArithValue wide = step.resize(length <= 1 << 16 ? 32 : 64);
  return computeUnitRoot(
      (wide * wide).apply<arith::RemUIOp>(2 * length).resize(32), 2 * length,
      type);
}

namespace {
/// Its tensors are complex: a last dimension holds the two parts.
struct FftExpansion {
  /// `shape` is that of the result, without its last dimension.
  Value sweep(ValueRange inputs, ArrayRef<int64_t> shape, unsigned axis,
              ArrayRef<int64_t> radices, bool isInverse,
              bool isMirrored = false) {
    SmallVector<int64_t> packed(shape);
    packed.push_back(2);
    Tensors current = inputs;
    int64_t span = 1;
    for (int64_t radix : radices) {
      current = {ButterfliesOp::create(
          builder, RankedTensorType::get(packed, element), axis, radix, span,
          isInverse, std::exchange(isMirrored, false), current)};
      span *= radix;
    }
    return current.front();
  }

  Value transform(Value signal, unsigned axis, bool isInverse) {
    return sweep(signal, getShape(signal).drop_back(), axis,
                 findRadices(getShape(signal)[axis]), isInverse);
  }

  using Formula =
      function_ref<ArithComplex(ImplicitLocOpBuilder &, ValueRange)>;

  Value generate(ArrayRef<int64_t> shape, ValueRange inputs,
                 const SmallVector<AffineMap> &maps, Formula compute) {
    return createElementwise(
        builder, shape, element, inputs, maps,
        [&](ImplicitLocOpBuilder &body, ValueRange parts) -> Value {
          ArithComplex number = compute(body, parts);
          return getLoopIndex(body, shape.size() - 1)
              .equals(0)
              .select(number.real, number.imaginary);
        });
  }

  /// Multiplies each line of `signal` by the one line `factors`.
  Value multiply(Value signal, unsigned axis, Value factors) {
    unsigned loops = getShape(signal).size();
    SmallVector<AffineMap> maps;
    for (int64_t word : {0, 1}) {
      maps.push_back(getWordMap(builder, loops, loops - 1, word));
      maps.push_back(maps.back().getSubMap({axis, loops - 1}));
    }
    return generate(getShape(signal), {signal, factors, signal, factors}, maps,
                    [](ImplicitLocOpBuilder &body, ValueRange parts) {
                      return ArithComplex{{body, parts[0]}, {body, parts[2]}} *
                             ArithComplex{{body, parts[1]}, {body, parts[3]}};
                    });
  }

  Value convolveWithChirp(Value signal, unsigned axis, bool isInverse) {
    int64_t length = getShape(signal)[axis];
    // Four to eight times a power of two.
    int64_t padded = llvm::alignTo(2 * length - 1,
                                   llvm::bit_floor<uint64_t>(2 * length) / 4);
    Value chirp = generate(
        {length, 2}, {}, {}, [&](ImplicitLocOpBuilder &body, ValueRange) {
          ArithComplex root =
              computeChirp(getLoopIndex(body, 0), length, element);
          return isInverse ? root.conjugate() : root;
        });
    // It also undoes the scaling of the two transforms.
    Value filter = generate(
        {padded, 2}, {}, {}, [&](ImplicitLocOpBuilder &body, ValueRange) {
          ArithValue step = getLoopIndex(body, 0);
          step = step.apply<arith::MinSIOp>(step.like(padded) - step);
          ArithComplex root =
              computeChirp(step.apply<arith::MinSIOp>(length - 1), length,
                           element) *
              (1.0 / double(padded));
          root = isInverse ? root : root.conjugate();
          return ArithComplex{(step < length).select(root.real, 0),
                              (step < length).select(root.imaginary, 0)};
        });
    Value longer = tensor::createPadHighOp(
        RankedTensorType::get(withLength(getShape(signal), axis, padded),
                              element),
        multiply(signal, axis, chirp),
        arith::ConstantOp::create(builder, builder.getZeroAttr(element)),
        /*nofold=*/false, builder.getLoc(), builder);
    Value spectrum = transform(longer, axis, false);
    Value product = multiply(spectrum, axis, transform(filter, 0, false));
    return multiply(
        sliceAxis(builder, transform(product, axis, true), axis, 0, length),
        axis, chirp);
  }

  ImplicitLocOpBuilder &builder;
  Type element;
};
} // namespace

Tensors snug::expand(ImplicitLocOpBuilder &builder, FftOp op) {
  unsigned axis = op.getAxis();
  ArrayRef<int64_t> wanted = getShape(op.getResult(0));
  ArrayRef<int64_t> shape =
      op.getInverse() ? wanted : getShape(op.getInputs().front());
  FftExpansion expansion{builder, getElementTypeOrSelf(op.getResult(0))};
  SmallVector<int64_t> radices = findRadices(shape[axis]);
  bool needsChirp = radices.empty();
  if (needsChirp)
    radices = {1}; // This only packs the parts.
  Value packed = expansion.sweep(op.getInputs(), shape, axis, radices,
                                 op.getInverse(), op.getNumResults() == 1);
  if (needsChirp)
    packed = expansion.convolveWithChirp(packed, axis, op.getInverse());
  packed = sliceAxis(builder, packed, axis, 0, wanted[axis]);

  Tensors parts;
  for (int64_t word = 0; word < op.getNumResults(); ++word)
    parts.push_back(createElementwise(
        builder, wanted, expansion.element, packed,
        {getWordMap(builder, shape.size(), shape.size(), word)},
        [](ImplicitLocOpBuilder &, ValueRange part) { return part[0]; }));
  return parts;
}
