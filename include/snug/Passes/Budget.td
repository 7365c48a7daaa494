//===- Budget.td - The pass that fits a memory budget ------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def FitBudgetPass : Pass<"snug-fit-budget", "::mlir::ModuleOp"> {
  let summary = "Split, recompute and stream until the program fits a size";
  let description = [{
    Needs dispatches in their final order. Runs chains of dispatches strip by
    strip, computes values again, and marks constants `snug.streamed`: the
    cheapest steps first, and only until the planned program takes at most
    `budget` bytes of device memory. The module's `snug.budget` lists the steps,
    and `snug.lookahead` tells `snug-stream-weights` how early to upload.

    Fails if no program fits, with the least size that does.
  }];
  let dependentDialects = ["::snug::SnugDialect"];
  let options = [
    Option<"budget", "budget", "std::string", /*default=*/"",
           "Bytes, a size such as 20MiB, or min; with none, nothing changes">,
    Option<"lookahead", "lookahead", "int", "-1",
           "Kernels between an upload and its use; by default 1 if that fits, "
           "and else 0">,
    Option<"planner", "planner", "std::string", "\"best\"",
           "The planner that will pack the arena">];
}
