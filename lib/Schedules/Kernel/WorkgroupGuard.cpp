//===- WorkgroupGuard.cpp - Leave early past a run-time size --------------===//

#include "WorkgroupGuard.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

namespace {
/// The least and the most that an index can be in this workgroup.
class WorkgroupRanges {
public:
  using Range = std::pair<ArithValue, ArithValue>;

  explicit WorkgroupRanges(KernelBuilder &builder) : builder(builder) {}

  Range find(const IndexExpr &expr) {
    int64_t least = expr.getConstant(), most = least;
    std::optional<Range> sum;
    for (auto [atom, factor] : expr.getTerms()) {
      if (!followsWorkgroup(atom)) {
        least += IndexExpr({atom, factor}).getLowest();
        most += IndexExpr({atom, factor}).getHighest();
        continue;
      }
      auto [low, high] = find(atom);
      if (factor < 0)
        std::swap(low, high);
      sum = sum ? Range(sum->first + low * factor, sum->second + high * factor)
                : Range(low * factor, high * factor);
    }
    return sum ? Range(sum->first + least, sum->second + most)
               : Range({builder, builder.emit(least)},
                       {builder, builder.emit(most)});
  }

  bool followsWorkgroup(const IndexExpr &expr) {
    return llvm::any_of(expr.getTerms(), [&](const IndexExpr::Term &term) {
      return followsWorkgroup(term.atom);
    });
  }

private:
  IndexExpr getOperand(const IndexAtom *atom) const {
    return atom->kind == IndexAtom::Variable ? builder.getDefinition(*atom)
                                             : atom->operand;
  }

  gpu::BlockIdOp getWorkgroupId(const IndexAtom *atom) {
    return atom->kind == IndexAtom::Variable
               ? builder.emit(IndexExpr({atom, 1}))
                     .getDefiningOp<gpu::BlockIdOp>()
               : nullptr;
  }

  bool followsWorkgroup(const IndexAtom *atom) {
    return getWorkgroupId(atom) || followsWorkgroup(getOperand(atom));
  }

  Range find(const IndexAtom *atom) {
    if (auto found = known.find(atom); found != known.end())
      return found->second;
    Range range = compute(atom);
    return known.try_emplace(atom, range).first->second;
  }

  Range compute(const IndexAtom *atom) {
    if (gpu::BlockIdOp id = getWorkgroupId(atom)) {
      ArithValue own(builder,
                     gpu::BlockIdOp::create(builder, id.getDimension()));
      return {own, own};
    }
    auto [low, high] = find(getOperand(atom));
    int64_t number = atom->parameter;
    switch (atom->kind) {
    case IndexAtom::Variable:
      return {
          low.apply<arith::MaxSIOp>(0),
          high.apply<arith::MaxSIOp>(0).apply<arith::MinSIOp>(atom->highest)};
    case IndexAtom::FloorDiv:
      return {low.apply<arith::DivUIOp>(number),
              high.apply<arith::DivUIOp>(number)};
    case IndexAtom::Mod: {
      ArithValue staysInLap = low.apply<arith::DivUIOp>(number).equals(
          high.apply<arith::DivUIOp>(number));
      return {
          staysInLap.select(low.apply<arith::RemUIOp>(number), 0),
          staysInLap.select(high.apply<arith::RemUIOp>(number), number - 1)};
    }
    case IndexAtom::Min:
      return {low.apply<arith::MinSIOp>(number),
              high.apply<arith::MinSIOp>(number)};
    default:
      return {low.apply<arith::MaxSIOp>(number),
              high.apply<arith::MaxSIOp>(number)};
    }
  }

  KernelBuilder &builder;
  DenseMap<const IndexAtom *, Range> known;
};
} // namespace

/// Whether the workgroup stores below `end` along `dim`; null if it may always.
static Value storesBelow(KernelContext &kernel, WorkgroupRanges &ranges,
                         uint64_t dim, Value end) {
  // Of the indices that differ only by a constant, the least decides.
  std::map<IndexExpr, int64_t> least;
  for (const Index &index : kernel.buffers.getFirstResultStores()) {
    int64_t constant = index[dim].getConstant();
    if (!index[dim].isConstant() && !ranges.followsWorkgroup(index[dim]))
      constant = index[dim].getLowest();
    IndexExpr rest = ranges.followsWorkgroup(index[dim]) ? index[dim] - constant
                                                         : IndexExpr();
    int64_t &known = least.try_emplace(rest, constant).first->second;
    known = std::min(known, constant);
  }
  std::optional<ArithValue> lowest;
  for (const auto &[rest, constant] : least) {
    ArithValue own = ranges.find(rest + constant).first;
    lowest = lowest ? lowest->apply<arith::MinSIOp>(own) : own;
  }
  return lowest ? Value(*lowest < ArithValue(kernel.builder, end)) : Value();
}

void snug::buildGuarded(KernelContext &kernel, function_ref<void()> body) {
  KernelBuilder &builder = kernel.builder;
  SmallVector<std::pair<uint64_t, Value>> ends;
  for (auto limit : kernel.body.getOps<LimitOp>())
    ends.emplace_back(limit.getDim(), kernel.reader.getScalar(limit.getEnd()));
  if (ends.empty() || kernel.results.size() != 1)
    return body();

  auto guard =
      scf::IfOp::create(builder, builder.getConstant(builder.getBoolAttr(true)),
                        /*withElseRegion=*/false);
  OpBuilder::InsertionGuard restore(builder);
  builder.setInsertionPoint(guard.thenYield());
  body();

  builder.setInsertionPoint(guard);
  WorkgroupRanges ranges(builder);
  for (auto [dim, end] : ends)
    if (Value isNeeded = storesBelow(kernel, ranges, dim, end))
      guard.getConditionMutable().set(
          builder.createOrFold<arith::AndIOp>(isNeeded, guard.getCondition()));
}
