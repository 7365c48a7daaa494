//===- Pieces.cpp - The pieces of constants past the limit ----------------===//

#include "Pieces.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

/// Pieces of a multiple of this many rows leave no tile partly filled.
constexpr int64_t tileRows = 128;

template <typename Op, typename... Operands>
static Value createRowSlice(OpBuilder &builder, Location location,
                            int64_t firstRow, ArrayRef<int64_t> shape,
                            Operands... operands) {
  SmallVector<int64_t> offsets(shape.size());
  offsets.front() = firstRow;
  return createSlice<Op>(builder, location, offsets, shape, operands...);
}

static Pieces createPieces(ConstantOp whole, int64_t maxElements,
                           SymbolTable &symbols) {
  RankedTensorType type = whole.getTensorType();
  ArrayRef<int64_t> row = type.getShape();
  while (ShapedType::getNumElements(row) > maxElements)
    row = row.drop_front();
  int64_t rowElements = ShapedType::getNumElements(row);
  Pieces pieces{{type.getNumElements() / rowElements},
                maxElements / rowElements};
  llvm::append_range(pieces.shape, row);
  if (pieces.rowsPerPiece > tileRows)
    pieces.rowsPerPiece -= pieces.rowsPerPiece % tileRows;

  Location location = whole.getLoc();
  Block::iterator position = std::next(whole->getIterator());
  for (int64_t first = 0; first < pieces.shape.front();
       first += pieces.rowsPerPiece) {
    SmallVector<int64_t> shape = pieces.shape;
    shape.front() = std::min(pieces.rowsPerPiece, shape.front() - first);
    OpBuilder builder(whole.getContext());
    std::string name =
        (whole.getSymName() + ".piece" + Twine(pieces.constants.size())).str();
    auto piece = ConstantOp::create(builder, location, name, type.clone(shape));
    symbols.insert(piece, position);
    builder.createBlock(&piece.getRecipe());
    Value rows = createReshape(
        builder, location, createLoad(builder, location, whole), pieces.shape);
    YieldOp::create(builder, location,
                    createRowSlice<tensor::ExtractSliceOp>(builder, location,
                                                           first, shape, rows));
    pieces.constants.push_back(piece);
  }
  return pieces;
}

PieceTable::PieceTable(ModuleOp module, const Target &target) {
  // A binding ends on a whole vector, and an allocation on the alignment.
  uint64_t maxBytes =
      std::max<uint64_t>(llvm::alignDown(std::min(target.maxBindingBytes,
                                                  target.maxAllocationBytes),
                                         target.alignmentBytes),
                         target.alignmentBytes);
  SymbolTable symbols(module);
  for (auto constant : llvm::to_vector(module.getOps<ConstantOp>())) {
    RankedTensorType type = constant.getTensorType();
    if (type.getElementType().isIntOrIndexOrFloat() &&
        getSizeBytes(type) > maxBytes)
      pieces[constant.getSymNameAttr()] = createPieces(
          constant, maxBytes / getElementBytes(type.getElementType()), symbols);
  }
}

const Pieces *PieceTable::find(Operation *op) const {
  if (!isConstantLoad(op))
    return nullptr;
  auto found = pieces.find(cast<LoadOp>(op).getSymbolAttr().getAttr());
  return found == pieces.end() ? nullptr : &found->second;
}

Value PieceTable::createWindow(OpBuilder &builder, Value load,
                               ElementRange range) const {
  const Pieces &parts = *find(load.getDefiningOp());
  Location location = load.getLoc();
  Value rows = tensor::EmptyOp::create(builder, location, parts.shape,
                                       getElementTypeOrSelf(load));
  for (int64_t number = parts.getPiece(range.first);
       number <= parts.getPiece(range.last); ++number) {
    Value piece = createLoad(builder, location, parts.constants[number]);
    rows = createRowSlice<tensor::InsertSliceOp>(builder, location,
                                                 number * parts.rowsPerPiece,
                                                 getShape(piece), piece, rows);
  }
  return createReshape(builder, location, rows, getShape(load));
}

//===----------------------------------------------------------------------===//
// Gathers
//===----------------------------------------------------------------------===//

/// What `gather` gives in each iteration of `op`: the element of piece `number`
/// if the row lies there or later, and else that of `earlier`.
static Value gatherFromPiece(linalg::GenericOp op, tensor::ExtractOp gather,
                             const Pieces &pieces, int64_t number,
                             Value earlier) {
  OpBuilder builder(op);
  Value piece = createLoad(builder, gather.getLoc(), pieces.constants[number]);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.resize(op.getNumDpsInputs());
  maps.push_back(builder.getMultiDimIdentityMap(op.getNumLoops()));
  auto buildBody = [&](OpBuilder &inner, Location location,
                       ValueRange arguments) {
    IRMapping mapping;
    mapping.map(op.getRegionInputArgs(), arguments);
    for (Operation &scalarOp : *op.getBody()) {
      if (&scalarOp == gather)
        break;
      inner.clone(scalarOp, mapping);
    }
    SmallVector<Value> indices;
    for (Value index : gather.getIndices())
      indices.push_back(mapping.lookupOrDefault(index));

    ImplicitLocOpBuilder body(location, inner);
    size_t outerRank = indices.size() - (pieces.shape.size() - 1);
    Value row =
        createRowNumber(body, ArrayRef(indices).take_front(outerRank),
                        getShape(gather.getTensor()).take_front(outerRank));
    Value first =
        arith::ConstantIndexOp::create(body, number * pieces.rowsPerPiece);
    indices.erase(indices.begin() + 1, indices.begin() + outerRank);
    indices.front() = arith::SubIOp::create(body, row, first);
    Value element = tensor::ExtractOp::create(body, piece, indices);
    if (number > 0)
      element = arith::SelectOp::create(
          body,
          arith::CmpIOp::create(body, arith::CmpIPredicate::sge, row, first),
          element, arguments.back());
    linalg::YieldOp::create(body, element);
  };
  auto gathered = linalg::GenericOp::create(
      builder, gather.getLoc(), earlier.getType(), op.getInputs(), earlier,
      maps,
      SmallVector<utils::IteratorType>(op.getNumLoops(),
                                       utils::IteratorType::parallel),
      buildBody);
  eraseDeadOps(*gathered.getBody());
  return gathered.getResult(0);
}

static bool dependsOnOutput(linalg::GenericOp op, Value value) {
  Subgraph subgraph(
      value, [&](Value used) { return used.getParentBlock() != op.getBody(); });
  return llvm::any_of(op.getRegionOutputArgs(), [&](Value output) {
    return llvm::is_contained(subgraph.inputs, output);
  });
}

void snug::separateGathers(linalg::GenericOp op, const PieceTable &table) {
  SmallVector<tensor::ExtractOp> gathers(
      op.getBody()->getOps<tensor::ExtractOp>());
  for (tensor::ExtractOp gather : gathers) {
    const Pieces *pieces = table.find(gather.getTensor().getDefiningOp());
    if (!pieces || dependsOnOutput(op, gather))
      continue;
    OpBuilder builder(op);
    Value gathered = tensor::EmptyOp::create(
        builder, gather.getLoc(), op.getStaticLoopRanges(), gather.getType());
    for (size_t number = 0; number < pieces->constants.size(); ++number)
      gathered = gatherFromPiece(op, gather, *pieces, number, gathered);

    gather.replaceAllUsesWith(appendInput(
        op, gathered, builder.getMultiDimIdentityMap(op.getNumLoops())));
    eraseDeadOps(*op.getBody());
  }
}
