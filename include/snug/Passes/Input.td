//===- Input.td - Passes of the Input stage ----------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def SpecializeShapesPass : Pass<"snug-specialize-shapes", "::mlir::ModuleOp"> {
  let summary = "Make static entry points from functions with dynamic dimensions";
  let description = [{
    Replaces a public function by a copy for each list of shapes, as in
    `shapes=main:1x32,1x32,main:1x64,1x64`. One copy keeps the name; several are
    `main_0`, `main_1`, ... A list covers all arguments, or all but the weights
    and the state. Only arithmetic on sizes is folded, and ops keep their
    attributes. A name in braces, as in `main:1x{n}`, leaves that dimension
    dynamic, and goes into the argument's `snug.shape`.

    Fails if the shapes contradict the function's types, each other or a
    `cf.assert`.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect"];
  let options = [
    ListOption<"shapes", "shapes", "std::string",
               "FUNCTION:SHAPE,SHAPE,... for each entry point to make">];
}

def ImportPass : Pass<"snug-import", "::mlir::ModuleOp"> {
  let summary = "Bring a model into the form that the other passes expect";
  let description = [{
    Needs functions on ranked tensors. Inlines calls, lowers TOSA,
    turns other dialects' scans, sorts and scatters into those of snug, scalar
    arguments and results into rank-0 tensors, named linalg ops into
    `linalg.generic`, and scf on tensors into `snug.loop` and `snug.branch`.
    Drops `cf.assert` and results that nothing reads. Records the target on the
    module.

    Immutable globals and `snug.weight` arguments become constants. Mutable
    globals, and `snug.state` arguments and results, become state, which is
    loaded at the start of a function and stored at its end. An op with
    `snug.expose` is followed by the op of that name. Dense constants become
    symbols before anything is folded, unless they could be shapes.

    A dynamic dimension becomes static at its bound, and `snug.sizes` says how a
    call finds its real size. An assertion on sizes becomes a check of each call.

    Lists every unsupported op and type, and each missing bound, then fails.

    Its steps are `expose-values`, `inline-calls`, `import-globals`,
    `inline-scratch`, `drop-inner-assertions`, `lower-tosa`, `hide-constants`,
    `simplify`, `settle-assertions`, `convert-tm-tensor`, `decompose-tensor-ops`,
    `expand-scalar-ops`, `replace-types`, `until`, `bound-sizes`, `check-support`,
    `import-signatures`, `thread-state`, `isolate-control-flow`, `normalize` and
    `erase-unused-symbols`. The last five need IR that passes `check-support`.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::affine::AffineDialect",
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
  let options = [
    Option<"target", "target", "std::string", "\"\"",
           "A preset or a target file; by default the module's, or gpu">,
    Option<"until", "until", "std::string", "\"\"",
           "End each function that exposes this name there, and return it">,
    ListOption<"steps", "steps", "std::string",
               "Run only these steps, in this order">,
    ListOption<"bounds", "bounds", "std::string",
               "NAME=MOST or NAME=LEAST..MOST for each size that varies">];
}

def LegalizeTypesPass : Pass<"snug-legalize-types", "::mlir::ModuleOp"> {
  let summary = "Narrow f64 that only widens f32 values";
  let description = [{
    Needs imported IR. Leaves f64 only where real f64 data flows, which is
    wherever it meets an argument, a result or a stored tensor; `snug-import`
    has checked that the target can run those. A function with `snug.exact_f64`
    keeps all of its f64. Sums of f16 and bf16 are kept in
    f32, and rounded once.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"];
}

def BindWeightsPass : Pass<"snug-bind-weights", "::mlir::ModuleOp"> {
  let summary = "Give constants and state their bytes from safetensors files";
  let description = [{
    Needs imported IR. Each `snug.constant ... from "name"`, and each
    `snug.state` without a value, whose name the files hold gets a resource that
    points into the mapped file. The others stay as they are.

    Fails on a damaged file, and on a tensor of another type or shape.
  }];
  let options = [
    ListOption<"files", "files", "std::string",
               "Safetensors files, indexes of sharded sets, or folders">,
    ListOption<"replace", "replace", "std::string",
               "States that take the files' value even if they have one, or all">];
}
