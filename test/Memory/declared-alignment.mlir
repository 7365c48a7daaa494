// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-plan-memory -snug-verify-plan | FileCheck %s

// CHECK-LABEL: @by_an_access
// CHECK: memref.alloc() {alignment = 16 : i64}
// CHECK: %[[AT:.+]] = arith.constant {{0|32}} : index
// CHECK: memref.view %{{.+}}[%[[AT]]][] : {{.*}} to memref<9xf32>
func.func @by_an_access(%x: f32, %v: vector<4xf32>, %i: index) -> f32 {
  %b = memref.alloc() : memref<9xf32>
  %a = memref.alloc() : memref<5xf32>
  memref.store %x, %a[%i] : memref<5xf32>
  vector.store %v, %b[%i] {alignment = 16} : memref<9xf32>, vector<4xf32>
  %y = memref.load %a[%i] : memref<5xf32>
  return %y : f32
}

// CHECK-LABEL: @by_a_callee_of_a_callee
// CHECK: memref.alloc() {alignment = 32 : i64}
func.func @by_a_callee_of_a_callee(%i: index) {
  %b = memref.alloc() : memref<9xf32>
  call @outer(%b, %i) : (memref<9xf32>, index) -> ()
  return
}
func.func private @outer(%b: memref<9xf32>, %i: index) {
  call @inner(%b, %i) : (memref<9xf32>, index) -> ()
  return
}
func.func private @inner(%b: memref<9xf32>, %i: index) {
  %x = memref.load %b[%i] {alignment = 32} : memref<9xf32>
  return
}

// -----
func.func @the_verifier_checks_it(%v: vector<4xf32>, %i: index) {
  %arena = memref.alloc() {alignment = 16} : memref<64xi8>
  %at = arith.constant 20 : index
  // expected-error @below {{buffer starts at byte 20 of its arena, which is not a multiple of 16}}
  %b = memref.view %arena[%at][] : memref<64xi8> to memref<9xf32>
  vector.store %v, %b[%i] {alignment = 16} : memref<9xf32>, vector<4xf32>
  return
}
