// RUN: snug-opt %s -snug-outline-kernels -split-input-file -verify-diagnostics | FileCheck %s

// CHECK-LABEL: @equal_bodies_and_layouts_share
// CHECK: snug.dispatch elementwise @[[DENSE:[a-z_0-9]+]]
// CHECK: snug.dispatch elementwise @[[DENSE]]
// CHECK: snug.dispatch elementwise @[[HALVES:[a-z_0-9]+]]
// CHECK: snug.kernel @[[DENSE]] elementwise bindings [0, 1]
// CHECK: snug.kernel @[[HALVES]] elementwise bindings [0, 0]
// CHECK-SAME: layouts [memref<4xf32>, memref<4xf32, strided<[1], offset: 4>>]
// CHECK-NOT: snug.kernel
func.func @equal_bodies_and_layouts_share(%a: memref<4xf32>, %b: memref<4xf32>, %c: memref<8xf32>) {
  snug.dispatch elementwise ins(%a : memref<4xf32>) outs(%b : memref<4xf32>) {
  ^bb0(%in: tensor<4xf32>):
    snug.yield %in : tensor<4xf32>
  }
  snug.dispatch elementwise ins(%b : memref<4xf32>) outs(%a : memref<4xf32>) {
  ^bb0(%in: tensor<4xf32>):
    snug.yield %in : tensor<4xf32>
  }
  %low = memref.subview %c[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  %high = memref.subview %c[4] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 4>>
  snug.dispatch elementwise ins(%low : memref<4xf32, strided<[1]>>)
      outs(%high : memref<4xf32, strided<[1], offset: 4>>) {
  ^bb0(%in: tensor<4xf32>):
    snug.yield %in : tensor<4xf32>
  }
  return
}

// -----

// CHECK-LABEL: @strips_share_up_to_the_alignment
// CHECK: snug.dispatch elementwise @[[ALIGNED:[a-z_0-9]+]]
// CHECK: snug.dispatch elementwise @[[ALIGNED]]
// CHECK: snug.dispatch elementwise @[[SHIFTED:[a-z_0-9]+]]
// CHECK: snug.kernel @[[ALIGNED]] {{.*}} layouts [memref<256xf32>, memref<256xf32>]
// CHECK: snug.kernel @[[SHIFTED]] {{.*}} layouts [memref<256xf32, strided<[1], offset: 3>>,
module attributes {snug.target = {max_binding_bytes = 1040}} {
func.func @strips_share_up_to_the_alignment(%whole: memref<4096xf32>, %out: memref<256xf32>) {
  %a = memref.subview %whole[64] [256] [1] : memref<4096xf32> to memref<256xf32, strided<[1], offset: 64>>
  snug.dispatch elementwise ins(%a : memref<256xf32, strided<[1], offset: 64>>)
      outs(%out : memref<256xf32>) {
  ^bb0(%in: tensor<256xf32>):
    snug.yield %in : tensor<256xf32>
  }
  %b = memref.subview %whole[3840] [256] [1] : memref<4096xf32> to memref<256xf32, strided<[1], offset: 3840>>
  snug.dispatch elementwise ins(%b : memref<256xf32, strided<[1], offset: 3840>>)
      outs(%out : memref<256xf32>) {
  ^bb0(%in: tensor<256xf32>):
    snug.yield %in : tensor<256xf32>
  }
  %c = memref.subview %whole[1027] [256] [1] : memref<4096xf32> to memref<256xf32, strided<[1], offset: 1027>>
  snug.dispatch elementwise ins(%c : memref<256xf32, strided<[1], offset: 1027>>)
      outs(%out : memref<256xf32>) {
  ^bb0(%in: tensor<256xf32>):
    snug.yield %in : tensor<256xf32>
  }
  return
}
}

// -----

module attributes {snug.target = {max_binding_bytes = 1040}} {
// expected-note @below {{that tensor is a 'tensor<4096xf32>'}}
func.func @a_window_past_the_limit(%whole: memref<4096xf32>, %out: memref<256xf32>) {
  %a = memref.subview %whole[1029] [256] [1] : memref<4096xf32> to memref<256xf32, strided<[1], offset: 1029>>
  // expected-error @below {{this op spans 1056 bytes of one tensor, but target 'gpu' binds at most 1040}}
  snug.dispatch elementwise ins(%a : memref<256xf32, strided<[1], offset: 1029>>)
      outs(%out : memref<256xf32>) {
  ^bb0(%in: tensor<256xf32>):
    snug.yield %in : tensor<256xf32>
  }
  return
}
}

// -----
func.func @accumulates_from_another_element(%x: memref<4x4xf32>) {
  // expected-error @below {{may read the old value of an output only for the element that takes its place}}
  snug.dispatch elementwise outs(%x : memref<4x4xf32>) accumulates {
  ^bb0(%old: tensor<4x4xf32>):
    %empty = tensor.empty() : tensor<4x4xf32>
    %t = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>],
                         iterator_types = ["parallel", "parallel"]}
        ins(%old : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x4xf32>
    snug.yield %t : tensor<4x4xf32>
  }
  return
}
