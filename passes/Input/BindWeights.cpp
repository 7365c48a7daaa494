//===- BindWeights.cpp - Take bytes from safetensors files ----------------===//
// Reads only the files' headers: each resource points into a mapping that the
// context keeps.
//===----------------------------------------------------------------------===//

#include "snug/Dialect/MappedBytes.h"
#include "snug/Passes/Input.h"
#include "snug/TensorIO/Safetensors.h"
#include "snug/TensorIO/Tensors.h"
#include "llvm/Support/ScopedPrinter.h"

namespace snug {
#define GEN_PASS_DEF_BINDWEIGHTSPASS
#include "snug/Passes/Input.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static bool hasElementType(const format::Safetensor &tensor, Type type) {
  std::optional<format::ElementType> held = tensor.getElementType();
  if (type.isIntOrIndex())
    type = IntegerType::get(type.getContext(),
                            type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
  return held && format::getElementName(*held) == llvm::to_string(type);
}

/// The bytes of `tensor` as the value of `op`; null after an error.
static ElementsAttr bind(Operation *op, StringRef kind, RankedTensorType type,
                         const format::Safetensor &tensor) {
  if (!hasElementType(tensor, type.getElementType()) ||
      !llvm::equal(type.getShape(), tensor.shape)) {
    std::vector<uint64_t> shape(type.getShape().begin(), type.getShape().end());
    emitError(op->getLoc())
        << kind << " \"" << tensor.name << "\" is "
        << format::describeShape(shape) << " "
        << llvm::to_string(type.getElementType()) << ", but " << tensor.path
        << " holds it as " << format::describeShape(tensor.shape) << " "
        << tensor.dtype;
    return {};
  }
  registerMapping(op->getContext(), tensor.file);
  return DenseResourceElementsAttr::get(type, tensor.name,
                                        createMappedBlob(tensor.bytes));
}

namespace {
struct BindWeightsPass : snug::impl::BindWeightsPassBase<BindWeightsPass> {
  using Base::Base;

  void runOnOperation() override {
    format::Safetensors weights;
    for (const std::string &path : files) {
      if (Status added = weights.add(path); !added.ok()) {
        emitError(UnknownLoc::get(&getContext()), added.error().message);
        signalPassFailure();
      }
    }

    for (Operation &op : *getOperation().getBody()) {
      if (auto constant = dyn_cast<ConstantOp>(op)) {
        if (constant.getSource() &&
            setValue(constant, "weight", *constant.getSource(), weights))
          constant.removeSourceAttr();
      } else if (auto state = dyn_cast<StateOp>(op)) {
        if (!state.getValue() || llvm::is_contained(replace, "all") ||
            llvm::is_contained(replace, state.getSymName()))
          setValue(state, "state", state.getSymName(), weights);
      }
    }
  }

  bool setValue(auto op, StringRef kind, StringRef name,
                const format::Safetensors &weights) {
    const format::Safetensor *tensor = weights.find(name.str());
    if (!tensor)
      return false;
    ElementsAttr value = bind(op, kind, op.getTensorType(), *tensor);
    if (value)
      op.setValueAttr(value);
    else
      signalPassFailure();
    return static_cast<bool>(value);
  }
};
} // namespace
