// RUN: snug-opt %s -snug-import=bounds=n=64 -snug-form-dispatches -snug-reuse-in-place -snug-limit-dispatches | FileCheck %s

!v = tensor<?xf32>

// CHECK-LABEL: func @result_limits_its_producer
// CHECK: snug.dispatch elementwise ins(%arg0, %arg1 :
// CHECK: %[[N:.+]] = tensor.extract
// CHECK: %[[END:.+]] = arith.index_cast %[[N]]
// CHECK: snug.limit dim 0 to %[[END]]
func.func @result_limits_its_producer(%x: !v {snug.shape = ["n"]}) -> !v {
  %r = math.exp %x : !v
  return %r : !v
}

// The window has a stride of 2 and 3 taps, so k results need 2k + 1 elements.
// CHECK-LABEL: func @limit_passes_through_a_window
// CHECK: snug.dispatch
// CHECK: %[[TWO:.+]] = arith.constant 2 : index
// CHECK: %[[TWICE:.+]] = arith.muli %{{.+}}, %[[TWO]]
// CHECK: %[[ONE:.+]] = arith.constant 1 : index
// CHECK: %[[END:.+]] = arith.addi %[[TWICE]], %[[ONE]]
// CHECK: snug.limit dim 0 to %[[END]]
// CHECK: math.exp
func.func @limit_passes_through_a_window(%x: !v {snug.shape = ["n"]}, %w: tensor<3xf32>) -> !v {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : !v
  %k = affine.apply affine_map<()[n] -> ((n - 1) floordiv 2)>()[%n]
  %e = math.exp %x : !v
  %zeros = tensor.splat %zero[%k] : !v
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (2 * i + j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%e, %w : !v, tensor<3xf32>) outs(%zeros : !v) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %term = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !v
  return %r : !v
}

// CHECK-LABEL: func @static_reader_needs_all
// CHECK-NOT: snug.limit
// CHECK: return
func.func @static_reader_needs_all(%x: !v {snug.shape = ["n"]}, %y: tensor<64xf32>) -> (!v, tensor<64xf32>) {
  %e = math.exp %y : tensor<64xf32>
  return %x, %e : !v, tensor<64xf32>
}

// The parts are written into slices of the whole, which nothing reads.
// CHECK-LABEL: func @limit_passes_through_a_concatenation
// CHECK: snug.limit dim 0
// CHECK: math.exp
// CHECK: snug.limit dim 0
// CHECK: math.sin
// CHECK: snug.limit dim 0
// CHECK: math.cos
func.func @limit_passes_through_a_concatenation(%x: tensor<?x4xf32> {snug.shape = ["n", ""]}) -> tensor<?x8xf32> {
  %e = math.exp %x : tensor<?x4xf32>
  %s = math.sin %e : tensor<?x4xf32>
  %c = math.cos %e : tensor<?x4xf32>
  %r = tensor.concat dim(1) %s, %c : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}
