// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-verify-plan)' -verify-diagnostics

!arena = memref<256xi8>
// Each takes 64 bytes.
!bytes = memref<64xi8>
!buffer = memref<16xf32>

func.func private @use(!buffer {llvm.nocapture})
memref.global "private" @global : !arena = uninitialized

func.func private @takes_an_arena(%arena: !bytes {llvm.align = 64}) -> !buffer {
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : !bytes to !buffer
  return %a : !buffer
}

func.func private @scratch_overlaps_the_result(%arena: !bytes {llvm.align = 4}) -> !buffer {
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !bytes to !buffer
  %b = memref.view %arena[%at0][] : !bytes to !buffer
  call @use(%a) : (!buffer) -> ()
  // expected-error @below {{overlaps a live buffer}}
  call @use(%b) : (!buffer) -> ()
  // expected-note @below {{used again}}
  return %a : !buffer
}

func.func @second_call_overlaps_the_first_result() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %first = memref.view %arena[%at0][] : !arena to !bytes
  %a = call @takes_an_arena(%first) : (!bytes) -> !buffer
  %second = memref.view %arena[%at0][] : !arena to !bytes
  // expected-error @below {{overlaps a live buffer}}
  %b = call @takes_an_arena(%second) : (!bytes) -> !buffer
  // expected-note @below {{used again}}
  call @use(%a) : (!buffer) -> ()
  return
}

func.func @misaligned_for_its_callee() {
  %arena = memref.alloc() : !arena
  %at32 = arith.constant 32 : index
  // expected-error @below {{not a multiple of 64}}
  %part = memref.view %arena[%at32][] : !arena to !bytes
  %a = call @takes_an_arena(%part) : (!bytes) -> !buffer
  return
}

func.func private @uses_the_global() {
  %arena = memref.get_global @global : !arena
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : !arena to !buffer
  call @use(%a) : (!buffer) -> ()
  return
}

func.func @beside_its_callee_in_the_global() {
  %arena = memref.get_global @global : !arena
  %at64 = arith.constant 64 : index
  %a = memref.view %arena[%at64][] : !arena to !buffer
  call @use(%a) : (!buffer) -> ()
  call @uses_the_global() : () -> ()
  call @use(%a) : (!buffer) -> ()
  return
}

func.func @overlaps_its_callee_in_the_global() {
  %arena = memref.get_global @global : !arena
  %at60 = arith.constant 60 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at60][] : !arena to !buffer
  call @use(%a) : (!buffer) -> ()
  // expected-error @below {{uses a buffer at bytes [0, 64), which overlaps a live buffer}}
  call @uses_the_global() : () -> ()
  // expected-note @below {{used again}}
  call @use(%a) : (!buffer) -> ()
  return
}

func.func @overlaps_at_its_bound(%n: index, %x: f32) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %at64 = arith.constant 64 : index
  %size = affine.min affine_map<()[n] -> (n, 17)>()[%n]
  %a = memref.view %arena[%at0][%size] : !arena to memref<?xf32>
  // expected-note @below {{the live buffer}}
  %b = memref.view %arena[%at64][] : !arena to !buffer
  call @use(%b) : (!buffer) -> ()
  // expected-error @below {{uses a buffer at bytes [0, 68), which overlaps}}
  memref.store %x, %a[%at0] : memref<?xf32>
  // expected-note @below {{used again}}
  call @use(%b) : (!buffer) -> ()
  return
}

func.func @overlaps_in_its_second_life(%x: f32) {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : !arena to !buffer
  %b = memref.view %arena[%at0][] : !arena to !buffer
  %c = memref.view %arena[%at0][] : !arena to !buffer
  call @use(%a) : (!buffer) -> ()
  call @use(%b) : (!buffer) -> ()
  linalg.fill ins(%x : f32) outs(%a : !buffer)
  // expected-error @below {{overlaps a live buffer}}
  call @use(%c) : (!buffer) -> ()
  // expected-note @below {{used again}}
  call @use(%a) : (!buffer) -> ()
  return
}

func.func @iterations_share_a_buffer() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  // expected-note @below {{may run at once}}
  scf.forall (%i) in (2) {
    // expected-error @below {{overlaps a live buffer of another iteration}}
    %a = memref.view %arena[%at0][] : !arena to !buffer
  }
  return
}

func.func @slices_are_too_close() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %stride = arith.constant 60 : index
  %slices = memref.view %arena[%at0][] : !arena to !arena
  // expected-note @below {{may run at once}}
  scf.forall (%i) in (4) {
    %at = arith.muli %i, %stride : index
    // expected-error @below {{overlaps a live buffer of another iteration}}
    %slice = memref.view %slices[%at][] : !arena to !bytes
    %a = memref.view %slice[%at0][] : !bytes to !buffer
  }
  return
}

func.func @slices_are_too_many() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %stride = arith.constant 64 : index
  // expected-note @below {{the buffer holds 256 bytes}}
  %slices = memref.view %arena[%at0][] : !arena to !arena
  scf.forall (%i) in (5) {
    %at = arith.muli %i, %stride : index
    // expected-error @below {{slices at bytes [0, 320) leave their buffer}}
    %slice = memref.view %slices[%at][] : !arena to !bytes
    %a = memref.view %slice[%at0][] : !bytes to !buffer
  }
  return
}

func.func @overlap_inside_a_slice() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %stride = arith.constant 64 : index
  %slices = memref.view %arena[%at0][] : !arena to !arena
  scf.forall (%i) in (4) {
    %at = arith.muli %i, %stride : index
    %slice = memref.view %slices[%at][] : !arena to !bytes
    // expected-note @below {{the live buffer}}
    %a = memref.view %slice[%at0][] : !bytes to !buffer
    %b = memref.view %slice[%at0][] : !bytes to !buffer
    // expected-error @below {{overlaps a live buffer}}
    memref.copy %a, %b : !buffer to !buffer
  }
  return
}

func.func @slices_overlap_what_the_loop_reads() {
  %arena = memref.alloc() : !arena
  %at0 = arith.constant 0 : index
  %stride = arith.constant 64 : index
  // expected-note @below {{the live buffer}}
  %slices = memref.view %arena[%at0][] : !arena to !arena
  %outer = memref.view %arena[%stride][] : !arena to !buffer
  scf.forall (%i) in (4) {
    %at = arith.muli %i, %stride : index
    // expected-note @below {{used again}}
    %slice = memref.view %slices[%at][] : !arena to !bytes
    %a = memref.view %slice[%at0][] : !bytes to !buffer
    // expected-error @below {{overlaps a live buffer}}
    memref.copy %outer, %a : !buffer to !buffer
  }
  return
}
