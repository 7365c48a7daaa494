//===- CompressState.cpp - Hold large float state narrower ----------------===//
// A stored value is followed back through the insertions and scatters that made
// it. Each is then done on the narrow form, and encodes only what it writes.
// The rest of the state is never rounded again.
//===----------------------------------------------------------------------===//

#include "StateEncoding.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Matchers.h"
#include "snug/Analysis/Entry/EntryTable.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/ConstantBytes.h"
#include "snug/Dialect/MappedBytes.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/StateCodec.h"
#include "snug/Passes/Compression.h"
#include "snug/Passes/Constants.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_COMPRESSSTATEPASS
#include "snug/Passes/Constants.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// Smaller state saves little, and is often a counter or a running sum.
constexpr int64_t minStateElements = 1024;
/// Below the first, scales take too much; above the second, outliers do.
constexpr int64_t minStateGroup = 8, maxStateGroup = 128;

/// The tensor that `op`, which may be null, changes in place or reshapes.
static Value getUpdated(Operation *op) {
  if (auto insert = dyn_cast_if_present<tensor::InsertSliceOp>(op))
    return insert.getDest();
  if (auto scatter = dyn_cast_if_present<ScatterOp>(op))
    return scatter.getDestination();
  return isReshape(op) ? op->getOperand(0) : Value();
}

/// Whether all elements of each row of `tensor` are known to be equal.
static bool hasUniformRows(Value tensor) {
  if (getShape(tensor).back() == 1)
    return true;
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!op || op.getNumResults() != 1 || op.hasIndexSemantics() ||
      !op.getIndexingMapsArray().back().isIdentity() ||
      op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)))
    return false;
  return llvm::all_of(op.getDpsInputOperands(), [&](OpOperand *input) {
    AffineMap map = op.getMatchingIndexingMap(input);
    return !map.isFunctionOfDim(op.getNumLoops() - 1) ||
           (map.isIdentity() && hasUniformRows(input->get()));
  });
}

/// Whether an update or a reshape leaves the last dimension whole.
static bool keepsRows(Operation *op) {
  ArrayRef<int64_t> shape = getShape(op->getResult(0));
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return scatter.getAxis() + 1 != shape.size() &&
           hasUniformRows(scatter.getIndices());
  ArrayRef<int64_t> source = getShape(op->getOperand(0));
  auto insert = dyn_cast<tensor::InsertSliceOp>(op);
  return !source.empty() && source.back() == shape.back() &&
         (!insert || (insert.getStaticSizes().back() == shape.back() &&
                      insert.getStaticStrides().back() == 1));
}

/// Has readers repeat the last few elementwise ops that make `tensor`.
static void computeInLoads(Value tensor) {
  constexpr size_t maxRepeatedOps = 8;
  SetVector<Value> found;
  found.insert(tensor);
  for (size_t next = 0; next < std::min(found.size(), maxRepeatedOps); ++next) {
    auto op = found[next].getDefiningOp<linalg::GenericOp>();
    if (!op || op.getNumResults() != 1 || isReduction(op))
      continue;
    attr::widens.mark(op);
    for (Value input : op.getInputs())
      if (isa<TensorType>(input.getType()) &&
          countElements(input) == countElements(tensor))
        found.insert(input);
  }
}

static bool reachesControlFlow(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
    return isControlFlow(user) || (getUpdated(user) == tensor &&
                                   reachesControlFlow(user->getResult(0)));
  });
}

namespace {
class StateCompressor {
public:
  StateCompressor(StateOp state, ArrayRef<Operation *> accesses)
      : state(state), accesses(accesses), type(state.getTensorType()) {
    encoding.convertsByBits = getTarget(state).tiling != Tiling::Cpu;
    for (Operation *store :
         llvm::make_filter_range(accesses, llvm::IsaPred<StoreOp>)) {
      Value origin = store->getOperand(0);
      SmallVector<Operation *> chain;
      for (; getUpdated(origin.getDefiningOp());
           origin = getUpdated(chain.back()))
        chain.push_back(origin.getDefiningOp());
      // Otherwise the state only gets a copy of a value, which stays exact.
      if (!comesFromState(origin))
        continue;
      llvm::append_range(updates, chain);
      origins.push_back(origin);
      followed.insert(store);
    }
  }

  /// Says why the state is not held as was asked, if it is not.
  std::string run(bool wantsCodes) {
    if (StringRef obstacle = findObstacle(); !obstacle.empty())
      return obstacle.str();
    std::string reason = wantsCodes ? chooseGroups().str() : "";
    if (encoding.groupSize == 0 && !type.getElementType().isF32())
      return wantsCodes ? reason : "it would be no smaller";
    if (Status encoded = encodeInitialValue(); !encoded.ok())
      return encoded.error().message;
    state.setType(encoding.getStoredType(type));
    attr::encodes.set(state, TypeAttr::get(type));
    rewriteAccesses();
    return reason.empty() ? "" : reason + ", so it is f16";
  }

private:
  bool comesFromState(Value value) const {
    return llvm::any_of(
        Subgraph(value, [](Value) { return false; }).ops,
        [&](Operation *op) { return llvm::is_contained(accesses, op); });
  }

  StringRef findObstacle() const {
    if (type.getElementType().isF64())
      return "it is f64";
    if (llvm::any_of(origins,
                     [](Value origin) {
                       return origin.getDefiningOp() &&
                              isControlFlow(origin.getDefiningOp());
                     }) ||
        llvm::any_of(accesses, [](Operation *access) {
          return isa<LoadOp>(access) &&
                 reachesControlFlow(access->getResult(0));
        }))
      return "a loop or a branch needs it whole";
    if (llvm::any_of(updates, [](Operation *update) {
          return isa<ScatterOp>(update) && !update->getRegion(0).empty();
        }))
      return "a scatter accumulates into it";
    return "";
  }

  StringRef chooseGroups() {
    int64_t length = type.getShape().back();
    if (!llvm::all_of(updates, keepsRows))
      return "it is not updated in whole rows";
    for (int64_t size = maxStateGroup; size >= minStateGroup; size -= 4) {
      if (length % size == 0) {
        encoding.groupSize = size;
        return "";
      }
    }
    return "its rows do not divide into groups of whole words";
  }

  Status encodeInitialValue() {
    ElementsAttr value = state.getValueAttr();
    if (!value)
      return {};
    if (matchPattern(value, m_PosZeroFloat())) {
      state.removeValueAttr();
      return {};
    }
    std::vector<char> storage;
    std::optional<ArrayRef<char>> bytes = getConstantBytes(value, storage);
    if (!bytes)
      return Error{"it has no data"};
    RankedTensorType stored = encoding.getStoredType(type);
    bool isZero = llvm::all_of(*bytes, [](char byte) { return byte == 0; });
    Result<std::vector<std::byte>> encoded = std::vector<std::byte>();
    if (!isZero)
      encoded =
          format::StateCodec::find(describeTensor(type), describeTensor(stored))
              ->encode(std::as_bytes(std::span(bytes->data(), bytes->size())));
    releasePages(state.getContext(), *bytes);
    if (!encoded.ok())
      return encoded.error();
    if (isZero)
      state.removeValueAttr();
    else
      state.setValueAttr(DenseResourceElementsAttr::get(
          stored, state.getSymName(),
          HeapAsmResourceBlob::allocateAndCopyWithAlign(
              {reinterpret_cast<const char *>(encoded->data()),
               encoded->size()},
              alignof(uint64_t))));
    return {};
  }

  void rewriteAccesses() {
    for (Operation *load :
         llvm::make_filter_range(accesses, llvm::IsaPred<LoadOp>)) {
      ImplicitLocOpBuilder builder(load->getLoc(), load);
      Value stored = builder.clone(*load)->getResult(0);
      stored.setType(state.getType());
      readFrom(builder, load->getResult(0), stored);
    }
    for (Operation *store :
         llvm::make_filter_range(accesses, llvm::IsaPred<StoreOp>)) {
      ImplicitLocOpBuilder builder(store->getLoc(), store);
      Value next = store->getOperand(0);
      store->setOperand(0, followed.contains(store)
                               ? getStored(next)
                               : encoding.encode(builder, next));
    }
    for (Operation *access : accesses)
      if (isa<LoadOp>(access))
        access->erase();
  }

  /// Makes the users of `tensor` widen `stored`.
  void readFrom(ImplicitLocOpBuilder &builder, Value tensor, Value stored) {
    Value decoded = encoding.decode(builder, stored, tensor.getType());
    tensor.replaceAllUsesWith(decoded);
    storedForms[decoded] = stored;
  }

  /// Later readers see an update in the state, and so need no wide copy.
  Value getStored(Value tensor) {
    SmallVector<Operation *> chain;
    for (; !storedForms.contains(tensor) && getUpdated(tensor.getDefiningOp());
         tensor = getUpdated(chain.back()))
      chain.push_back(tensor.getDefiningOp());
    ImplicitLocOpBuilder builder(tensor.getLoc(), tensor.getContext());
    builder.setInsertionPointAfterValue(tensor);
    Value stored = storedForms.lookup(tensor);
    if (!stored)
      stored = encodeWhole(builder, tensor);
    for (Operation *update : llvm::reverse(chain)) {
      builder.setInsertionPoint(update);
      builder.setLoc(update->getLoc());
      stored = repeatUpdate(builder, update, stored);
      readFrom(builder, update->getResult(0), stored);
    }
    return stored;
  }

  /// For a value that is computed from all of the old state.
  Value encodeWhole(ImplicitLocOpBuilder &builder, Value tensor) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(tensor.getUses()));
    // It is read more than once, and would otherwise be stored wide.
    computeInLoads(tensor);
    Value stored = encoding.encode(builder, tensor);
    Value decoded = encoding.decode(builder, stored, tensor.getType());
    for (OpOperand *use : uses)
      use->set(decoded);
    storedForms[decoded] = stored;
    return stored;
  }

  Value repeatUpdate(ImplicitLocOpBuilder &builder, Operation *update,
                     Value stored) const {
    RankedTensorType result =
        encoding.getStoredType(update->getResult(0).getType());
    if (isReshape(update))
      return createReshape(builder, builder.getLoc(), stored,
                           result.getShape());
    Value part = encoding.encode(builder, update->getOperand(0));
    IRMapping mapping;
    if (auto scatter = dyn_cast<ScatterOp>(update);
        scatter && encoding.groupSize != 0)
      mapping.map(
          Value(scatter.getIndices()),
          sliceAxis(builder, scatter.getIndices(), result.getRank() - 1, 0, 1));
    Operation *copy = builder.clone(*update, mapping);
    copy->setOperand(0, part);
    copy->setOperand(1, stored);
    copy->getResult(0).setType(result);
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(copy);
        insert && encoding.groupSize != 0) {
      SmallVector<int64_t> sizes(insert.getStaticSizes());
      sizes.back() = result.getShape().back();
      insert.setStaticSizes(sizes);
    }
    return copy->getResult(0);
  }

  StateOp state;
  ArrayRef<Operation *> accesses;
  RankedTensorType type;
  /// The ops that lead from the old state to a stored value, and the values
  /// that they start at.
  SmallVector<Operation *> updates;
  SmallVector<Value> origins;
  /// The stores of those values.
  DenseSet<Operation *> followed;
  StateEncoding encoding;
  DenseMap<Value, Value> storedForms;
};

struct CompressStatePass
    : snug::impl::CompressStatePassBase<CompressStatePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (format != "f16" && format != "int8") {
      emitError(module.getLoc())
          << "unknown state format '" << format << "'; there are f16 and int8";
      return signalPassFailure();
    }
    SymbolTableCollection tables;
    SymbolUserMap users(tables, module);
    Compression compression{format};
    for (auto state : module.getOps<StateOp>()) {
      RankedTensorType type = state.getTensorType();
      if (!type.getElementType().isFloat() || attr::encodes.isOn(state) ||
          type.getNumElements() < minStateElements)
        continue;
      std::string reason =
          StateCompressor(state, users.getUsers(state)).run(format == "int8");
      compression.weights.push_back(
          {state.getSymName().str(), formatLocation(state.getLoc()), reason,
           *getSizeBytes(type), *getSizeBytes(state.getTensorType())});
    }
    eraseDeadOps(getBodies(module));
    setStateCompression(module, compression);
  }
};
} // namespace
