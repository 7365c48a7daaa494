//===- MarkArguments.cpp - Turn options into attributes -------------------===//

#include "MarkArguments.h"

#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

static LogicalResult markState(func::FuncOp function, const TiedState &state) {
  auto name = StringAttr::get(function.getContext(), state.name);
  for (Attribute held : {function.getArgAttr(state.argument, stateAttrName),
                         function.getResultAttr(state.result, stateAttrName)})
    if (held && held != name)
      return emitError(function.getLoc(), "state ")
             << name << " cannot be argument " << state.argument
             << " and result " << state.result << " of @"
             << function.getSymName() << ": one of them is state " << held;
  function.setArgAttr(state.argument, stateAttrName, name);
  function.setResultAttr(state.result, stateAttrName, name);
  return success();
}

LogicalResult snug::markArguments(ModuleOp module,
                                  const CompileOptions &options) {
  auto entries = llvm::make_filter_range(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return function.isPublic(); });
  bool isValid = true;
  for (const TiedState &state : options.states) {
    bool isUsed = false;
    for (func::FuncOp function : entries) {
      if (state.argument >= function.getNumArguments() ||
          state.result >= function.getNumResults())
        continue;
      isUsed = true;
      isValid &= succeeded(markState(function, state));
    }
    if (!isUsed)
      emitError(UnknownLoc::get(module.getContext()), "state \"")
          << state.name << "\": no entry point has both an argument "
          << state.argument << " and a result " << state.result
          << "; positions count from 0";
    isValid &= isUsed;
  }

  if (options.donateInputs)
    for (func::FuncOp function : entries)
      for (unsigned index = 0; index < function.getNumArguments(); ++index)
        if (!function.getArgAttr(index, weightAttrName) &&
            !function.getArgAttr(index, stateAttrName))
          function.setArgAttr(index, donateAttrName,
                              UnitAttr::get(module.getContext()));
  return success(isValid);
}
