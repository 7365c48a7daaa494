// RUN: snug-opt %s -snug-pack-codes | FileCheck %s --implicit-check-not=snug.dequantize
// RUN: snug-opt %s -snug-split-constants | FileCheck %s --implicit-check-not=snug.dequantize

snug.constant @codes : tensor<64x40xi8> from "codes"
snug.constant @scale : tensor<1x1xf32> from "scale"
snug.constant @table : tensor<16x64xi8> from "table"
snug.constant @scales : tensor<16x2xf16> from "scales"
snug.constant @shown : tensor<8x64xi8> from "shown"

// Five bits of 64 codes, along the sum, and once for both functions.
// CHECK: snug.constant @codes.packed : tensor<40x40xi8> recipe
// CHECK-NOT: snug.constant @codes.packed
// CHECK-LABEL: func.func @sums
// CHECK: snug.load @codes.packed
// CHECK: arith.mulf {{.*}}snug.widens
func.func @sums(%x: tensor<64xf32>, %sum: tensor<40xf32>) -> tensor<40xf32> {
  %codes = snug.load @codes : tensor<64x40xi8>
  %scale = snug.load @scale : tensor<1x1xf32>
  %w = snug.dequantize bits 5 groups [64, 40] %codes scales(%scale : tensor<1x1xf32>)
      : tensor<64x40xi8> -> tensor<64x40xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(n, k) -> (k)>, affine_map<(n, k) -> (k, n)>, affine_map<(n, k) -> (n)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<64xf32>, tensor<64x40xf32>) outs(%sum : tensor<40xf32>) {
  ^bb0(%a: f32, %b: f32, %running: f32):
    %term = arith.mulf %a, %b : f32
    %next = arith.addf %running, %term : f32
    linalg.yield %next : f32
  } -> tensor<40xf32>
  return %r : tensor<40xf32>
}

// CHECK-LABEL: func.func @shares
// CHECK: snug.load @codes.packed
func.func @shares() -> tensor<64x40xf32> {
  %codes = snug.load @codes : tensor<64x40xi8>
  %scale = snug.load @scale : tensor<1x1xf32>
  %w = snug.dequantize bits 5 groups [64, 40] %codes scales(%scale : tensor<1x1xf32>)
      : tensor<64x40xi8> -> tensor<64x40xf32>
  return %w : tensor<64x40xf32>
}

// CHECK: snug.constant @table.packed : tensor<16x32xi8> recipe
// CHECK-LABEL: func.func @gathers_what_is_stored
// CHECK-DAG: %[[CODES:.+]] = snug.load @table.packed
// CHECK-DAG: %[[SCALES:.+]] = snug.load @scales
// CHECK-DAG: tensor.extract %[[CODES]]
// CHECK-DAG: tensor.extract %[[SCALES]]
func.func @gathers_what_is_stored(%row: index, %empty: tensor<64xf32>) -> tensor<64xf32> {
  %codes = snug.load @table : tensor<16x64xi8>
  %scales = snug.load @scales : tensor<16x2xf16>
  %table = snug.dequantize bits 4 unsigned groups [1, 32] %codes scales(%scales : tensor<16x2xf16>)
      : tensor<16x64xi8> -> tensor<16x64xf32>
  %r = linalg.generic {indexing_maps = [affine_map<(j) -> (j)>], iterator_types = ["parallel"]}
      outs(%empty : tensor<64xf32>) {
  ^bb0(%old: f32):
    %column = linalg.index 0 : index
    %element = tensor.extract %table[%row, %column] : tensor<16x64xf32>
    linalg.yield %element : f32
  } -> tensor<64xf32>
  return %r : tensor<64xf32>
}

// CHECK-NOT: @shown.packed
// CHECK-LABEL: func.func @adds_no_second_copy
func.func @adds_no_second_copy() -> (tensor<8x64xi8>, tensor<8x64xf32>) {
  %codes = snug.load @shown : tensor<8x64xi8>
  %scale = snug.load @scale : tensor<1x1xf32>
  %w = snug.dequantize bits 4 groups [8, 64] %codes scales(%scale : tensor<1x1xf32>)
      : tensor<8x64xi8> -> tensor<8x64xf32>
  return %codes, %w : tensor<8x64xi8>, tensor<8x64xf32>
}
