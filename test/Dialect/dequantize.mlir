// RUN: snug-opt %s -split-input-file -verify-diagnostics | snug-opt -split-input-file | FileCheck %s

// CHECK: snug.dequantize bits 4 unsigned groups [1, 32] %arg0 scales(%arg1 : tensor<8x2xf16>) zeros(%arg2 : tensor<8x2xi8>)
func.func @short_last_group(%c: tensor<8x40xi8>, %s: tensor<8x2xf16>, %z: tensor<8x2xi8>) -> tensor<8x40xf32> {
  %w = snug.dequantize bits 4 unsigned groups [1, 32] %c scales(%s : tensor<8x2xf16>) zeros(%z : tensor<8x2xi8>)
      : tensor<8x40xi8> -> tensor<8x40xf32>
  return %w : tensor<8x40xf32>
}

// -----

func.func @bits(%c: tensor<8xi8>, %s: tensor<1xf32>) {
  // expected-error @+1 {{needs codes of 1 to 8 bits, but has 9}}
  %w = snug.dequantize bits 9 groups [8] %c scales(%s : tensor<1xf32>) : tensor<8xi8> -> tensor<8xf32>
  return
}

// -----

func.func @groups(%c: tensor<8xi8>, %s: tensor<1xf32>) {
  // expected-error @+1 {{needs a positive size of a group for each of the 1 dimensions}}
  %w = snug.dequantize bits 8 groups [0] %c scales(%s : tensor<1xf32>) : tensor<8xi8> -> tensor<8xf32>
  return
}

// -----

func.func @zeros(%c: tensor<8xi8>, %s: tensor<2xf32>, %z: tensor<3xi8>) {
  // expected-error @+1 {{needs 'tensor<2xi8>' as the zero points of 'tensor<8xi8>' in groups of [4], but has 'tensor<3xi8>'}}
  %w = snug.dequantize bits 8 groups [4] %c scales(%s : tensor<2xf32>) zeros(%z : tensor<3xi8>) : tensor<8xi8> -> tensor<8xf32>
  return
}
