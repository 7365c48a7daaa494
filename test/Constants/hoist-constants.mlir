// RUN: snug-opt %s -snug-hoist-constants | FileCheck %s

// CHECK: snug.constant @one_two : tensor<2xi32>
// CHECK-NEXT: snug.constant @two_one : tensor<2xi32>
// CHECK-NOT: snug.constant

// CHECK-LABEL: @equal_bytes_share_a_symbol
// CHECK-NEXT: %[[W:.+]] = snug.load @one_two
// CHECK-NEXT: return %[[W]], %[[W]]
func.func @equal_bytes_share_a_symbol() -> (tensor<2xi32>, tensor<2xi32>) {
  %a = arith.constant dense_resource<one_two> : tensor<2xi32>
  %b = arith.constant dense<[1, 2]> : tensor<2xi32>
  return %a, %b : tensor<2xi32>, tensor<2xi32>
}

// CHECK-LABEL: @other_bytes_and_splats_stay_apart
// CHECK-NEXT: snug.load @one_two
// CHECK-NEXT: snug.load @two_one
// CHECK-NEXT: arith.constant dense<7>
func.func @other_bytes_and_splats_stay_apart() -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) {
  %a = arith.constant dense_resource<copy> : tensor<2xi32>
  %b = arith.constant dense_resource<two_one> : tensor<2xi32>
  %c = arith.constant dense<7> : tensor<2xi32>
  return %a, %b, %c : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
}

{-# dialect_resources: {builtin: {
  one_two: "0x040000000100000002000000",
  copy: "0x040000000100000002000000",
  two_one: "0x040000000200000001000000"}} #-}
