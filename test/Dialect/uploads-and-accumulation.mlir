// RUN: snug-opt %s -split-input-file -verify-diagnostics | snug-opt -split-input-file | FileCheck %s

// CHECK-LABEL: @released_spelling_of_uploads
// CHECK-NEXT: snug.upload %arg0 into %arg0 :
// CHECK-NEXT: snug.upload %arg0 rows(%arg1 : memref<2xi32>) into %arg2 :
func.func @released_spelling_of_uploads(%w: memref<8x4xf32>, %n: memref<2xi32>, %rows: memref<2x4xf32>) {
  snug.dispatch upload ins(%w : memref<8x4xf32>) outs(%w : memref<8x4xf32>) {
  ^bb0(%in: tensor<8x4xf32>):
    snug.yield %in : tensor<8x4xf32>
  }
  snug.dispatch upload @k ins(%w, %n : memref<8x4xf32>, memref<2xi32>) outs(%rows : memref<2x4xf32>)
  return
}

// -----
func.func @upload_r1(%w: memref<8xf32>, %to: memref<8xi32>) {
  // expected-error @below {{cannot copy 'memref<8xf32>' into 'memref<8xi32>'}}
  snug.upload %w into %to : memref<8xf32> into memref<8xi32>
  return
}

// -----
func.func @upload_r2(%w: memref<8xf32>, %to: memref<7xf32>) {
  // expected-error @below {{cannot copy}}
  snug.upload %w into %to : memref<8xf32> into memref<7xf32>
  return
}

// -----
func.func @upload_r3_numbers(%w: memref<8xf32>, %n: memref<3xi32>, %to: memref<2x4xf32>) {
  // expected-error @below {{needs an i32 for each row}}
  snug.upload %w rows(%n : memref<3xi32>) into %to : memref<8xf32> into memref<2x4xf32>
  return
}

// -----
func.func @upload_r3_length(%w: memref<9xf32>, %n: memref<2xi32>, %to: memref<2x4xf32>) {
  // expected-error @below {{cannot take rows of 4 elements}}
  snug.upload %w rows(%n : memref<2xi32>) into %to : memref<9xf32> into memref<2x4xf32>
  return
}

// -----
func.func @upload_r4(%w: tensor<8xf32>) {
  // expected-error @below {{needs a result}}
  snug.upload %w into %w : tensor<8xf32> into tensor<8xf32>
  return
}

// -----
// CHECK-LABEL: @accumulates
// CHECK: snug.dispatch elementwise outs(%arg0 : memref<4xf32>) accumulates {
func.func @accumulates(%x: memref<4xf32>) {
  snug.dispatch elementwise outs(%x : memref<4xf32>) accumulates {
  ^bb0(%old: tensor<4xf32>):
    snug.yield %old : tensor<4xf32>
  }
  return
}

// -----
func.func @dispatch_r2_takes_the_old_output(%x: memref<4xf32>) {
  // expected-error @below {{needs a body that takes its inputs and outputs}}
  snug.dispatch elementwise ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) accumulates {
  ^bb0(%in: tensor<4xf32>):
    snug.yield %in : tensor<4xf32>
  }
  return
}

// -----
func.func @dispatch_r3_overwrites_or_accumulates(%x: memref<4xf32>) {
  // expected-error @below {{cannot both overwrite an input and accumulate}}
  snug.dispatch elementwise @k ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) overwrites 0 accumulates
  return
}
