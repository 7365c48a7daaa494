//===- Bounder.cpp - Make one function static at its bounds ---------------===//

#include "Bounder.h"

#include "../ImportSteps.h"

#include "../DynamicShapes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace snug;

Bounder::Bounder(func::FuncOp function, Bounds &bounds)
    : function(function), bounds(bounds), table(function, pool),
      builder(function.getLoc(), function.getContext()) {}

InFlightDiagnostic Bounder::refuse(Location location) {
  hasFailed = true;
  return emitError(location);
}

/// The flag that would name each dynamic dimension of the arguments.
static std::string suggestShapes(func::FuncOp function) {
  SmallVector<std::string> shapes;
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes())) {
    if (!isGivenByCaller(function, position))
      continue;
    SmallVector<std::string> sizes;
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      for (auto [dim, size] : llvm::enumerate(tensor.getShape()))
        sizes.push_back(ShapedType::isDynamic(size)
                            ? "{n" + std::to_string(dim) + "}"
                            : std::to_string(size));
    shapes.push_back(sizes.empty() ? "scalar" : llvm::join(sizes, "x"));
  }
  return "--shapes=" + function.getName().str() + ":" + llvm::join(shapes, ",");
}

void Bounder::boundArguments() {
  llvm::StringMap<SizeExpr> named;
  for (BlockArgument argument : function.getArguments()) {
    unsigned position = argument.getArgNumber();
    auto names = dyn_cast_if_present<ArrayAttr>(
        function.removeArgAttr(position, builder.getStringAttr(attr::shape)));
    if (!isDynamic(argument.getType()))
      continue;
    auto complain = [&] {
      return refuse(argument.getLoc())
             << "argument " << position << " of @" << function.getName()
             << " has type " << argument.getType() << ": ";
    };
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || !isGivenByCaller(function, position)) {
      complain() << (type ? "a weight or a state needs a static shape"
                          : "it needs a rank, which --shapes can give");
      continue;
    }
    auto getName = [&](size_t dim) {
      return names && std::ssize(names) == type.getRank()
                 ? cast<StringAttr>(names[dim]).getValue()
                 : StringRef();
    };
    Sizes sizes(type.getShape().begin(), type.getShape().end());
    for (auto [dim, size] : llvm::enumerate(sizes)) {
      if (!type.isDynamicDim(dim))
        continue;
      StringRef name = getName(dim);
      if (name.empty()) {
        complain()
            << "a dynamic shape needs a number or a name for each size, as in "
            << suggestShapes(function) << ", and a bound for each name, as in "
            << suggestBound("n" + std::to_string(dim));
        break;
      }
      if (!named.contains(name)) {
        std::optional<SizeRange> range = bounds.lookUp(name);
        if (!range)
          complain() << "the size '" << name
                     << "' has no bound; add one, as in " << suggestBound(name);
        named[name] = table.addInput(name, range.value_or(SizeRange{0, 1}));
      }
      size = named[name];
    }
    if (hasFailed)
      continue;
    retype(argument, getBounds(sizes), sizes);
    function.setArgAttr(position, attr::dims.name, table.getDims(sizes));
  }
}

void Bounder::boundResults(func::ReturnOp op) {
  for (auto [position, result] : llvm::enumerate(op.getOperands())) {
    if (!varies(result))
      continue;
    if (Attribute state = function.getResultAttr(position, stateAttrName))
      refuse() << "the new value of state " << state << " varies in size";
    function.setResultAttr(position, attr::dims.name,
                           table.getDims(getSizes(result)));
  }
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           op.getOperandTypes()));
}

void Bounder::passOn(ValueRange values, ValueRange receivers) {
  for (auto [value, receiver] : llvm::zip_equal(values, receivers))
    if (isa<TensorType>(value.getType()))
      retype(receiver, getShape(value), getSizes(value));
}

void Bounder::conformAll(MutableOperandRange operands, ValueRange models) {
  for (auto [operand, model] : llvm::zip_equal(operands, models)) {
    builder.setInsertionPoint(operand.getOwner());
    builder.setLoc(current->getLoc());
    if (!hasFailed && isa<TensorType>(model.getType()))
      operand.set(conform(operand.get(), getShape(model), getSizes(model)));
  }
}

void Bounder::bound(scf::ForOp op) {
  passOn(op.getInitArgs(), op.getRegionIterArgs());
  passOn(op.getInitArgs(), op.getResults());
  std::optional<SizeExpr> first = findSize(op.getLowerBound()),
                          end = findSize(op.getUpperBound());
  llvm::SaveAndRestore reached(
      isReached, first && end ? pool.min(isReached, pool.isLess(*first, *end))
                              : isReached);
  visit(*op.getBody());
  conformAll(op.getBody()->getTerminator(), op.getInitArgs());
}

void Bounder::bound(scf::WhileOp op) {
  passOn(op.getInits(), op.getBeforeArguments());
  visit(*op.getBeforeBody());
  if (hasFailed)
    return;
  passOn(op.getConditionOp().getArgs(), op.getAfterArguments());
  passOn(op.getConditionOp().getArgs(), op.getResults());
  visit(*op.getAfterBody());
  conformAll(op.getYieldOp().getResultsMutable(), op.getInits());
}

void Bounder::bound(scf::IfOp op) {
  std::optional<SizeExpr> condition = findSize(op.getCondition());
  for (Region &arm : op->getRegions()) {
    SizeExpr isTaken = !condition                   ? SizeExpr(1)
                       : arm.getRegionNumber() == 0 ? *condition
                                                    : SizeExpr(1) - *condition;
    llvm::SaveAndRestore reached(isReached, pool.min(isReached, isTaken));
    if (!arm.empty())
      visit(arm.front());
  }
  for (OpResult result : op.getResults()) {
    if (hasFailed || !isa<TensorType>(result.getType()))
      continue;
    OpOperand &first = op.thenYield()->getOpOperand(result.getResultNumber());
    OpOperand &second = op.elseYield()->getOpOperand(result.getResultNumber());
    Sizes sizes = getSizes(first.get()), others = getSizes(second.get());
    Shape shape(getShape(first.get()));
    for (auto [size, other, extent, otherExtent] :
         llvm::zip_equal(sizes, others, shape, getShape(second.get()))) {
      extent = std::max(extent, otherExtent);
      size = condition ? other + *condition * (size - other)
                       : requireEqual(size, other);
      extent = size.getConstant().value_or(extent);
    }
    for (OpOperand *yielded : {&first, &second}) {
      builder.setInsertionPoint(yielded->getOwner());
      yielded->set(fit(yielded->get(), shape));
    }
    retype(result, shape, sizes);
  }
}

void Bounder::boundOp(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](tensor::DimOp dim) {
        std::optional<int64_t> position = dim.getConstantIndex();
        Sizes sizes = getSizes(dim.getSource());
        if (!position || uint64_t(*position) >= sizes.size())
          return void(refuse() << "'tensor.dim' of a tensor that varies needs "
                                  "a constant dimension within its rank");
        Value value = createValue(sizes[*position]);
        scalarSizes[value] = sizes[*position];
        dim.replaceAllUsesWith(value);
        replaced.push_back(dim);
      })
      .Case([&](tensor::CastOp cast) {
        replace(cast, cast.getSource(), getSizes(cast.getSource()));
      })
      .Case<tensor::EmptyOp, tensor::SplatOp>(
          [&](auto op) { boundCreation(op, op.getDynamicSizesMutable()); })
      .Case([&](tensor::GenerateOp op) {
        boundCreation(op, op.getDynamicExtentsMutable());
      })
      .Case([&](RandomOp op) { boundCreation(op, op.getSizesMutable()); })
      .Case([&](tensor::ExtractOp op) {
        boundAccess(op.getTensor(), op.getIndicesMutable());
      })
      .Case([&](tensor::InsertOp op) {
        boundAccess(op.getDest(), op.getIndicesMutable());
        passOn(op.getDest(), op.getResult());
      })
      .Case([&](ExposeOp op) {
        if (varies(op.getValue()))
          attr::dims.set(op, table.getDims(getSizes(op.getValue())));
      })
      .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp, tensor::PadOp,
            tensor::ConcatOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
            tensor::ReshapeOp, ScanOp, SortOp, TopKOp, ScatterOp, FftOp>(
          [&](auto op) { bound(op); })
      .Case([&](linalg::LinalgOp op) { boundLinalg(op); })
      .Default([&](Operation *) {
        if (op->hasTrait<OpTrait::Elementwise>() || isa<tensor::BitcastOp>(op))
          boundElementwise(op);
        else
          refuse() << "unsupported op '" << op->getName()
                   << "': it cannot take sizes that vary";
      });
}

void Bounder::visit(Operation *op) {
  llvm::SaveAndRestore enter(current, op);
  auto placeBuilder = [&] {
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
  };
  placeBuilder();
  if (auto done = dyn_cast<func::ReturnOp>(op))
    return boundResults(done);
  if (op->hasTrait<OpTrait::IsTerminator>() || replaceDivision(op))
    return;
  if (!llvm::all_of(op->getResultTypes(), [](Type type) {
        return !isa<ShapedType>(type) || isa<RankedTensorType>(type) ||
               !isDynamic(type);
      }))
    return void(refuse() << "the result of '" << op->getName()
                         << "' needs a ranked tensor type");

  SmallVector<Value> results(op->getResults());
  SmallVector<Type> declared(op->getResultTypes());
  if (isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op)) {
    TypeSwitch<Operation *>(op).Case<scf::ForOp, scf::WhileOp, scf::IfOp>(
        [&](auto control) { bound(control); });
  } else {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        visit(block);
    placeBuilder();
    auto hasChanged = [&](Value operand) {
      return varies(operand) || madeStatic.contains(operand);
    };
    if (!hasFailed && (llvm::any_of(declared, isDynamic) ||
                       llvm::any_of(op->getOperands(), hasChanged)))
      boundOp(op);
  }
  if (hasFailed || (!replaced.empty() && replaced.back() == op))
    return;

  // Users rely on each dimension that the result declared static.
  builder.setInsertionPointAfter(op);
  for (auto [result, type] : llvm::zip_equal(results, declared)) {
    if (!isa<RankedTensorType>(type) ||
        (!varies(result) && result.getType() == type))
      continue;
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    Value settled = settle(result, cast<RankedTensorType>(type));
    for (OpOperand *use : uses)
      use->set(settled);
  }
}

void Bounder::visit(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    if (!hasFailed)
      visit(op);
}

/// Its reductions must be in the open, to be masked.
static void decompose(linalg::SoftmaxOp op) {
  IRRewriter rewriter(op);
  if (auto parts = op.decomposeOperation(rewriter); succeeded(parts))
    rewriter.replaceOp(op, *parts);
}

LogicalResult Bounder::run() {
  function.walk([](linalg::SoftmaxOp op) {
    if (op.hasPureTensorSemantics() &&
        llvm::any_of(op->getOperandTypes(), isDynamic))
      decompose(op);
  });
  boundArguments();
  visit(function.front());
  if (hasFailed)
    return failure();
  // Last, when all sizes from data are known. Other assertions are dropped.
  for (auto assertion : function.getOps<cf::AssertOp>()) {
    builder.setLoc(assertion.getLoc());
    if (std::optional<SizeExpr> holds = findSize(assertion.getArg()))
      require(*holds, "this assertion fails: " + assertion.getMsg());
    replaced.push_back(assertion);
  }
  for (Operation *op : replaced)
    op->dropAllReferences();
  for (Operation *op : replaced)
    op->erase();
  table.finish();
  return failure(hasFailed);
}

LogicalResult snug::boundSizes(ModuleOp module, ArrayRef<std::string> texts) {
  FailureOr<Bounds> bounds = Bounds::parse(texts, module.getContext());
  if (failed(bounds))
    return failure();
  bool areBounded = true;
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
    if (!function.isPublic() || !function.getBody().hasOneBlock() ||
        !hasDynamicShapes(function))
      continue;
    // The check of support goes on with it after a failure.
    OwningOpRef<func::FuncOp> original = function.clone();
    if (succeeded(Bounder(function, *bounds).run())) {
      simplify(function);
    } else {
      areBounded = false;
      OpBuilder(function).insert(original.release());
      function.erase();
    }
  }
  return success(areBounded &&
                 succeeded(bounds->checkAreUsed(module.getContext())));
}
