// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-lower-to-spirv | FileCheck %s

// CHECK-LABEL: spirv.module @aligned_neighbours_are_vectors
// CHECK-SAME: snug.invocations = 256
// CHECK-SAME: snug.workgroups = array<i32: 2, 1, 1>
// CHECK: bind(0, 0) {non_writable}
// CHECK: spirv.Load "StorageBuffer" %{{.+}} : vector<4xf32>
// CHECK: spirv.Store "StorageBuffer" %{{.+}} : vector<4xf32>
snug.kernel @aligned_neighbours_are_vectors elementwise bindings [0, 1]
    layouts [memref<1028xf32>, memref<1028xf32>] {
^bb0(%in: tensor<1028xf32>):
  snug.yield %in : tensor<1028xf32>
}

// CHECK-LABEL: spirv.module @an_odd_offset_is_not
// CHECK-COUNT-4: spirv.Load "StorageBuffer" %{{.+}} : f32
snug.kernel @an_odd_offset_is_not elementwise bindings [0, 1]
    layouts [memref<8xf32, strided<[2], offset: 1>>, memref<8xf32>] {
^bb0(%in: tensor<8xf32>):
  snug.yield %in : tensor<8xf32>
}

// CHECK-LABEL: spirv.module @i64_and_i8_need_no_capability
// CHECK-SAME: requires #spirv.vce<v1.0, [Shader
// CHECK-NOT: Int64
// CHECK-NOT: Int8
// CHECK: spirv.AtomicOr <Device> <None>
snug.kernel @i64_and_i8_need_no_capability elementwise bindings [0, 1]
    layouts [memref<3xi64>, memref<3xi8>] {
^bb0(%in: tensor<3xi64>):
  %empty = tensor.empty() : tensor<3xi8>
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}
      ins(%in : tensor<3xi64>) outs(%empty : tensor<3xi8>) {
  ^bb0(%wide: i64, %out: i8):
    %narrow = arith.trunci %wide : i64 to i8
    linalg.yield %narrow : i8
  } -> tensor<3xi8>
  snug.yield %r : tensor<3xi8>
}

// -----
// expected-error @below {{this body does not suit the contraction schedule}}
snug.kernel @wrong_schedule contraction bindings [0, 1] layouts [memref<4xf32>, memref<4xf32>] {
^bb0(%in: tensor<4xf32>):
  snug.yield %in : tensor<4xf32>
}
