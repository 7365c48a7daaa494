//===- OpHelpers.h - What the ops' methods share ----------------*- C++ -*-===//

#ifndef SNUG_DIALECTS_SNUG_OPHELPERS_H
#define SNUG_DIALECTS_SNUG_OPHELPERS_H

#include "snug/Dialect/Snug.h"

namespace snug {

using EffectList = llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance>;

inline mlir::RankedTensorType asTensorType(mlir::Type type) {
  auto shaped = llvm::cast<mlir::ShapedType>(type);
  return mlir::RankedTensorType::get(shaped.getShape(),
                                     shaped.getElementType());
}

inline YieldOp getYield(mlir::Region &region) {
  mlir::Block &block = region.front();
  return block.empty() ? nullptr : llvm::dyn_cast<YieldOp>(block.back());
}

} // namespace snug

#endif // SNUG_DIALECTS_SNUG_OPHELPERS_H
