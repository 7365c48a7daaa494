//===- Budget.td - The pass that fits a memory budget ------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def FitBudgetPass : Pass<"snug-fit-budget", "::mlir::ModuleOp"> {
  let summary = "Split, recompute, stream and spill until the program fits a size";
  let description = [{
    Needs dispatches. Runs regions of the graph strip by strip, computes values
    again, marks constants `snug.streamed` and, if allowed, spills tensors, so
    that the planned program takes at most `budget` bytes of device memory in the
    least estimated time. Leaves the dispatches as `snug-split-dispatches` and
    `snug-order-ops` would. The module's `snug.budget` lists the steps, and
    `snug.lookahead` tells `snug-stream-weights` how early to upload.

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
           "The planner that will pack the arena">,
    Option<"spill", "spill", "bool", "false",
           "As the last resort, keep intermediates outside the device">];
}
