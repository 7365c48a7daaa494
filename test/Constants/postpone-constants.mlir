// RUN: snug-opt %s -split-input-file -snug-postpone-constants | FileCheck %s

// CHECK: snug.constant @variance.folded : tensor<4xf32> recipe {
// CHECK: snug.load @variance
// CHECK: arith.addf
// CHECK: math.rsqrt
// CHECK-LABEL: func.func @a_whole_chain_moves
// CHECK-NEXT: snug.load @variance.folded
// CHECK-NEXT: arith.mulf
snug.constant @variance : tensor<4xf32> = dense_resource<v> : tensor<4xf32>
func.func @a_whole_chain_moves(%x: tensor<4xf32>) -> tensor<4xf32> {
  %variance = snug.load @variance : tensor<4xf32>
  %epsilon = arith.constant dense<1.0e-5> : tensor<4xf32>
  %padded = arith.addf %variance, %epsilon : tensor<4xf32>
  %scale = math.rsqrt %padded : tensor<4xf32>
  %r = arith.mulf %x, %scale : tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----
// CHECK: recipe
// CHECK: arith.muli
// CHECK-LABEL: func.func @the_chain_stops_before_it_widens
// CHECK-NEXT: snug.load @narrow.folded : tensor<4xi8>
// CHECK-NEXT: arith.sitofp
snug.constant @narrow : tensor<4xi8> = dense_resource<n> : tensor<4xi8>
func.func @the_chain_stops_before_it_widens() -> tensor<4xf32> {
  %narrow = snug.load @narrow : tensor<4xi8>
  %square = arith.muli %narrow, %narrow : tensor<4xi8>
  %r = arith.sitofp %square : tensor<4xi8> to tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----
// CHECK-NOT: @unused
// CHECK-NOT: recipe
// CHECK-LABEL: func.func @no_second_copy_of_what_another_entry_reads
// CHECK: arith.negf
snug.constant @unused : tensor<4xf32> = dense_resource<u> : tensor<4xf32>
snug.constant @table : tensor<4xf32> = dense_resource<t> : tensor<4xf32>
func.func @no_second_copy_of_what_another_entry_reads() -> tensor<4xf32> {
  %table = snug.load @table : tensor<4xf32>
  %r = arith.negf %table : tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func @raw() -> tensor<4xf32> {
  %table = snug.load @table : tensor<4xf32>
  return %table : tensor<4xf32>
}

// -----
// CHECK: snug.constant @w.folded
// CHECK-NOT: snug.constant
// CHECK-LABEL: @equal_work_has_one_recipe
// CHECK-NEXT: snug.load @w.folded
// CHECK-LABEL: @equal_work_elsewhere
// CHECK-NEXT: snug.load @w.folded
snug.constant @w : tensor<2xf32> from "w"
func.func @equal_work_has_one_recipe() -> tensor<2xf32> {
  %w = snug.load @w : tensor<2xf32>
  %r = math.exp %w : tensor<2xf32>
  return %r : tensor<2xf32>
}
func.func @equal_work_elsewhere() -> tensor<2xf32> {
  %w = snug.load @w : tensor<2xf32>
  %r = math.exp %w : tensor<2xf32>
  return %r : tensor<2xf32>
}
