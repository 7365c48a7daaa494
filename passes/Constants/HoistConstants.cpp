//===- HoistConstants.cpp - One symbol for each distinct constant ---------===//
// Constants are equal by their bytes, whatever their names. They are grouped by
// a hash and then compared, and their pages are released as they are read.
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "snug/Dialect/ConstantBytes.h"
#include "snug/Passes/Constants.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_HOISTCONSTANTSPASS
#include "snug/Passes/Constants.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

namespace {
class ConstantPool {
public:
  explicit ConstantPool(ModuleOp module)
      : symbols(module), position(module.getBody()->begin()) {
    for (auto constant : module.getOps<ConstantOp>()) {
      if (!constant.getValue())
        continue;
      ConstantOp &first = find(constant.getValueAttr());
      if (!first)
        first = constant;
      firstEqual[constant.getSymNameAttr()] = first;
    }
  }

  /// The symbol that stands for what `op` gives; null if `op` is to stay.
  ConstantOp getSymbol(Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      return load.getIsState() ? nullptr
                               : getFirstEqual(load.getSymbolAttr().getAttr());
    auto constant = dyn_cast<arith::ConstantOp>(op);
    auto value =
        constant ? dyn_cast<ElementsAttr>(constant.getValue()) : nullptr;
    if (!value || !isa<RankedTensorType>(value.getType()) ||
        isa<SplatElementsAttr>(value) || value.empty())
      return nullptr;
    ConstantOp &symbol = find(value);
    if (!symbol) {
      auto resource = dyn_cast<DenseResourceElementsAttr>(value);
      OpBuilder builder(value.getContext());
      symbol = ConstantOp::create(
          builder, op->getLoc(),
          resource ? resource.getRawHandle().getKey() : "constant",
          cast<RankedTensorType>(value.getType()), value);
      symbols.insert(symbol, position);
    }
    return symbol;
  }

private:
  ConstantOp getFirstEqual(StringAttr name) const {
    return firstEqual.lookup_or(name, symbols.lookup<ConstantOp>(name));
  }

  /// Where the constant with these bytes is kept; null there if none is yet.
  ConstantOp &find(ElementsAttr value) {
    auto [known, isNew] = hashes.try_emplace(value);
    if (isNew)
      known->second = hashConstant(value);
    SmallVector<ConstantOp> &bucket = buckets[{value.getType(), known->second}];
    for (ConstantOp &constant : bucket)
      if (haveEqualBytes(constant.getValueAttr(), value))
        return constant;
    return bucket.emplace_back();
  }

  SymbolTable symbols;
  Block::iterator position;
  DenseMap<Attribute, uint64_t> hashes;
  DenseMap<std::pair<Type, uint64_t>, SmallVector<ConstantOp>> buckets;
  DenseMap<StringAttr, ConstantOp> firstEqual;
};

struct HoistConstantsPass
    : snug::impl::HoistConstantsPassBase<HoistConstantsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    ConstantPool pool(module);
    for (auto function : module.getOps<func::FuncOp>())
      hoist(function, pool);
    for (auto constant : module.getOps<ConstantOp>())
      constant.walk([&](LoadOp load) {
        load.setSymbol(pool.getSymbol(load).getSymName());
      });
    eraseUnusedSymbols(module);
  }

  static void hoist(func::FuncOp function, ConstantPool &pool) {
    // One load of a symbol for each block, so that it takes one binding.
    DenseMap<std::pair<Block *, Operation *>, Value> loads;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<DispatchOp>(op))
        return WalkResult::skip();
      ConstantOp constant = pool.getSymbol(op);
      if (!constant || !isa<TensorType>(op->getResult(0).getType()))
        return WalkResult::advance();
      Value &load = loads[{op->getBlock(), constant}];
      OpBuilder builder(op);
      if (!load)
        load = createLoad(builder, op->getLoc(), constant);
      op->getResult(0).replaceAllUsesWith(load);
      op->erase();
      return WalkResult::skip();
    });
  }
};

} // namespace
