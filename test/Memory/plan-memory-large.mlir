// RUN: snug-opt %s -snug-plan-memory -split-input-file -verify-diagnostics | FileCheck %s
// RUN: not snug-opt /dev/null -snug-plan-memory=planner=tight 2>&1 | FileCheck %s --check-prefix=PLANNER
// RUN: not snug-opt /dev/null -snug-plan-memory=alignment=48 2>&1 | FileCheck %s --check-prefix=ALIGNMENT
// PLANNER: error: unknown planner 'tight'
// ALIGNMENT: error: the alignment must be a power of two below 2^32, but is 48

!gib = memref<268435456xf32>

// CHECK-LABEL: @five_live_gibibytes
// CHECK: memref.alloc() {{.*}} : memref<5368709120xi8>
// CHECK: arith.constant 4294967296 : index
func.func @five_live_gibibytes() {
  %a = memref.alloc() : !gib
  %b = memref.alloc() : !gib
  %c = memref.alloc() : !gib
  %d = memref.alloc() : !gib
  %e = memref.alloc() : !gib
  snug.receive %a, %b, %c, %d, %e : !gib, !gib, !gib, !gib, !gib
  snug.deliver
  return
}

// CHECK-LABEL: @more_elements_than_32_bits_count
// CHECK: memref.alloc() {{.*}} : memref<17179869184xi8>
func.func @more_elements_than_32_bits_count() {
  %a = memref.alloc() : memref<65536x65536xf32>
  snug.receive %a : memref<65536x65536xf32>
  snug.deliver
  return
}

// -----

func.func @buffer_overflows() {
  // expected-error @below {{takes 2^63 bytes or more}}
  %a = memref.alloc() : memref<4294967296x1073741824xf32>
  snug.receive %a : memref<4294967296x1073741824xf32>
  snug.deliver
  return
}

// -----

!quarter = memref<4611686018427387904xi8>

// expected-error @below {{the arena}}
func.func @arena_overflows() {
  %a = memref.alloc() : !quarter
  %b = memref.alloc() : !quarter
  snug.receive %a, %b : !quarter, !quarter
  snug.deliver
  return
}

// -----

func.func @buffer_overflows_outside_an_entry_point() {
  // expected-error @below {{takes 2^63 bytes or more}}
  %a = memref.alloc() : memref<4294967296x4294967296xf32>
  // A later buffer does not hide the error.
  %b = memref.alloc() : memref<4xf32>
  return
}
