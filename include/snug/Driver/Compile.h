//===- Compile.h - From model files to a .snug file -------------*- C++ -*-===//

#ifndef SNUG_DRIVER_COMPILE_H
#define SNUG_DRIVER_COMPILE_H

#include "snug/Emit/Report.h"
#include "snug/Evaluate/ConstantEvaluator.h"
#include "snug/Format/Target.h"

namespace snug {

/// Makes an argument and a result, by position, the old and the new value of a
/// state, in each entry point that has both.
struct TiedState {
  std::string name;
  unsigned argument = 0;
  unsigned result = 0;
};

/// The flags of `snug-compile`; docs/snug-compile.md describes them.
struct CompileOptions {
  std::vector<std::string> inputPaths;
  std::string outputPath;
  std::vector<std::string> reportPaths;
  Target target;
  std::string planner = "best";
  /// Each as `main:1x128,1x128`.
  std::vector<std::string> shapes;
  std::vector<std::string> weightPaths;
  std::vector<TiedState> states;
  /// Names of states, or `all`.
  std::vector<std::string> frozenStates;
  /// `f16`, or `int2` to `int8`; empty to store weights as they are.
  std::string weightFormat;
  /// A size, or `min`; empty for no limit.
  std::string memoryBudget;
  /// Negative to leave it to the budget.
  int lookahead = -1;
  bool donateInputs = false;
  /// The name of an exposed value; empty for whole runs.
  std::string until;
  /// The `.snug` file whose constants are left out; empty for none.
  std::string basePath;

  /// For weights that are in no file.
  ConstantCallbacks callbacks;
  /// Gets the bytes of constants that are written, and the bytes in all.
  std::function<void(uint64_t, uint64_t)> onProgress;
  /// UTF-8 text that travels in the file.
  std::map<std::string, std::string> metadata;
  /// Each is `NAME=MOST` or `NAME=LEAST..MOST`, for a size that varies.
  std::vector<std::string> bounds;
  /// `f16` or `int8`; empty to hold state as it is.
  std::string stateFormat;
  /// The heading of an HTML report; empty for the names of the inputs.
  std::string reportTitle;
  /// Lets a budget keep intermediates outside the device.
  bool spill = false;
  SearchProgress onSearch;

  /// Times candidates on the device present.
  bool tune = false;
  /// None for the default limit.
  std::optional<double> tuneSeconds;
  /// The choices to use, which `tune` also writes; empty for none.
  std::string tuningPath;
  /// Where to write candidates for `snug-tune`; empty for nowhere.
  std::string candidatesPath;
  /// Gets the share that is done, and a line for people. With a share of 1,
  /// that sums up the tuning.
  std::function<void(double, const std::string &)> onTuning;
};

/// Knows every dialect, and prints each diagnostic to `errors` as one line.
std::unique_ptr<mlir::MLIRContext> createContext(llvm::raw_ostream &errors);

/// Joins the files into one module. After an error the result is null, or
/// marked so that `snug-import` checks what could be read, and fails.
mlir::OwningOpRef<mlir::ModuleOp> readModels(llvm::ArrayRef<std::string> paths,
                                             mlir::MLIRContext &context);

/// Prints every error to `errors`. On failure no output has been touched, but
/// for a tuning file.
std::optional<Report> compile(const CompileOptions &options,
                              llvm::raw_ostream &errors);

} // namespace snug

#endif // SNUG_DRIVER_COMPILE_H
