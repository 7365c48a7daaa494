//===- ChooseLayouts.cpp - Store weights as tiles read them ---------------===//
// A tile takes a few neighbouring outputs through the whole reduction. With the
// weight stored as panels [outputs / P][reduction][P], it reads one run of
// memory from start to end, four floats to a load. The dispatch gets the
// inverse as views, which cost only index arithmetic, so no schedule knows of
// layouts.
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

/// The outputs that one tile of either tiling covers, or a whole part of them.
constexpr int64_t panelWidth = 32;

namespace {
struct PanelLayout {
  /// The weight's dimension that runs along the outputs.
  int64_t outputDim;
  /// Its other dimensions, in the order of their loops.
  SmallVector<int64_t> otherDims;
  bool operator==(const PanelLayout &) const = default;

  /// Splits `outputDim` into panels.
  SmallVector<ReassociationIndices> getGroups() const {
    SmallVector<ReassociationIndices> groups;
    for (int64_t dim : llvm::seq<int64_t>(otherDims.size() + 1))
      groups.push_back({dim + (dim > outputDim)});
    groups[outputDim].push_back(outputDim + 1);
    return groups;
  }

  /// From the split weight to the panels.
  SmallVector<int64_t> getPermutation() const {
    SmallVector<int64_t> permutation = {outputDim};
    for (int64_t dim : otherDims)
      permutation.push_back(dim + (dim > outputDim));
    permutation.push_back(outputDim + 1);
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

/// The uses that lead from `weight` to a reduction; empty unless each value on
/// the way has one. Casts, scales and broadcasts over a batch lie on that way.
static SmallVector<OpOperand *> getPathToReduction(Value weight) {
  SmallVector<OpOperand *> path;
  for (Value value = weight; value.hasOneUse();) {
    path.push_back(&*value.use_begin());
    Operation *op = path.back()->getOwner();
    if (op->getBlock() != weight.getParentBlock() || op->getNumResults() != 1)
      break;
    if (isReduction(op))
      return path;
    value = op->getResult(0);
  }
  return {};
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

/// The layout that this use of a constant wants, if it is a contraction's.
static std::optional<PanelLayout> getWantedLayout(OpOperand &use) {
  BlockArgument weight = getBodyArgument(use);
  SmallVector<OpOperand *> path =
      weight ? getPathToReduction(weight) : SmallVector<OpOperand *>();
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
  return layout.outputDim < 0 ? std::nullopt : std::optional(layout);
}

static std::optional<PanelLayout> getCommonLayout(ArrayRef<LoadOp> loads) {
  std::optional<PanelLayout> common;
  for (LoadOp load : loads) {
    for (OpOperand &use : load->getUses()) {
      std::optional<PanelLayout> wanted = getWantedLayout(use);
      if (!wanted || (common && wanted != common))
        return std::nullopt;
      common = wanted;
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
  SmallVector<int64_t> shape(type.getShape());
  // Padding the last panel would make the file larger. With panels of one, a
  // load takes four steps, and a range of outputs is still one run of memory.
  int64_t width = std::gcd(shape[layout.outputDim], panelWidth);
  if (width < 4)
    width = 1;
  shape[layout.outputDim] /= width;
  shape.insert(&shape[layout.outputDim] + 1, width);

  Location location = weight.getLoc();
  rewriter.clearInsertionPoint();
  auto panels = ConstantOp::create(
      rewriter, location, (weight.getSymName() + ".panels").str(),
      type.clone(applyPermutation(shape, layout.getPermutation())));
  rewriter.createBlock(&panels.getRecipe());
  Value split = tensor::ExpandShapeOp::create(
      rewriter, location, type.clone(shape),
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
    OpOperand &read = *argument.use_begin();
    argument.setType(panels.getType());
    rewriter.setInsertionPoint(read.getOwner());
    Value split = createTranspose(
        rewriter, argument, invertPermutationVector(layout.getPermutation()));
    read.set(tensor::CollapseShapeOp::create(rewriter, argument.getLoc(), split,
                                             layout.getGroups()));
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
