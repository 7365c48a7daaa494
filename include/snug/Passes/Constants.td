//===- Constants.td - Passes of the Constants stage --------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def FreezeStatePass : Pass<"snug-freeze-state", "::mlir::ModuleOp"> {
  let summary = "Turn state into constants";
  let description = [{
    Needs imported IR. Each chosen `snug.state` becomes a `snug.constant` with
    its value, or with its name as the source if it has none. The module's
    `snug.frozen` lists them.

    Fails on a store to a chosen state, and on an unknown name.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let options = [
    ListOption<"names", "names", "std::string", "The states to freeze, or all">];
}

def CompressStatePass : Pass<"snug-compress-state", "::mlir::ModuleOp"> {
  let summary = "Hold large float state narrower";
  let description = [{
    Needs imported IR with its weights bound. Each large `snug.state` gets a
    narrow type, and keeps its own in `snug.encodes`. Readers widen it in their
    loads, and an insertion or a scatter narrows only what it writes. The
    module's `snug.state_compression` says what became of each.

    Fails on an unknown format.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"];
  let options = [
    Option<"format", "format", "std::string", "\"int8\"", "f16 or int8">];
}

def HoistConstantsPass : Pass<"snug-hoist-constants", "::mlir::ModuleOp"> {
  let summary = "Give each distinct tensor constant one symbol";
  let description = [{
    Replaces every `arith.constant` of a statically shaped tensor by a
    `snug.load`. Equal bytes of one type get one `snug.constant`, whatever their
    resource names, symbols and functions. Splats stay, since they take no
    memory. Symbols that nothing uses are erased.
  }];
  let dependentDialects = ["::snug::SnugDialect"];
}

def CompressWeightsPass : Pass<"snug-compress-weights", "::mlir::ModuleOp"> {
  let summary = "Store large float weights narrower";
  let description = [{
    Needs hoisted constants. Each large matrix or filter that a reduction or a
    gather reads becomes a `snug.dequantize` of recipes for its codes and their
    scales, or a recipe in f16 that is widened where it is read. After
    `snug-postpone-constants` it compresses what would be stored, with the work
    on constants already done.

    Runs each weight's recipes once to measure their error, and keeps no bytes.
    The module's `snug.compression` gives that error, or why the weight was kept.

    Fails on an unknown format.
  }];
  let dependentDialects = ["::snug::SnugDialect"];
  let options = [
    Option<"format", "format", "std::string", "\"int8\"", "f16, or int2 to int8">];
}

def PostponeConstantsPass
    : Pass<"snug-postpone-constants", "::mlir::ModuleOp"> {
  let summary = "Move work on constants alone into recipes";
  let description = [{
    Needs hoisted constants. Moves each chain of ops that depends on constants
    alone into the recipe of a new `snug.constant`, and evaluates nothing. A
    chain stays where it is if storing its result would make the stored total
    larger, which `snug.unfolded` then explains. Equal chains share one recipe.
    Constants that nothing loads are erased.
  }];
  let dependentDialects = ["::snug::SnugDialect"];
}

def PackCodesPass : Pass<"snug-pack-codes", "::mlir::ModuleOp"> {
  let summary = "Pack quantised weights, and unpack them in loads";
  let description = [{
    Needs postponed constants. The constant codes and zero points of each
    `snug.dequantize` become a recipe that packs them along the dimension that is
    summed over. The op becomes views and generics, which its readers compute in
    their loads. `snug-split-constants`, `snug-fold-postponed` and
    `snug-form-dispatches` do the same first, if this pass has not run.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"];
}

def SplitConstantsPass : Pass<"snug-split-constants", "::mlir::ModuleOp"> {
  let summary = "Store each constant past the binding limit in pieces";
  let description = [{
    Needs postponed constants. Each piece is a recipe for a range of rows. Ops
    that read the constant are cut into parts that read one piece each, and a
    gather from it becomes a chain over the pieces.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"];
}

def FoldPostponedPass : Pass<"snug-fold-postponed", "::mlir::ModuleOp"> {
  let summary = "Evaluate recipes into the IR";
  let description = [{
    For compilers that use snug's constant passes but not its file. Each recipe
    becomes a resource of the bytes that `snug-compile` would store; the
    constant keeps its name and location. Constants that only recipes loaded are
    erased.

    Fails on a recipe that depends on itself, or on a constant without data.
  }];
}
