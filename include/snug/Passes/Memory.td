//===- Memory.td - Passes of the Memory stage --------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def BufferizePass : Pass<"snug-bufferize", "::mlir::ModuleOp"> {
  let summary = "Turn the tensors between dispatches into buffers";
  let description = [{
    Needs public functions of snug's ops on tensors, `tensor.empty`, and
    reshapes and slices with static offsets. Leaves entry points without
    arguments or results, from `snug.receive` to `snug.deliver`, on memrefs with
    static layouts. Lent inputs and constants are never written. Loops and
    branches become scf ops without results, whose conditions are loaded from
    memory. The bodies of dispatches stay on tensors. It starts with the work of
    `snug-upload-rows`, for pipelines that lack that pass.

    Fails on any other op.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
}

def LowerCopiesPass : Pass<"snug-lower-copies", "::mlir::ModuleOp"> {
  let summary = "Turn copies into dispatches";
  let description = [{
    Needs bufferized entry points. Replaces each `memref.copy` by an elementwise
    dispatch. The caller reads results and exposed values densely from the
    arena, so one that lies elsewhere, or is strided, is copied to a buffer of
    its own.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::memref::MemRefDialect"];
}

def StreamWeightsPass : Pass<"snug-stream-weights", "::mlir::ModuleOp"> {
  let summary = "Upload streamed constants to buffers before their uses";
  let description = [{
    Needs bufferized entry points without copies. Where a dispatch reads a
    `snug.constant` that has the attribute `snug.streamed`, it gets a buffer for
    the run of elements that the operand spans, and a `snug.upload` fills that
    `lookahead` kernels earlier. An upload never moves out of its body, or back
    past a loop or a branch. The module's `snug.lookahead` overrides the option.

    An upload that the launcher cannot run, as that of rows of a table which
    is not streamed after all, becomes an `elementwise` dispatch.
  }];
  let dependentDialects = [
    "::snug::SnugDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::memref::MemRefDialect",
    "::mlir::tensor::TensorDialect"];
  let options = [
    Option<"lookahead", "lookahead", "unsigned", "1",
           "How many kernels run between an upload and its use">];
}

def PlanMemoryPass : Pass<"snug-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Place the buffers of each function in one arena";
  let description = [{
    Needs bufferized IR. Leaves one `memref.alloc` of bytes in each function,
    and a `memref.view` of it for each buffer. Buffers that are never live
    together may share bytes.

    In an entry point, sizes and offsets are multiples of the target's
    alignment. The inputs arrive at step 0, the dispatches are steps 1 to N,
    and the results leave at step N + 1; a buffer is live from the first step
    that uses it, or a view of it, to the last. A loop or a branch adds a step
    before its bodies and one after. A buffer from outside a loop that uses it
    is live throughout the loop, and an exposed one until the last step. An
    arena past the target's largest allocation is planned as segments of that
    size, and no buffer that fits one crosses their borders.

    Any other function gets an arena for each memory space, of upstream ops
    only, and frees it on every exit if it freed its buffers. A dynamic size is
    planned at its bound, and a parallel loop gets a slice for each iteration.
    With `scope=module`, a function that is called takes its arena, and the
    buffers that it returns, as arguments. A buffer that cannot be planned stays
    as it is, with a remark that says why.

    Fails if a buffer or an arena has 2^63 bytes or more, and with `strict` if a
    buffer is not planned.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect"];
  let options = [
    Option<"planner", "planner", "std::string", "\"best\"",
           "best, none, greedy, nnvm, executorch or nntrainer">,
    Option<"effort", "effort", "uint32_t", "1",
           "Scales the step budget of the search; 0 runs heuristics alone">,
    Option<"alignment", "alignment", "uint64_t", "1",
           "Every offset is a multiple of this many bytes; a power of two">,
    Option<"explain", "explain", "bool", "false",
           "Describe each arena and its buffers in a remark">,
    Option<"scope", "scope", "std::string", "\"function\"",
           "function, or module to share one arena between callers and callees">,
    Option<"storage", "storage", "std::string", "\"heap\"",
           "Where an arena lies: heap, global or argument">,
    Option<"strict", "strict", "bool", "false",
           "Fail on a buffer that is not planned">,
    ListOption<"report", "report", "std::string",
               "Write the plan to these .json or .html files">];
}

def InsertBarriersPass : Pass<"snug-insert-barriers", "::mlir::ModuleOp"> {
  let summary = "Order the dispatches whose bytes conflict";
  let description = [{
    Needs planned entry points. Puts a `snug.barrier` before each dispatch that
    reads bytes written since the last barrier, or writes bytes read or written
    since then. An operand counts as all of its root buffer, which holds what its
    descriptor covers. No dispatch is left unordered at the start or the end of
    a loop or a branch.
  }];
  let dependentDialects = ["::snug::SnugDialect"];
}

def VerifyPlanPass : Pass<"snug-verify-plan", "::mlir::ModuleOp"> {
  let summary = "Check a memory plan, independently of the planner";
  let description = [{
    Needs nothing and changes nothing; IR without an arena passes. An arena is an
    allocation, a global or an argument of bytes that has `memref.view`s at
    constant offsets, or one iteration's slice of such a view.

    Fails if two buffers that are live together share a byte, if a view leaves
    its arena or its buffer, if parallel iterations share a slice, or if a
    buffer is misaligned. In an entry point it also fails if two dispatches
    conflict with no `snug.barrier` between them, or if a dispatch writes bytes
    that it reads, other than as `overwrites` allows.
  }];
}

def LowerToEmitCPass : Pass<"snug-lower-to-emitc", "::mlir::ModuleOp"> {
  let summary = "Lower planned loops on memrefs to EmitC";
  let description = [{
    Needs functions of linalg, affine, scf, arith, math and memref ops, on
    scalars and strided memrefs of them. Leaves only EmitC, for `mlir-translate
    --mlir-to-cpp`. A memref becomes a pointer that may alias any type, followed
    by the offset, sizes and strides that its type leaves open. Parallel loops
    run in order.

    Fails on vectors, tensors, branches between blocks, and a public name that
    is no identifier of C.
  }];
}
