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
  }];
  let dependentDialects = ["::snug::SnugDialect", "::mlir::tensor::TensorDialect"];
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
    more operands than the target has bindings. Tiles a dispatch on a tensor
    past the binding limit, until each part spans no more than that.

    Fails on an op that may touch any part of such a tensor, as a gather does.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::affine::AffineDialect",
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"];
}

def SchedulePass : Pass<"snug-schedule", "::mlir::ModuleOp"> {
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
