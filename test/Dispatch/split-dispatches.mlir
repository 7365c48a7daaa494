// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-import -snug-form-dispatches \
// RUN:   -snug-split-dispatches | FileCheck %s --implicit-check-not=snug.dispatch

// CHECK-LABEL: @at_the_limit
// CHECK: snug.dispatch elementwise
func.func @at_the_limit(%x: tensor<16384xf32>, %start: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.subf } ins(%x : tensor<16384xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  return %r : tensor<f32>
}

// CHECK-LABEL: @past_the_limit
// CHECK: snug.temp
// CHECK-NEXT: ^bb0(%[[SCRATCH:.+]]: tensor<f32>):
// CHECK: %[[FIRST:.+]] = snug.dispatch elementwise {{.+}} outs(%[[SCRATCH]] :
// CHECK: tensor.extract_slice %{{.+}}[0] [8193]
// CHECK: snug.dispatch elementwise ins(%arg0, %[[FIRST]] :
// CHECK: tensor.extract_slice %{{.+}}[8193] [8192]
func.func @past_the_limit(%x: tensor<16385xf32>, %start: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.subf } ins(%x : tensor<16385xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  return %r : tensor<f32>
}

// -----
module attributes {snug.target = {max_binding_bytes = 1024}} {
// expected-error @below {{takes 1028 bytes, but target 'gpu' binds at most 1024}}
func.func @past_the_binding(%x: tensor<257xf32>) -> tensor<256xf32> {
  %part = tensor.extract_slice %x[1] [256] [1] : tensor<257xf32> to tensor<256xf32>
  return %part : tensor<256xf32>
}
}
