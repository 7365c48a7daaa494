//===- ChooseLayouts.cpp - Store weights as tiles read them ---------------===//
// A tile takes a few neighbouring outputs through the whole reduction. With the
// weight stored as panels [outputs / P][reduction][P], it reads one run of
// memory from start to end, four floats to a load. The dispatch gets the
// inverse as views, which cost only index arithmetic, so no schedule knows of
// layouts. A matrix of bytes has four along the reduction in each word.
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Transforms/Rewrites.h"

#include <numeric>

namespace snug {
#define GEN_PASS_DEF_CHOOSELAYOUTSPASS
#include "snug/Passes/Dispatch.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// The outputs that one tile covers, or a whole part of them. An interleaved
/// tile is narrower, and a wider panel would crowd it out of the CPU's cache.
static int64_t getPanelWidth(const Target &target) {
  return target.joinsLoads ? 16 : 32;
}

namespace {
struct PanelLayout {
  /// The weight's dimension that runs along the outputs.
  int64_t outputDim;
  /// Its other dimensions, in the order of their loops.
  SmallVector<int64_t> otherDims;
  /// Whether the last of those is stored in words of four.
  bool hasWords = false;
  bool operator==(const PanelLayout &) const = default;

  /// Splits `outputDim` into panels, and any words.
  SmallVector<ReassociationIndices> getGroups() const {
    SmallVector<ReassociationIndices> groups(otherDims.size() + 1);
    int64_t next = 0;
    for (auto [dim, group] : llvm::enumerate(groups)) {
      group.push_back(next++);
      if (int64_t(dim) == outputDim ||
          (hasWords && int64_t(dim) == otherDims.back()))
        group.push_back(next++);
    }
    return groups;
  }

  /// From the split weight to the panels.
  SmallVector<int64_t> getPermutation() const {
    SmallVector<ReassociationIndices> groups = getGroups();
    SmallVector<int64_t> permutation = {groups[outputDim].front()};
    for (int64_t dim : otherDims)
      permutation.push_back(groups[dim].front());
    permutation.push_back(groups[outputDim].back());
    if (hasWords)
      permutation.push_back(groups[otherDims.back()].back());
    return permutation;
  }
};
} // namespace

static BlockArgument getBodyArgument(OpOperand &use) {
  auto dispatch = dyn_cast<DispatchOp>(use.getOwner());
  if (!dispatch || dispatch.getBody().empty() || dispatch.isDpsInit(&use))
    return nullptr;
  return dispatch.getBody().getArgument(use.getOperandNumber());
}

/// The index into the operand of `use` that its op reads for the element at
/// `index` of its result, if the op is a view or elementwise.
static std::optional<Index> getOperandIndex(OpOperand &use,
                                            const Index &index) {
  auto op = dyn_cast<linalg::GenericOp>(use.getOwner());
  if (!op)
    return getViewSourceIndex(use.getOwner(), index);
  return applyMap(op.getMatchingIndexingMap(&use),
                  LoopNest(op->getOpResult(0)).getLoops(index));
}

/// The uses that lead from `first` to a reduction; empty unless each value on
/// the way has one. Casts, scales and broadcasts over a batch lie on that way.
static SmallVector<OpOperand *> getPathToReduction(OpOperand &first) {
  SmallVector<OpOperand *> path = {&first};
  while (true) {
    Operation *op = path.back()->getOwner();
    if (op->getBlock() != first.get().getParentBlock() ||
        op->getNumResults() != 1)
      return {};
    if (isReduction(op))
      return path;
    if (!op->hasOneUse())
      return {};
    path.push_back(&*op->use_begin());
  }
}

/// The loop, other than `outputLoop`, that `coordinate` is a quotient or a
/// remainder of, as where a weight is quantised in groups.
static Index::iterator findDividedLoop(Index &loops, IndexExpr coordinate,
                                       unsigned outputLoop) {
  while (coordinate.getTerms().size() == 1 &&
         coordinate.getTerms().front().atom->kind != IndexAtom::Variable)
    coordinate = coordinate.getTerms().front().atom->operand;
  return coordinate == loops[outputLoop] ? loops.end()
                                         : llvm::find(loops, coordinate);
}

/// The layout that this use, in a dispatch, wants if it is a contraction's.
static std::optional<PanelLayout> getWantedLayout(OpOperand &use) {
  Value weight = use.get();
  SmallVector<OpOperand *> path = getPathToReduction(use);
  if (path.empty())
    return std::nullopt;
  OpOperand *operand = path.pop_back_val();
  auto op = cast<linalg::GenericOp>(operand->getOwner());
  std::optional<Contraction> contraction = Contraction::match(op);
  if (!contraction)
    return std::nullopt;
  const Contraction::Side &side = contraction->rows.operand == operand
                                      ? contraction->rows
                                      : contraction->columns;
  if (side.operand != operand || side.loops.size() != 1)
    return std::nullopt;

  IndexPool pool;
  Index loops = addVariables(pool, contraction->nest.extents);
  std::optional<Index> index =
      applyMap(op.getMatchingIndexingMap(operand), loops);
  while (index && !path.empty())
    index = getOperandIndex(*path.pop_back_val(), *index);
  if (!index)
    return std::nullopt;

  // Dimensions of one element go first; they change no byte of the layout.
  SmallVector<std::pair<ptrdiff_t, int64_t>> others;
  PanelLayout layout{-1};
  for (auto [dim, coordinate] : llvm::enumerate(*index)) {
    auto loop = llvm::find(loops, coordinate);
    if (loop == loops.end())
      loop = findDividedLoop(loops, coordinate, side.loops.front());
    if (getShape(weight)[dim] == 1)
      others.emplace_back(-1, dim);
    else if (loop == loops.end())
      return std::nullopt;
    else if (loop - loops.begin() == side.loops.front() && layout.outputDim < 0)
      layout.outputDim = dim;
    else
      others.emplace_back(loop - loops.begin(), dim);
  }
  llvm::sort(others);
  llvm::append_range(layout.otherDims, llvm::make_second_range(others));
  layout.hasWords = getElementTypeOrSelf(weight).isInteger(8) &&
                    !others.empty() &&
                    getShape(weight)[others.back().second] % 4 == 0 &&
                    llvm::all_of(llvm::drop_end(others),
                                 [](auto other) { return other.first < 0; });
  return layout.outputDim < 0 ? std::nullopt : std::optional(layout);
}

static std::optional<PanelLayout> getCommonLayout(ArrayRef<LoadOp> loads) {
  std::optional<PanelLayout> common;
  for (LoadOp load : loads) {
    for (OpOperand &use : load->getUses()) {
      BlockArgument weight = getBodyArgument(use);
      if (!weight || weight.use_empty())
        return std::nullopt;
      // Packed codes are read once for each of their planes.
      for (OpOperand &read : weight.getUses()) {
        std::optional<PanelLayout> wanted = getWantedLayout(read);
        if (!wanted || (common && wanted != common))
          return std::nullopt;
        common = wanted;
      }
    }
  }
  return common;
}

static Value createTranspose(RewriterBase &rewriter, Value tensor,
                             ArrayRef<int64_t> permutation) {
  Value empty =
      tensor::EmptyOp::create(rewriter, tensor.getLoc(),
                              applyPermutation(getShape(tensor), permutation),
                              getElementTypeOrSelf(tensor));
  auto transpose = linalg::TransposeOp::create(rewriter, tensor.getLoc(),
                                               tensor, empty, permutation);
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(transpose);
  return linalg::generalizeNamedOp(rewriter, transpose)->getResult(0);
}

static ConstantOp createPanels(RewriterBase &rewriter, ConstantOp weight,
                               const PanelLayout &layout) {
  RankedTensorType type = weight.getTensorType();
  ArrayRef<int64_t> shape = type.getShape();
  // Padding the last panel would make the file larger. With panels of one, a
  // load takes four steps, and a range of outputs is still one run of memory.
  int64_t width =
      std::gcd(shape[layout.outputDim], getPanelWidth(getTarget(weight)));
  if (width < 4)
    width = 1;
  SmallVector<int64_t> splitShape;
  for (auto [dim, group] : llvm::enumerate(layout.getGroups())) {
    int64_t inner = int64_t(dim) == layout.outputDim ? width : 4;
    if (group.size() == 1)
      splitShape.push_back(shape[dim]);
    else
      splitShape.append({shape[dim] / inner, inner});
  }

  Location location = weight.getLoc();
  rewriter.clearInsertionPoint();
  auto panels = ConstantOp::create(
      rewriter, location, (weight.getSymName() + ".panels").str(),
      type.clone(applyPermutation(splitShape, layout.getPermutation())));
  rewriter.createBlock(&panels.getRecipe());
  Value split = tensor::ExpandShapeOp::create(
      rewriter, location, type.clone(splitShape),
      LoadOp::create(rewriter, location, type, weight.getSymName()),
      layout.getGroups());
  YieldOp::create(rewriter, location,
                  createTranspose(rewriter, split, layout.getPermutation()));
  return panels;
}

static void loadPanels(RewriterBase &rewriter, LoadOp load, ConstantOp panels,
                       const PanelLayout &layout) {
  load.setSymbol(panels.getSymName());
  load.getResult().setType(panels.getTensorType());
  for (OpOperand &use : load->getUses()) {
    BlockArgument argument = getBodyArgument(use);
    auto reads = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
    argument.setType(panels.getType());
    rewriter.setInsertionPointToStart(argument.getOwner());
    Value split = createTranspose(
        rewriter, argument, invertPermutationVector(layout.getPermutation()));
    Value whole = tensor::CollapseShapeOp::create(rewriter, argument.getLoc(),
                                                  split, layout.getGroups());
    for (OpOperand *read : reads)
      read->set(whole);
  }
}

namespace {
struct ChooseLayoutsPass
    : snug::impl::ChooseLayoutsPassBase<ChooseLayoutsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (getTarget(module).tiling == Tiling::None)
      return;
    llvm::MapVector<StringRef, SmallVector<LoadOp>> loadsOf;
    for (auto function : module.getOps<func::FuncOp>())
      function.walk([&](LoadOp load) {
        if (isConstantLoad(load))
          loadsOf[load.getSymbol()].push_back(load);
      });

    SymbolTable symbols(module);
    IRRewriter rewriter(module.getContext());
    for (auto &[name, loads] : loadsOf) {
      std::optional<PanelLayout> layout = getCommonLayout(loads);
      if (!layout)
        continue;
      auto weight = symbols.lookup<ConstantOp>(name);
      ConstantOp panels = createPanels(rewriter, weight, *layout);
      symbols.insert(panels, std::next(weight->getIterator()));
      for (LoadOp load : loads)
        loadPanels(rewriter, load, panels, *layout);
    }
  }
};
} // namespace
