// RUN: snug-opt %s -snug-verify-plan -split-input-file -verify-diagnostics -o /dev/null

snug.spilled @a : tensor<4xf32> at 0
snug.spilled @b : tensor<4xf32> at 0
func.func @one_after_the_other() {
  %arena = memref.alloc() : memref<256xi8>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %x = memref.view %arena[%c0][] : memref<256xi8> to memref<4xf32>
  snug.receive %x : memref<4xf32>
  snug.spill %x into @a [0] : memref<4xf32>
  snug.barrier
  snug.fetch @a [0] into %x : memref<4xf32>
  snug.barrier
  snug.spill %x into @b [0] : memref<4xf32>
  snug.barrier
  snug.fetch @b [0] into %x : memref<4xf32>
  snug.barrier
  snug.deliver
  return
}

// -----

snug.spilled @a : tensor<4xf32> at 0
snug.spilled @b : tensor<4xf32> at 16
func.func @side_by_side() {
  %arena = memref.alloc() : memref<256xi8>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %x = memref.view %arena[%c0][] : memref<256xi8> to memref<4xf32>
  snug.receive %x : memref<4xf32>
  snug.spill %x into @a [0] : memref<4xf32>
  snug.barrier
  snug.spill %x into @b [0] : memref<4xf32>
  snug.barrier
  snug.fetch @a [0] into %x : memref<4xf32>
  snug.barrier
  snug.deliver
  return
}

// -----

snug.spilled @a : tensor<4xf32> at 0
snug.spilled @b : tensor<4xf32> at 12
func.func @overlapping() {
  %arena = memref.alloc() : memref<256xi8>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %x = memref.view %arena[%c0][] : memref<256xi8> to memref<4xf32>
  snug.receive %x : memref<4xf32>
  snug.spill %x into @a [0] : memref<4xf32>
  snug.barrier
  // expected-error @below {{@b at bytes [12, 28) of the spill store overlaps @a, which is still live}}
  snug.spill %x into @b [0] : memref<4xf32>
  snug.barrier
  // expected-note @below {{it is used here}}
  snug.fetch @a [0] into %x : memref<4xf32>
  snug.barrier
  snug.deliver
  return
}

// -----

snug.spilled @a : tensor<4xf32> at 0
snug.spilled @b : tensor<4xf32> at 12
func.func @read_again_in_the_next_trip() {
  %arena = memref.alloc() : memref<256xi8>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %x = memref.view %arena[%c0][] : memref<256xi8> to memref<4xf32>
  snug.receive %x : memref<4xf32>
  snug.spill %x into @a [0] : memref<4xf32>
  snug.barrier
  scf.for %trip = %c0 to %c2 step %c1 {
    // expected-note @below {{it is used here}}
    snug.fetch @a [0] into %x : memref<4xf32>
    snug.barrier
    // expected-error @below {{@b at bytes [12, 28) of the spill store overlaps @a, which is still live}}
    snug.spill %x into @b [0] : memref<4xf32>
    snug.barrier
  }
  snug.deliver
  return
}

// -----

snug.spilled @a : tensor<4xf32> at 0
snug.spilled @b : tensor<4xf32> at 0
func.func @never_spilled() {
  %arena = memref.alloc() : memref<256xi8>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %x = memref.view %arena[%c0][] : memref<256xi8> to memref<4xf32>
  snug.receive %x : memref<4xf32>
  // expected-error @below {{@a is fetched before anything is spilled into it}}
  snug.fetch @a [0] into %x : memref<4xf32>
  snug.barrier
  snug.deliver
  return
}

// -----

snug.spilled @a : tensor<4xf32> at 0
snug.spilled @b : tensor<4xf32> at 0
func.func @fetch_over_what_is_being_spilled() {
  %arena = memref.alloc() : memref<256xi8>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %x = memref.view %arena[%c0][] : memref<256xi8> to memref<4xf32>
  snug.receive %x : memref<4xf32>
  // expected-note @below {{this dispatch reads bytes [0, 16)}}
  snug.spill %x into @a [0] : memref<4xf32>
  // expected-error @below {{missing barrier: write of bytes [0, 16) after a read}}
  snug.fetch @a [0] into %x : memref<4xf32>
  snug.barrier
  snug.deliver
  return
}
