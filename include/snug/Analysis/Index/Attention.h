//===- Attention.h - Find attention by its structure ------------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_INDEX_ATTENTION_H
#define SNUG_ANALYSIS_INDEX_ATTENTION_H

#include "snug/Analysis/Index/Reductions.h"
#include "llvm/ADT/SetVector.h"

namespace snug {

/// An element of a tensor, or a value of a generic's body in one iteration.
struct Element {
  mlir::Value value;
  Index index;
  bool operator==(const Element &) const = default;
};

/// The part of a score's formula that can hide its key whatever the product is.
struct Mask {
  enum Kind : uint8_t { None, Bias, Sum, Choice } kind = None;
  /// The bias, or the condition of a choice. It does not use the product.
  Element element;
  /// The two terms of a sum, or what a choice gives for true and for false.
  std::vector<Mask> parts;
};

/// A contraction of queries and keys, any elementwise work on each product (a
/// scale, a mask, a bias), a softmax along the keys, and a contraction of that
/// with values. Nothing else uses what lies between the two contractions.
struct Attention {
  /// `op` is the second contraction.
  static std::optional<Attention> match(mlir::linalg::GenericOp op);

  /// The attention that a formed body holds, if it has no other reduction.
  static std::optional<Attention> ofBody(mlir::Block &body);

  /// The sides of `mixing`, whose steps are the keys.
  const Contraction::Side &getWeights() const {
    return weightsAreRows ? mixing.rows : mixing.columns;
  }
  const Contraction::Side &getValues() const {
    return weightsAreRows ? mixing.columns : mixing.rows;
  }

  /// The softmax's input for the weight in the iteration `loops` of `mixing`.
  Element getScore(const Index &loops) const;
  /// The first iteration of `scoring` whose sum goes into `score`.
  Index getScoringLoops(const Element &score) const;
  Mask findMask(const Element &score) const;
  /// Whether `value` is computed from the result of `scoring`.
  bool usesProduct(mlir::Value value) const;

  Contraction scoring, mixing;
  bool weightsAreRows = true;
  /// A row whose scores are all -inf gets weights of 0, and not NaN.
  bool zeroesMaskedRows = false;
  /// From the first contraction to the second, in order.
  llvm::SetVector<mlir::Operation *> ops;
  /// The number of keys, if that is known only at run time.
  mlir::Value keyEnd;
};

} // namespace snug

#endif // SNUG_ANALYSIS_INDEX_ATTENTION_H
