// RUN: snug-opt %s -split-input-file -verify-diagnostics | snug-opt -split-input-file | FileCheck %s

// CHECK-LABEL: snug.constant @stored : tensor<2xf32> = dense<
// CHECK: snug.constant @computed : tensor<2xf32> recipe {
snug.constant @stored : tensor<2xf32> = dense<[1.0, 2.0]> : tensor<2xf32>
snug.constant @computed : tensor<2xf32> recipe {
  %w = snug.load @stored : tensor<2xf32>
  snug.yield %w : tensor<2xf32>
}

// -----
// expected-error @below {{needs exactly one of a value, a source and a recipe}}
snug.constant @constant_r1 : tensor<2xf32>

// -----
// expected-error @below {{but its value has 'tensor<3xf32>'}}
snug.constant @constant_r2_value : tensor<2xf32> = dense<1.0> : tensor<3xf32>

// -----
// expected-error @below {{needs a recipe that yields}}
snug.constant @constant_r2_recipe : tensor<2xf32> recipe {
  %w = arith.constant dense<1> : tensor<2xi32>
  snug.yield %w : tensor<2xi32>
}

// -----
// expected-error @below {{resource 'short' holds 4 bytes}}
snug.constant @constant_r3 : tensor<2xf32> = dense_resource<short> : tensor<2xf32>
{-# dialect_resources: {builtin: {short: "0x0400000000000000"}} #-}

// -----
snug.constant @w : tensor<2xf32> = dense<1.0> : tensor<2xf32>
func.func @load_r1() {
  // expected-error @below {{but @w has 'tensor<2xf32>'}}
  %w = snug.load @w : memref<3xf32>
  return
}

// -----
// CHECK-LABEL: @entry_without_inputs
// CHECK-NEXT: snug.receive nothing
func.func @entry_without_inputs() {
  snug.receive nothing
  %r = memref.alloc() : memref<4xf32>
  snug.deliver results(%r : memref<4xf32>)
  return
}

// -----
func.func @dispatch_r1(%x: memref<4xf32>) {
  // expected-error @below {{needs a body or a kernel, and not both}}
  snug.dispatch elementwise outs(%x : memref<4xf32>)
  return
}

// -----
func.func @dispatch_r2(%x: memref<4xf32>, %y: memref<5xf32>) {
  // expected-error @below {{needs a body that yields its outputs}}
  snug.dispatch elementwise ins(%x : memref<4xf32>) outs(%y : memref<5xf32>) {
  ^bb0(%in: tensor<4xf32>):
    snug.yield %in : tensor<4xf32>
  }
  return
}

// -----
func.func @dispatch_r3(%x: memref<4xi32>, %y: memref<4xf32>) {
  // expected-error @below {{cannot overwrite 'memref<4xi32>' with 'memref<4xf32>'}}
  snug.dispatch elementwise ins(%x : memref<4xi32>) outs(%y : memref<4xf32>) overwrites 0 {
  ^bb0(%in: tensor<4xi32>):
    %r = arith.constant dense<1.0> : tensor<4xf32>
    snug.yield %r : tensor<4xf32>
  }
  return
}

// -----
func.func @dispatch_r4(%x: tensor<4xf32>) {
  // expected-error @below {{result}}
  snug.dispatch elementwise ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%in: tensor<4xf32>):
    snug.yield %in : tensor<4xf32>
  }
  return
}

// -----
// expected-error @below {{needs 2 bindings and layouts}}
snug.kernel @kernel_r1 elementwise bindings [0] layouts [memref<4xf32>] {
^bb0(%in: tensor<4xf32>):
  snug.yield %in : tensor<4xf32>
}

// -----
// expected-error @below {{is not a static layout}}
snug.kernel @kernel_r2 elementwise bindings [0, 1]
    layouts [memref<4xf32>, memref<4xf32, strided<[1], offset: ?>>] {
^bb0(%in: tensor<4xf32>):
  snug.yield %in : tensor<4xf32>
}

// -----
// expected-error @below {{snug.target: }}
module attributes {snug.target = {tiling = "sideways"}} {}
