//===- Constants.td - Passes of the Constants stage --------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def HoistConstantsPass : Pass<"snug-hoist-constants", "::mlir::ModuleOp"> {
  let summary = "Give each distinct tensor constant one symbol";
  let description = [{
    Replaces every `arith.constant` of a statically shaped tensor by a
    `snug.load`. Equal bytes of one type get one `snug.constant`, whatever their
    resource names and functions. Splats stay, since they take no memory.
  }];
  let dependentDialects = ["::snug::SnugDialect"];
}

def PostponeConstantsPass
    : Pass<"snug-postpone-constants", "::mlir::ModuleOp"> {
  let summary = "Move work on constants alone into recipes";
  let description = [{
    Needs hoisted constants. Moves each chain of ops that depends on constants
    alone into the recipe of a new `snug.constant`, and evaluates nothing. A
    chain stays where it is if storing its result would make the stored total
    larger. Constants that nothing loads are erased.
  }];
  let dependentDialects = ["::snug::SnugDialect"];
}
