//===- PackConstantCodes.cpp - Store constant codes packed ----------------===//
// However a model stores its codes, the ops that bring them to a byte each
// become a recipe, which goes on to pack them. Equal codes share that recipe,
// in all entry points.
//===----------------------------------------------------------------------===//

#include "snug/Transforms/Quantized.h"

#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/FromConstants.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Graph/WeightReaders.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Transforms/Rewrites.h"
#include "llvm/ADT/SetOperations.h"

#include <unordered_map>

using namespace mlir;
using namespace snug;

/// A product's input and result, and the codes, scales and zero points.
constexpr uint32_t bindingsWithZeros = 5;

static Subgraph traceToConstants(Value value) {
  return {value, [](Value used) {
            Operation *op = used.getDefiningOp();
            return !isConstantLoad(op) && (!op || hasStoredResults(op));
          }};
}

static bool startsAtConstants(const Subgraph &subgraph) {
  return subgraph.inputs.empty() &&
         llvm::any_of(subgraph.ops, llvm::IsaPred<LoadOp>);
}

/// A constant in no module, for a `subgraph` that starts at constants.
static OwningOpRef<ConstantOp> createRecipe(const Subgraph &subgraph,
                                            StringRef suffix) {
  const auto *source = llvm::find_if(subgraph.ops, llvm::IsaPred<LoadOp>);
  Value result = subgraph.result;
  ImplicitLocOpBuilder builder(result.getLoc(), result.getContext());
  auto constant = ConstantOp::create(
      builder, (cast<LoadOp>(*source).getSymbol() + suffix).str(),
      cast<RankedTensorType>(result.getType()));
  builder.createBlock(&constant.getRecipe());
  YieldOp::create(builder, subgraph.clone(builder, {}));
  return constant;
}

/// Stores each scale beside its zero point, both in f32, to save a binding.
static void shareParameterBindings(ModuleOp module,
                                   ArrayRef<DequantizeOp> ops) {
  SymbolTable symbols(module);
  std::unordered_map<size_t, SmallVector<ConstantOp, 1>> byHash;
  for (DequantizeOp op : ops) {
    if (!op.getZeros() ||
        !startsAtConstants(traceToConstants(op.getScales())) ||
        !startsAtConstants(traceToConstants(op.getZeros())))
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    OwningOpRef<ConstantOp> fresh =
        createRecipe(traceToConstants(pairParameters(builder, op)), ".pairs");
    SmallVector<ConstantOp, 1> &alike = byHash[hashRegion(fresh->getRecipe())];
    ConstantOp *known = llvm::find_if(alike, [&](ConstantOp earlier) {
      return areEqual(earlier.getRecipe(), fresh->getRecipe());
    });
    if (known == alike.end()) {
      known = &alike.emplace_back(fresh.release());
      symbols.insert(*known,
                     op->getParentOfType<func::FuncOp>()->getIterator());
    }
    Value pairs = createLoad(builder, op.getLoc(), *known);
    unsigned axis = op.getType().getRank();
    auto take = [&](int64_t place) {
      return createReshape(builder, op.getLoc(),
                           sliceAxis(builder, pairs, axis, place, 1),
                           getShape(pairs).drop_back());
    };
    op.getScalesMutable().assign(take(0));
    op.getZerosMutable().assign(take(1));
  }
  eraseDeadOps(getBodies(module));
}

namespace {
/// Equal codes or zero points that are made from constants alone.
struct ConstantCodes {
  /// Its recipe gives a byte for each. It is in no module yet.
  OwningOpRef<ConstantOp> constant;
  unsigned bits;
  SmallVector<OpOperand *> uses = {};
  /// The ops that make them, in all entry points.
  DenseSet<Operation *> ops = {};
};

class CodePacker {
public:
  explicit CodePacker(ModuleOp module) : module(module), symbols(module) {
    for (auto function : module.getOps<func::FuncOp>())
      function.walk(
          [&](LoadOp load) { loadsOf[load.getSymbolAttr()].push_back(load); });
  }

  void add(OpOperand &use) {
    unsigned bits = cast<DequantizeOp>(use.getOwner()).getBits();
    if (bits == 8 || !getElementTypeOrSelf(use.get()).isInteger() ||
        countElements(use.get()) < 2)
      return;
    Subgraph subgraph = traceToConstants(use.get());
    if (!startsAtConstants(subgraph))
      return;
    ConstantCodes &codes = findOrAdd(createRecipe(subgraph, ".packed"), bits);
    codes.uses.push_back(&use);
    codes.ops.insert_range(subgraph.ops);
  }

  /// Gives each use that it has packed the unpacked value.
  DenseMap<OpOperand *, Value> packAll() {
    std::vector<SmallVector<Value>> weights;
    weights.reserve(all.size());
    for (const ConstantCodes &codes : all)
      weights.push_back(llvm::map_to_vector(codes.uses, [](OpOperand *use) {
        return Value(use->getOwner()->getResult(0));
      }));
    DenseMap<OpOperand *, Value> unpacked;
    for (auto [codes, readers] :
         llvm::zip_equal(all, findWeightReaders(module, weights)))
      if (!isNeededElsewhere(codes))
        pack(codes, readers.channelDims, unpacked);
    return unpacked;
  }

private:
  ConstantCodes &findOrAdd(OwningOpRef<ConstantOp> constant, unsigned bits) {
    SmallVector<size_t, 1> &alike = byHash[hashRegion(constant->getRecipe())];
    for (size_t known : alike)
      if (all[known].bits == bits &&
          areEqual(all[known].constant->getRecipe(), constant->getRecipe()))
        return all[known];
    alike.push_back(all.size());
    return all.emplace_back(ConstantCodes{std::move(constant), bits});
  }

  /// Whether its sources would stay, so that packing would add a second copy.
  bool isNeededElsewhere(const ConstantCodes &codes) const {
    auto isElsewhere = [&](OpOperand &use) {
      Operation *user =
          use.get().getParentBlock()->findAncestorOpInBlock(*use.getOwner());
      return !codes.ops.contains(user) && !llvm::is_contained(codes.uses, &use);
    };
    return llvm::any_of(codes.ops, [&](Operation *op) {
      if (auto load = dyn_cast<LoadOp>(op))
        return llvm::any_of(loadsOf.at(load.getSymbolAttr()), [&](LoadOp same) {
          return llvm::any_of(same->getUses(), isElsewhere);
        });
      return llvm::any_of(op->getUses(), isElsewhere) &&
             llvm::any_of(
                 Subgraph(getUsedResult(op), [](Value) { return false; }).ops,
                 llvm::IsaPred<LoadOp>);
    });
  }

  /// Along the longest dimension within a channel, so that a sum or a row of a
  /// table takes whole bytes.
  static CodePlanes chooseLayout(ArrayRef<int64_t> shape, unsigned bits,
                                 ArrayRef<unsigned> channelDims) {
    auto rank = [&](unsigned dim) {
      return std::tuple(shape[dim] > 1, !llvm::is_contained(channelDims, dim),
                        shape[dim], dim);
    };
    unsigned axis = 0;
    for (unsigned dim = 1; dim < shape.size(); ++dim)
      axis = rank(dim) > rank(axis) ? dim : axis;
    return {bits, axis, shape[axis]};
  }

  void pack(ConstantCodes &codes, ArrayRef<unsigned> channelDims,
            DenseMap<OpOperand *, Value> &unpacked) {
    CodePlanes layout = chooseLayout(codes.constant->getTensorType().getShape(),
                                     codes.bits, channelDims);
    if (layout.countBytes() >= layout.length)
      return;
    ConstantOp constant = codes.constant.release();
    Operation *yield = constant.getRecipe().front().getTerminator();
    ImplicitLocOpBuilder builder(constant.getLoc(), yield);
    yield->setOperand(0, layout.pack(builder, yield->getOperand(0)));
    constant.setType(cast<RankedTensorType>(yield->getOperand(0).getType()));
    symbols.insert(constant, codes.uses.front()
                                 ->getOwner()
                                 ->getParentOfType<func::FuncOp>()
                                 ->getIterator());
    for (OpOperand *use : codes.uses) {
      auto op = cast<DequantizeOp>(use->getOwner());
      builder.setInsertionPoint(op);
      builder.setLoc(op.getLoc());
      unpacked[use] =
          layout.unpack(builder, createLoad(builder, op.getLoc(), constant),
                        op.getIsUnsigned());
    }
  }

  ModuleOp module;
  SymbolTable symbols;
  DenseMap<Attribute, SmallVector<LoadOp>> loadsOf;
  std::vector<ConstantCodes> all;
  std::unordered_map<size_t, SmallVector<size_t, 1>> byHash;
};
} // namespace

void snug::moveGathersToTables(Block &body) {
  DenseSet<Value> fromConstants, tables;
  addValuesFromConstants(body, fromConstants);
  for (Operation &op : body)
    if (llvm::set_is_subset(op.getResults(), fromConstants) &&
        (attr::widens.isOn(&op) ||
         llvm::any_of(getUsedValues(&op),
                      [&](Value used) { return tables.contains(used); })))
      tables.insert_range(op.getResults());
  auto move = [&](tensor::ExtractOp gather) {
    return fromConstants.contains(gather.getTensor()) && moveGather(gather);
  };
  for (auto op : body.getOps<linalg::GenericOp>()) {
    auto listGathers = [&] {
      return llvm::to_vector(op.getBody()->getOps<tensor::ExtractOp>());
    };
    if (llvm::any_of(listGathers(), [&](tensor::ExtractOp gather) {
          return tables.contains(gather.getTensor());
        }))
      while (llvm::any_of(listGathers(), move))
        ;
  }
}

void snug::packCodes(ModuleOp module) {
  auto findOps = [&] {
    SmallVector<DequantizeOp> ops;
    for (auto function : module.getOps<func::FuncOp>())
      function.walk([&](DequantizeOp op) { ops.push_back(op); });
    return ops;
  };
  SmallVector<DequantizeOp> ops = findOps();
  if (ops.empty())
    return;
  module.getContext()
      ->loadDialect<arith::ArithDialect, linalg::LinalgDialect,
                    tensor::TensorDialect>();
  if (getTarget(module).maxBindings < bindingsWithZeros) {
    shareParameterBindings(module, ops);
    // Dead ones are gone.
    ops = findOps();
  }
  CodePacker packer(module);
  for (DequantizeOp op : ops)
    for (OpOperand &operand : op->getOpOperands())
      packer.add(operand);
  DenseMap<OpOperand *, Value> unpacked = packer.packAll();
  auto get = [&](OpOperand &use) {
    return unpacked.lookup_or(&use, use.get());
  };
  for (DequantizeOp op : ops)
    expandDequantize(op, get(op.getCodesMutable()),
                     op.getZeros() ? get(op.getZerosMutable()[0]) : Value());
  SmallVector<Block *> bodies = getBodies(module);
  for (Block *body : llvm::reverse(bodies)) {
    moveGathersToTables(*body);
    eraseDeadOps(*body);
  }
  eraseUnusedSymbols(module);
}
