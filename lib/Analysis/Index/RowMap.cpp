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
  digits[result] =
      llvm::map_to_vector(computeStrides(getShape(result)),
                          [](int64_t stride) { return Digit{1, stride}; });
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

/// What gives `row` from `index`, if that numbers the rows one by one, as the
/// digits of a number do.
static std::optional<SmallVector<RowMap::Digit>>
findDigits(IndexExpr row, const Index &index, ArrayRef<int64_t> shape,
           int64_t rowCount) {
  SmallVector<RowMap::Digit> digits;
  for (int64_t extent : shape)
    digits.push_back({extent, 0});
  for (int64_t stride = 1; stride != rowCount;) {
    const auto *term = llvm::find_if(row.getTerms(), [&](IndexExpr::Term each) {
      return each.factor == stride;
    });
    if (term == row.getTerms().end())
      return std::nullopt;
    const IndexAtom &atom = *term->atom;
    bool isGrouped = atom.kind == IndexAtom::FloorDiv;
    int64_t group = isGrouped ? atom.parameter : 1;
    auto dim = size_t(
        llvm::find(index, isGrouped ? atom.operand : IndexExpr({&atom, 1})) -
        index.begin());
    if (dim == index.size() || shape[dim] % group != 0 ||
        digits[dim].stride != 0)
      return std::nullopt;
    row = row - IndexExpr(*term);
    digits[dim] = {group, stride};
    stride *= shape[dim] / group;
  }
  if (row != 0)
    return std::nullopt;
  return digits;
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
  auto found = findDigits(*row, index, getShape(result), rowCount);
  if (found)
    digits[result] = *found;
  return found.has_value();
}

int64_t RowMap::getColumnCount(Value tensor) const {
  return countElements(tensor) / rowCount;
}

IndexExpr RowMap::getRow(Value tensor, const Index &index) const {
  IndexExpr row;
  for (auto [coordinate, digit] : llvm::zip_equal(index, digits.at(tensor)))
    if (digit.stride != 0)
      row = row + coordinate.floorDiv(digit.group) * digit.stride;
  return row.recombine();
}

Index RowMap::getIndex(Value tensor, const IndexExpr &row,
                       const IndexExpr &column) const {
  ArrayRef<Digit> own = digits.at(tensor);
  Index index = delinearize(column, llvm::map_to_vector(own, [](Digit digit) {
                              return digit.group;
                            }));
  for (auto [coordinate, extent, digit] :
       llvm::zip_equal(index, getShape(tensor), own)) {
    if (digit.stride == 0 || extent == 1)
      continue;
    IndexExpr number = row.floorDiv(digit.stride);
    int64_t count = extent / digit.group;
    if (digit.stride * count != rowCount)
      number = number.mod(count);
    coordinate = number * digit.group + coordinate;
  }
  return index;
}
