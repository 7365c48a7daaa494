//===- RowMap.cpp - Follow a reduction to its consumers -------------------===//

#include "snug/Analysis/Index/RowMap.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/RegionUtils.h"
#include "snug/Analysis/Index/Reductions.h"

using namespace mlir;
using namespace snug;

RowMap::RowMap(linalg::GenericOp reduction) {
  Value result = getUsedResult(reduction);
  rowCount = countElements(result);
  strides[result] = computeStrides(getShape(result));
}

static bool capturesRow(const RowMap &rows, Operation *op) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  return llvm::any_of(captured,
                      [&](Value value) { return rows.contains(value); });
}

std::optional<RowMap> RowMap::ofBody(Block &body,
                                     ArrayRef<linalg::GenericOp> reductions) {
  if (reductions.empty())
    return std::nullopt;
  RowMap rows(reductions.front());
  auto isRow = [&](Value value) { return rows.contains(value); };
  for (Operation &op : body.without_terminator())
    if (llvm::any_of(op.getOperands(), isRow) || capturesRow(rows, &op))
      if (!rows.extend(&op))
        return std::nullopt;
  for (linalg::GenericOp reduction : reductions)
    if (!rows.contains(getUsedResult(reduction)))
      return std::nullopt;
  if (!llvm::all_of(body.getTerminator()->getOperands(), isRow))
    return std::nullopt;
  return rows;
}

std::optional<IndexExpr> RowMap::getGenericRow(OpResult result,
                                               const Index &index,
                                               IndexPool &pool) const {
  LoopNest nest(result);
  if (!nest.isDense || capturesRow(*this, nest.op) ||
      (!nest.serial.empty() && countElements(result) != rowCount))
    return std::nullopt;
  Index loops = nest.getLoops(index);
  for (unsigned loop : nest.serial)
    loops[loop] = pool.addVariable(nest.extents[loop]);

  std::optional<IndexExpr> row;
  for (OpOperand &operand : nest.op->getOpOperands()) {
    if (!contains(operand.get()))
      continue;
    IndexExpr read =
        getRow(operand.get(),
               applyMap(nest.op.getMatchingIndexingMap(&operand), loops));
    if (row && *row != read)
      return std::nullopt;
    row = read;
  }
  return row;
}

/// The strides that give `row` from `index`, if they number the rows one by
/// one, as the digits of a number do.
static std::optional<SmallVector<int64_t>> findStrides(IndexExpr row,
                                                       const Index &index,
                                                       ArrayRef<int64_t> shape,
                                                       int64_t rowCount) {
  SmallVector<int64_t> strides(index.size());
  for (int64_t stride = 1; stride != rowCount;) {
    auto digit = llvm::find_if(index, [&](const IndexExpr &variable) {
      return !variable.isConstant() &&
             llvm::is_contained(row.getTerms(),
                                (variable * stride).getTerms().front());
    });
    if (digit == index.end())
      return std::nullopt;
    row = row - *digit * stride;
    strides[digit - index.begin()] = stride;
    stride *= shape[digit - index.begin()];
  }
  if (row != 0)
    return std::nullopt;
  return strides;
}

bool RowMap::extend(Operation *op) {
  if (!isReshape(op) && !isa<linalg::GenericOp>(op))
    return false;
  OpResult result = getUsedResult(op);
  IndexPool pool;
  Index index = addVariables(pool, getShape(result));
  std::optional<IndexExpr> row =
      isReshape(op) ? getRow(op->getOperand(0), *getViewSourceIndex(op, index))
                    : getGenericRow(result, index, pool);
  if (!row)
    return false;
  auto found = findStrides(*row, index, getShape(result), rowCount);
  if (found)
    strides[result] = *found;
  return found.has_value();
}

int64_t RowMap::getColumnCount(Value tensor) const {
  return countElements(tensor) / rowCount;
}

IndexExpr RowMap::getRow(Value tensor, const Index &index) const {
  return dot(index, strides.at(tensor));
}

Index RowMap::getIndex(Value tensor, const IndexExpr &row,
                       const IndexExpr &column) const {
  ArrayRef<int64_t> shape = getShape(tensor);
  ArrayRef<int64_t> rowStrides = strides.at(tensor);
  SmallVector<int64_t> columnShape;
  for (auto [extent, stride] : llvm::zip_equal(shape, rowStrides))
    columnShape.push_back(stride == 0 ? extent : 1);

  Index index = delinearize(column, columnShape);
  for (auto [dim, extent, stride] : llvm::enumerate(shape, rowStrides)) {
    if (stride == 0 || extent == 1)
      continue;
    index[dim] = row.floorDiv(stride);
    if (stride * extent != rowCount)
      index[dim] = index[dim].mod(extent);
  }
  return index;
}
