// RUN: snug-opt %s -snug-plan-memory='scope=module storage=global' -snug-verify-plan -split-input-file -verify-diagnostics | FileCheck %s
// RUN: not snug-opt %s -snug-plan-memory='scope=module storage=global strict' -split-input-file 2>&1 | FileCheck %s --check-prefix=STRICT
// RUN: not snug-opt /dev/null -snug-plan-memory=scope=file 2>&1 | FileCheck %s --check-prefix=SCOPE
// RUN: not snug-opt /dev/null -snug-plan-memory=storage=stack 2>&1 | FileCheck %s --check-prefix=STORAGE
// SCOPE: error: unknown scope 'file'; choose function or module
// STORAGE: error: unknown storage 'stack'; choose heap, global or argument

// CHECK-LABEL: @recursive(%{{[^:]+}}: memref<4xf32>) {
// CHECK: memref.alloc() {{.*}} : memref<16xi8>
// expected-note @below {{through this 'func.func'}}
func.func private @recursive(%x: memref<4xf32>) {
  // STRICT: :[[@LINE+2]]:{{.*}} error: buffer is not planned: @recursive keeps an allocation of its own, since it is recursive
  // expected-remark @below {{it is recursive}}
  %a = memref.alloc() : memref<4xf32>
  call @recursive(%a) : (memref<4xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: @target() {
// CHECK: memref.alloc() {{.*}} : memref<16xi8>
func.func private @target() {
  // STRICT-DAG: error: {{.*}} it may be reached by an indirect call
  // expected-remark @below {{it may be reached by an indirect call}}
  %a = memref.alloc() : memref<4xf32>
  return
}

func.func @calls_indirectly(%callee: (memref<4xf32>) -> ()) -> (() -> ()) {
  // STRICT-DAG: error: {{.*}} an indirect call may keep it
  // expected-remark @below {{an indirect call may keep it}}
  %a = memref.alloc() : memref<4xf32>
  // expected-note @below {{through this}}
  call_indirect %callee(%a) : (memref<4xf32>) -> ()
  // expected-note @below {{through this 'func.constant'}}
  %f = constant @target : () -> ()
  return %f : () -> ()
}

// -----

// CHECK-LABEL: @make() -> memref<4xf32> {
// CHECK: memref.alloc() : memref<4xf32>
func.func private @make() -> memref<4xf32> {
  // STRICT: error: {{.*}} it is returned to a caller that cannot place it
  // expected-remark @below {{it is returned to a caller that cannot place it}}
  %a = memref.alloc() : memref<4xf32>
  // expected-note @below {{through this}}
  return %a : memref<4xf32>
}

func.func @returns_it_to_the_outside() -> memref<4xf32> {
  %a = call @make() : () -> memref<4xf32>
  return %a : memref<4xf32>
}

// -----

// The caller frees the result only if it is the buffer that stayed on the heap.
func.func private @either(%flag: i1, %length: index) -> memref<?xf32> {
  %result = scf.if %flag -> memref<?xf32> {
    %a = memref.alloc() : memref<4xf32>
    %cast = memref.cast %a : memref<4xf32> to memref<?xf32>
    scf.yield %cast : memref<?xf32>
  } else {
    // STRICT: error: {{.*}} it has a dynamic size with no bound
    // expected-remark @below {{it has a dynamic size with no bound}}
    %b = memref.alloc(%length) : memref<?xf32>
    scf.yield %b : memref<?xf32>
  }
  return %result : memref<?xf32>
}

// CHECK-LABEL: @frees_either
// CHECK: %[[RESULT:.+]] = call @either
// CHECK: scf.if
// CHECK-NEXT: memref.dealloc %[[RESULT]]
func.func @frees_either(%flag: i1, %length: index) {
  %result = call @either(%flag, %length) : (i1, index) -> memref<?xf32>
  memref.dealloc %result : memref<?xf32>
  return
}

// -----

func.func @grows(%x: memref<4xf32>) {
  // STRICT: error: {{.*}} 'memref.realloc' allocates it
  // expected-remark @below {{'memref.realloc' allocates it}}
  %y = memref.realloc %x : memref<4xf32> to memref<8xf32>
  return
}
