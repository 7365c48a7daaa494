//===- IndexExpr.h - Index arithmetic that knows its ranges -----*- C++ -*-===//
// Fusion turns reshapes, slices and tiles into divisions and remainders. Most
// of them cancel, but only given the range of each variable, which AffineExpr
// does not track. What is left shows which addresses are equal or adjacent.
//===----------------------------------------------------------------------===//

#ifndef SNUG_ANALYSIS_INDEX_INDEXEXPR_H
#define SNUG_ANALYSIS_INDEX_INDEXEXPR_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <deque>
#include <map>
#include <optional>
#include <vector>

namespace snug {

struct IndexAtom;
class IndexPool;

/// A constant plus a weighted sum of atoms, in a canonical order.
class IndexExpr {
public:
  struct Term {
    const IndexAtom *atom;
    int64_t factor;
    bool operator==(const Term &) const = default;
  };

  IndexExpr(int64_t constant = 0) : constant(constant) {}
  explicit IndexExpr(Term term) : terms{term} {}

  IndexExpr operator+(const IndexExpr &other) const;
  IndexExpr operator-(const IndexExpr &other) const;
  IndexExpr operator*(int64_t factor) const;
  /// The divisor is positive; the quotient rounds down.
  IndexExpr floorDiv(int64_t divisor) const;
  IndexExpr mod(int64_t divisor) const;
  IndexExpr min(int64_t limit) const;
  IndexExpr max(int64_t limit) const;
  /// Joins quotients and remainders of one value back into that value.
  IndexExpr recombine() const;

  int64_t getLowest() const;
  int64_t getHighest() const;
  bool isConstant() const { return terms.empty(); }
  int64_t getConstant() const { return constant; }
  /// Those over earlier variables come first, so that a prefix of the sum is
  /// invariant in inner loops.
  mlir::ArrayRef<Term> getTerms() const { return terms; }

  bool operator==(const IndexExpr &) const = default;
  /// An arbitrary order that is the same in every run.
  bool operator<(const IndexExpr &other) const;

private:
  std::vector<Term> terms;
  int64_t constant = 0;
};

/// A variable, or an operation on an expression that is not linear. The operand
/// of a division or a remainder is never negative.
struct IndexAtom {
  enum Kind { Variable, FloorDiv, Mod, Min, Max };
  Kind kind;
  IndexExpr operand;
  /// The divisor or the limit.
  int64_t parameter;
  int64_t lowest, highest;
  unsigned id;
  /// The id of the newest variable that it depends on.
  unsigned newestVariable;
  IndexPool *pool;
};

/// Owns atoms, each distinct one once.
class IndexPool {
public:
  IndexPool() = default;
  IndexPool(const IndexPool &) = delete;
  IndexPool &operator=(const IndexPool &) = delete;

  /// A new variable on [0, extent); the constant 0 if that is its only value.
  IndexExpr addVariable(int64_t extent);

private:
  friend class IndexExpr;
  IndexExpr getAtom(IndexAtom::Kind kind, const IndexExpr &operand,
                    int64_t parameter);

  std::deque<IndexAtom> atoms;
  std::map<std::tuple<IndexAtom::Kind, int64_t, IndexExpr>, const IndexAtom *>
      known;
};

/// The position of an element: one expression for each dimension.
using Index = std::vector<IndexExpr>;

IndexExpr dot(mlir::ArrayRef<IndexExpr> index, mlir::ArrayRef<int64_t> strides);

/// Between an index and its row-major position, which must lie in the shape.
IndexExpr linearize(mlir::ArrayRef<IndexExpr> index,
                    mlir::ArrayRef<int64_t> shape);
Index delinearize(const IndexExpr &position, mlir::ArrayRef<int64_t> shape);

} // namespace snug

#endif // SNUG_ANALYSIS_INDEX_INDEXEXPR_H
