// RUN: snug-opt %s -snug-compress-state=format=int8 | FileCheck %s --check-prefixes=CHECK,INT8
// RUN: snug-opt %s -snug-compress-state=format=f16 | FileCheck %s --check-prefixes=CHECK,F16
// RUN: not snug-opt %s -snug-compress-state=format=int4 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: error: unknown state format 'int4'; there are f16 and int8

// CHECK: snug.state_compression
// CHECK-SAME: weight = "carried"{{[^>]*}}kept = "a loop or a branch needs it whole
// INT8: snug.state @cache : tensor<64x17xi32> {snug.encodes = tensor<64x64xf32>}
// F16: snug.state @cache : tensor<64x64xf16> {snug.encodes = tensor<64x64xf32>}
// CHECK: snug.state @small : tensor<8x8xf32>
// CHECK: snug.state @carried : tensor<64x64xf32>
snug.state @cache : tensor<64x64xf32> = dense<0.0> : tensor<64x64xf32>
snug.state @small : tensor<8x8xf32>
snug.state @carried : tensor<64x64xf32>

// CHECK-LABEL: @encodes_only_the_row
// CHECK: %[[OLD:.+]] = snug.load state @cache
// INT8: %[[NEW:.+]] = tensor.insert_slice %{{.+}} into %[[OLD]]{{.*}} tensor<17xi32> into tensor<64x17xi32>
// F16: %[[NEW:.+]] = tensor.insert_slice %{{.+}} into %[[OLD]]{{.*}} tensor<64xf16> into tensor<64x64xf16>
// INT8: %[[SEEN:.+]] = snug.dequantize bits 8 groups [1, 64]
// F16: %[[SEEN:.+]] = linalg.generic {{.*}} ins(%[[NEW]]
// CHECK: snug.store @cache, %[[NEW]]
// CHECK: return %[[SEEN]]
func.func @encodes_only_the_row(%row: tensor<64xf32>, %position: index) -> tensor<64x64xf32> {
  %old = snug.load state @cache : tensor<64x64xf32>
  %new = tensor.insert_slice %row into %old[%position, 0] [1, 64] [1, 1] : tensor<64xf32> into tensor<64x64xf32>
  snug.store @cache, %new : tensor<64x64xf32>
  return %new : tensor<64x64xf32>
}

func.func @loops() {
  %old = snug.load state @carried : tensor<64x64xf32>
  %new = snug.loop count 3 outs(%old : tensor<64x64xf32>) -> tensor<64x64xf32> {
  ^bb0(%current: tensor<64x64xf32>):
    snug.yield %current : tensor<64x64xf32>
  }
  snug.store @carried, %new : tensor<64x64xf32>
  return
}
