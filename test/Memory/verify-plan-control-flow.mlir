// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-verify-plan)' -verify-diagnostics
// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(convert-scf-to-cf,snug-verify-plan)' -verify-diagnostics

!arena = memref<128xi8>
// Each takes 64 bytes.
!buffer = memref<16xf32>

func.func private @use(!buffer {llvm.nocapture})

func.func private @second(%first: !buffer, %second: !buffer) -> !buffer {
  return %second : !buffer
}

func.func @one_after_the_other() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  func.call @use(%a) : (!buffer) -> ()
  func.call @use(%b) : (!buffer) -> ()
  %rank = memref.rank %a : !buffer
  return
}

func.func @first_is_used_again() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %at60 = arith.constant 60 : index
  // expected-note @below {{the live buffer is at bytes [0, 64)}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at60][] : !arena to !buffer
  func.call @use(%a) : (!buffer) -> ()
  // expected-error @below {{uses a buffer at bytes [60, 124), which overlaps a live buffer}}
  func.call @use(%b) : (!buffer) -> ()
  // expected-note @below {{used again}}
  func.call @use(%a) : (!buffer) -> ()
  return
}

func.func @neighbours_touch() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %at64 = arith.constant 64 : index
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at64][] : !arena to !buffer
  func.call @use(%a) : (!buffer) -> ()
  func.call @use(%b) : (!buffer) -> ()
  func.call @use(%a) : (!buffer) -> ()
  return
}

func.func @operands_of_one_op() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  // expected-error @below {{overlaps a live buffer}}
  memref.copy %a, %b : !buffer to !buffer
  return
}

func.func @temporaries_of_one_iteration(%n: index, %end: index) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  scf.for %i = %n to %end step %n {
    %a = memref.view %arena[%at0][] : !arena to !buffer
    %b = memref.view %arena[%at0][] : !arena to !buffer
    func.call @use(%a) : (!buffer) -> ()
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

func.func @live_across_the_back_edge(%n: index, %end: index) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  scf.for %i = %n to %end step %n {
    // expected-note @below {{used again}}
    func.call @use(%a) : (!buffer) -> ()
    %b = memref.view %arena[%at0][] : !arena to !buffer
    // expected-error @below {{overlaps a live buffer}}
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

func.func @live_across_the_back_edge_of_blocks(%flag: i1) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  cf.br ^loop
^loop:
  // expected-note @below {{used again}}
  func.call @use(%a) : (!buffer) -> ()
  %b = memref.view %arena[%at0][] : !arena to !buffer
  // expected-error @below {{overlaps a live buffer}}
  func.call @use(%b) : (!buffer) -> ()
  cf.cond_br %flag, ^loop, ^exit
^exit:
  return
}

func.func @arms_share_bytes(%flag: i1) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  scf.if %flag {
    func.call @use(%a) : (!buffer) -> ()
  } else {
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

func.func @live_across_an_arm(%flag: i1) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  func.call @use(%a) : (!buffer) -> ()
  scf.if %flag {
    // expected-error @below {{overlaps a live buffer}}
    func.call @use(%b) : (!buffer) -> ()
  }
  // expected-note @below {{used again}}
  func.call @use(%a) : (!buffer) -> ()
  return
}

func.func @yielded_buffers_share_bytes(%flag: i1) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %r:2 = scf.if %flag -> (!buffer, !buffer) {
    %a = memref.view %arena[%at0][] : !arena to !buffer
    func.call @use(%a) : (!buffer) -> ()
    scf.yield %a, %a : !buffer, !buffer
  } else {
    %b = memref.view %arena[%at0][] : !arena to !buffer
    func.call @use(%b) : (!buffer) -> ()
    scf.yield %b, %b : !buffer, !buffer
  }
  func.call @use(%r#0) : (!buffer) -> ()
  func.call @use(%r#1) : (!buffer) -> ()
  func.call @use(%r#0) : (!buffer) -> ()
  return
}

func.func @live_through_a_select_and_a_cast(%flag: i1, %outside: !buffer) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  func.call @use(%a) : (!buffer) -> ()
  %either = arith.select %flag, %a, %outside : !buffer
  %cast = memref.cast %either : !buffer to memref<?xf32>
  // expected-error @below {{overlaps a live buffer}}
  func.call @use(%b) : (!buffer) -> ()
  // expected-note @below {{used again}}
  %x = memref.load %cast[%at0] : memref<?xf32>
  return
}

func.func @life_begins_through_a_select(%flag: i1, %outside: !buffer) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  %either = arith.select %flag, %a, %outside : !buffer
  func.call @use(%either) : (!buffer) -> ()
  // expected-error @below {{overlaps a live buffer}}
  func.call @use(%b) : (!buffer) -> ()
  // expected-note @below {{used again}}
  func.call @use(%a) : (!buffer) -> ()
  return
}

func.func @callee_returns_another_argument(%outside: !buffer) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  %r = func.call @second(%a, %outside) : (!buffer, !buffer) -> !buffer
  func.call @use(%b) : (!buffer) -> ()
  func.call @use(%r) : (!buffer) -> ()
  return
}

func.func @callee_returns_the_buffer(%outside: !buffer) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  %r = func.call @second(%outside, %a) : (!buffer, !buffer) -> !buffer
  // expected-error @below {{overlaps a live buffer}}
  func.call @use(%b) : (!buffer) -> ()
  // expected-note @below {{used again}}
  func.call @use(%r) : (!buffer) -> ()
  return
}

func.func @carried_buffer_dies_first(%flag: i1, %start: !buffer) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %last = scf.while (%carried = %start) : (!buffer) -> !buffer {
    scf.condition(%flag) %carried : !buffer
  } do {
  ^body(%old: !buffer):
    func.call @use(%old) : (!buffer) -> ()
    %new = memref.view %arena[%at0][] : !arena to !buffer
    func.call @use(%new) : (!buffer) -> ()
    scf.yield %new : !buffer
  }
  return
}

func.func @carried_buffer_meets_its_next_iteration(%flag: i1, %start: !buffer) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %last = scf.while (%carried = %start) : (!buffer) -> !buffer {
    scf.condition(%flag) %carried : !buffer
  } do {
  ^body(%old: !buffer):
    // expected-note @below {{the live buffer}}
    %new = memref.view %arena[%at0][] : !arena to !buffer
    // expected-error @below {{overlaps a live buffer}}
    func.call @use(%new) : (!buffer) -> ()
    // expected-note @below {{used again}}
    func.call @use(%old) : (!buffer) -> ()
    scf.yield %new : !buffer
  }
  return
}

func.func @slots_chosen_by_address(%flag: i1, %start: !buffer) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %at64 = arith.constant 64 : index
  %last = scf.while (%carried = %start) : (!buffer) -> !buffer {
    scf.condition(%flag) %carried : !buffer
  } do {
  ^body(%old: !buffer):
    %first = memref.view %arena[%at0][] : !arena to !buffer
    %second = memref.view %arena[%at64][] : !arena to !buffer
    %old_at = memref.extract_aligned_pointer_as_index %old : !buffer -> index
    %second_at = memref.extract_aligned_pointer_as_index %second : !buffer -> index
    %distance = arith.subi %old_at, %second_at : index
    %free = arith.cmpi uge, %distance, %at64 : index
    %new = arith.select %free, %second, %first : !buffer
    func.call @use(%new) : (!buffer) -> ()
    func.call @use(%old) : (!buffer) -> ()
    scf.yield %new : !buffer
  }
  return
}

func.func @slots_overlap(%flag: i1, %start: !buffer) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %at32 = arith.constant 32 : index
  %at64 = arith.constant 64 : index
  %last = scf.while (%carried = %start) : (!buffer) -> !buffer {
    scf.condition(%flag) %carried : !buffer
  } do {
  ^body(%old: !buffer):
    %first = memref.view %arena[%at0][] : !arena to !buffer
    // expected-note @below {{the live buffer}}
    %second = memref.view %arena[%at32][] : !arena to !buffer
    %old_at = memref.extract_aligned_pointer_as_index %old : !buffer -> index
    %second_at = memref.extract_aligned_pointer_as_index %second : !buffer -> index
    %distance = arith.subi %old_at, %second_at : index
    %free = arith.cmpi uge, %distance, %at64 : index
    %new = arith.select %free, %second, %first : !buffer
    // expected-error @below {{overlaps a live buffer}}
    func.call @use(%new) : (!buffer) -> ()
    // expected-note @below {{used again}}
    func.call @use(%old) : (!buffer) -> ()
    scf.yield %new : !buffer
  }
  return
}

func.func @slots_chosen_by_a_flag(%flag: i1, %start: !buffer) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %at64 = arith.constant 64 : index
  %last = scf.while (%carried = %start) : (!buffer) -> !buffer {
    scf.condition(%flag) %carried : !buffer
  } do {
  ^body(%old: !buffer):
    %first = memref.view %arena[%at0][] : !arena to !buffer
    // expected-note @below {{the live buffer}}
    %second = memref.view %arena[%at64][] : !arena to !buffer
    %new = arith.select %flag, %second, %first : !buffer
    // expected-error @below {{overlaps a live buffer}}
    func.call @use(%new) : (!buffer) -> ()
    // expected-note @below {{used again}}
    func.call @use(%old) : (!buffer) -> ()
    scf.yield %new : !buffer
  }
  return
}

func.func @parallel_loop_uses_both_at_once() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  scf.forall (%i) in (4) {
    // expected-note @below {{used again}}
    func.call @use(%a) : (!buffer) -> ()
    // expected-error @below {{overlaps a live buffer}}
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

func.func @aligned_for_its_elements() {
  %arena = memref.alloc() : !arena
  %at8 = arith.constant 8 : index
  %a = memref.view %arena[%at8][] : !arena to memref<2xf64>
  return
}

func.func @misaligned_for_its_elements() {
  %arena = memref.alloc() : !arena
  %at4 = arith.constant 4 : index
  // expected-error @below {{starts at byte 4 of its arena, which is not a multiple of 8}}
  %a = memref.view %arena[%at4][] : !arena to memref<2xf64>
  return
}

func.func @misaligned_for_a_view_of_it() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %at4 = arith.constant 4 : index
  %a = memref.view %arena[%at4][] : !arena to memref<8xi8>
  // expected-error @below {{not a multiple of 8}}
  %wide = memref.view %a[%at0][] : memref<8xi8> to memref<f64>
  return
}

func.func @arena_is_less_aligned() {
  // expected-note @below {{its arena is aligned to 4}}
  %arena = memref.alloc() {alignment = 4} : !arena
  %at0 = arith.constant 0 : index
  // expected-error @below {{buffer needs an alignment of 8}}
  %a = memref.view %arena[%at0][] : !arena to memref<f64>
  return
}

func.func @leaves_the_arena() {
  // expected-note @below {{the arena holds 128 bytes}}
  %arena = memref.alloc() : !arena
  %at68 = arith.constant 68 : index
  // expected-error @below {{[68, 132) leaves its arena}}
  %a = memref.view %arena[%at68][] : !arena to !buffer
  return
}

func.func @bytes_used_directly_are_no_arena() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  %byte = memref.load %arena[%at0] : !arena
  func.call @use(%a) : (!buffer) -> ()
  func.call @use(%b) : (!buffer) -> ()
  func.call @use(%a) : (!buffer) -> ()
  return
}
