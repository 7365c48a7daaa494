//===- Sizes.h - Run-time sizes on the CPU's side ---------------*- C++ -*-===//

#ifndef SNUG_TOOLS_CHECK_SIZES_H
#define SNUG_TOOLS_CHECK_SIZES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "snug/Evaluate/Interpreter.h"
#include "snug/Format/Sizes.h"

#include <map>

namespace snug::check {

/// `bounds`, as `--bounds` takes them, with just these values for these sizes.
std::vector<std::string>
narrowBounds(llvm::ArrayRef<std::string> bounds,
             const std::map<std::string, uint64_t> &values);

/// A tensor without what lies past its run-time sizes.
struct DenseValue {
  std::vector<uint64_t> shape;
  Bytes bytes;
};

/// Does the launcher's part for a function whose bounds were narrowed.
class FunctionSizes {
public:
  explicit FunctionSizes(mlir::func::FuncOp function);

  /// Adds the argument that the caller never sees, if there is one.
  Status addHiddenInput(BytesList &inputs);
  /// Takes the sizes from data from all of the function's `results`.
  Status takeHiddenResults(llvm::ArrayRef<Bytes> results);

  /// `dims` is null for a static value.
  DenseValue crop(mlir::Value value, mlir::DenseI32ArrayAttr dims,
                  const Bytes &bytes) const;

private:
  mlir::func::FuncOp function;
  /// Only its sizes.
  format::Entry entry;
  std::vector<format::SizeValue> values;
};

} // namespace snug::check

#endif // SNUG_TOOLS_CHECK_SIZES_H
