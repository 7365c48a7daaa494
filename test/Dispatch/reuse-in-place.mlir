// RUN: snug-opt %s -snug-import -snug-form-dispatches -snug-reuse-in-place -snug-bufferize \
// RUN:   | FileCheck %s --implicit-check-not=overwrites --implicit-check-not=memref.copy

!square = tensor<8x8xf32>

// CHECK-LABEL: @a_residual_is_overwritten
// CHECK: snug.dispatch elementwise {{.*}} outs(%[[DYING:.+]] : memref<8x8xf32>)
// CHECK: snug.dispatch contraction {{.*}} outs(%[[DYING]] : memref<8x8xf32>) overwrites 1
func.func @a_residual_is_overwritten(%x: !square, %y: !square) -> (!square, !square) {
  %a = math.exp %x : !square
  %b = math.tanh %y : !square
  %dying = arith.addf %a, %b : !square
  %other = linalg.matmul ins(%dying, %x : !square, !square) outs(%y : !square) -> !square
  %r = linalg.matmul ins(%other, %other : !square, !square) outs(%dying : !square) -> !square
  return %r, %other : !square, !square
}

// CHECK-LABEL: @an_operand_of_the_product_is_not
func.func @an_operand_of_the_product_is_not(%x: !square) -> !square {
  %a = math.exp %x : !square
  %r = linalg.matmul ins(%a, %x : !square, !square) outs(%a : !square) -> !square
  return %r : !square
}

// CHECK-LABEL: @nor_one_that_is_also_read_transposed
func.func @nor_one_that_is_also_read_transposed(%x: !square) -> !square {
  %a = math.exp %x : !square
  %turned = linalg.transpose ins(%a : !square) outs(%x : !square) permutation = [1, 0]
  %r = arith.subf %a, %turned : !square
  return %r : !square
}

// CHECK-LABEL: @nor_one_whose_view_is_returned
// CHECK: memref.subview
func.func @nor_one_whose_view_is_returned(%x: !square) -> (tensor<4x8xf32>, !square) {
  %a = math.exp %x : !square
  %half = tensor.extract_slice %a[2, 0] [4, 8] [1, 1] : !square to tensor<4x8xf32>
  %r = math.tanh %a : !square
  return %half, %r : tensor<4x8xf32>, !square
}

// CHECK-LABEL: @a_returned_reshape_needs_no_dispatch
// CHECK-NOT: snug.dispatch
// CHECK: snug.deliver
func.func @a_returned_reshape_needs_no_dispatch(%x: !square) -> tensor<64xf32> {
  %r = tensor.collapse_shape %x [[0, 1]] : !square into tensor<64xf32>
  return %r : tensor<64xf32>
}

// CHECK-LABEL: @producers_write_into_nested_concatenations
// CHECK: snug.dispatch {{.*}} outs(%{{.+}} : memref<8x8xf32, strided<[24, 1], offset: 16>>)
// CHECK: snug.dispatch {{.*}}offset: 16>>) outs(%{{.+}} : memref<8x8xf32, strided<[24, 1], offset: 8>>)
// CHECK: snug.dispatch {{.*}} outs(%{{.+}} : memref<8x8xf32, strided<[24, 1]>>)
func.func @producers_write_into_nested_concatenations(%x: !square, %w: tensor<16x8xf32>)
    -> tensor<8x24xf32> {
  %a = math.exp %x : !square
  %b = math.tanh %a : !square
  %inner = tensor.concat dim(1) %b, %a : (!square, !square) -> tensor<8x16xf32>
  %c = linalg.matmul ins(%inner, %w : tensor<8x16xf32>, tensor<16x8xf32>) outs(%x : !square)
      -> !square
  %r = tensor.concat dim(1) %c, %inner : (!square, tensor<8x16xf32>) -> tensor<8x24xf32>
  return %r : tensor<8x24xf32>
}
