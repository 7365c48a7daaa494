// RUN: snug-opt %s -snug-bufferize -mlir-print-debuginfo -mlir-print-local-scope | FileCheck %s --implicit-check-not=memref.copy --implicit-check-not=memref.alloc --implicit-check-not=? --implicit-check-not=bufferization.

// Stands for any kernel, where the body does not matter.
func.func private @k()

snug.constant @w : tensor<4xf32> = dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>

// CHECK-LABEL: func.func @body_stays_on_tensors() {
// CHECK: %[[X:.+]] = memref.alloc() : memref<4xf32> loc("model.py":3:1)
// CHECK: snug.receive %[[X]]
// CHECK: %[[R:.+]] = memref.alloc() : memref<4xf32>
// CHECK: snug.dispatch elementwise ins(%[[X]] : memref<4xf32>) outs(%[[R]] : memref<4xf32>) {
// CHECK: tensor.empty
// CHECK: linalg.exp {{.*}} -> tensor<4xf32>
// CHECK: } loc("model.py":4:1)
// CHECK: snug.deliver results(%[[R]] : memref<4xf32>) kept(%[[X]] : memref<4xf32>)
func.func @body_stays_on_tensors(%x: tensor<4xf32> loc("model.py":3:1)) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %r = snug.dispatch elementwise ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%in: tensor<4xf32>):
    %init = tensor.empty() : tensor<4xf32>
    %exp = linalg.exp ins(%in : tensor<4xf32>) outs(%init : tensor<4xf32>) -> tensor<4xf32>
    snug.yield %exp : tensor<4xf32>
  } loc("model.py":4:1)
  return %r : tensor<4xf32>
}

// CHECK-LABEL: @no_inputs_or_results
// CHECK-NEXT: snug.receive
// CHECK-NEXT: snug.deliver
func.func @no_inputs_or_results() {
  return
}

// CHECK-LABEL: @returns_argument_twice_and_constant
// CHECK: %[[X:.+]] = memref.alloc() : memref<i1>
// CHECK: %[[W:.+]] = snug.load @w : memref<4xf32>
// CHECK: snug.deliver results(%[[X]], %[[X]], %[[W]] :
func.func @returns_argument_twice_and_constant(%x: tensor<i1>) -> (tensor<i1>, tensor<i1>, tensor<4xf32>) {
  %w = snug.load @w : tensor<4xf32>
  return %x, %x, %w : tensor<i1>, tensor<i1>, tensor<4xf32>
}

// CHECK-LABEL: @returns_reshaped_slice
// CHECK: %[[X:.+]] = memref.alloc
// CHECK: %[[ROWS:.+]] = memref.subview %[[X]]
// CHECK: %[[FLAT:.+]] = memref.collapse_shape %[[ROWS]]
// CHECK: results(%[[FLAT]] : memref<8xf32, strided<[1], offset: 4>>)
func.func @returns_reshaped_slice(%x: tensor<4x4xf32>) -> tensor<8xf32> {
  %rows = tensor.extract_slice %x[1, 0] [2, 4] [1, 1] : tensor<4x4xf32> to tensor<2x4xf32>
  %flat = tensor.collapse_shape %rows [[0, 1]] : tensor<2x4xf32> into tensor<8xf32>
  return %flat : tensor<8xf32>
}

// CHECK-LABEL: @view_without_elements
// CHECK: memref.alloc() : memref<4x3xf32>
// CHECK: memref.alloc() : memref<2x0xf32>
func.func @view_without_elements(%x: tensor<4x3xf32>) -> tensor<2x0xf32> {
  %none = tensor.extract_slice %x[1, 0] [2, 0] [1, 1] : tensor<4x3xf32> to tensor<2x0xf32>
  return %none : tensor<2x0xf32>
}

// CHECK-LABEL: @merged_empties_get_a_buffer_each
// CHECK-COUNT-2: memref.alloc
func.func @merged_empties_get_a_buffer_each() -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %a = snug.dispatch elementwise @k
      outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %b = snug.dispatch elementwise @k ins(%a : tensor<4xf32>)
      outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @overwrites_through_reshape
// CHECK: %[[A:.+]] = memref.alloc
// CHECK: %[[FLAT:.+]] = memref.collapse_shape %[[A]]
// CHECK: ins(%[[A]] : {{.*}}) outs(%[[FLAT]] : memref<4xf32>) overwrites 0
func.func @overwrites_through_reshape() -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<2x2xf32>
  %a = snug.dispatch elementwise @k
      outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %flat = tensor.collapse_shape %a [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>
  %b = snug.dispatch elementwise @k ins(%a : tensor<2x2xf32>)
      outs(%flat : tensor<4xf32>) overwrites 0 -> tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @input_and_constant_are_not_overwritten
// CHECK: memref.alloc
// CHECK: %[[A:.+]] = memref.alloc
// CHECK: outs(%[[A]] : memref<4xf32>) loc
// CHECK: %[[B:.+]] = memref.alloc
// CHECK: outs(%[[B]] : memref<4xf32>) loc
func.func @input_and_constant_are_not_overwritten(%x: tensor<2x2xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>
  %a = snug.dispatch elementwise @k ins(%x : tensor<2x2xf32>)
      outs(%flat : tensor<4xf32>) overwrites 0 -> tensor<4xf32>
  %w = snug.load @w : tensor<4xf32>
  %b = snug.dispatch elementwise @k ins(%w : tensor<4xf32>)
      outs(%w : tensor<4xf32>) overwrites 0 -> tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @tensor_with_a_later_reader_is_not_overwritten
// CHECK: %[[A:.+]] = memref.alloc
// CHECK: %[[B:.+]] = memref.alloc
// CHECK: results(%[[A]], %[[B]] :
func.func @tensor_with_a_later_reader_is_not_overwritten() -> (tensor<4xf32>, tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  %a = snug.dispatch elementwise @k
      outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %b = snug.dispatch elementwise @k ins(%a : tensor<4xf32>)
      outs(%a : tensor<4xf32>) overwrites 0 -> tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @chain_of_overwrites_spares_an_earlier_view
// CHECK: %[[A:.+]] = memref.alloc
// CHECK: outs(%[[A]] : memref<4xf32>) overwrites 0
// CHECK: %[[HALF:.+]] = memref.subview %[[A]]
// CHECK: %[[C:.+]] = memref.alloc
// CHECK: ins(%[[A]] : memref<4xf32>) outs(%[[C]] : memref<4xf32>) loc
// CHECK: outs(%[[C]] : memref<4xf32>) overwrites 0
// CHECK: results(%[[HALF]], %[[C]] :
func.func @chain_of_overwrites_spares_an_earlier_view() -> (tensor<2xf32>, tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  %a = snug.dispatch elementwise @k outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %b = snug.dispatch elementwise @k ins(%a : tensor<4xf32>)
      outs(%a : tensor<4xf32>) overwrites 0 -> tensor<4xf32>
  %half = tensor.extract_slice %b[2] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %c = snug.dispatch elementwise @k ins(%b : tensor<4xf32>)
      outs(%b : tensor<4xf32>) overwrites 0 -> tensor<4xf32>
  %d = snug.dispatch elementwise @k ins(%c : tensor<4xf32>)
      outs(%c : tensor<4xf32>) overwrites 0 -> tensor<4xf32>
  return %half, %d : tensor<2xf32>, tensor<4xf32>
}

// CHECK-LABEL: @stale_view_does_not_clobber_a_newer_tensor
// CHECK: %[[A:.+]] = memref.alloc
// CHECK: %[[OWN:.+]] = memref.alloc() : memref<2xf32>
// CHECK: results(%[[A]], %[[OWN]] :
func.func @stale_view_does_not_clobber_a_newer_tensor() -> (tensor<4xf32>, tensor<2xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  %a = snug.dispatch elementwise @k outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %half = tensor.extract_slice %a[2] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %b = snug.dispatch elementwise @k ins(%a : tensor<4xf32>)
      outs(%a : tensor<4xf32>) overwrites 0 -> tensor<4xf32>
  %c = snug.dispatch elementwise @k outs(%half : tensor<2xf32>) -> tensor<2xf32>
  return %b, %c : tensor<4xf32>, tensor<2xf32>
}

// Only the input that `overwrites` names is read element for element.
// CHECK-LABEL: @second_input_is_not_overwritten
// CHECK-COUNT-2: memref.alloc
func.func @second_input_is_not_overwritten() -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %a = snug.dispatch elementwise @k
      outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %b = snug.dispatch elementwise @k ins(%a, %a : tensor<4xf32>, tensor<4xf32>)
      outs(%a : tensor<4xf32>) overwrites 0 -> tensor<4xf32>
  return %b : tensor<4xf32>
}

// Each part is computed from those before it, as in a dense block.
// CHECK-LABEL: @parts_read_earlier_parts
// CHECK: %[[BIG:.+]] = memref.alloc() : memref<2x12xf32>
// CHECK: outs(%{{.+}} : memref<2x4xf32, strided<[12, 1]>>)
// CHECK: ins(%{{.+}} : memref<2x2x2xf32, strided<[12, 2, 1]>>) outs(%{{.+}} : memref<2x4xf32, strided<[12, 1], offset: 4>>)
// CHECK: outs(%{{.+}} : memref<2x2x2xf32, strided<[12, 2, 1], offset: 8>>)
// CHECK: results(%[[BIG]], %{{.+}} : memref<2x12xf32>, memref<2x4xf32, strided<[12, 1]>>)
func.func @parts_read_earlier_parts() -> (tensor<2x12xf32>, tensor<2x4xf32>) {
  %big = tensor.empty() : tensor<2x12xf32>
  %s0 = tensor.extract_slice %big[0, 0] [2, 4] [1, 1] : tensor<2x12xf32> to tensor<2x4xf32>
  %r0 = snug.dispatch elementwise @k
      outs(%s0 : tensor<2x4xf32>) -> tensor<2x4xf32>
  %big1 = tensor.insert_slice %r0 into %big[0, 0] [2, 4] [1, 1] : tensor<2x4xf32> into tensor<2x12xf32>

  %first = tensor.extract_slice %big1[0, 0] [2, 4] [1, 1] : tensor<2x12xf32> to tensor<2x4xf32>
  %cube = tensor.expand_shape %first [[0], [1, 2]] output_shape [2, 2, 2] : tensor<2x4xf32> into tensor<2x2x2xf32>
  %s1 = tensor.extract_slice %big1[0, 4] [2, 4] [1, 1] : tensor<2x12xf32> to tensor<2x4xf32>
  %r1 = snug.dispatch elementwise @k ins(%cube : tensor<2x2x2xf32>)
      outs(%s1 : tensor<2x4xf32>) -> tensor<2x4xf32>
  %big2 = tensor.insert_slice %r1 into %big1[0, 4] [2, 4] [1, 1] : tensor<2x4xf32> into tensor<2x12xf32>

  %both = tensor.extract_slice %big2[0, 0] [2, 8] [1, 1] : tensor<2x12xf32> to tensor<2x8xf32>
  %s2 = tensor.extract_slice %big2[0, 8] [2, 4] [1, 1] : tensor<2x12xf32> to tensor<2x4xf32>
  %s2_cube = tensor.expand_shape %s2 [[0], [1, 2]] output_shape [2, 2, 2] : tensor<2x4xf32> into tensor<2x2x2xf32>
  %r2_cube = snug.dispatch elementwise @k ins(%both, %cube : tensor<2x8xf32>, tensor<2x2x2xf32>)
      outs(%s2_cube : tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %r2 = tensor.collapse_shape %r2_cube [[0], [1, 2]] : tensor<2x2x2xf32> into tensor<2x4xf32>
  %big3 = tensor.insert_slice %r2 into %big2[0, 8] [2, 4] [1, 1] : tensor<2x4xf32> into tensor<2x12xf32>
  return %big3, %first : tensor<2x12xf32>, tensor<2x4xf32>
}

// CHECK-LABEL: @part_overlaps_what_it_reads
// CHECK: memref.alloc() : memref<8xf32>
// CHECK: %[[PART:.+]] = memref.alloc() : memref<4xf32>
// CHECK: outs(%[[PART]] :
// CHECK: memref.copy %[[PART]]
func.func @part_overlaps_what_it_reads() -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %big = snug.dispatch elementwise @k
      outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  %read = tensor.extract_slice %big[1] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %place = tensor.extract_slice %big[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %part = snug.dispatch elementwise @k ins(%read : tensor<4xf32>)
      outs(%place : tensor<4xf32>) -> tensor<4xf32>
  %big1 = tensor.insert_slice %part into %big[4] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %big1 : tensor<8xf32>
}
