// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-lower-to-spirv -o /dev/null

// expected-error @below {{cannot obey the configuration of @k: 'width' must be an integer from 1 to 16 that divides 1024, not 3}}
snug.kernel @k elementwise bindings [0, 1] layouts [memref<1024xf32>, memref<1024xf32>]
    attributes {snug.config = #snug.config<width = 3, invocations = 256>} {
^bb0(%in: tensor<1024xf32>):
  snug.yield %in : tensor<1024xf32>
}

// -----
// expected-error @below {{'invocations' must be an integer from 1 to 256, not 257}}
snug.kernel @k elementwise bindings [0, 1] layouts [memref<1024xf32>, memref<1024xf32>]
    attributes {snug.config = #snug.config<width = 1, invocations = 257>} {
^bb0(%in: tensor<1024xf32>):
  snug.yield %in : tensor<1024xf32>
}

// -----
// expected-error @below {{'width' must be an integer from 1 to 16 that divides 1024, but is missing}}
snug.kernel @k elementwise bindings [0, 1] layouts [memref<1024xf32>, memref<1024xf32>]
    attributes {snug.config = #snug.config<invocations = 1>} {
^bb0(%in: tensor<1024xf32>):
  snug.yield %in : tensor<1024xf32>
}

// -----
// expected-error @below {{'wide' is unknown; the keys are width, invocations}}
snug.kernel @k elementwise bindings [0, 1] layouts [memref<1024xf32>, memref<1024xf32>]
    attributes {snug.config = #snug.config<wide = 1, invocations = 1>} {
^bb0(%in: tensor<1024xf32>):
  snug.yield %in : tensor<1024xf32>
}

// -----
// expected-error @below {{an invocation would loop 65537 times, and the limit is 65535}}
snug.kernel @k row bindings [0, 1] layouts [memref<262144xf32>, memref<f32>]
    attributes {snug.config = #snug.config<team_size = 1, teams = 1>} {
^bb0(%in: tensor<262144xf32>):
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
                         iterator_types = ["reduction"]}
      ins(%in : tensor<262144xf32>) outs(%zero : tensor<f32>) {
  ^bb0(%term: f32, %old: f32):
    %new = arith.addf %old, %term : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  snug.yield %sum : tensor<f32>
}

// -----
module attributes {snug.target = #snug.target<max_shared_bytes = 512>} {
// expected-error @below {{it needs 1024 bytes of shared memory, but target 'gpu' has 512}}
snug.kernel @k row bindings [0, 1] layouts [memref<64xf32>, memref<f32>]
    attributes {snug.config = #snug.config<team_size = 256, teams = 1>} {
^bb0(%in: tensor<64xf32>):
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
                         iterator_types = ["reduction"]}
      ins(%in : tensor<64xf32>) outs(%zero : tensor<f32>) {
  ^bb0(%term: f32, %old: f32):
    %new = arith.addf %old, %term : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  snug.yield %sum : tensor<f32>
}
}

// -----
// expected-error @below {{'span' must be an integer from 1 to 32, not 33}}
snug.kernel @k sort bindings [0, 1] layouts [memref<64x2xi32>, memref<64x2xi32>]
    attributes {snug.config = #snug.config<span = 33, invocations = 8>} {
^bb0(%in: tensor<64x2xi32>):
  %r = snug.sort_runs axis 0 run 32 keep 32 merging 2 of f32 %in : tensor<64x2xi32> -> tensor<64x2xi32>
  snug.yield %r : tensor<64x2xi32>
}

// -----
snug.kernel @sweep_of_another_schedule elementwise bindings [0, 1] layouts [memref<4x2xf32>, memref<4x2xf32>] {
^bb0(%in: tensor<4x2xf32>):
  // expected-error @below {{a kernel cannot hold 'snug.butterflies'}}
  %r = snug.butterflies axis 0 radix 4 span 1 ins(%in : tensor<4x2xf32>) -> tensor<4x2xf32>
  snug.yield %r : tensor<4x2xf32>
}

// -----
// expected-error @below {{this body does not suit the scatter schedule}}
snug.kernel @scatter_that_is_not_in_place scatter bindings [0, 1, 2, 3]
    layouts [memref<2xf32>, memref<2xi32>, memref<4xf32>, memref<4xf32>] {
^bb0(%new: tensor<2xf32>, %at: tensor<2xi32>, %old: tensor<4xf32>):
  %r = snug.apply_updates axis 0 offset 0 %new into %old at %at : tensor<2xf32> into tensor<4xf32> at tensor<2xi32>
  snug.yield %r : tensor<4xf32>
}
