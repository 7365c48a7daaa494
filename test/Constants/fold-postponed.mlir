// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-fold-postponed -mlir-print-debuginfo | FileCheck %s

// CHECK-NOT: snug.constant @{{w|doubled}}
// CHECK: snug.constant @last : tensor<2xi16> = dense_resource<last> : tensor<2xi16> loc(#[[PLACE:.+]])
// CHECK: #[[PLACE]] = loc("model.py":7:8)
// CHECK: last: "0x1000000004000600"
snug.constant @w : tensor<3xi16> = dense<[1, 2, 3]> : tensor<3xi16>
snug.constant @doubled : tensor<3xi16> recipe {
  %w = snug.load @w : tensor<3xi16>
  %sum = linalg.add ins(%w, %w : tensor<3xi16>, tensor<3xi16>) outs(%w : tensor<3xi16>) -> tensor<3xi16>
  snug.yield %sum : tensor<3xi16>
}
snug.constant @last : tensor<2xi16> recipe {
  %doubled = snug.load @doubled : tensor<3xi16>
  %last = tensor.extract_slice %doubled[1] [2] [1] : tensor<3xi16> to tensor<2xi16>
  snug.yield %last : tensor<2xi16>
} loc("model.py":7:8)

// -----
// expected-error @below {{cannot evaluate constant @w: no weights give "layer.weight"}}
snug.constant @w : tensor<2xf32> from "layer.weight"
snug.constant @exp : tensor<2xf32> recipe {
  %w = snug.load @w : tensor<2xf32>
  %exp = math.exp %w : tensor<2xf32>
  snug.yield %exp : tensor<2xf32>
}

// -----
// expected-error @below {{cannot evaluate constant @loop: its recipe depends on itself}}
snug.constant @loop : tensor<2xf32> recipe {
  %loop = snug.load @loop : tensor<2xf32>
  snug.yield %loop : tensor<2xf32>
}
func.func @main() -> tensor<2xf32> {
  %loop = snug.load @loop : tensor<2xf32>
  return %loop : tensor<2xf32>
}

// -----
// CHECK: snug.constant @unimported : tensor<2xbf16> = dense_resource
// CHECK: unimported: "0x10000000003F003F"
snug.constant @w : tensor<2xf32> = dense<[3.0, 3.0]> : tensor<2xf32>
snug.constant @unimported : tensor<2xbf16> recipe {
  %w = snug.load @w : tensor<2xf32>
  %shares = linalg.softmax dimension(0) ins(%w : tensor<2xf32>) outs(%w : tensor<2xf32>) -> tensor<2xf32>
  %narrow = arith.truncf %shares : tensor<2xf32> to tensor<2xbf16>
  snug.yield %narrow : tensor<2xbf16>
}
