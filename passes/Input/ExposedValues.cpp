//===- ExposedValues.cpp - Expose values, and end a run at one ------------===//

#include "ImportSteps.h"

#include "WrapScalars.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

static LogicalResult expose(Operation *op, Attribute attribute) {
  auto label = cast<StringAttr>(attribute);
  if (op->getNumResults() == 0 ||
      !(isa<TensorType>(op->getResultTypes().front()) ||
        op->getResultTypes().front().isIntOrIndexOrFloat()))
    return emitError(op->getLoc())
           << "cannot expose " << label
           << ": this op has no tensor or number as its first result";
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  ExposeOp::create(builder, op->getLoc(), label,
                   wrapScalar(builder, op->getResult(0)));
  return success();
}

LogicalResult snug::importExposedValues(ModuleOp module) {
  bool isValid = true;
  module.walk([&](Operation *op) {
    if (Attribute attribute = op->removeDiscardableAttr(exposeAttrName))
      isValid &= succeeded(expose(op, attribute));
  });
  return success(isValid);
}

static void cutAfter(ExposeOp last) {
  auto function = cast<func::FuncOp>(last->getParentOp());
  Block &body = function.front();
  while (&body.back() != last)
    body.back().erase();
  auto builder = OpBuilder::atBlockEnd(&body);
  func::ReturnOp::create(builder, last.getLoc(), last.getValue());
  function.removeResAttrsAttr();
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           last.getValue().getType()));
  function.setResultAttr(0, attr::tensorName, last.getLabelAttr());
  if (attr::isUnsigned.isOn(last))
    function.setResultAttr(0, attr::isUnsigned.name, builder.getUnitAttr());
  eraseDeadOps(body);
}

LogicalResult snug::cutAfterExposed(ModuleOp module, StringRef label) {
  SmallVector<ExposeOp> matches;
  SetVector<StringRef> labels;
  module.walk([&](ExposeOp op) {
    labels.insert(op.getLabel());
    auto function = dyn_cast<func::FuncOp>(op->getParentOp());
    // Any other match is an error, which the check of support reports.
    if (op.getLabel() == label && function &&
        function.getBody().hasOneBlock() &&
        (matches.empty() || matches.back()->getParentOp() != function))
      matches.push_back(op);
  });
  if (matches.empty())
    return emitError(UnknownLoc::get(module.getContext()))
           << "cannot end the run at '" << label << "': "
           << (labels.empty() ? "no value is exposed"
                              : "the exposed values are '" +
                                    llvm::join(labels, "', '") + "'");
  llvm::for_each(matches, cutAfter);
  return success();
}
