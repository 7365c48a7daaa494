// RUN: snug-opt %s -snug-order-ops | FileCheck %s
// RUN: snug-opt %s -snug-schedule | FileCheck %s

func.func private @grow(tensor<4xf32>) -> tensor<4096xf32>

// CHECK-LABEL: @each_large_value_is_reduced_before_the_next
// CHECK: linalg.broadcast
// CHECK: linalg.reduce
// CHECK: linalg.broadcast
// CHECK: linalg.reduce
func.func @each_large_value_is_reduced_before_the_next(%x: tensor<4xf32>, %y: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4x1024xf32>
  %a = linalg.broadcast ins(%x : tensor<4xf32>) outs(%empty : tensor<4x1024xf32>) dimensions = [1]
  %b = linalg.broadcast ins(%y : tensor<4xf32>) outs(%empty : tensor<4x1024xf32>) dimensions = [1]
  %view = tensor.extract_slice %a[0, 0] [4, 2] [1, 1] : tensor<4x1024xf32> to tensor<4x2xf32>
  %c = linalg.reduce { arith.addf } ins(%b : tensor<4x1024xf32>) outs(%y : tensor<4xf32>)
      dimensions = [1]
  %d = linalg.reduce { arith.addf } ins(%view : tensor<4x2xf32>) outs(%x : tensor<4xf32>)
      dimensions = [1]
  return %c, %d : tensor<4xf32>, tensor<4xf32>
}

func.func private @shrink(tensor<4096xf32>) -> tensor<4xf32>

// CHECK-LABEL: @side_effects_keep_their_order
// CHECK-COUNT-2: call @grow
// CHECK-COUNT-2: call @shrink
func.func @side_effects_keep_their_order(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a = call @grow(%x) : (tensor<4xf32>) -> tensor<4096xf32>
  %b = call @grow(%x) : (tensor<4xf32>) -> tensor<4096xf32>
  %c = call @shrink(%a) : (tensor<4096xf32>) -> tensor<4xf32>
  %d = call @shrink(%b) : (tensor<4096xf32>) -> tensor<4xf32>
  return %c, %d : tensor<4xf32>, tensor<4xf32>
}
