//===- Input.td - Passes of the Input stage ----------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def ImportPass : Pass<"snug-import", "::mlir::ModuleOp"> {
  let summary = "Bring a model into the form that the other passes expect";
  let description = [{
    Needs functions on statically shaped tensors. Inlines calls, lowers TOSA,
    turns scalar arguments and results into rank-0 tensors, named linalg ops
    into `linalg.generic`, and scf on tensors into `snug.loop` and
    `snug.branch`. Drops `cf.assert` and results that nothing reads. Records
    the target on the module.

    Immutable globals and `snug.weight` arguments become constants. Mutable
    globals, and `snug.state` arguments and results, become state, which is
    loaded at the start of a function and stored at its end. An op with
    `snug.expose` is followed by the op of that name. Dense constants become
    symbols before anything is folded, unless they could be shapes.

    Lists every unsupported op, type and dynamic shape, then fails.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::affine::AffineDialect",
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
  let options = [
    Option<"target", "target", "std::string", "\"\"",
           "gpu, minimal, cpu or a target file; by default the module's, or gpu">,
    Option<"until", "until", "std::string", "\"\"",
           "End each function that exposes this name there, and return it">];
}

def LegalizeTypesPass : Pass<"snug-legalize-types", "::mlir::ModuleOp"> {
  let summary = "Narrow f64 that only widens f32 values";
  let description = [{
    Needs imported IR. Leaves f64 only where real f64 data flows, which is
    wherever it meets an argument, a result or a stored tensor; `snug-import`
    has checked that the target can run those.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}
