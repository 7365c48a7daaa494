//===- HoistConstants.cpp - One symbol for each distinct constant ---------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "snug/Dialect/ConstantBytes.h"
#include "snug/Passes/Constants.h"
#include "llvm/Support/xxhash.h"

namespace snug {
#define GEN_PASS_DEF_HOISTCONSTANTSPASS
#include "snug/Passes/Constants.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static bool haveEqualBytes(ElementsAttr left, ElementsAttr right) {
  if (left == right)
    return true;
  std::vector<char> leftStorage, rightStorage;
  auto bytes = getConstantBytes(left, leftStorage);
  return bytes && bytes == getConstantBytes(right, rightStorage);
}

namespace {
class ConstantPool {
public:
  explicit ConstantPool(ModuleOp module)
      : symbols(module), position(module.getBody()->begin()) {
    for (auto constant : module.getOps<ConstantOp>())
      if (!constant.hasRecipe())
        getBucket(constant.getValueAttr()).push_back(constant);
  }

  ConstantOp getOrCreate(ElementsAttr value, Location location) {
    SmallVector<ConstantOp> &bucket = getBucket(value);
    for (ConstantOp constant : bucket)
      if (haveEqualBytes(constant.getValueAttr(), value))
        return constant;

    auto resource = dyn_cast<DenseResourceElementsAttr>(value);
    OpBuilder builder(value.getContext());
    auto constant = ConstantOp::create(
        builder, location,
        resource ? resource.getRawHandle().getKey() : "constant",
        cast<RankedTensorType>(value.getType()), value);
    symbols.insert(constant, position);
    return bucket.emplace_back(constant);
  }

private:
  SmallVector<ConstantOp> &getBucket(ElementsAttr value) {
    std::vector<char> storage;
    ArrayRef<char> bytes =
        getConstantBytes(value, storage).value_or(ArrayRef<char>());
    return buckets[{value.getType(),
                    llvm::xxh3_64bits(StringRef(bytes.data(), bytes.size()))}];
  }

  SymbolTable symbols;
  Block::iterator position;
  DenseMap<std::pair<Type, uint64_t>, SmallVector<ConstantOp>> buckets;
};

struct HoistConstantsPass
    : snug::impl::HoistConstantsPassBase<HoistConstantsPass> {
  void runOnOperation() override {
    ConstantPool pool(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      // One load of a symbol for each block, so that it takes one binding.
      DenseMap<std::pair<Block *, Operation *>, Value> loads;
      function.walk([&](arith::ConstantOp op) {
        auto value = dyn_cast<ElementsAttr>(op.getValue());
        if (!value || !isa<RankedTensorType>(op.getType()) ||
            isa<SplatElementsAttr>(value) || value.empty() ||
            op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>() != function)
          return;
        ConstantOp constant = pool.getOrCreate(value, op.getLoc());
        Value &load = loads[{op->getBlock(), constant}];
        OpBuilder builder(op);
        if (!load)
          load = LoadOp::create(builder, op.getLoc(), op.getType(),
                                constant.getSymName());
        op.replaceAllUsesWith(load);
        op.erase();
      });
    }
  }
};
} // namespace
