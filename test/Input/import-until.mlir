// RUN: snug-opt %s -snug-import=until=middle | FileCheck %s
// RUN: not snug-opt %s -snug-import=until=other 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: cannot end the run at 'other': the exposed values are 'early', 'middle', 'late'

// CHECK-NOT: snug.{{constant|state}}
// CHECK-LABEL: @main(%{{[^:]+}}: tensor<4xf32>) -> (tensor<4xf32> {snug.name = "middle"})
// CHECK: snug.expose "early"
// CHECK: snug.expose "middle", %[[MIDDLE:.+]] :
// CHECK-NEXT: return %[[MIDDLE]]
func.func @main(%x: tensor<4xf32>, %s: tensor<4xf32> {snug.state = "s"})
    -> (tensor<4xf32> {snug.state = "s"}) {
  %w = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %early = math.exp %x {snug.expose = "early"} : tensor<4xf32>
  %scaled = arith.mulf %s, %w : tensor<4xf32>
  %middle = math.sin %x {snug.expose = "middle"} : tensor<4xf32>
  %late = arith.addf %middle, %scaled {snug.expose = "late"} : tensor<4xf32>
  return %late : tensor<4xf32>
}
