//===- ScalarSizes.cpp - Sizes from scalars, and their checks -------------===//
// Integer arithmetic on dimensions and constants is followed, and taken not to
// wrap. Any other integer that serves as a size is a size from data.
//===----------------------------------------------------------------------===//

#include "Bounder.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Dialect/Annotations.h"

using namespace mlir;
using namespace snug;

SizeExpr Bounder::evaluate(AffineExpr expr, const Sizes &dims,
                           const Sizes &symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  SizeExpr left = evaluate(binary.getLHS(), dims, symbols);
  SizeExpr right = evaluate(binary.getRHS(), dims, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return left + right;
  case AffineExprKind::Mul:
    return left * right;
  case AffineExprKind::Mod:
    return left - pool.floorDiv(left, right) * right;
  case AffineExprKind::CeilDiv:
    return pool.floorDiv(left + right - 1, right);
  default:
    return pool.floorDiv(left, right);
  }
}

SizeExpr Bounder::compare(arith::CmpIPredicate predicate, const SizeExpr &left,
                          const SizeExpr &right) {
  using enum arith::CmpIPredicate;
  if (predicate == eq || predicate == ne)
    return predicate == eq ? pool.isEqual(left, right)
                           : SizeExpr(1) - pool.isEqual(left, right);
  bool isStrict = llvm::is_contained({slt, sgt, ult, ugt}, predicate);
  return llvm::is_contained({slt, sle, ult, ule}, predicate)
             ? pool.isLess(left, right + !isStrict)
             : pool.isLess(right, left + !isStrict);
}

static bool isCondition(Value scalar) { return scalar.getType().isInteger(1); }

static bool isWideInteger(Value scalar) {
  Type type = scalar.getType();
  return type.isIndex() || type.isInteger(32) || type.isInteger(64);
}

/// Whether `op` means on sizes what it means on unbounded integers.
static bool isSizeArithmetic(Operation *op) {
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return isCondition(op->getResult(0));
  if (isa<arith::SelectOp>(op))
    return true;
  if (isa<arith::ExtUIOp, arith::IndexCastUIOp>(op) &&
      isCondition(op->getOperand(0)))
    return true;
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::DivSIOp,
             arith::DivUIOp, arith::FloorDivSIOp, arith::CeilDivSIOp,
             arith::CeilDivUIOp, arith::RemSIOp, arith::RemUIOp, arith::MinSIOp,
             arith::MinUIOp, arith::MaxSIOp, arith::MaxUIOp, arith::CmpIOp,
             arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp,
             arith::ExtUIOp, arith::TruncIOp, affine::AffineApplyOp,
             affine::AffineMinOp, affine::AffineMaxOp>(op) &&
         llvm::all_of(op->getOperands(), isWideInteger) &&
         (isa<arith::CmpIOp>(op) || isWideInteger(op->getResult(0)));
}

static bool readsUnsigned(Operation *op) {
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return comparison.getPredicate() >= arith::CmpIPredicate::ult;
  return isa<arith::DivUIOp, arith::CeilDivUIOp, arith::RemUIOp, arith::MinUIOp,
             arith::MaxUIOp, arith::IndexCastUIOp, arith::ExtUIOp>(op);
}

std::optional<SizeExpr> Bounder::evaluateOp(Operation *op, bool addsData) {
  Sizes operands;
  for (Value operand : op->getOperands()) {
    std::optional<SizeExpr> size = evaluate(operand, addsData);
    if (!size || (readsUnsigned(op) && pool.getRange(*size).lower < 0))
      return std::nullopt;
    operands.push_back(*size);
  }
  if (auto map = op->getAttrOfType<AffineMapAttr>("map")) {
    auto *symbols = operands.begin() + map.getValue().getNumDims();
    std::optional<SizeExpr> result;
    for (AffineExpr expr : map.getValue().getResults()) {
      SizeExpr size = evaluate(expr, Sizes(operands.begin(), symbols),
                               Sizes(symbols, operands.end()));
      result = !result                        ? size
               : isa<affine::AffineMinOp>(op) ? pool.min(*result, size)
                                              : pool.max(*result, size);
    }
    return result;
  }

  const SizeExpr &a = operands.front(), &b = operands.back();
  auto roundTowardsZero = [&] {
    SizeExpr sign = SizeExpr(1) - pool.isLess(b, 0) * 2;
    return (pool.floorDiv(pool.max(a, 0), b * sign) -
            pool.floorDiv(pool.max(a * -1, 0), b * sign)) *
           sign;
  };
  return TypeSwitch<Operation *, SizeExpr>(op)
      .Case([&](arith::AddIOp) { return a + b; })
      .Case([&](arith::SubIOp) { return a - b; })
      .Case([&](arith::MulIOp) { return a * b; })
      .Case<arith::DivSIOp, arith::DivUIOp>(
          [&](auto) { return roundTowardsZero(); })
      .Case<arith::RemSIOp, arith::RemUIOp>(
          [&](auto) { return a - roundTowardsZero() * b; })
      .Case([&](arith::FloorDivSIOp) { return pool.floorDiv(a, b); })
      .Case<arith::CeilDivSIOp, arith::CeilDivUIOp>([&](auto) {
        return pool.getRange(b).lower > 0 ? pool.floorDiv(a + b - 1, b)
                                          : pool.floorDiv(a * -1, b) * -1;
      })
      .Case<arith::MinSIOp, arith::MinUIOp, arith::AndIOp>(
          [&](auto) { return pool.min(a, b); })
      .Case<arith::MaxSIOp, arith::MaxUIOp, arith::OrIOp>(
          [&](auto) { return pool.max(a, b); })
      .Case([&](arith::XOrIOp) { return a + b - a * b * 2; })
      .Case([&](arith::CmpIOp op) { return compare(op.getPredicate(), a, b); })
      .Case([&](arith::SelectOp) { return b + a * (operands[1] - b); })
      .Default(a);
}

/// The name that `--bounds` knows a size from data by.
static std::string nameData(Value scalar) {
  if (auto named = scalar.getLoc()->findInstanceOf<NameLoc>();
      named && !named.getName().empty())
    return named.getName().str();
  if (Operation *op = scalar.getDefiningOp())
    return op->getName().getStringRef().str();
  return "arg" + std::to_string(cast<BlockArgument>(scalar).getArgNumber());
}

SizeExpr Bounder::addData(Value scalar) {
  if (scalar.getParentBlock() != &function.front()) {
    if (!hasFailed)
      refuse(scalar.getLoc())
          << "a size that is computed inside a loop or a branch is unsupported";
    return 1;
  }
  std::string name = nameData(scalar);
  return table.addData(name,
                       isCondition(scalar)
                           ? SizeRange{0, 1}
                           : bounds.lookUp(name).value_or(SizeRange{}),
                       scalar);
}

std::optional<SizeExpr> Bounder::evaluate(Value scalar, bool addsData) {
  if (APInt constant; matchPattern(scalar, m_ConstantInt(&constant)))
    return isCondition(scalar) ? constant.isOne() : constant.getSExtValue();
  if (auto found = scalarSizes.find(scalar); found != scalarSizes.end())
    return found->second;
  // A search that failed would otherwise be repeated along each path.
  if (!addsData && unknownScalars.contains(scalar))
    return std::nullopt;
  Operation *op = scalar.getDefiningOp();
  std::optional<SizeExpr> size =
      op && isSizeArithmetic(op) ? evaluateOp(op, addsData) : std::nullopt;
  if (!size && addsData) {
    size = addData(scalar);
    unknownScalars.clear();
  }
  if (size)
    scalarSizes[scalar] = *size;
  else
    unknownScalars.insert(scalar);
  return size;
}

/// Exporters divide sizes in i64 to resolve a reshape's -1. On a device without
/// i64, that would take each invocation thousands of instructions.
bool Bounder::replaceDivision(Operation *op) {
  if (!isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp,
           arith::CeilDivSIOp, arith::CeilDivUIOp, arith::RemSIOp,
           arith::RemUIOp>(op) ||
      !op->getResult(0).getType().isInteger(64) ||
      op->getBlock() != &function.front())
    return false;
  std::optional<SizeExpr> size = findSize(op->getResult(0));
  if (!size || pool.getRange(*size).lower < INT32_MIN ||
      pool.getRange(*size).upper > INT32_MAX)
    return false;
  Value value = createValue(*size).resize(64);
  scalarSizes[value] = *size;
  op->getResult(0).replaceAllUsesWith(value);
  replaced.push_back(op);
  return true;
}

std::optional<SizeExpr> Bounder::findSize(OpFoldResult scalar) {
  auto value = dyn_cast<Value>(scalar);
  return value ? evaluate(value, /*addsData=*/false)
               : SizeExpr(*getConstantIntValue(scalar));
}

SizeExpr Bounder::getSize(OpFoldResult scalar) {
  auto value = dyn_cast<Value>(scalar);
  return value ? *evaluate(value, /*addsData=*/true) : *findSize(scalar);
}

int64_t Bounder::getBound(const SizeExpr &size) {
  for (unsigned number : pool.listAtoms(size)) {
    const SizeAtom &atom = pool.getAtom(number);
    if (!atom.isNamed() || atom.range.upper != SizeRange::infinity ||
        pool.getRange(size).upper <= INT32_MAX)
      continue;
    std::optional<SizeRange> fallback = bounds.getFallback();
    if (!fallback)
      refuse(table.getDataLocation(number))
          << "the size '" << atom.name
          << "' comes from data, and has no bound; add one, as in "
          << suggestBound(atom.name);
    pool.setRange(number, fallback.value_or(SizeRange{0, 1}));
  }
  int64_t upper = pool.getRange(size).upper;
  if (upper > INT32_MAX && !hasFailed)
    refuse() << "within the bounds, the size " << pool.describe(size)
             << " may pass " << INT32_MAX;
  require(pool.isLess(-1, size),
          "the size " + pool.describe(size) + " is negative");
  return hasFailed ? 1 : std::max<int64_t>(upper, 0);
}

Bounder::Shape Bounder::getBounds(const Sizes &sizes) {
  return llvm::map_to_vector(
      sizes, [&](const SizeExpr &size) { return getBound(size); });
}

void Bounder::require(const SizeExpr &condition, const Twine &message) {
  SizeExpr holds = pool.max(condition, SizeExpr(1) - isReached);
  if (holds == 0 && !hasFailed)
    refuse() << message;
  else if (holds.varies())
    table.addCheck(
        holds,
        (formatPortableLocation(builder.getLoc()) + ": " + message).str());
}

SizeExpr Bounder::requireEqual(const SizeExpr &left, const SizeExpr &right) {
  if (left != right)
    require(pool.isEqual(left, right), "'" + current->getName().getStringRef() +
                                           "' needs " + pool.describe(left) +
                                           " to equal " + pool.describe(right));
  return right.varies() ? left : right;
}

void Bounder::requireAtMost(const SizeExpr &left, const SizeExpr &right,
                            StringRef subject) {
  require(pool.isLess(left, right + 1),
          subject + " needs " + pool.describe(left) + " elements, but has " +
              pool.describe(right));
}

ArithValue Bounder::createValue(const SizeExpr &size) {
  return {builder, table.createValue(builder, size)};
}
