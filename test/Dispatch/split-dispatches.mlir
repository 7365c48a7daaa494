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
// CHECK-LABEL: @past_the_binding
// CHECK: tensor.extract_slice %arg0[0, 0] [2, 64]
// CHECK: snug.dispatch elementwise
// CHECK: tensor.extract_slice %arg0[2, 0] [2, 64]
// CHECK: snug.dispatch elementwise
// CHECK: tensor.extract_slice %arg0[4, 0] [1, 64]
// CHECK: snug.dispatch elementwise
func.func @past_the_binding(%x: tensor<5x64xf32>) -> tensor<5x64xf32> {
  %r = math.exp %x : tensor<5x64xf32>
  return %r : tensor<5x64xf32>
}
}

// -----
module attributes {snug.target = {max_binding_bytes = 1024}} {
func.func @gather_past_the_binding(%x: tensor<257xf32>, %i: index) -> tensor<f32> {
  %element = tensor.extract %x[%i] : tensor<257xf32>
  // expected-error @below {{takes 1028 bytes, but target 'gpu' binds at most 1024}}
  %r = tensor.from_elements %element : tensor<f32>
  return %r : tensor<f32>
}
}

// -----
module attributes {snug.target = {max_bindings = 4}} {
// CHECK-LABEL: @more_operands_than_bindings
// CHECK: %[[PACKED:.+]] = tensor.insert_slice %arg1 into %{{.+}}[4] [4] [1]
// CHECK: snug.dispatch elementwise ins(%arg2, %arg3, %[[PACKED]] :
func.func @more_operands_than_bindings(
    %a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>, %d: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.map ins(%a, %b, %c, %d : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>)
      outs(%a : tensor<4xf32>) (%p: f32, %q: f32, %s: f32, %t: f32, %out: f32) {
    %pq = arith.addf %p, %q : f32
    %sum = math.fma %pq, %s, %t : f32
    linalg.yield %sum : f32
  }
  return %r : tensor<4xf32>
}
}
