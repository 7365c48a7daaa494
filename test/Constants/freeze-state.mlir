// RUN: snug-opt %s -snug-freeze-state=names=given,filled,absent | FileCheck %s
// RUN: not snug-opt %s -snug-freeze-state=names=all 2>&1 | FileCheck %s --check-prefix=STORED
// RUN: not snug-opt %s -snug-freeze-state=names=other 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: cannot freeze 'other': no entry point uses such a state

// CHECK: snug.frozen = ["given", "filled", "absent"]
// CHECK-NEXT: snug.constant @given : tensor<2xf32> = dense<[1.0{{.+}}, 2.0{{.+}}]>
// CHECK-NEXT: snug.constant @absent : tensor<2xf32> from "absent"
// CHECK-NEXT: snug.state @kept
snug.state @given : tensor<2xf32> = dense<[1.0, 2.0]> : tensor<2xf32>
snug.state @filled : tensor<2xf32> = dense<3.0> : tensor<2xf32>
snug.state @absent : tensor<2xf32>
snug.state @kept : tensor<2xf32>

// CHECK: snug.load @given
// CHECK: arith.constant dense<3.0
// CHECK: snug.load @absent
func.func @main() -> (tensor<2xf32>, tensor<2xf32>) {
  %given = snug.load state @given : tensor<2xf32>
  %filled = snug.load state @filled : tensor<2xf32>
  %absent = snug.load state @absent : tensor<2xf32>
  // STORED: mlir:[[@LINE+1]]:{{.+}} cannot store to state 'kept', which is frozen
  snug.store @kept, %given : tensor<2xf32>
  return %filled, %absent : tensor<2xf32>, tensor<2xf32>
}
