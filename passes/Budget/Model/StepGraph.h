//===- StepGraph.h - The steps and tensors of each body ---------*- C++ -*-===//
// What the search for a budget knows of a module. It is made once, and then
// every way to run the module is priced without touching the IR.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_BUDGET_MODEL_STEPGRAPH_H
#define SNUG_PASSES_BUDGET_MODEL_STEPGRAPH_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "snug/Format/Target.h"
#include "snug/Transforms/Strips.h"

#include <deque>

namespace snug::budget {

/// Stands for a position or a dimension that there is not.
constexpr int absent = -1;

/// A tensor that a step reads or writes.
struct Datum {
  int64_t getBytes(int64_t count) const {
    return int64_t(llvm::alignTo(count * elementBytes, alignmentBytes));
  }

  mlir::Value value;
  Box whole;
  int64_t elementBytes = 0, alignmentBytes = 1, sizeBytes = 0;
  int producer = absent;
  /// In order.
  llvm::SmallVector<int, 2> readers;
  /// The constant that it is, or is a view of.
  int constant = absent;
  /// What it is a view of, otherwise.
  int viewed = absent;
  /// False for constants, views, and what lies in a variable or around the
  /// body.
  bool takesArena = false;
  /// Its bytes change during the body, so it cannot be read later than it is.
  bool isVariable = false;
  /// It must be whole on the device, and perhaps stay there to the end.
  bool isPinned = false, lasts = false;
};

/// What a typical strip of a step takes.
struct Probe {
  /// For each input: the elements that it reads, and those from the first of
  /// them to the last.
  llvm::SmallVector<int64_t> counts, spans;
  int64_t work = 0;
};

/// How the box of one input moves as a strip does.
struct Access {
  bool moves = false;
  /// If it moves forward along a dimension, rows [a, b) of the result read
  /// rows [a * rate + before, b * rate + after) there.
  int dim = absent;
  double rate = 0, before = 0, after = 0;
};

class Step {
public:
  /// An assembly puts whole tensors at fixed places of a new one. A fixed step
  /// stays as and where it is.
  enum Kind : uint8_t { Dispatch, Assembly, Fixed };

  Step(Kind kind, mlir::Operation *op);

  std::optional<StripNeeds> findNeeds(const Box &box, int64_t sumParts = 1);
  /// Of the strip of `size` along `dim` that lies in the middle, or else of the
  /// whole. None if it cannot be cut so.
  const std::optional<Probe> &probe(int dim = absent, int64_t size = 0,
                                    int64_t sumParts = 1);
  /// For each input. None if `dim` cannot be cut.
  const std::optional<llvm::SmallVector<Access>> &getAccesses(unsigned dim);
  /// Keeps `dim` from being cut, since that has failed.
  void forbid(unsigned dim) { accesses[dim] = std::nullopt; }
  /// The inputs whose buffers the first result may take.
  llvm::ArrayRef<unsigned> getOverwritable();
  bool canSplitSum() const { return hasLoneSum; }

  Kind kind;
  /// An assembly's last insertion.
  mlir::Operation *op;
  llvm::SmallVector<int> inputs, results;
  /// Of an assembly's inputs in its result.
  llvm::SmallVector<Box, 0> places;
  std::optional<StripCutter> cutter;

private:
  /// Of two neighbouring strips, for each input that both read.
  using Comparison = llvm::SmallVector<std::optional<Access>>;

  std::optional<llvm::SmallVector<Access>> findAccesses(unsigned dim);
  std::optional<Comparison> compareStrips(unsigned dim, int64_t start,
                                          int64_t size);
  std::optional<Comparison> compareInMiddle(unsigned dim);
  /// Adds the inputs that only a part of the result reads, as in a
  /// concatenation.
  void comparePieces(unsigned dim, Comparison &known);

  std::map<std::array<int64_t, 3>, std::optional<Probe>> probes;
  std::map<unsigned, std::optional<llvm::SmallVector<Access>>> accesses;
  std::optional<llvm::SmallVector<unsigned>> overwritable;
  bool hasLoneSum = false;
};

/// Of one body.
struct StepGraph {
  Datum &getResult(int step) { return data[steps[step].results.front()]; }

  mlir::Block *body = nullptr;
  /// The graph and the step of the loop or the branch that the body is in.
  int outerGraph = absent, outerStep = absent;
  /// How often it runs in a call, roughly.
  int64_t runCount = 1;
  std::vector<Datum> data;
  std::deque<Step> steps;
};

struct ModuleGraph {
  /// `module` must not change while this is in use.
  explicit ModuleGraph(mlir::OwningOpRef<mlir::ModuleOp> owned);

  /// A position in `constants`, or `absent`.
  int findConstant(mlir::Value tensor) const;

  mlir::OwningOpRef<mlir::ModuleOp> module;
  Target target;
  llvm::SmallVector<ConstantOp> constants;
  /// Outer ones first.
  std::deque<StepGraph> bodies;

private:
  llvm::DenseMap<mlir::Attribute, int> constantNumbers;
};

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_MODEL_STEPGRAPH_H
