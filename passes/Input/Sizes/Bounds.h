//===- Bounds.h - The ranges that the user gives to sizes -------*- C++ -*-===//

#ifndef SNUG_PASSES_INPUT_SIZES_BOUNDS_H
#define SNUG_PASSES_INPUT_SIZES_BOUNDS_H

#include "SizeExpr.h"

#include "mlir/IR/Location.h"
#include "llvm/ADT/SetVector.h"

#include <set>

namespace snug {

class Bounds {
public:
  /// Each text is `NAME=MOST` or `NAME=LEAST..MOST`. Reports those that are
  /// not.
  static mlir::FailureOr<Bounds> parse(llvm::ArrayRef<std::string> texts,
                                       mlir::MLIRContext *context);

  /// Also notes that a size has this name.
  std::optional<SizeRange> lookUp(llvm::StringRef name);
  /// For each size from data that has no other bound.
  std::optional<SizeRange> getFallback() const;

  /// Reports each bound whose name no size has.
  mlir::LogicalResult checkAreUsed(mlir::MLIRContext *context) const;

private:
  std::map<std::string, SizeRange, std::less<>> ranges;
  std::set<std::string> names;
};

/// The flag that would bound `name`, as a shell would take it.
std::string suggestBound(llvm::StringRef name);

} // namespace snug

#endif // SNUG_PASSES_INPUT_SIZES_BOUNDS_H
