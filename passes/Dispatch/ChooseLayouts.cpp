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
#include "snug/Analysis/Reductions.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Passes/Rewrites.h"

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

/// The layout that this use of a constant wants, if it is a contraction's.
static std::optional<PanelLayout> getWantedLayout(OpOperand &use) {
  BlockArgument weight = getBodyArgument(use);
  if (!weight || !weight.hasOneUse())
    return std::nullopt;
  OpOperand *operand = &*weight.use_begin();
  auto op = dyn_cast<linalg::GenericOp>(operand->getOwner());
  std::optional<Contraction> contraction =
      op ? Contraction::match(op) : std::nullopt;
  if (!contraction)
    return std::nullopt;
  const Contraction::Side &side = contraction->rows.operand == operand
                                      ? contraction->rows
                                      : contraction->columns;
  AffineMap map = op.getMatchingIndexingMap(operand);
  if (side.operand != operand || side.loops.size() != 1 ||
      !map.isProjectedPermutation())
    return std::nullopt;

  PanelLayout layout;
  for (int64_t dim : llvm::seq<int64_t>(map.getNumResults())) {
    if (map.getDimPosition(dim) == side.loops.front())
      layout.outputDim = dim;
    else
      layout.otherDims.push_back(dim);
  }
  llvm::sort(layout.otherDims, [&](int64_t a, int64_t b) {
    return map.getDimPosition(a) < map.getDimPosition(b);
  });
  return layout;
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
  // Padding the last panel would make the file larger.
  int64_t width = std::gcd(shape[layout.outputDim], panelWidth);
  if (width < 4)
    width = shape[layout.outputDim];
  shape[layout.outputDim] /= width;
  shape.insert(&shape[layout.outputDim] + 1, width);

  Location location = weight.getLoc();
  rewriter.clearInsertionPoint();
  auto panels = ConstantOp::create(
      rewriter, location, (weight.getSymName() + ".panels").str(),
      type.clone(applyPermutation(shape, layout.getPermutation())),
      ElementsAttr());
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
      function.walk(
          [&](LoadOp load) { loadsOf[load.getSymbol()].push_back(load); });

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
