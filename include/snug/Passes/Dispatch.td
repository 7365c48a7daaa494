//===- Dispatch.td - Passes of the Dispatch stage ----------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def FormDispatchesPass : Pass<"snug-form-dispatches", "::mlir::ModuleOp"> {
  let summary = "Fuse tensor ops into dispatches";
  let description = [{
    Needs imported IR. Leaves functions of `snug.load` and `snug.dispatch`, each
    with a destination of its own. Consumers are fused into the stores of
    contractions and reductions; reshapes, slices, pads, transposes, masks and
    cheap producers are fused into loads, as far as the target's bindings allow.
    A contraction, a softmax and a contraction become one attention.
    Scans, sorts, scatters and Fourier transforms become sweeps along their axis,
    a dispatch each.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"];
}

def ChooseLayoutsPass : Pass<"snug-choose-layouts", "::mlir::ModuleOp"> {
  let summary = "Store each weight as its contractions read it";
  let description = [{
    Needs dispatches. A constant that only contractions read, all in the same
    role, is replaced by a recipe that puts the elements which a tile loads
    together side by side. The choice depends on the weight and the target, not
    on the other operand's size.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::tensor::TensorDialect"];
}

def SplitDispatchesPass : Pass<"snug-split-dispatches", "::mlir::ModuleOp"> {
  let summary = "Keep each dispatch within the target's limits";
  let description = [{
    Needs dispatches. Cuts a reduction whose invocations would loop for too long
    into a chain of dispatches, each of which continues from the last one's
    result, in a `snug.temp`. Packs the smallest inputs of a dispatch that has
    more operands than the target has bindings. Cuts a dispatch on a tensor
    past the binding limit into strips that span no more than that, and a
    scatter of many updates into batches. Puts the sweeps of a scan, a sort or a
    Fourier transform in a `snug.temp`.

    Fails on an op that may touch any part of such a tensor, as a gather does,
    and on another dispatch past a limit that has several results or accumulates.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::affine::AffineDialect",
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"];
}

def UploadRowsPass : Pass<"snug-upload-rows", "::mlir::ModuleOp"> {
  let summary = "Upload only the rows that a gather takes from a streamed table";
  let description = [{
    Needs dispatches. Where one only gathers from a streamed constant, and the
    rows that it can select are smaller than the table, two ops go before it: a
    dispatch computes the rows' numbers, and a `snug.upload` fetches them.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"];
}

def OrderOpsPass : Pass<"snug-order-ops", "::mlir::ModuleOp"> {
  let summary = "Order independent ops for the least peak of live bytes";
  let description = [{
    Works on the tensor ops of single-block functions, dispatches or not. The
    order is exact on small regions, and never worse than the one given. Ops
    with side effects keep their order. Where it can, the update of a state or a
    carried value waits for the readers of the old one, so that it needs no
    copy. Each `snug.temp` is replaced by its body.
  }];
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
}

def SchedulePass : Pass<"snug-schedule", "::mlir::ModuleOp"> {
  let summary = "Another name for snug-order-ops";
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
}

def ReuseInPlacePass : Pass<"snug-reuse-in-place", "::mlir::ModuleOp"> {
  let summary = "Let results share the bytes of other tensors";
  let description = [{
    Needs dispatches in their final order. A result that only reshapes or slices
    a tensor contiguously becomes a view of it. The producers of a concatenation
    write straight into it. A dispatch overwrites an input that dies there, if
    no invocation can read an element that another has overwritten. The next
    value of a state or of a loop's output is computed in the old one's buffer.
  }];
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
}

def LimitDispatchesPass : Pass<"snug-limit-dispatches", "::mlir::ModuleOp"> {
  let summary = "Skip the work that lies past run-time sizes";
  let description = [{
    Needs dispatches in their final order. In a function with `snug.sizes`, finds
    which elements of each result anything needs, and says so with `snug.limit`.
    The results are the same without this pass; only the time differs.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect"];
}
