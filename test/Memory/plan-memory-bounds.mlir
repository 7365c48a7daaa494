// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory,snug-verify-plan)' -verify-diagnostics | FileCheck %s --implicit-check-not=memref.alloc

// CHECK-LABEL: @last_tile_is_shorter
// CHECK: %[[ARENA:.+]] = memref.alloc() {{.*}} : memref<512xi8>
// CHECK: %[[ROWS:.+]] = affine.min
// CHECK: memref.view %[[ARENA]][%{{.+}}][%[[ROWS]]] : memref<512xi8> to memref<?x4xf32>
func.func @last_tile_is_shorter(%length: index) {
  affine.for %i = 0 to %length step 16 {
    %rows = affine.min affine_map<(i)[n] -> (16, n - i)>(%i)[%length]
    %a = memref.alloc(%rows) : memref<?x4xf32>
    %zero = arith.constant 0 : index
    %same = memref.dim %a, %zero : memref<?x4xf32>
    %b = memref.alloc(%same) : memref<?x4xf32>
    memref.copy %a, %b : memref<?x4xf32> to memref<?x4xf32>
  }
  return
}

// CHECK-LABEL: @grows_with_a_counter
// CHECK: memref.alloc() {{.*}} : memref<81xi8>
func.func @grows_with_a_counter() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %ten = arith.constant 10 : index
  scf.for %i = %zero to %ten step %one {
    %a = memref.alloc(%i, %i) : memref<?x?xi8>
  }
  return
}

// CHECK-LABEL: @limited_by_arithmetic
// CHECK: memref.alloc() {{.*}} : memref<90xi8>
func.func @limited_by_arithmetic(%n: index) {
  %ten = arith.constant 10 : index
  %least = arith.minui %n, %ten : index
  %rest = arith.remui %n, %ten : index
  %a = memref.alloc(%least, %rest) : memref<?x?xi8>
  return
}
