// RUN: snug-opt %s -snug-bufferize -split-input-file -verify-diagnostics

func.func @op_outside_a_dispatch(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{is outside any dispatch}}
  %sum = arith.addf %x, %x : tensor<4xf32>
  return %sum : tensor<4xf32>
}

// -----

// expected-error @below {{not a static tensor of numbers}}
func.func @dynamic_argument(%x: tensor<?xf32>) {
  return
}

// -----

// expected-error @below {{takes 2^63 bytes or more}}
func.func @size_overflows(%x: tensor<4294967296x4294967296xf32>) {
  return
}

// -----

// expected-error @below {{needs one block}}
func.func @branches() {
  cf.br ^exit
^exit:
  return
}
