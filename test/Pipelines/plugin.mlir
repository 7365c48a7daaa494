// Scenario E4: the plugin loads into the packaged mlir-opt by either flag or both, and gives what
// snug-opt gives.

// DEFINE: %{pipeline} = --pass-pipeline='builtin.module(snug-pipeline{target=cpu})'
// RUN: mlir-opt --load-dialect-plugin=%plugin --load-pass-plugin=%plugin %{pipeline} %s -o %t.both
// RUN: mlir-opt --load-dialect-plugin=%plugin %{pipeline} %s | diff %t.both -
// RUN: mlir-opt --load-pass-plugin=%plugin %{pipeline} %s | diff %t.both -
// RUN: snug-opt %{pipeline} %s | diff %t.both -
// RUN: FileCheck %s < %t.both

// What each stage leaves prints and parses.
// RUN: snug-opt %s -snug-import=target=cpu -snug-legalize-types \
// RUN:   | snug-opt -snug-hoist-constants -snug-postpone-constants \
// RUN:   | snug-opt -snug-form-dispatches -snug-choose-layouts -snug-split-dispatches \
// RUN:       -snug-schedule -snug-reuse-in-place \
// RUN:   | snug-opt -snug-bufferize -snug-lower-copies -snug-plan-memory -snug-insert-barriers \
// RUN:   | snug-opt -snug-outline-kernels | snug-opt -snug-lower-to-spirv | snug-opt | FileCheck %s

// A host of another LLVM version gets a message, not a crash.
// RUN: %cc -rdynamic %S/Inputs/other-llvm.c -o %t.host -ldl
// RUN: not %t.host %plugin 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: the snug plugin was built for LLVM 22, but this program uses LLVM 19

// CHECK: snug.constant @[[W:.+panels]] : tensor<1x2x8xf32> recipe
// CHECK-LABEL: func.func @main()
// CHECK: memref.alloc() {{.*}}memref<768xi8>
// CHECK-DAG: snug.load @[[W]]
// CHECK-DAG: snug.dispatch elementwise @[[FIRST:[a-z_0-9]+]]
// CHECK: snug.barrier
// CHECK: snug.dispatch contraction @[[SECOND:[a-z_0-9]+]]
// CHECK: snug.deliver
// CHECK: spirv.module @[[FIRST]]
// CHECK: spirv.module @[[SECOND]]
func.func @main(%x: tensor<4x2xf32>) -> tensor<4x8xf32> {
  %w = arith.constant dense<[[1., 2., 3., 4., 5., 6., 7., 8.], [8., 7., 6., 5., 4., 3., 2., 1.]]>
      : tensor<2x8xf32>
  %zeros = arith.constant dense<0.0> : tensor<4x8xf32>
  %e = math.exp %x : tensor<4x2xf32>
  %r = linalg.matmul ins(%e, %w : tensor<4x2xf32>, tensor<2x8xf32>)
      outs(%zeros : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}
