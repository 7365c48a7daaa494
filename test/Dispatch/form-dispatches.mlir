// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-import -snug-form-dispatches \
// RUN:   | FileCheck %s --implicit-check-not=snug.dispatch

// CHECK-LABEL: @views_fuse_into_loads_and_consumers_into_stores
// CHECK: snug.dispatch contraction ins(%arg0, %arg1, %arg2 :
// CHECK: tensor.extract_slice
// CHECK: arith.mulf
// CHECK: math.tanh
func.func @views_fuse_into_loads_and_consumers_into_stores(
    %x: tensor<16x16xf32>, %w: tensor<8x8xf32>, %bias: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %part = tensor.extract_slice %x[1, 0] [8, 8] [2, 1] : tensor<16x16xf32> to tensor<8x8xf32>
  %zeros = arith.constant dense<0.0> : tensor<8x8xf32>
  %product = linalg.matmul ins(%part, %w : tensor<8x8xf32>, tensor<8x8xf32>)
      outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
  %sum = arith.addf %product, %bias : tensor<8x8xf32>
  %r = math.tanh %sum : tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// -----
// CHECK-LABEL: @work_is_not_repeated_in_a_tile
// CHECK: snug.dispatch elementwise
// CHECK: math.exp
// CHECK: snug.dispatch contraction
func.func @work_is_not_repeated_in_a_tile(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %e = math.exp %x : tensor<8x8xf32>
  %r = linalg.matmul ins(%e, %x : tensor<8x8xf32>, tensor<8x8xf32>)
      outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// -----
// CHECK-LABEL: @softmax_is_one_row_dispatch
// CHECK: snug.dispatch row
func.func @softmax_is_one_row_dispatch(%x: tensor<3x64xf32>) -> tensor<3x64xf32> {
  %r = linalg.softmax dimension(1) ins(%x : tensor<3x64xf32>) outs(%x : tensor<3x64xf32>)
      -> tensor<3x64xf32>
  return %r : tensor<3x64xf32>
}

// -----
// CHECK-LABEL: @a_consumer_that_mixes_rows_stays_out
// CHECK: snug.dispatch row
// CHECK: snug.dispatch elementwise
func.func @a_consumer_that_mixes_rows_stays_out(%x: tensor<2x64xf32>, %zeros: tensor<2xf32>)
    -> tensor<2xf32> {
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<2x64xf32>) outs(%zeros : tensor<2xf32>)
      dimensions = [1]
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (1 - i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%sums : tensor<2xf32>) outs(%sums : tensor<2xf32>) {
  ^bb0(%other: f32, %own: f32):
    %difference = arith.subf %own, %other : f32
    linalg.yield %difference : f32
  } -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// -----
// CHECK-LABEL: @fusion_stops_at_the_binding_limit
// CHECK: %[[FIRST:.+]] = snug.dispatch elementwise ins(%arg0, %arg1 :
// CHECK: snug.dispatch elementwise ins(%[[FIRST]], %arg2, %arg3 :
module attributes {snug.target = {max_bindings = 4}} {
func.func @fusion_stops_at_the_binding_limit(
    %a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>, %d: tensor<4xf32>) -> tensor<4xf32> {
  %ab = arith.addf %a, %b : tensor<4xf32>
  %abc = arith.addf %ab, %c : tensor<4xf32>
  %r = arith.addf %abc, %d : tensor<4xf32>
  return %r : tensor<4xf32>
}
}

// -----
// CHECK-LABEL: @attention_is_one_dispatch
// CHECK: snug.dispatch attention ins(%arg0, %arg1, %arg2 :
// CHECK: snug.yield
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @attention_is_one_dispatch(
    %q: tensor<9x4xf32>, %k: tensor<4x7xf32>, %v: tensor<7x5xf32>) -> tensor<9x5xf32> {
  %none = arith.constant dense<0.0> : tensor<9x7xf32>
  %scores = linalg.matmul ins(%q, %k : tensor<9x4xf32>, tensor<4x7xf32>)
      outs(%none : tensor<9x7xf32>) -> tensor<9x7xf32>
  %weights = linalg.softmax dimension(1) ins(%scores : tensor<9x7xf32>)
      outs(%none : tensor<9x7xf32>) -> tensor<9x7xf32>
  %zeros = arith.constant dense<0.0> : tensor<9x5xf32>
  %r = linalg.matmul ins(%weights, %v : tensor<9x7xf32>, tensor<7x5xf32>)
      outs(%zeros : tensor<9x5xf32>) -> tensor<9x5xf32>
  return %r : tensor<9x5xf32>
}
