// RUN: snug-opt %s -snug-legalize-types | FileCheck %s

// CHECK-LABEL: @widened_work_merges_with_its_narrow_twin
// CHECK-NOT: f64
// CHECK: %[[HALF:.+]] = arith.mulf
// CHECK-NEXT: return %[[HALF]], %[[HALF]]
func.func @widened_work_merges_with_its_narrow_twin(%x: f32) -> (f32, f32) {
  %wideHalf = arith.constant 0.5 : f64
  %half = arith.constant 0.5 : f32
  %wide = arith.extf %x : f32 to f64
  %product = arith.mulf %wide, %wideHalf : f64
  %a = arith.truncf %product : f64 to f32
  %b = arith.mulf %x, %half : f32
  return %a, %b : f32, f32
}

// CHECK-LABEL: @real_data_stays
// CHECK: arith.mulf {{.+}} : f64
func.func @real_data_stays(%x: f64) -> f32 {
  %square = arith.mulf %x, %x : f64
  %r = arith.truncf %square : f64 to f32
  return %r : f32
}

// CHECK-LABEL: @deliberate_f64_stays
// CHECK: arith.mulf {{.*}} : f64
func.func @deliberate_f64_stays(%x: f32) -> f32 attributes {snug.exact_f64} {
  %wide = arith.extf %x : f32 to f64
  %square = arith.mulf %wide, %wide : f64
  %r = arith.truncf %square : f64 to f32
  return %r : f32
}
