//===- CompressWeights.cpp - Store large float weights narrower -----------===//
// Each candidate gets its recipes first, and one more that compares the widened
// result with the weight. That one run gives the report its figures, and finds
// every weight that the format cannot hold, whatever the cause. The bytes are
// then dropped, and computed again when the file is written.
//===----------------------------------------------------------------------===//

#include "NarrowWeight.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/FromConstants.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Graph/WeightReaders.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Evaluate/ConstantEvaluator.h"
#include "snug/Passes/Compression.h"
#include "snug/Passes/Constants.h"
#include "snug/Transforms/Quantized.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_COMPRESSWEIGHTSPASS
#include "snug/Passes/Constants.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// Smaller weights save little, and are often the ones that errors hurt most.
constexpr int64_t minElements = 4096;

/// Rounding to normal f16 loses about 2^-12.3 of the RMS. Past this, much of a
/// weight lies below their range.
constexpr double maxUnscaledF16Error = 0x1p-12;
/// A weight that is off by more even when scaled stays as it is.
constexpr double maxF16Error = 0x1p-8;

/// The exponent of a power of two that takes a weight high into the range of
/// f16, though no element past it. Few are used, so that equal layers still
/// share a kernel.
static int chooseExponent(double weightSquares) {
  constexpr int highest = 14, step = 4, most = 96;
  return std::clamp(highest - std::ilogb(std::sqrt(weightSquares)), 0, most) /
         step * step;
}

static bool isLargeFloat(RankedTensorType type) {
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(
             type.getElementType()) &&
         type.getNumElements() >= minElements;
}

/// Whether no constant that `weight` is made from waits for a callback.
static bool hasBytes(ConstantOp weight, SymbolTable &symbols) {
  return llvm::none_of(findInvolvedConstants(weight, symbols),
                       [](Operation *op) {
                         return cast<ConstantOp>(op).getSourceAttr() != nullptr;
                       });
}

/// False for an empty or a filled tensor, also behind a few casts.
static bool takesBinding(Value value, unsigned depth = 4) {
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0 || hasStoredResults(op))
    return true;
  return llvm::any_of(getUsedValues(op), [&](Value used) {
    return takesBinding(used, depth - 1);
  });
}

static std::optional<unsigned> parseFormat(StringRef name) {
  if (name == "f16")
    return halfBits;
  for (unsigned bits = 2; bits <= 8; ++bits)
    if (name == "int" + std::to_string(bits))
      return bits;
  return std::nullopt;
}

namespace {
struct Candidate {
  const WeightReaders &readers;
  WeightOutcome outcome;
  std::optional<NarrowWeight> narrow;
  ConstantOp errorSums;
  ErrorSums sums = {};

  double getRelativeError() const {
    return sums.errorSquares == 0
               ? 0
               : std::sqrt(sums.errorSquares / sums.weightSquares);
  }
};

class Compressor {
public:
  Compressor(ModuleOp module, unsigned bits)
      : module(module), bits(bits), target(getTarget(module)), symbols(module) {
  }

  FailureOr<std::vector<WeightOutcome>> run() {
    llvm::MapVector<StringRef, WeightReaders> weights =
        findWeightReaders(module);
    std::vector<Candidate> candidates;
    for (auto &[name, readers] : weights) {
      auto weight = symbols.lookup<ConstantOp>(name);
      if (!isLargeFloat(weight.getTensorType()))
        continue;
      uint64_t sizeBytes = *getSizeBytes(weight.getTensorType());
      Candidate &candidate = candidates.emplace_back(
          Candidate{readers,
                    {name.str(), formatLocation(weight.getLoc()), "", sizeBytes,
                     sizeBytes}});
      candidate.outcome.whyKept = prepare(weight, candidate);
    }

    if (failed(measure(candidates)))
      return failure();
    if (bits == halfBits) {
      for (Candidate &candidate : candidates)
        scaleIfTiny(candidate);
      if (failed(measure(candidates)))
        return failure();
    }
    std::vector<WeightOutcome> outcomes;
    for (Candidate &candidate : candidates) {
      if (candidate.narrow && candidate.outcome.whyKept.empty())
        judge(candidate, *candidate.narrow);
      outcomes.push_back(candidate.outcome);
    }
    for (Candidate &candidate : candidates)
      if (candidate.narrow && candidate.outcome.whyKept.empty())
        for (Value load : candidate.readers.values)
          candidate.narrow->replace(load.getDefiningOp<LoadOp>());
    SmallVector<Block *> bodies = getBodies(module);
    for (Block *body : llvm::reverse(bodies)) {
      eraseDeadOps(*body);
      moveGathersToTables(*body);
      eraseDeadOps(*body);
    }
    return outcomes;
  }

private:
  /// Adds the candidate's recipes, or says why the weight is kept.
  StringRef prepare(ConstantOp weight, Candidate &candidate) {
    const WeightReaders &readers = candidate.readers;
    if (readers.isQuantizationParameter)
      return "it belongs to a weight that is quantised already";
    if (readers.isNeededWhole)
      return "it is needed whole, not only by kernels' loads";
    if (readers.channelDims.empty())
      return "like a bias, it is neither summed over nor gathered from";
    if (!hasBytes(weight, symbols))
      return "its bytes are not known until the file is written";
    NarrowWeight &narrow =
        candidate.narrow.emplace(weight, bits, readers.channelDims, symbols);
    if (narrow.getStoredBytes() >= candidate.outcome.originalBytes)
      return "it would be no smaller";
    if (narrow.hasScales() && !reserveBindings(readers))
      return "an op that reads it has no binding left for the scales";
    candidate.errorSums = narrow.createErrorSums(symbols);
    return "";
  }

  bool reserveBindings(const WeightReaders &readers) {
    for (Operation *op : readers.ops) {
      size_t needed = llvm::count_if(
          getUsedValues(op), [](Value used) { return takesBinding(used); });
      // One more for these scales, and one for the result.
      if (needed + scaleBindings.lookup(op) + 2 > target.maxBindings)
        return false;
    }
    for (Operation *op : readers.ops)
      ++scaleBindings[op];
    return true;
  }

  /// Evaluates the error sums that are new.
  LogicalResult measure(MutableArrayRef<Candidate> candidates) {
    // It sees only the symbols that exist by now.
    ConstantEvaluator evaluator(module);
    for (Candidate &candidate : candidates) {
      if (!candidate.errorSums)
        continue;
      FailureOr<ArrayRef<char>> bytes =
          evaluator.evaluate(std::exchange(candidate.errorSums, nullptr));
      if (failed(bytes))
        return failure();
      std::memcpy(&candidate.sums, bytes->data(), sizeof(ErrorSums));
    }
    return success();
  }

  /// A scale costs each load a product, so only weights that need one get it.
  void scaleIfTiny(Candidate &candidate) {
    double error = candidate.getRelativeError();
    if (!std::isfinite(error) || error <= maxUnscaledF16Error)
      return;
    if (int exponent = chooseExponent(candidate.sums.weightSquares))
      candidate.errorSums =
          candidate.narrow
              .emplace(symbols.lookup<ConstantOp>(candidate.outcome.name), bits,
                       candidate.readers.channelDims, symbols, exponent)
              .createErrorSums(symbols);
  }

  void judge(Candidate &candidate, NarrowWeight &narrow) const {
    const ErrorSums &sums = candidate.sums;
    double relativeError = candidate.getRelativeError();
    WeightOutcome &outcome = candidate.outcome;
    if (!std::isfinite(sums.weightSquares)) {
      outcome.whyKept = "it holds an infinity or a NaN";
    } else if (!std::isfinite(relativeError) ||
               (bits == halfBits && relativeError > maxF16Error)) {
      outcome.whyKept = "its values are outside the format's range";
    } else {
      outcome.storedBytes = narrow.getStoredBytes();
      outcome.relativeRmsError = relativeError;
      outcome.maxAbsoluteError = sums.maxAbsoluteError;
    }
  }

  ModuleOp module;
  unsigned bits;
  Target target;
  SymbolTable symbols;
  /// How many bindings the scales of its weights add to each reader.
  DenseMap<Operation *, size_t> scaleBindings;
};

struct CompressWeightsPass
    : snug::impl::CompressWeightsPassBase<CompressWeightsPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, linalg::LinalgDialect,
                    math::MathDialect, scf::SCFDialect, tensor::TensorDialect,
                    vector::VectorDialect>();
    ConstantEvaluator::getDependentDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<unsigned> chosen = parseFormat(format);
    if (!chosen) {
      emitError(module.getLoc()) << "unknown weight format '" << format
                                 << "'; there are f16, and int2 to int8";
      return signalPassFailure();
    }
    FailureOr<std::vector<WeightOutcome>> outcomes =
        Compressor(module, *chosen).run();
    if (failed(outcomes))
      return signalPassFailure();
    setCompression(module, {format, std::move(*outcomes)});
    eraseUnusedSymbols(module);
  }
};
} // namespace
