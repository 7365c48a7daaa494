// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory,snug-verify-plan)' | FileCheck %s
// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(convert-scf-to-cf,snug-plan-memory,snug-verify-plan)' | FileCheck %s

// Each takes 64 bytes.
!buffer = memref<4x4xf32>
func.func private @use(!buffer {llvm.nocapture})

// CHECK-LABEL: @dead_until_it_is_overwritten
// CHECK: memref.alloc() {{.*}} : memref<64xi8>
func.func @dead_until_it_is_overwritten(%x: !buffer) {
  %a = memref.alloc() : !buffer
  %b = memref.alloc() : !buffer
  call @use(%a) : (!buffer) -> ()
  call @use(%b) : (!buffer) -> ()
  linalg.transpose ins(%x : !buffer) outs(%a : !buffer) permutation = [1, 0]
  call @use(%a) : (!buffer) -> ()
  return
}

// CHECK-LABEL: @overwritten_in_each_iteration
// CHECK: memref.alloc() {{.*}} : memref<64xi8>
func.func @overwritten_in_each_iteration(%x: !buffer, %n: index) {
  %a = memref.alloc() : !buffer
  %b = memref.alloc() : !buffer
  scf.for %i = %n to %n step %n {
    memref.copy %x, %a : !buffer to !buffer
    func.call @use(%a) : (!buffer) -> ()
    memref.copy %x, %b : !buffer to !buffer
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

// CHECK-LABEL: @accumulating_is_not_overwriting
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @accumulating_is_not_overwriting(%x: !buffer) {
  %a = memref.alloc() : !buffer
  %b = memref.alloc() : !buffer
  call @use(%a) : (!buffer) -> ()
  call @use(%b) : (!buffer) -> ()
  linalg.matmul ins(%x, %x : !buffer, !buffer) outs(%a : !buffer)
  return
}

// CHECK-LABEL: @overwritten_in_part
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @overwritten_in_part(%x: f32) {
  %a = memref.alloc() : !buffer
  %b = memref.alloc() : !buffer
  call @use(%a) : (!buffer) -> ()
  call @use(%b) : (!buffer) -> ()
  %part = memref.subview %a[0, 0] [3, 4] [1, 1] : !buffer to memref<3x4xf32, strided<[4, 1]>>
  linalg.fill ins(%x : f32) outs(%part : memref<3x4xf32, strided<[4, 1]>>)
  call @use(%a) : (!buffer) -> ()
  return
}

// CHECK-LABEL: @overwritten_on_one_path
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @overwritten_on_one_path(%x: !buffer, %flag: i1) {
  %a = memref.alloc() : !buffer
  %b = memref.alloc() : !buffer
  call @use(%a) : (!buffer) -> ()
  call @use(%b) : (!buffer) -> ()
  scf.if %flag {
    memref.copy %x, %a : !buffer to !buffer
  }
  call @use(%a) : (!buffer) -> ()
  return
}

// The first is dead as the second is allocated, but the copy needs both.
// CHECK-LABEL: @overwritten_from_its_rival
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @overwritten_from_its_rival(%flag: i1) {
  %a = memref.alloc() : !buffer
  %b = memref.alloc() : !buffer
  call @use(%b) : (!buffer) -> ()
  memref.copy %b, %a : !buffer to !buffer
  %either = arith.select %flag, %a, %b : !buffer
  return
}

// CHECK-LABEL: @only_the_second_arm_reads_it
// CHECK: memref.alloc() {{.*}} : memref<64xi8>
func.func @only_the_second_arm_reads_it(%flag: i1) {
  %a = memref.alloc() : !buffer
  call @use(%a) : (!buffer) -> ()
  scf.if %flag {
    %b = memref.alloc() : !buffer
    func.call @use(%b) : (!buffer) -> ()
  } else {
    func.call @use(%a) : (!buffer) -> ()
  }
  return
}
