//===- Input.td - Passes of the Input stage ----------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def ImportPass : Pass<"snug-import", "::mlir::ModuleOp"> {
  let summary = "Bring a model into the form that the other passes expect";
  let description = [{
    Needs functions on statically shaped tensors. Inlines calls, lowers TOSA,
    turns immutable globals into constants, scalar arguments and results into
    rank-0 tensors, and named linalg ops into `linalg.generic`. Drops `cf.assert`
    and results that nothing reads. Records the target on the module.

    Lists every unsupported op, type and dynamic shape, then fails.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::affine::AffineDialect",
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
  let options = [
    Option<"target", "target", "std::string", "\"\"",
           "gpu, minimal, cpu or a target file; by default the module's, or gpu">];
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
