//===- SizeExpr.cpp - Arithmetic on run-time sizes ------------------------===//

#include "SizeExpr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <set>

using namespace mlir;
using namespace snug;

using SizeKind = format::Size::Kind;

/// A range of one named size up to this long is searched value by value.
constexpr int64_t maxTriedValues = 1 << 16;

static int64_t saturateSize(int64_t value) {
  return std::clamp(value, -SizeRange::infinity, SizeRange::infinity);
}

static int64_t multiplySizes(int64_t left, int64_t right) {
  int64_t product = 0;
  if (llvm::MulOverflow(left, right, product))
    return (left < 0) == (right < 0) ? SizeRange::infinity
                                     : -SizeRange::infinity;
  return saturateSize(product);
}

static int64_t applyAtom(SizeKind kind, int64_t left, int64_t right) {
  switch (kind) {
  case SizeKind::FloorDivide:
    return right == 0 ? 0 : llvm::divideFloorSigned(left, right);
  case SizeKind::Min:
    return std::min(left, right);
  case SizeKind::Max:
    return std::max(left, right);
  case SizeKind::Less:
    return left < right;
  default:
    return left == right;
  }
}

SizeExpr::SizeExpr(int64_t constant) { add({}, saturateSize(constant)); }

SizeExpr::SizeExpr(const Factors &factors, int64_t coefficient) {
  add(factors, coefficient);
}

void SizeExpr::add(const Factors &factors, int64_t coefficient) {
  int64_t &sum = terms[factors];
  sum = saturateSize(sum + coefficient);
  if (sum == 0)
    terms.erase(factors);
}

SizeExpr SizeExpr::operator+(const SizeExpr &other) const {
  SizeExpr sum = *this;
  for (const auto &[factors, coefficient] : other.terms)
    sum.add(factors, coefficient);
  return sum;
}

SizeExpr SizeExpr::operator-(const SizeExpr &other) const {
  return *this + other * -1;
}

SizeExpr SizeExpr::operator*(const SizeExpr &other) const {
  SizeExpr product;
  for (const auto &[left, leftCoefficient] : terms) {
    for (const auto &[right, rightCoefficient] : other.terms) {
      Factors factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      product.add(factors, multiplySizes(leftCoefficient, rightCoefficient));
    }
  }
  return product;
}

std::optional<int64_t> SizeExpr::getConstant() const {
  if (terms.empty())
    return 0;
  if (terms.size() == 1 && terms.begin()->first.empty())
    return terms.begin()->second;
  return std::nullopt;
}

SizeExpr SizePool::addNamed(SizeKind kind, std::string name, SizeRange range) {
  atoms.push_back({kind, 0, 0, std::move(name), range});
  return {{unsigned(atoms.size() - 1)}, 1};
}

void SizePool::setRange(unsigned named, SizeRange range) {
  atoms[named].range = range;
  ranges.clear();
}

SizeExpr SizePool::intern(SizeKind kind, const SizeExpr &left,
                          const SizeExpr &right) {
  if (!left.varies() && !right.varies())
    return applyAtom(kind, *left.getConstant(), *right.getConstant());
  auto [place, isNew] = known.try_emplace({kind, left, right}, atoms.size());
  if (isNew)
    atoms.push_back({kind, left, right});
  SizeExpr atom({place->second}, 1);
  SizeRange range = getRange(atom);
  return range.lower == range.upper ? range.lower : atom;
}

SizeExpr SizePool::floorDiv(const SizeExpr &left, const SizeExpr &right) {
  // Cancelling a divisor that may be 0 would change the quotient.
  if (right.getTerms().size() != 1 || getRange(right).lower <= 0)
    return intern(SizeKind::FloorDivide, left, right);
  const auto &[divisor, scale] = *right.getTerms().begin();
  SizeExpr whole;
  for (const auto &[factors, coefficient] : left.getTerms()) {
    if (!std::ranges::includes(factors, divisor) ||
        (!factors.empty() && coefficient % scale != 0))
      continue;
    SizeExpr::Factors rest;
    std::ranges::set_difference(factors, divisor, std::back_inserter(rest));
    whole = whole + SizeExpr(rest, llvm::divideFloorSigned(coefficient, scale));
  }
  return whole + intern(SizeKind::FloorDivide, left - whole * right, right);
}

SizeExpr SizePool::min(const SizeExpr &left, const SizeExpr &right) {
  SizeRange gap = getRange(right - left);
  if (gap.lower >= 0 || gap.upper <= 0)
    return gap.lower >= 0 ? left : right;
  return intern(SizeKind::Min, std::max(left, right), std::min(left, right));
}

SizeExpr SizePool::max(const SizeExpr &left, const SizeExpr &right) {
  SizeRange gap = getRange(right - left);
  if (gap.lower >= 0 || gap.upper <= 0)
    return gap.lower >= 0 ? right : left;
  return intern(SizeKind::Max, std::max(left, right), std::min(left, right));
}

SizeExpr SizePool::isLess(const SizeExpr &left, const SizeExpr &right) {
  return intern(SizeKind::Less, left, right);
}

SizeExpr SizePool::isEqual(const SizeExpr &left, const SizeExpr &right) {
  return intern(SizeKind::Equal, std::max(left, right), std::min(left, right));
}

SizeRange SizePool::findAtomRange(const SizeAtom &atom) {
  if (atom.isNamed())
    return atom.range;
  if (atom.kind == SizeKind::Less || atom.kind == SizeKind::Equal) {
    auto [lower, upper] = getRange(atom.right - atom.left);
    return atom.kind == SizeKind::Less
               ? SizeRange{lower > 0, upper > 0}
               : SizeRange{lower == 0 && upper == 0, lower <= 0 && upper >= 0};
  }
  SizeRange left = getRange(atom.left), right = getRange(atom.right);
  if (atom.kind != SizeKind::FloorDivide)
    return {applyAtom(atom.kind, left.lower, right.lower),
            applyAtom(atom.kind, left.upper, right.upper)};
  if (right.lower < 0) {
    int64_t most = std::max(-left.lower, left.upper);
    return {-most, most};
  }
  auto divide = [&](int64_t end, bool staysLarge) {
    return std::abs(end) == SizeRange::infinity
               ? end
               : applyAtom(atom.kind, end,
                           staysLarge ? std::max<int64_t>(right.lower, 1)
                           : right.lower == 0 ? 0
                                              : right.upper);
  };
  return {divide(left.lower, left.lower < 0),
          divide(left.upper, left.upper > 0)};
}

/// Intervals forget that terms move together, as those of n - n / 2 do.
std::optional<SizeRange> SizePool::tryEachValue(const SizeExpr &size) const {
  auto isAdded = [](const auto &term) {
    return !term.first.empty() && term.second > 0;
  };
  auto isSubtracted = [](const auto &term) {
    return !term.first.empty() && term.second < 0;
  };
  if (llvm::none_of(size.getTerms(), isAdded) ||
      llvm::none_of(size.getTerms(), isSubtracted))
    return std::nullopt;
  SmallVector<unsigned> used = listAtoms(size);
  SizeRange domain = atoms[used.front()].range;
  if (domain.upper - domain.lower > maxTriedValues ||
      llvm::any_of(llvm::drop_begin(used),
                   [&](unsigned atom) { return atoms[atom].isNamed(); }))
    return std::nullopt;

  std::vector<int64_t> values(atoms.size());
  auto evaluate = [&](const SizeExpr &expr) {
    int64_t sum = 0;
    for (const auto &[factors, coefficient] : expr.getTerms()) {
      int64_t product = coefficient;
      for (unsigned factor : factors)
        product = multiplySizes(product, values[factor]);
      sum = saturateSize(sum + product);
    }
    return sum;
  };
  SizeRange range{SizeRange::infinity, -SizeRange::infinity};
  for (int64_t named = domain.lower; named <= domain.upper; ++named) {
    values[used.front()] = named;
    for (unsigned number : llvm::drop_begin(used)) {
      const SizeAtom &atom = atoms[number];
      values[number] =
          applyAtom(atom.kind, evaluate(atom.left), evaluate(atom.right));
    }
    int64_t value = evaluate(size);
    range = {std::min(range.lower, value), std::max(range.upper, value)};
  }
  return range;
}

SizeRange SizePool::getRange(const SizeExpr &size) {
  if (auto found = ranges.find(size); found != ranges.end())
    return found->second;
  if (std::optional<SizeRange> exact = tryEachValue(size))
    return ranges[size] = *exact;
  SizeRange sum{0, 0};
  for (const auto &[factors, coefficient] : size.getTerms()) {
    SizeRange product{coefficient, coefficient};
    for (unsigned factor : factors) {
      SizeRange own = findAtomRange(atoms[factor]);
      auto [lower, upper] =
          std::minmax({multiplySizes(product.lower, own.lower),
                       multiplySizes(product.lower, own.upper),
                       multiplySizes(product.upper, own.lower),
                       multiplySizes(product.upper, own.upper)});
      product = {lower, upper};
    }
    // An end that has no bound gains none by a sum.
    auto addEnds = [](int64_t left, int64_t right, int64_t open) {
      return left == open || right == open ? open : saturateSize(left + right);
    };
    sum = {addEnds(sum.lower, product.lower, -SizeRange::infinity),
           addEnds(sum.upper, product.upper, SizeRange::infinity)};
  }
  return ranges[size] = sum;
}

SmallVector<unsigned> SizePool::listAtoms(const SizeExpr &size) const {
  std::set<unsigned> found;
  auto visit = [&](auto &self, const SizeExpr &expr) -> void {
    for (const SizeExpr::Factors &factors :
         llvm::make_first_range(expr.getTerms())) {
      for (unsigned factor : factors) {
        if (!found.insert(factor).second)
          continue;
        self(self, atoms[factor].left);
        self(self, atoms[factor].right);
      }
    }
  };
  visit(visit, size);
  return {found.begin(), found.end()};
}

std::string SizePool::describe(const SizeExpr &size) const {
  auto describeAtom = [&](const SizeAtom &atom) {
    if (atom.isNamed())
      return atom.name;
    std::string left = describe(atom.left), right = describe(atom.right);
    if (atom.kind == SizeKind::Min || atom.kind == SizeKind::Max)
      return (atom.kind == SizeKind::Min ? "min(" : "max(") + left + ", " +
             right + ")";
    auto enclose = [](const std::string &text) {
      return StringRef(text).contains(' ') ? "(" + text + ")" : text;
    };
    const char *sign = atom.kind == SizeKind::FloorDivide ? " / "
                       : atom.kind == SizeKind::Less      ? " < "
                                                          : " == ";
    return "(" + enclose(left) + sign + enclose(right) + ")";
  };
  std::string text;
  for (const auto &[factors, coefficient] : llvm::reverse(size.getTerms())) {
    SmallVector<std::string> parts;
    if (factors.empty() || std::abs(coefficient) != 1)
      parts.push_back(std::to_string(std::abs(coefficient)));
    for (unsigned factor : factors)
      parts.push_back(describeAtom(atoms[factor]));
    if (!text.empty())
      text += coefficient < 0 ? " - " : " + ";
    else if (coefficient < 0)
      text += "-";
    text += llvm::join(parts, " * ");
  }
  return text.empty() ? "0" : text;
}
