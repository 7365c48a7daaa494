//===- DynamicShapes.cpp - Where shapes are left open ---------------------===//

#include "DynamicShapes.h"

#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

bool snug::isDynamic(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped && !shaped.hasStaticShape();
}

bool snug::hasDynamicShapes(func::FuncOp function) {
  return llvm::any_of(function.getArgumentTypes(), isDynamic) ||
         function
             .walk([](Operation *op) {
               return llvm::any_of(op->getResultTypes(), isDynamic)
                          ? WalkResult::interrupt()
                          : WalkResult::advance();
             })
             .wasInterrupted();
}

bool snug::isGivenByCaller(func::FuncOp function, unsigned argument) {
  return !function.getArgAttr(argument, weightAttrName) &&
         !function.getArgAttr(argument, stateAttrName);
}
