// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-verify-plan

!t = memref<64xf32>
func.func private @k()
func.func @next_trip_needs_a_buffer_that_looks_dead() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  %arena = memref.alloc() : memref<512xi8>
  // expected-note @below {{the live buffer is at bytes [0, 256)}}
  %x = memref.view %arena[%c0][] : memref<512xi8> to !t
  snug.receive %x : !t
  // expected-note @below {{it is used again here}}
  scf.for %i = %c0 to %c256 step %c1 {
    %y = memref.view %arena[%c256][] : memref<512xi8> to !t
    %z = memref.view %arena[%c0][] : memref<512xi8> to !t
    snug.dispatch elementwise @k ins(%x : !t) outs(%y : !t)
    snug.barrier
    // expected-error @below {{overlaps a live buffer}}
    snug.dispatch elementwise @k ins(%y : !t) outs(%z : !t)
    snug.barrier
  }
  snug.deliver
  return
}

// -----
!t = memref<64xf32>
func.func private @k()
func.func @trips_need_a_barrier_between_them() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %arena = memref.alloc() : memref<256xi8>
  %x = memref.view %arena[%c0][] : memref<256xi8> to !t
  snug.receive %x : !t
  // expected-error @below {{missing barrier at the edge of a loop or a branch}}
  scf.for %i = %c0 to %c9 step %c1 {
    // expected-note @below {{this dispatch may still be running}}
    snug.dispatch elementwise @k ins(%x : !t) outs(%x : !t) overwrites 0
  }
  snug.deliver results(%x : !t)
  return
}

// -----
!t = memref<64xf32>
func.func private @k()
snug.state @s : tensor<64xf32>
func.func @state_needs_barriers_too() {
  %first = snug.load state @s : !t
  %second = snug.load state @s : !t
  snug.receive nothing
  // expected-note @below {{this dispatch writes bytes [0, 256)}}
  snug.dispatch elementwise @k outs(%first : !t)
  // expected-error @below {{missing barrier: write of bytes [0, 256) after a write}}
  snug.dispatch elementwise @k outs(%second : !t)
  snug.deliver
  return
}

// -----
!t = memref<64xf32>
func.func private @k()
func.func @exposed_value_lasts_to_the_end() {
  %c0 = arith.constant 0 : index
  %arena = memref.alloc() : memref<256xi8>
  // expected-note @below {{the live buffer is at bytes [0, 256)}}
  %x = memref.view %arena[%c0][] : memref<256xi8> to !t
  %y = memref.view %arena[%c0][] : memref<256xi8> to !t
  snug.receive %x : !t
  snug.expose "x", %x : !t
  // expected-error @below {{overlaps a live buffer}}
  snug.dispatch elementwise @k outs(%y : !t)
  // expected-note @below {{it is used again here}}
  snug.deliver
  return
}
