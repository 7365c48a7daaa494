// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory)' -verify-diagnostics | FileCheck %s --implicit-check-not=memref.alloc
// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(convert-scf-to-cf,snug-plan-memory)' -verify-diagnostics | FileCheck %s --implicit-check-not=memref.alloc

// Each takes 64 bytes.
!buffer = memref<16xf32>

// Reads and writes its argument, and does not keep it.
func.func private @use(!buffer {llvm.nocapture})
func.func private @again() -> i1

// CHECK-LABEL: @arms_share_bytes
// CHECK: memref.alloc() {{.*}} : memref<64xi8>
func.func @arms_share_bytes(%flag: i1) {
  %a = memref.alloc() : !buffer
  %b = memref.alloc() : !buffer
  scf.if %flag {
    func.call @use(%a) : (!buffer) -> ()
  } else {
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

// CHECK-LABEL: @yielded_buffers_share_bytes
// CHECK: memref.alloc() {{.*}} : memref<64xi8>
func.func @yielded_buffers_share_bytes(%flag: i1) {
  %either = scf.if %flag -> !buffer {
    %a = memref.alloc() : !buffer
    func.call @use(%a) : (!buffer) -> ()
    scf.yield %a : !buffer
  } else {
    %b = memref.alloc() : !buffer
    func.call @use(%b) : (!buffer) -> ()
    scf.yield %b : !buffer
  }
  call @use(%either) : (!buffer) -> ()
  return
}

// CHECK-LABEL: @selected_buffers_do_not_share
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @selected_buffers_do_not_share(%flag: i1) {
  %a = memref.alloc() : !buffer
  call @use(%a) : (!buffer) -> ()
  %b = memref.alloc() : !buffer
  call @use(%b) : (!buffer) -> ()
  %either = arith.select %flag, %a, %b : !buffer
  call @use(%either) : (!buffer) -> ()
  return
}

// CHECK-LABEL: @result_outlives_the_next_branch
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @result_outlives_the_next_branch(%flag: i1, %outside: !buffer) {
  %first = scf.if %flag -> !buffer {
    %a = memref.alloc() : !buffer
    func.call @use(%a) : (!buffer) -> ()
    scf.yield %a : !buffer
  } else {
    scf.yield %outside : !buffer
  }
  scf.if %flag {
    %b = memref.alloc() : !buffer
    func.call @use(%b) : (!buffer) -> ()
  }
  call @use(%first) : (!buffer) -> ()
  return
}

// CHECK-LABEL: @temporaries_of_one_iteration_share_bytes
// CHECK: memref.alloc() {{.*}} : memref<64xi8>
func.func @temporaries_of_one_iteration_share_bytes(%count: index) {
  affine.for %i = 0 to %count {
    %a = memref.alloc() : !buffer
    %b = memref.alloc() : !buffer
    func.call @use(%a) : (!buffer) -> ()
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

// CHECK-LABEL: @outer_buffer_lasts_for_the_whole_loop
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @outer_buffer_lasts_for_the_whole_loop(%from: index, %to: index, %step: index) {
  %a = memref.alloc() : !buffer
  scf.for %i = %from to %to step %step {
    func.call @use(%a) : (!buffer) -> ()
    %b = memref.alloc() : !buffer
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

// CHECK-LABEL: @carried_buffer_alternates_between_two_slots
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
// CHECK: %[[FIRST:.+]] = memref.view
// CHECK: %[[SECOND:.+]] = memref.view
// CHECK: %[[FREE:.+]] = arith.cmpi uge
// CHECK: %[[NEW:.+]] = arith.select %[[FREE]], %[[SECOND]], %[[FIRST]]
// CHECK: memref.copy %{{.+}}, %[[NEW]]
func.func @carried_buffer_alternates_between_two_slots(%from: index, %to: index, %step: index, %start: !buffer) {
  %last = scf.for %i = %from to %to step %step iter_args(%old = %start) -> !buffer {
    %new = memref.alloc() : !buffer
    memref.copy %old, %new : !buffer to !buffer
    scf.yield %new : !buffer
  }
  call @use(%last) : (!buffer) -> ()
  return
}

// CHECK-LABEL: @initial_buffer_is_one_of_the_slots
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @initial_buffer_is_one_of_the_slots(%from: index, %to: index, %step: index) {
  %start = memref.alloc() : !buffer
  call @use(%start) : (!buffer) -> ()
  %last = scf.for %i = %from to %to step %step iter_args(%old = %start) -> !buffer {
    %new = memref.alloc() : !buffer
    memref.copy %old, %new : !buffer to !buffer
    scf.yield %new : !buffer
  }
  return
}

// CHECK-LABEL: @initial_buffer_with_a_late_reader_is_apart
// CHECK: memref.alloc() {{.*}} : memref<192xi8>
func.func @initial_buffer_with_a_late_reader_is_apart(%from: index, %to: index, %step: index) {
  %start = memref.alloc() : !buffer
  call @use(%start) : (!buffer) -> ()
  %last = scf.for %i = %from to %to step %step iter_args(%old = %start) -> !buffer {
    %new = memref.alloc() : !buffer
    memref.copy %old, %new : !buffer to !buffer
    scf.yield %new : !buffer
  }
  call @use(%start) : (!buffer) -> ()
  return
}

// CHECK-LABEL: @carried_buffer_that_dies_first_needs_one_slot
// CHECK: memref.alloc() {{.*}} : memref<64xi8>
func.func @carried_buffer_that_dies_first_needs_one_slot(%from: index, %to: index, %step: index, %start: !buffer) {
  %last = scf.for %i = %from to %to step %step iter_args(%old = %start) -> !buffer {
    func.call @use(%old) : (!buffer) -> ()
    %new = memref.alloc() : !buffer
    func.call @use(%new) : (!buffer) -> ()
    scf.yield %new : !buffer
  }
  return
}

// CHECK-LABEL: @buffer_carried_for_two_iterations_needs_three_slots
// CHECK: memref.alloc() {{.*}} : memref<192xi8>
func.func @buffer_carried_for_two_iterations_needs_three_slots(%start: !buffer) {
  %last:2 = scf.while (%older = %start, %old = %start) : (!buffer, !buffer) -> (!buffer, !buffer) {
    %again = func.call @again() : () -> i1
    scf.condition(%again) %older, %old : !buffer, !buffer
  } do {
  ^body(%older: !buffer, %old: !buffer):
    %new = memref.alloc() : !buffer
    memref.copy %older, %new : !buffer to !buffer
    scf.yield %old, %new : !buffer, !buffer
  }
  return
}

// CHECK-LABEL: @blocks_out_of_order
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @blocks_out_of_order() {
  %a = memref.alloc() : !buffer
  call @use(%a) : (!buffer) -> ()
  cf.br ^middle
^last:
  call @use(%a) : (!buffer) -> ()
  return
^middle:
  %b = memref.alloc() : !buffer
  call @use(%b) : (!buffer) -> ()
  cf.br ^last
}

// CHECK-LABEL: @parallel_loop_uses_its_buffers_at_once
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @parallel_loop_uses_its_buffers_at_once() {
  %a = memref.alloc() : !buffer
  %b = memref.alloc() : !buffer
  scf.forall (%i) in (16) {
    func.call @use(%a) : (!buffer) -> ()
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

func.func private @second_or_swapped(%first: !buffer, %second: !buffer) -> !buffer {
  %again = call @again() : () -> i1
  %result = scf.if %again -> !buffer {
    %swapped = func.call @second_or_swapped(%second, %first) : (!buffer, !buffer) -> !buffer
    scf.yield %swapped : !buffer
  } else {
    scf.yield %second : !buffer
  }
  return %result : !buffer
}

// CHECK-LABEL: @recursive_callee_returns_an_argument
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @recursive_callee_returns_an_argument(%outside: !buffer) {
  %a = memref.alloc() : !buffer
  %result = call @second_or_swapped(%a, %outside) : (!buffer, !buffer) -> !buffer
  %b = memref.alloc() : !buffer
  call @use(%b) : (!buffer) -> ()
  call @use(%result) : (!buffer) -> ()
  return
}

func.func private @second(%first: !buffer, %second: !buffer) -> !buffer {
  return %second : !buffer
}

// CHECK-LABEL: @callee_returns_another_argument
// CHECK: memref.alloc() {{.*}} : memref<64xi8>
func.func @callee_returns_another_argument(%outside: !buffer) -> !buffer {
  %a = memref.alloc() : !buffer
  %result = call @second(%a, %outside) : (!buffer, !buffer) -> !buffer
  return %result : !buffer
}
