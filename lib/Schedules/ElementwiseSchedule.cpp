//===- ElementwiseSchedule.cpp - An invocation for each element -----------===//
// Runs any body: each invocation computes `width` neighbours of each result by
// itself, loops included. An insertion into the tensor that it overwrites
// stores only the inserted part.
//===----------------------------------------------------------------------===//

#include "Kernel/ContractionTerms.h"

#include <numeric>

using namespace mlir;
using namespace snug;

/// Of a convolution that one invocation runs by itself.
constexpr int64_t maxWindowSize = 64;
constexpr int64_t maxElementWidth = 16;

namespace {
/// The elements that a kernel stores for one of its results.
struct StoredPart {
  StoredPart(KernelOp kernel, OpOperand &yielded)
      : position(yielded.getOperandNumber()), tensor(yielded.get()) {
    auto insert = skipReshapes(tensor).getDefiningOp<tensor::InsertSliceOp>();
    if (!insert || countElements(insert.getSource()) == 0 ||
        llvm::is_contained(insert.getStaticStrides(), 0))
      return;
    auto old = dyn_cast<BlockArgument>(skipReshapes(insert.getDest()));
    if (old && coincide(kernel, old.getArgNumber(),
                        kernel.getBody().getNumArguments() + position)) {
      update = insert;
      tensor = insert.getSource();
    }
  }

  void store(KernelContext &kernel, const Index &index) {
    if (!update)
      return kernel.storeResult(position, index);
    Index place = addSliceIndex(offsets, update.getStaticStrides(),
                                update.getDroppedDims(), index);
    kernel.buffers.store(kernel.body.getNumArguments() + position,
                         delinearize(linearize(place, getShape(update)),
                                     getShape(kernel.results[position])),
                         kernel.reader.read(tensor, index));
  }

  unsigned position;
  Value tensor;
  /// The insertion that gives the result, if the rest is already in its place.
  tensor::InsertSliceOp update;
  Index offsets;
};

struct StoredParts {
  explicit StoredParts(KernelOp kernel) {
    for (OpOperand &yielded :
         kernel.getBody().front().getTerminator()->getOpOperands()) {
      int64_t count = countElements(parts.emplace_back(kernel, yielded).tensor);
      largestCount = std::max(largestCount, count);
      commonDivisor = std::gcd(commonDivisor, count);
    }
  }

  std::vector<StoredPart> parts;
  int64_t largestCount = 0, commonDivisor = 0;
};
} // namespace

static bool hasLoops(Block &body) {
  return llvm::any_of(getReductions(body), [](linalg::GenericOp op) {
    LoopNest nest(getUsedResult(op));
    return nest.countIterations(nest.serial) > maxUnrolledIterations;
  });
}

/// Loads are joined only if no subgroup is partly past the end.
static int64_t chooseInvocations(int64_t count, int64_t most,
                                 const Target &target) {
  most = std::min<int64_t>({count, most, target.maxInvocations});
  int64_t lanes = target.subgroupSize;
  return target.joinsLoads && count % lanes == 0 && most >= lanes
             ? lanes * findDivisor(count / lanes, most / lanes)
             : most;
}

namespace {
struct ElementwiseRules : ScheduleRules {
  Fit rate(linalg::GenericOp op, const Target &target) const override {
    // A depthwise convolution, whose channels may be the neighbours in memory.
    std::optional<Contraction> sum = matchForTiles(op, target);
    return sum && isNarrow(*sum, target) && hasWindow(*sum) &&
                   sum->nest.countIterations(sum->nest.serial) <= maxWindowSize
               ? Fit::Special
               : Fit::Fallback;
  }

  bool suits(Block &, const Target &) const override { return true; }

  SmallVector<ConfigCandidate>
  listConfigs(KernelOp kernel, const Target &target) const override {
    StoredParts stored(kernel);
    // Neighbours make wide accesses, and share the loads of their windows. But
    // each would run a loop of its own.
    Block &body = kernel.getBody().front();
    bool loops = hasLoops(body);
    int64_t best = loops
                       ? 1
                       : std::max(target.joinsLoads ? 1 : getRunLength(target),
                                  countElementsInWord(body));
    SmallVector<ConfigCandidate> candidates;
    int64_t usual = target.tiling == Tiling::Cpu ? 64 : 256;
    for (int64_t most : {usual, usual / 4}) {
      for (int64_t wanted : {best, int64_t(1), 2 * best}) {
        if (wanted > 1 && loops)
          continue;
        int64_t width = std::gcd(wanted, stored.commonDivisor);
        addInOrder(candidates, {{"width", width},
                                {"invocations",
                                 chooseInvocations(stored.largestCount / width,
                                                   most, target)}});
      }
    }
    return candidates;
  }

  void build(KernelContext &kernel, ConfigReader &config) const override {
    KernelBuilder &builder = kernel.builder;
    StoredParts stored(kernel.op);
    int64_t width = config.read(
        "width", {.most = maxElementWidth, .divides = stored.commonDivisor});
    int64_t invocations =
        config.read("invocations", {builder.getTarget().maxInvocations});
    for (StoredPart &part : stored.parts)
      if (part.update)
        part.offsets =
            kernel.reader.getOffsets(part.update, part.update.getDest());
    builder.launchEach(
        stored.largestCount / width, invocations, [&](const IndexExpr &run) {
          for (StoredPart &part : stored.parts) {
            int64_t runs = countElements(part.tensor) / width;
            builder.when(builder.isLess(run, runs), [&] {
              for (int64_t lane = 0; lane < width; ++lane)
                part.store(kernel, delinearize(run.min(runs - 1) * width + lane,
                                               getShape(part.tensor)));
            });
          }
        });
  }
};
} // namespace

const ScheduleRules &snug::getElementwiseRules() {
  static const ElementwiseRules rules;
  return rules;
}
