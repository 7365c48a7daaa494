//===- IndexExpr.cpp - Index arithmetic that knows its ranges -------------===//

#include "snug/Analysis/Index/IndexExpr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir;
using namespace snug;

using Term = IndexExpr::Term;

static bool comesBefore(const Term &a, const Term &b) {
  return std::tie(a.atom->newestVariable, a.atom->id, a.factor) <
         std::tie(b.atom->newestVariable, b.atom->id, b.factor);
}

bool IndexExpr::operator<(const IndexExpr &other) const {
  if (constant != other.constant)
    return constant < other.constant;
  return std::ranges::lexicographical_compare(terms, other.terms, comesBefore);
}

IndexExpr IndexExpr::operator+(const IndexExpr &other) const {
  SmallVector<Term> merged;
  std::ranges::merge(terms, other.terms, std::back_inserter(merged),
                     comesBefore);
  IndexExpr sum(constant + other.constant);
  for (const Term &term : merged) {
    if (sum.terms.empty() || sum.terms.back().atom != term.atom)
      sum.terms.push_back(term);
    else
      sum.terms.back().factor += term.factor;
    if (sum.terms.back().factor == 0)
      sum.terms.pop_back();
  }
  return sum;
}

IndexExpr IndexExpr::operator-(const IndexExpr &other) const {
  return *this + other * -1;
}

IndexExpr IndexExpr::operator*(int64_t factor) const {
  IndexExpr product(constant * factor);
  if (factor != 0)
    for (const Term &term : terms)
      product.terms.push_back({term.atom, term.factor * factor});
  return product;
}

int64_t IndexExpr::getLowest() const {
  int64_t lowest = constant;
  for (auto [atom, factor] : terms)
    lowest += factor * (factor > 0 ? atom->lowest : atom->highest);
  return lowest;
}

int64_t IndexExpr::getHighest() const { return -(*this * -1).getLowest(); }

namespace {
/// `quotient` * divisor + `rest`, where the least value of `rest` lies on
/// [0, divisor).
struct Division {
  IndexExpr quotient, rest;

  Division(const IndexExpr &value, int64_t divisor)
      : rest(value.getConstant()) {
    for (auto [atom, factor] : value.getTerms()) {
      if (factor % divisor == 0)
        quotient = quotient + IndexExpr({atom, factor / divisor});
      else
        rest = rest + IndexExpr({atom, factor});
    }
    int64_t carry = llvm::divideFloorSigned(rest.getLowest(), divisor);
    quotient = quotient + carry;
    rest = rest - carry * divisor;
  }
};
} // namespace

/// The largest proper factor of `divisor` that divides `value` with no atom
/// needed, as 4 does for (4t + 3) / 28; else 1.
static int64_t findExactFactor(const IndexExpr &value, int64_t divisor) {
  int64_t best = 1;
  for (const Term &smallest : value.getTerms()) {
    int64_t factor = divisor;
    for (const Term &term : value.getTerms())
      if (std::abs(term.factor) >= std::abs(smallest.factor))
        factor = std::gcd(factor, term.factor);
    if (factor > best && factor < divisor &&
        Division(value, factor).rest.getHighest() < factor)
      best = factor;
  }
  return best;
}

/// The atom, if `value` is just one atom of this kind.
static const IndexAtom *matchAtom(const IndexExpr &value,
                                  IndexAtom::Kind kind) {
  if (value.getTerms().size() != 1 || value.getConstant() != 0)
    return nullptr;
  auto [atom, factor] = value.getTerms().front();
  return factor == 1 && atom->kind == kind ? atom : nullptr;
}

IndexExpr IndexExpr::floorDiv(int64_t divisor) const {
  auto [quotient, rest] = Division(*this, divisor);
  if (rest.getHighest() < divisor)
    return quotient;
  if (int64_t factor = findExactFactor(rest, divisor); factor > 1)
    return quotient + rest.floorDiv(factor).floorDiv(divisor / factor);
  if (const IndexAtom *inner = matchAtom(rest, IndexAtom::FloorDiv))
    return quotient + inner->operand.floorDiv(inner->parameter * divisor);
  if (const IndexAtom *inner = matchAtom(rest, IndexAtom::Mod);
      inner && inner->parameter % divisor == 0)
    return quotient +
           inner->operand.floorDiv(divisor).mod(inner->parameter / divisor);
  return quotient +
         terms.front().atom->pool->getAtom(IndexAtom::FloorDiv, rest, divisor);
}

IndexExpr IndexExpr::mod(int64_t divisor) const {
  IndexExpr rest = Division(*this, divisor).rest;
  if (rest.getHighest() < divisor)
    return rest;
  if (int64_t factor = findExactFactor(rest, divisor); factor > 1)
    return rest.floorDiv(factor).mod(divisor / factor) * factor +
           rest.mod(factor);
  if (const IndexAtom *inner = matchAtom(rest, IndexAtom::Mod);
      inner && inner->parameter % divisor == 0)
    return inner->operand.mod(divisor);
  return terms.front().atom->pool->getAtom(IndexAtom::Mod, rest, divisor);
}

IndexExpr IndexExpr::min(int64_t limit) const {
  if (getHighest() <= limit)
    return *this;
  if (getLowest() >= limit)
    return limit;
  return terms.front().atom->pool->getAtom(IndexAtom::Min, *this, limit);
}

IndexExpr IndexExpr::max(int64_t limit) const {
  if (getLowest() >= limit)
    return *this;
  if (getHighest() <= limit)
    return limit;
  return terms.front().atom->pool->getAtom(IndexAtom::Max, *this, limit);
}

static bool containsTerms(const IndexExpr &sum, const IndexExpr &part) {
  return llvm::all_of(part.getTerms(), [&](const Term &term) {
    return llvm::is_contained(sum.getTerms(), term);
  });
}

/// Rewrites `sum` without `low`, a remainder, if its quotient is there too.
static std::optional<IndexExpr> joinRemainder(const IndexExpr &sum, Term low) {
  const IndexExpr &value = low.atom->operand;
  int64_t divisor = low.atom->parameter;
  IndexExpr quotient = value.floorDiv(divisor);
  IndexExpr others = sum - IndexExpr(low);
  if (IndexExpr high = quotient * (divisor * low.factor);
      containsTerms(others, high))
    return others - high + value * low.factor;

  // (x / a) % b * a + x % a is x % (a * b).
  for (const Term &high : others.getTerms()) {
    if (high.atom->kind != IndexAtom::Mod ||
        high.factor != divisor * low.factor ||
        !containsTerms(high.atom->operand, quotient))
      continue;
    IndexExpr whole = (high.atom->operand - quotient) * divisor + value;
    IndexExpr joined = others - IndexExpr(high) +
                       whole.mod(divisor * high.atom->parameter) * low.factor;
    if (joined.getTerms().size() < sum.getTerms().size())
      return joined;
  }
  return std::nullopt;
}

IndexExpr IndexExpr::recombine() const {
  for (const Term &term : terms)
    if (term.atom->kind == IndexAtom::Mod)
      if (std::optional<IndexExpr> joined = joinRemainder(*this, term))
        return joined->recombine();
  return *this;
}

IndexExpr IndexPool::addVariable(int64_t extent) {
  if (extent <= 1)
    return 0;
  unsigned id = atoms.size();
  atoms.push_back({IndexAtom::Variable, 0, 0, 0, extent - 1, id, id, this});
  return IndexExpr({&atoms.back(), 1});
}

IndexExpr IndexPool::getAtom(IndexAtom::Kind kind, const IndexExpr &operand,
                             int64_t parameter) {
  const IndexAtom *&atom = known[{kind, parameter, operand}];
  if (!atom) {
    int64_t lowest = operand.getLowest(), highest = operand.getHighest();
    if (kind == IndexAtom::FloorDiv)
      std::tie(lowest, highest) =
          std::pair(lowest / parameter, highest / parameter);
    else if (kind == IndexAtom::Mod)
      std::tie(lowest, highest) = std::pair(0, parameter - 1);
    else
      (kind == IndexAtom::Min ? highest : lowest) = parameter;
    atoms.push_back({kind, operand, parameter, lowest, highest,
                     static_cast<unsigned>(atoms.size()),
                     operand.getTerms().back().atom->newestVariable, this});
    atom = &atoms.back();
  }
  return IndexExpr({atom, 1});
}

IndexExpr snug::dot(ArrayRef<IndexExpr> index, ArrayRef<int64_t> strides) {
  IndexExpr sum;
  for (auto [coordinate, stride] : llvm::zip_equal(index, strides))
    sum = sum + coordinate * stride;
  return sum.recombine();
}

IndexExpr snug::linearize(ArrayRef<IndexExpr> index, ArrayRef<int64_t> shape) {
  IndexExpr position;
  for (auto [coordinate, extent] : llvm::zip_equal(index, shape))
    position = position * extent + coordinate;
  return position.recombine();
}

Index snug::delinearize(const IndexExpr &position, ArrayRef<int64_t> shape) {
  Index index(shape.size());
  const int64_t *outermost =
      llvm::find_if(shape, [](int64_t extent) { return extent != 1; });
  IndexExpr rest = position;
  for (int dim = shape.size() - 1; dim >= outermost - shape.begin(); --dim) {
    index[dim] = &shape[dim] == outermost ? rest : rest.mod(shape[dim]);
    rest = rest.floorDiv(shape[dim]);
  }
  return index;
}
