// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-import | FileCheck %s

// CHECK-LABEL: @scatter_merges_the_dimensions_that_it_indexes
// CHECK: snug.scatter axis 1 {{.*}} : tensor<2x12x7xf32> into tensor<2x60x7xf32> at tensor<1x12x1xi32>
func.func @scatter_merges_the_dimensions_that_it_indexes(
    %new: tensor<3x2x4x7xf32>, %old: tensor<2x3x4x5x7xf32>, %at: tensor<3x2xi32>) -> tensor<2x3x4x5x7xf32> {
  %r = tensor.scatter %new into %old[%at] scatter_dims([1, 3]) unique
      : (tensor<3x2x4x7xf32>, tensor<2x3x4x5x7xf32>, tensor<3x2xi32>) -> tensor<2x3x4x5x7xf32>
  return %r : tensor<2x3x4x5x7xf32>
}

// -----
// CHECK-LABEL: @tosa_scatter_needs_no_loop
// CHECK: snug.scatter axis 1 {{.*}} at tensor<2x3x1xi32>
func.func @tosa_scatter_needs_no_loop(
    %new: tensor<2x3x4xf32>, %old: tensor<2x5x4xf32>, %at: tensor<2x3xi32>) -> tensor<2x5x4xf32> {
  %r = tosa.scatter %old, %at, %new : (tensor<2x5x4xf32>, tensor<2x3xi32>, tensor<2x3x4xf32>) -> tensor<2x5x4xf32>
  return %r : tensor<2x5x4xf32>
}

// -----
// CHECK: snug.constant {{.+}} = dense<[56, -72]> : tensor<2xi8>
// CHECK-LABEL: @small_floats_are_held_as_their_bits(%{{.+}}: tensor<2xi8>)
// CHECK-NOT: f8E4M3FN
func.func @small_floats_are_held_as_their_bits(%x: tensor<2xf8E4M3FN>) -> (tensor<2xf32>, tensor<2xf32>) {
  %w = arith.constant dense<[1.0, -1.0]> : tensor<2xf8E4M3FN>
  %a = arith.extf %x : tensor<2xf8E4M3FN> to tensor<2xf32>
  %b = arith.extf %w : tensor<2xf8E4M3FN> to tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// -----
// expected-error @below {{can only be moved and converted}}
func.func @small_floats_have_no_arithmetic(%x: f8E5M2) -> f8E5M2 {
  // expected-error @below {{can only be moved and converted}}
  %r = arith.addf %x, %x : f8E5M2
  return %r : f8E5M2
}

// -----
// expected-error @below {{unsupported type}}
func.func @i48_is_only_for_tosa(%x: tensor<2xi48>) -> tensor<2xi48> {
  return %x : tensor<2xi48>
}

// -----
// CHECK-LABEL: @a_read_at_the_loops_is_an_operand
// CHECK-SAME: (%[[X:.+]]: tensor<1x3xf32>)
// CHECK: linalg.generic {{.+}} ins(%[[X]] : tensor<1x3xf32>)
// CHECK-NOT: tensor.extract
func.func @a_read_at_the_loops_is_an_operand(%x: tensor<1x3xf32>) -> tensor<3x2xf32> {
  %c0 = arith.constant 0 : index
  %r = tensor.generate {
  ^bb0(%i: index, %j: index):
    %element = tensor.extract %x[%c0, %i] : tensor<1x3xf32>
    tensor.yield %element : f32
  } : tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}

// -----
// CHECK-LABEL: @casts_of_the_parts_of_a_concatenation_go
// CHECK-NOT: tensor.cast
func.func @casts_of_the_parts_of_a_concatenation_go(%x: tensor<3xf32>) -> tensor<6xf32> {
  %part = tensor.cast %x : tensor<3xf32> to tensor<?xf32>
  %r = tensor.concat dim(0) %part, %part : (tensor<?xf32>, tensor<?xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}

// -----
func.func @an_assertion_that_cannot_hold(%x: tensor<3xf32>) -> tensor<3xf32> {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %x, %c0 : tensor<3xf32>
  %isEmpty = arith.cmpi eq, %size, %c0 : index
  // expected-error @below {{this assertion fails: only empty inputs}}
  cf.assert %isEmpty, "only empty inputs"
  return %x : tensor<3xf32>
}
