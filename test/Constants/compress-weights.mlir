// RUN: snug-opt %s -snug-compress-weights=format=int8 | FileCheck %s --check-prefixes=CHECK,INT8
// RUN: snug-opt %s -snug-compress-weights=format=int5 | FileCheck %s --check-prefixes=CHECK,INT5
// RUN: not snug-opt %s -snug-compress-weights=format=int1 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: error: unknown weight format 'int1'; there are f16, and int2 to int8

// CHECK: snug.compression
// CHECK-SAME: weight = "matrix"{{[^>]*}}kept = ""
// CHECK-SAME: weight = "table"{{[^>]*}}kept = ""
// CHECK-SAME: weight = "positions"{{[^>]*}}kept = "like a bias
// CHECK-SAME: weight = "returned"{{[^>]*}}kept = "it is needed whole
// CHECK-SAME: weight = "unbound"{{[^>]*}}kept = "its bytes are not known

// INT8: snug.constant @matrix.narrow : tensor<128x32xi8> recipe
// INT8: snug.constant @matrix.scales : tensor<8x32xbf16> recipe
// INT5: snug.constant @matrix.scales : tensor<4x32xbf16> recipe
// CHECK-NOT: .error
snug.constant @matrix : tensor<128x32xf32> = dense<0.5> : tensor<128x32xf32>
snug.constant @table : tensor<128x32xf32> = dense<1.5> : tensor<128x32xf32>
snug.constant @positions : tensor<128x32xf32> = dense<2.5> : tensor<128x32xf32>
snug.constant @returned : tensor<128x32xf32> = dense<3.5> : tensor<128x32xf32>
snug.constant @unbound : tensor<128x32xf32> from "unbound"
snug.constant @small : tensor<65x63xf32> = dense<4.5> : tensor<65x63xf32>
snug.state @memory : tensor<128x32xf32>

// CHECK-LABEL: @scales_follow_the_outputs
// CHECK: %[[VALUES:.+]] = snug.load @matrix.narrow
// CHECK: %[[SCALES:.+]] = snug.load @matrix.scales
// INT8: snug.dequantize bits 8 groups [16, 1] %[[VALUES]] scales(%[[SCALES]]
// INT5: snug.dequantize bits 5 groups [32, 1] %[[VALUES]] scales(%[[SCALES]]
func.func @scales_follow_the_outputs(%x: tensor<128xf32>, %sum: tensor<32xf32>) -> tensor<32xf32> {
  %w = snug.load @matrix : tensor<128x32xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (k)>, affine_map<(n, k) -> (k, n)>, affine_map<(n, k) -> (n)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<128xf32>, tensor<128x32xf32>) outs(%sum : tensor<32xf32>) {
  ^bb0(%a: f32, %b: f32, %running: f32):
    %term = arith.mulf %a, %b : f32
    %next = arith.addf %running, %term : f32
    linalg.yield %next : f32
  } -> tensor<32xf32>
  return %r : tensor<32xf32>
}

// CHECK-LABEL: @groups_lie_in_the_rows_of_a_table
// INT8: snug.dequantize bits 8 groups [1, 16]
func.func @groups_lie_in_the_rows_of_a_table(%row: index, %column: index) -> f32 {
  %table = snug.load @table : tensor<128x32xf32>
  %element = tensor.extract %table[%row, %column] : tensor<128x32xf32>
  return %element : f32
}

// CHECK-LABEL: @others_stay
// CHECK-NOT: .narrow
func.func @others_stay(%x: tensor<128x32xf32>, %i: index) -> (tensor<128x32xf32>, tensor<128x32xf32>, f32, f32, f32) {
  %positions = snug.load @positions : tensor<128x32xf32>
  %sum = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%positions : tensor<128x32xf32>) outs(%x : tensor<128x32xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    linalg.yield %c : f32
  } -> tensor<128x32xf32>
  %returned = snug.load @returned : tensor<128x32xf32>
  %unbound = snug.load @unbound : tensor<128x32xf32>
  %small = snug.load @small : tensor<65x63xf32>
  %memory = snug.load state @memory : tensor<128x32xf32>
  %a = tensor.extract %unbound[%i, %i] : tensor<128x32xf32>
  %b = tensor.extract %small[%i, %i] : tensor<65x63xf32>
  %c = tensor.extract %memory[%i, %i] : tensor<128x32xf32>
  return %sum, %returned, %a, %b, %c : tensor<128x32xf32>, tensor<128x32xf32>, f32, f32, f32
}
