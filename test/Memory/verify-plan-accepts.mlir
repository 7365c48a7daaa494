// The verifier is quiet on the other passes' tests, before and after planning.

// DEFINE: %{check} = snug-opt -allow-unregistered-dialect -o /dev/null
// DEFINE: %{plan} = -snug-verify-plan -snug-plan-memory -snug-verify-plan
// DEFINE: %{order} = -snug-plan-memory -snug-insert-barriers -snug-verify-plan

// RUN: %{check} %S/plan-memory-buffers.mlir %{plan}
// RUN: %{check} %S/plan-memory-control-flow.mlir %{plan}
// RUN: %{check} %S/plan-memory-control-flow.mlir -convert-scf-to-cf %{plan}
// RUN: %{check} %S/plan-memory-run.mlir %{plan}
// RUN: %{check} %S/plan-memory-unplanned.mlir %{plan}
// RUN: %{check} %S/plan-memory-beside-upstream.mlir \
// RUN:   -one-shot-bufferize='bufferize-function-boundaries allow-return-allocs-from-loops' \
// RUN:   -buffer-deallocation-pipeline %{plan}

// RUN: %{check} %S/plan-memory-entry.mlir -snug-verify-plan %{order}
// RUN: %{check} %S/lower-copies.mlir -snug-lower-copies %{order}
// RUN: %{check} %S/bufferize.mlir -snug-bufferize -snug-lower-copies %{order}
// RUN: %{check} %S/insert-barriers.mlir -snug-insert-barriers -snug-verify-plan
