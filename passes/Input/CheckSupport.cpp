//===- CheckSupport.cpp - List what the compiler cannot handle ------------===//

#include "ImportSteps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/Input.h"
#include "snug/Transforms/Scalar/ExpandScalarOps.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace snug;

/// Kernels index with 32 bits.
constexpr int64_t maxElements = std::numeric_limits<int32_t>::max();

template <typename... Parts>
static std::string describe(Parts &&...parts) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  (stream << ... << parts);
  return text;
}

static bool isSupportedScalar(Type type) {
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
             type) ||
         (type.isSignlessInteger() &&
          llvm::is_contained({1U, 2U, 4U, 6U, 8U, 16U, 32U, 64U},
                             type.getIntOrFloatBitWidth()));
}

static bool isSupportedOp(Operation *op) {
  if (isa_and_nonnull<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return !isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op);
  return isAlgorithm(op) ||
         isa<linalg::LinalgOp, linalg::IndexOp, linalg::YieldOp,
             linalg::SoftmaxOp, tensor::EmptyOp, tensor::CollapseShapeOp,
             tensor::ExpandShapeOp, tensor::ReshapeOp, tensor::CastOp,
             tensor::DimOp, tensor::ExtractOp, tensor::InsertOp,
             tensor::ExtractSliceOp, tensor::InsertSliceOp, tensor::ConcatOp,
             tensor::PadOp, tensor::GenerateOp, tensor::SplatOp,
             tensor::FromElementsOp, tensor::YieldOp, affine::AffineApplyOp,
             affine::AffineMinOp, affine::AffineMaxOp, scf::IfOp, scf::ForOp,
             scf::WhileOp, scf::ConditionOp, scf::YieldOp, func::ReturnOp,
             LoadOp, StoreOp, DequantizeOp, ExposeOp, LoopOp, BranchOp,
             YieldOp>(op);
}

static bool hasTensorResult(Operation *op) {
  return llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

/// Whether the launcher runs `op`, as opposed to a kernel.
static bool isBetweenKernels(Operation *op) {
  Operation *parent = op->getParentOp();
  return isa<func::FuncOp>(parent) ||
         ((isa<scf::SCFDialect>(parent->getDialect()) ||
           isControlFlow(parent)) &&
          isBetweenKernels(parent));
}

bool snug::hasPositiveDivisors(AffineMap map) {
  bool isValid = true;
  map.walkExprs([&](AffineExpr expr) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    if (!binary || expr.getKind() == AffineExprKind::Add)
      return;
    auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
    isValid &= constant && (expr.getKind() == AffineExprKind::Mul ||
                            constant.getValue() > 0);
  });
  return isValid;
}

namespace {
class Checker {
public:
  Checker(const Target &target, bool reportsDynamicShapes)
      : target(target), reportsDynamicShapes(reportsDynamicShapes) {}

  void checkFunction(func::FuncOp function) {
    keepsF64 = hasRealF64(function);
    labels.clear();
    if (!function.getBody().hasOneBlock())
      report(function.getLoc(),
             describe("@", function.getName(),
                      " has several blocks; write its control flow with scf"));
    for (BlockArgument argument : function.getArguments()) {
      unsigned position = argument.getArgNumber();
      std::string subject =
          describe("argument ", position, " of @", function.getName());
      checkType(argument.getLoc(), subject, argument.getType());
    }
    function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      return checkOp(op) ? WalkResult::advance() : WalkResult::skip();
    });
  }

  /// Inlining and lowering repeat a place; the user needs to see it once.
  void report(Location location, const std::string &message) {
    if (reported.insert(describe(location, message)).second)
      emitError(location, message);
  }

  bool hasFailed() const { return hasEarlierError || !reported.empty(); }

private:
  void checkType(Location location, StringRef subject, Type type) {
    auto refuse = [&](StringRef cause) {
      report(location, describe(subject, " has type ", type, ": ", cause));
    };
    Type element = type;
    if (auto tensor = dyn_cast<TensorType>(type)) {
      if (!tensor.hasStaticShape()) {
        if (reportsDynamicShapes)
          refuse("a dynamic shape needs the step bound-sizes first");
        return;
      }
      if (cast<RankedTensorType>(tensor).getEncoding())
        return refuse("a tensor encoding is unsupported");
      Type byte = IntegerType::get(type.getContext(), 8);
      if (getSizeBytes(tensor.clone(byte)).value_or(maxElements + 1) >
          maxElements)
        return refuse(
            describe("more than ", maxElements, " elements are unsupported"));
      element = tensor.getElementType();
    }
    if (isSmallFloat(element))
      return refuse("a float of 8 bits or fewer can only be moved and "
                    "converted; compute in a wider type");
    if (!isSupportedScalar(element))
      return refuse("unsupported type; use tensors of f16, bf16, f32, f64, i1, "
                    "i4, i8, i16, i32, i64 or index");
    if (element.isF64() && keepsF64 && !target.hasFloat64)
      refuse(describe("f64 data is unsupported on target '", target.name,
                      "'; use f32, or --target=native on a device with f64"));
  }

  void checkExposed(ExposeOp op) {
    std::string subject = describe("cannot expose ", op.getLabelAttr());
    if (!isa<func::FuncOp>(op->getParentOp()))
      report(op.getLoc(), subject + ": it is inside a loop, a branch or "
                                    "another op's body");
    else if (!labels.insert(op.getLabel()).second)
      report(op.getLoc(), subject + ": an earlier value has that name");
    else if (SymbolTable::lookupNearestSymbolFrom<StateOp>(op,
                                                           op.getLabelAttr()))
      report(op.getLoc(), subject + ": a state has that name");
  }

  /// Returns whether the op's regions are worth checking too.
  bool checkOp(Operation *op) {
    std::string subject = describe("'", op->getName(), "'");
    // The inliner or the parser has said what is wrong with these.
    if (isa<func::CallOp>(op) || attr::unparsed.isOn(op)) {
      hasEarlierError = true;
      return false;
    }
    if (!isSupportedOp(op)) {
      report(op->getLoc(), "unsupported op " + subject + getAdvice(op));
      return false;
    }
    if (auto expose = dyn_cast<ExposeOp>(op))
      checkExposed(expose);
    auto load = dyn_cast<LoadOp>(op);
    for (Type type : op->getResultTypes())
      checkType(op->getLoc(),
                load ? describe(load.getSymbolAttr())
                     : "the result of " + subject,
                type);
    if (StringRef cause = findUnsupportedForm(op); !cause.empty())
      report(op->getLoc(), describe("unsupported op ", subject, ": ", cause));
    return true;
  }

  static std::string getAdvice(Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    if (dialect == "tm_tensor")
      return ": " + getTmTensorAdvice(op->getName().getStringRef());
    if (dialect == "tosa")
      return ": MLIR's lowering of TOSA 1.0 does not take it in this form";
    if (dialect == "ml_program")
      return ": use global_load and global_store, on a global of a static type "
             "whose value, if it has one, is dense";
    return "";
  }

  StringRef findUnsupportedForm(Operation *op) const {
    bool makesTensor = hasTensorResult(op);
    // Loads move out of the body, and the others are reported by themselves.
    bool standsForScalar =
        isa<LoadOp>(op) ||
        (isa<tensor::SplatOp>(op) &&
         llvm::all_of(op->getUsers(), llvm::IsaPred<StoreOp, ExposeOp>));
    if (makesTensor && !standsForScalar && !isBetweenKernels(op))
      return "a tensor cannot be made inside another op's body";
    if (isa<StoreOp>(op) && !isBetweenKernels(op))
      return "a state cannot be stored inside another op's body";
    // State is threaded through scf, before those ops are made.
    if ((isa<StoreOp>(op) || isStateLoad(op)) &&
        (op->getParentOfType<LoopOp>() || op->getParentOfType<BranchOp>()))
      return "a state cannot be used inside 'snug.loop' or 'snug.branch'; "
             "write the control flow with scf";
    if (auto constant = dyn_cast<arith::ConstantOp>(op);
        constant && makesTensor &&
        !isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(
            constant.getValue()))
      return "its value must be dense or a dense resource";
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
      if (!linalgOp.hasPureTensorSemantics())
        return "it must work on tensors";
      if (!llvm::all_of(linalgOp.getIndexingMapsArray(), hasPositiveDivisors))
        return "its maps must be affine, with positive divisors";
    }
    return "";
  }

  const Target &target;
  bool reportsDynamicShapes;
  llvm::StringSet<> reported, labels;
  bool keepsF64 = false;
  bool hasEarlierError = false;
};
} // namespace

std::string snug::getTmTensorAdvice(StringRef opName) {
  return llvm::StringSwitch<std::string>(opName)
      .Cases({"tm_tensor.scan", "tm_tensor.scatter"},
             "it needs static shapes that agree, and a body on two elements")
      .Case("tm_tensor.sort", "it needs static shapes that agree, and a body "
                              "that is one comparison of the first operand")
      .Case("tm_tensor.attention",
            "it is private to torch-mlir; export with "
            "attn_implementation=\"eager\", or decompose "
            "scaled_dot_product_attention")
      .Default("it is private to torch-mlir; decompose the PyTorch op that it "
               "comes from, and export again");
}

LogicalResult snug::checkSupport(ModuleOp module, const Target &target,
                                 bool reportsDynamicShapes) {
  Checker checker(target, reportsDynamicShapes);
  for (Operation &op : *module.getBody()) {
    if (auto function = dyn_cast<func::FuncOp>(op)) {
      if (function.isPublic())
        checker.checkFunction(function);
    } else if (!isa<ConstantOp, StateOp>(op) &&
               op.getName().getStringRef() != "ml_program.global") {
      // A global that is left is reported where it is used.
      checker.report(op.getLoc(), describe("unsupported op '", op.getName(),
                                           "' outside a function"));
    }
  }
  return failure(checker.hasFailed());
}
