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
// CHECK-LABEL: spirv.module @narrow_storage_needs_no_atomics
// CHECK-SAME: StorageBuffer8BitAccess
// CHECK-NOT: Int8
// CHECK-NOT: Atomic
// CHECK: spirv.Store "StorageBuffer" %{{.+}} : i8
module attributes {snug.target = #snug.target<has_storage8 = true>} {
snug.kernel @narrow_storage_needs_no_atomics elementwise bindings [0, 1]
    layouts [memref<3xi8>, memref<3xi8>] {
^bb0(%in: tensor<3xi8>):
  snug.yield %in : tensor<3xi8>
}
}

// -----
module attributes {snug.target = #snug.target<tiling = "cpu", has_int64 = true, has_addresses = true,
                                              subgroup_size = 8, joins_loads = true>} {
// CHECK-LABEL: spirv.module @lanes_share_their_loads PhysicalStorageBuffer64
// CHECK-COUNT-2: spirv.Load "PhysicalStorageBuffer" %{{.+}} : vector<4xf32>
// CHECK-NOT: spirv.Load "StorageBuffer"
snug.kernel @lanes_share_their_loads elementwise bindings [0, 1] layouts [memref<64xf32>, memref<64xf32>] {
^bb0(%in: tensor<64xf32>):
  snug.yield %in : tensor<64xf32>
}

// CHECK-LABEL: spirv.module @not_where_lanes_pass_the_end Logical
// CHECK: spirv.Load "StorageBuffer"
snug.kernel @not_where_lanes_pass_the_end elementwise bindings [0, 1] layouts [memref<67xf32>, memref<67xf32>] {
^bb0(%in: tensor<67xf32>):
  snug.yield %in : tensor<67xf32>
}
}

// -----
#whole = affine_map<(i) -> (i)>
#one = affine_map<(i) -> ()>
// CHECK-LABEL: spirv.module @a_row_in_place_orders_its_buffer
// CHECK: spirv.ControlBarrier <Workgroup>, <Workgroup>, <AcquireRelease|UniformMemory|WorkgroupMemory>
snug.kernel @a_row_in_place_orders_its_buffer row bindings [0, 0] layouts [memref<512xf32>, memref<512xf32>] {
^bb0(%in: tensor<512xf32>):
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.generic {indexing_maps = [#whole, #one], iterator_types = ["reduction"]}
      ins(%in : tensor<512xf32>) outs(%zero : tensor<f32>) {
  ^bb0(%term: f32, %old: f32):
    %new = arith.addf %old, %term : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  %empty = tensor.empty() : tensor<512xf32>
  %r = linalg.generic {indexing_maps = [#whole, #one, #whole], iterator_types = ["parallel"]}
      ins(%in, %sum : tensor<512xf32>, tensor<f32>) outs(%empty : tensor<512xf32>) {
  ^bb0(%term: f32, %total: f32, %old: f32):
    %new = arith.divf %term, %total : f32
    linalg.yield %new : f32
  } -> tensor<512xf32>
  snug.yield %r : tensor<512xf32>
}

// -----
// expected-error @below {{this body does not suit the contraction schedule}}
snug.kernel @wrong_schedule contraction bindings [0, 1] layouts [memref<4xf32>, memref<4xf32>] {
^bb0(%in: tensor<4xf32>):
  snug.yield %in : tensor<4xf32>
}
