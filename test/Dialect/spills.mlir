// RUN: snug-opt %s -split-input-file -verify-diagnostics | snug-opt -split-input-file | FileCheck %s

// CHECK: snug.spilled @t : tensor<4x8xf32> at 64
// CHECK: snug.fetch @t [3, 0] step [-1, 0] into %{{.+}} : tensor<1x8xf32> -> tensor<1x8xf32>
// CHECK: snug.spill %{{.+}} into @t [0, 0] step [1, 0] : tensor<1x8xf32>
snug.spilled @t : tensor<4x8xf32> at 64
func.func @boxes_r3_reach_both_ends(%x: tensor<1x8xf32>) {
  %r = snug.loop count 4 outs(%x : tensor<1x8xf32>) -> tensor<1x8xf32> {
  ^bb0(%old: tensor<1x8xf32>):
    %row = snug.fetch @t [3, 0] step [-1, 0] into %old : tensor<1x8xf32> -> tensor<1x8xf32>
    snug.spill %row into @t [0, 0] step [1, 0] : tensor<1x8xf32>
    snug.yield %row : tensor<1x8xf32>
  }
  return
}

// -----

snug.spilled @t : tensor<4x8xf32> at 0
func.func @box_r3_leaves_in_the_last_trip(%x: tensor<1x8xf32>) {
  %r = snug.loop count 5 outs(%x : tensor<1x8xf32>) -> tensor<1x8xf32> {
  ^bb0(%old: tensor<1x8xf32>):
    // expected-error @below {{has a box that is empty, or leaves}}
    snug.spill %old into @t [0, 0] step [1, 0] : tensor<1x8xf32>
    snug.yield %old : tensor<1x8xf32>
  }
  return
}

// -----

snug.spilled @t : tensor<4x8xf32> at 0
func.func @steps_r2_without_a_loop(%x: tensor<1x8xf32>) {
  // expected-error @below {{has steps, but is not in a loop with a count}}
  snug.spill %x into @t [0, 0] step [1, 0] : tensor<1x8xf32>
  return
}

// -----

snug.spilled @t : tensor<4x8xf32> at 0
func.func @box_r1_of_another_type(%x: tensor<1x8xi32>) {
  // expected-error @below {{needs a box with the rank and the element type of}}
  snug.spill %x into @t [0, 0] : tensor<1x8xi32>
  return
}

// -----

// expected-error @below {{ends past byte 2^63}}
snug.spilled @t : tensor<4xf32> at 9223372036854775800
