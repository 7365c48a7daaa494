// RUN: snug-opt %s -split-input-file -snug-import -snug-form-dispatches -snug-choose-layouts \
// RUN:   | FileCheck %s

// CHECK: snug.constant @w.panels : tensor<2x5x32xf32> recipe
// CHECK-LABEL: func.func @one_row
// CHECK: snug.load @w.panels
// CHECK-LABEL: func.func @many_rows
// CHECK: snug.load @w.panels
snug.constant @w : tensor<5x64xf32> = dense_resource<w> : tensor<5x64xf32>
func.func @one_row(%x: tensor<1x5xf32>, %y: tensor<1x64xf32>) -> tensor<1x64xf32> {
  %w = snug.load @w : tensor<5x64xf32>
  %r = linalg.matmul ins(%x, %w : tensor<1x5xf32>, tensor<5x64xf32>)
      outs(%y : tensor<1x64xf32>) -> tensor<1x64xf32>
  return %r : tensor<1x64xf32>
}
func.func @many_rows(%x: tensor<9x5xf32>, %y: tensor<9x64xf32>) -> tensor<9x64xf32> {
  %w = snug.load @w : tensor<5x64xf32>
  %r = linalg.matmul ins(%x, %w : tensor<9x5xf32>, tensor<5x64xf32>)
      outs(%y : tensor<9x64xf32>) -> tensor<9x64xf32>
  return %r : tensor<9x64xf32>
}

// -----
// CHECK-NOT: panels
// CHECK-LABEL: func.func @two_roles_keep_the_one_copy
// CHECK: snug.load @square :
snug.constant @square : tensor<32x32xf32> = dense_resource<s> : tensor<32x32xf32>
func.func @two_roles_keep_the_one_copy(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %w = snug.load @square : tensor<32x32xf32>
  %a = linalg.matmul ins(%x, %w : tensor<32x32xf32>, tensor<32x32xf32>)
      outs(%x : tensor<32x32xf32>) -> tensor<32x32xf32>
  %b = linalg.matmul ins(%w, %a : tensor<32x32xf32>, tensor<32x32xf32>)
      outs(%x : tensor<32x32xf32>) -> tensor<32x32xf32>
  return %b : tensor<32x32xf32>
}

// -----
// CHECK: snug.constant @bytes.panels : tensor<2x3x32x4xi8> recipe
snug.constant @bytes : tensor<12x64xi8> = dense_resource<b> : tensor<12x64xi8>
func.func @a_word_has_four_steps(%x: tensor<9x12xi8>, %y: tensor<9x64xi32>) -> tensor<9x64xi32> {
  %w = snug.load @bytes : tensor<12x64xi8>
  %r = linalg.matmul ins(%x, %w : tensor<9x12xi8>, tensor<12x64xi8>)
      outs(%y : tensor<9x64xi32>) -> tensor<9x64xi32>
  return %r : tensor<9x64xi32>
}
