// RUN: snug-opt %s -snug-configure-kernels | FileCheck %s
// RUN: snug-opt %s -snug-configure-kernels | snug-opt -snug-lower-to-spirv | FileCheck %s --check-prefix=LOWERED

// CHECK-LABEL: @chosen
// CHECK-SAME: #snug.config<invocations = 256, width = 4>
// LOWERED-LABEL: spirv.module @chosen
// LOWERED-SAME: snug.invocations = 256 {{.*}} array<i32: 1, 1, 1>
snug.kernel @chosen elementwise bindings [0, 1] layouts [memref<1024xf32>, memref<1024xf32>] {
^bb0(%in: tensor<1024xf32>):
  snug.yield %in : tensor<1024xf32>
}

// CHECK-LABEL: @edited
// CHECK-SAME: #snug.config<invocations = 32, width = 2>
// LOWERED-LABEL: spirv.module @edited
// LOWERED-SAME: snug.invocations = 32 {{.*}} array<i32: 16, 1, 1>
snug.kernel @edited elementwise bindings [0, 1] layouts [memref<1024xf32>, memref<1024xf32>]
    attributes {snug.config = #snug.config<width = 2, invocations = 32>} {
^bb0(%in: tensor<1024xf32>):
  snug.yield %in : tensor<1024xf32>
}
