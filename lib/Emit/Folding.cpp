//===- Folding.cpp - Say what was folded into a constant ------------------===//

#include "Folding.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/FromConstants.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"

using namespace mlir;
using namespace snug;

/// As a user would call it; empty for an op that is no work by itself.
static StringRef getWorkName(Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    bool transposes =
        llvm::any_of(generic.getDpsInputOperands(), [&](OpOperand *input) {
          AffineMap map = generic.getMatchingIndexingMap(input);
          return map.isPermutation() &&
                 map != generic.getIndexingMapsArray().back() &&
                 generic.getNumReductionLoops() == 0;
        });
    return transposes ? "transpose" : "";
  }
  if (isReshape(op))
    return "reshape";
  if (op->hasTrait<OpTrait::ConstantLike>() ||
      op->hasTrait<OpTrait::IsTerminator>() ||
      isa<LoadOp, tensor::EmptyOp, linalg::IndexOp>(op))
    return "";
  return op->getName().stripDialect();
}

std::string snug::describeFolding(ConstantOp constant,
                                  const SymbolTable &symbols) {
  SetVector<Operation *> involved = findInvolvedConstants(constant, symbols);
  SetVector<StringRef> work;
  SmallVector<std::string> sources;
  StringAttr reason;
  for (Operation *op : llvm::reverse(involved)) {
    auto part = cast<ConstantOp>(op);
    if (!part.hasRecipe())
      sources.push_back(("@" + part.getSymName()).str());
    part.getRecipe().walk([&](Operation *inner) {
      if (StringRef name = getWorkName(inner); !name.empty())
        work.insert(name);
    });
    if (auto unfolded = attr::unfolded.get(op))
      reason = unfolded;
  }

  if (!constant.hasRecipe())
    return reason ? "not folded: " + reason.str()
                  : "nothing to fold: each op on it needs a run-time value";
  std::string text =
      "folded: " + (work.empty() ? "a copy" : llvm::join(work, ", "));
  if (!sources.empty())
    text += " of " + llvm::join(sources, ", ");
  return reason ? text + "; no further: " + reason.str() : text;
}
