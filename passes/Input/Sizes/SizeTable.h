//===- SizeTable.h - The sizes of one entry point ---------------*- C++ -*-===//
// The launcher computes each size that follows from the inputs' shapes, and
// passes them all in one more argument. Each size from data gets one more
// result, which holds it and the sizes that follow from it. So a kernel finds
// any size with one load.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_INPUT_SIZES_SIZETABLE_H
#define SNUG_PASSES_INPUT_SIZES_SIZETABLE_H

#include "SizeExpr.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace snug {

class SizeTable {
public:
  SizeTable(mlir::func::FuncOp function, SizePool &pool);

  SizeExpr addInput(llvm::StringRef name, SizeRange range);
  /// `scalar` is an integer in the function's own block.
  SizeExpr addData(llvm::StringRef name, SizeRange range, mlir::Value scalar);
  mlir::Location getDataLocation(unsigned atom) const {
    return holders.find(atom)->second.scalar.getLoc();
  }

  void addCheck(const SizeExpr &condition, const std::string &message);
  /// The value of `snug.dims` for a tensor; null if it is static.
  mlir::DenseI32ArrayAttr getDims(const Sizes &sizes);
  /// `size`, as an index.
  mlir::Value createValue(mlir::ImplicitLocOpBuilder &builder,
                          const SizeExpr &size);

  /// Completes the function's signature and attributes.
  void finish();

private:
  struct Item {
    format::Size size;
    /// The size from data that it waits for longest, if any.
    std::optional<unsigned> lastData;
  };

  struct Holder {
    mlir::Value scalar;
    /// Stands in until all of `items` are known.
    mlir::Value tensor;
    llvm::SetVector<int32_t> items;
  };

  SizeExpr addNamed(format::Size::Kind kind, llvm::StringRef name,
                    SizeRange range);
  int32_t getItem(const SizeExpr &size);
  int32_t getAtomItem(unsigned atom);
  int32_t getConstantItem(int64_t value);
  int32_t combine(format::Size::Kind kind, int32_t left, int32_t right);
  mlir::Value load(mlir::ImplicitLocOpBuilder &builder, int32_t item);
  mlir::Value compute(mlir::ImplicitLocOpBuilder &builder, unsigned atom,
                      int32_t item, llvm::DenseMap<int32_t, mlir::Value> &done);
  mlir::Value createHolder(unsigned atom, Holder &holder);

  mlir::func::FuncOp function;
  SizePool &pool;
  mlir::Value argument;
  std::vector<Item> items;
  llvm::MapVector<unsigned, int32_t> namedItems;
  llvm::DenseMap<unsigned, int32_t> atomItems;
  std::map<std::tuple<format::Size::Kind, int64_t, int64_t>, int32_t> known;
  llvm::MapVector<unsigned, Holder> holders;
  llvm::MapVector<int32_t, mlir::Attribute> checks;
};

} // namespace snug

#endif // SNUG_PASSES_INPUT_SIZES_SIZETABLE_H
