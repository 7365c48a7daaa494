// RUN: snug-opt %s -snug-outline-kernels | FileCheck %s

// CHECK-LABEL: @equal_bodies_and_layouts_share
// CHECK: snug.dispatch elementwise @[[DENSE:[a-z_0-9]+]]
// CHECK: snug.dispatch elementwise @[[DENSE]]
// CHECK: snug.dispatch elementwise @[[HALVES:[a-z_0-9]+]]
// CHECK: snug.kernel @[[DENSE]] elementwise bindings [0, 1]
// CHECK: snug.kernel @[[HALVES]] elementwise bindings [0, 0]
// CHECK-SAME: layouts [memref<4xf32, strided<[1]>>, memref<4xf32, strided<[1], offset: 4>>]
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
