// RUN: snug-opt %s -snug-plan-memory=storage=global -snug-verify-plan -verify-diagnostics | FileCheck %s

// With the scope of a function, each has a global of its own.
// CHECK-DAG: memref.global "private" @inner_arena : memref<16xi8>
// CHECK-DAG: memref.global "private" @outer_arena : memref<32xi8>
func.func private @inner() {
  %a = memref.alloc() : memref<4xf32>
  return
}

// CHECK-LABEL: @called_in_parallel
// CHECK: memref.alloc() {{.*}} : memref<16xi8>
func.func private @called_in_parallel() {
  // expected-remark @below {{it may run several times at once}}
  %a = memref.alloc() : memref<4xf32>
  return
}

func.func @outer() {
  %a = memref.alloc() : memref<8xf32>
  call @inner() : () -> ()
  scf.forall (%i) in (2) {
    // expected-note @below {{through this 'func.call'}}
    func.call @called_in_parallel() : () -> ()
  }
  return
}
