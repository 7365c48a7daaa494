//===- SizeExpr.h - Arithmetic on run-time sizes ----------------*- C++ -*-===//
// A size is a polynomial over named sizes and over what is no polynomial of
// them, such as a quotient. Equal sizes then mostly look equal, so that few
// checks are left for run time, and a reshape can tell which dimensions it
// keeps apart.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_INPUT_SIZES_SIZEEXPR_H
#define SNUG_PASSES_INPUT_SIZES_SIZEEXPR_H

#include "mlir/Support/LLVM.h"
#include "snug/Format/Program.h"
#include "llvm/ADT/SmallVector.h"

#include <deque>
#include <map>
#include <optional>

namespace snug {

/// Both ends are included.
struct SizeRange {
  /// Stands for no bound. Arithmetic on sizes saturates here.
  static constexpr int64_t infinity = int64_t(1) << 61;

  int64_t lower = -infinity, upper = infinity;
};

class SizeExpr {
public:
  /// The numbers of the atoms that a term multiplies, in ascending order.
  using Factors = llvm::SmallVector<unsigned, 2>;

  SizeExpr(int64_t constant = 0);
  SizeExpr(const Factors &factors, int64_t coefficient);

  SizeExpr operator+(const SizeExpr &other) const;
  SizeExpr operator-(const SizeExpr &other) const;
  SizeExpr operator*(const SizeExpr &other) const;

  std::optional<int64_t> getConstant() const;
  bool varies() const { return !getConstant(); }
  const std::map<Factors, int64_t> &getTerms() const { return terms; }

  bool operator==(const SizeExpr &) const = default;
  bool operator<(const SizeExpr &other) const { return terms < other.terms; }

private:
  void add(const Factors &factors, int64_t coefficient);

  std::map<Factors, int64_t> terms;
};

using Sizes = llvm::SmallVector<SizeExpr>;

/// A named size, or an operation on two earlier sizes that is no polynomial.
struct SizeAtom {
  format::Size::Kind kind;
  SizeExpr left, right;
  std::string name;
  SizeRange range;

  bool isNamed() const { return kind <= format::Size::Kind::Data; }
};

/// Owns atoms, each distinct one once. Conditions are sizes that are 0 or 1.
class SizePool {
public:
  SizeExpr addNamed(format::Size::Kind kind, std::string name, SizeRange range);
  void setRange(unsigned named, SizeRange range);

  SizeExpr floorDiv(const SizeExpr &left, const SizeExpr &right);
  SizeExpr min(const SizeExpr &left, const SizeExpr &right);
  SizeExpr max(const SizeExpr &left, const SizeExpr &right);
  SizeExpr isLess(const SizeExpr &left, const SizeExpr &right);
  SizeExpr isEqual(const SizeExpr &left, const SizeExpr &right);

  /// Holds every value of `size`, and may hold more.
  SizeRange getRange(const SizeExpr &size);
  const SizeAtom &getAtom(unsigned number) const { return atoms[number]; }
  /// The atoms that `size` depends on, in ascending order.
  llvm::SmallVector<unsigned> listAtoms(const SizeExpr &size) const;
  std::string describe(const SizeExpr &size) const;

private:
  SizeExpr intern(format::Size::Kind kind, const SizeExpr &left,
                  const SizeExpr &right);
  SizeRange findAtomRange(const SizeAtom &atom);
  std::optional<SizeRange> tryEachValue(const SizeExpr &size) const;

  std::deque<SizeAtom> atoms;
  std::map<std::tuple<format::Size::Kind, SizeExpr, SizeExpr>, unsigned> known;
  std::map<SizeExpr, SizeRange> ranges;
};

} // namespace snug

#endif // SNUG_PASSES_INPUT_SIZES_SIZEEXPR_H
