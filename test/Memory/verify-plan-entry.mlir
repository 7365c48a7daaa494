// RUN: snug-opt %s -snug-verify-plan -split-input-file -verify-diagnostics -o /dev/null

// @k stands for any kernel.
func.func private @k()
func.func @dead_buffer_is_reused() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k outs(%a : memref<256xi8>)
  snug.barrier
  snug.dispatch elementwise @k outs(%b : memref<256xi8>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @late_reader_overlaps() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer is at bytes [0, 256)}}
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k outs(%a : memref<256xi8>)
  snug.barrier
  // expected-error @below {{uses a buffer at bytes [0, 256), which overlaps a live buffer}}
  snug.dispatch elementwise @k outs(%b : memref<256xi8>)
  // expected-note @below {{it is used again here}}
  snug.deliver results(%a : memref<256xi8>)
  return
}

// -----

func.func private @k()
func.func @neighbours_touch() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  snug.receive %a, %b : memref<256xi8>, memref<256xi8>
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @neighbours_overlap_by_one_byte() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  // expected-note @below {{[0, 257)}}
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<257xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  // expected-error @below {{[256, 512), which overlaps}}
  snug.receive %a, %b : memref<257xi8>, memref<256xi8>
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @view_keeps_a_lent_input_live() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  // expected-note @below {{[0, 256)}}
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %part = memref.subview %a[8] [8] [1] : memref<256xi8> to memref<8xi8, strided<[1], offset: 8>>
  snug.receive %a : memref<256xi8>
  // expected-error @below {{uses a buffer at bytes [0, 256), which overlaps a live buffer}}
  snug.dispatch elementwise @k outs(%b : memref<256xi8>)
  // expected-note @below {{used again}}
  snug.deliver kept(%part : memref<8xi8, strided<[1], offset: 8>>)
  return
}

// -----

func.func private @k()
func.func @ends_on_the_last_byte() {
  %arena = memref.alloc() : memref<1024xi8>
  %at768 = arith.constant 768 : index
  %a = memref.view %arena[%at768][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @ends_outside_the_arena() {
  // expected-note @below {{the arena holds 1024 bytes}}
  %arena = memref.alloc() : memref<1024xi8>
  %at768 = arith.constant 768 : index
  // expected-error @below {{buffer at bytes [768, 1025) leaves its arena}}
  %a = memref.view %arena[%at768][] : memref<1024xi8> to memref<257xi8>
  snug.receive nothing
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @starts_before_the_arena() {
  // expected-note @below {{the arena holds}}
  %arena = memref.alloc() : memref<1024xi8>
  %minus256 = arith.constant -256 : index
  // expected-error @below {{[-256, 0) leaves its arena}}
  %a = memref.view %arena[%minus256][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @size_overflows_64_bits() {
  // expected-note @below {{the arena holds}}
  %arena = memref.alloc() : memref<1024xi8>
  %at256 = arith.constant 256 : index
  // expected-error @below {{leaves its arena}}
  %a = memref.view %arena[%at256][] : memref<1024xi8> to memref<4294967296x4294967296xf32>
  snug.receive nothing
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @view_ends_with_its_buffer() {
  %arena = memref.alloc() : memref<1024xi8>
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at256][] : memref<1024xi8> to memref<64xf32>
  %part = memref.reinterpret_cast %a to offset: [49], sizes: [8], strides: [2] : memref<64xf32> to memref<8xf32, strided<[2], offset: 49>>
  snug.receive nothing
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @view_leaves_its_buffer() {
  %arena = memref.alloc() : memref<1024xi8>
  %at256 = arith.constant 256 : index
  // expected-note @below {{the buffer is at bytes [256, 512)}}
  %a = memref.view %arena[%at256][] : memref<1024xi8> to memref<64xf32>
  // expected-error @below {{view of bytes [456, 516) leaves its buffer}}
  %part = memref.reinterpret_cast %a to offset: [50], sizes: [8], strides: [2] : memref<64xf32> to memref<8xf32, strided<[2], offset: 50>>
  snug.receive nothing
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @subview_ends_with_its_buffer() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<64xf32>
  %first = arith.constant 56 : index
  %part = memref.subview %a[%first] [8] [1] : memref<64xf32> to memref<8xf32, strided<[1], offset: ?>>
  snug.receive nothing
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @subview_leaves_its_buffer() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  // expected-note @below {{that dimension has 64 elements}}
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<64xf32>
  %first = arith.constant 57 : index
  // expected-error @below {{view of elements 57 to 64 in dimension 0 leaves its buffer}}
  %part = memref.subview %a[%first] [8] [1] : memref<64xf32> to memref<8xf32, strided<[1], offset: ?>>
  snug.receive nothing
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @misaligned_for_the_default_target() {
  %arena = memref.alloc() : memref<1024xi8>
  %at128 = arith.constant 128 : index
  // expected-error @below {{starts at byte 128 of its arena, which is not a multiple of 256}}
  %a = memref.view %arena[%at128][] : memref<1024xi8> to memref<64xf32>
  snug.receive nothing
  snug.deliver
  return
}

// -----

module attributes {snug.target = {alignment_bytes = 128}} {
func.func @aligned_for_its_own_target() {
  %arena = memref.alloc() : memref<1024xi8>
  %at128 = arith.constant 128 : index
  %a = memref.view %arena[%at128][] : memref<1024xi8> to memref<64xf32>
  snug.receive nothing
  snug.deliver
  return
}
}

// -----

func.func private @k()
func.func @read_after_write_with_a_barrier() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k outs(%a : memref<256xi8>)
  snug.barrier
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @read_after_write_without() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  // expected-note @below {{this dispatch writes bytes [0, 256)}}
  snug.dispatch elementwise @k outs(%a : memref<256xi8>)
  // expected-error @below {{missing barrier: read of bytes [0, 256) after a write}}
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @write_after_read_with_a_barrier() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  %reuse = memref.view %arena[%at0][] : memref<1024xi8> to memref<16xi8>
  snug.receive nothing
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>)
  snug.barrier
  snug.dispatch elementwise @k outs(%reuse : memref<16xi8>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @write_after_read_without() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  %reuse = memref.view %arena[%at0][] : memref<1024xi8> to memref<16xi8>
  snug.receive nothing
  // expected-note @below {{this dispatch reads bytes [0, 256)}}
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>)
  // expected-error @below {{missing barrier: write of bytes [0, 16) after a read}}
  snug.dispatch elementwise @k outs(%reuse : memref<16xi8>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @write_after_write_with_a_barrier() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<257xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k outs(%a : memref<257xi8>)
  snug.barrier
  snug.dispatch elementwise @k outs(%b : memref<256xi8>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @write_after_write_without() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<257xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  // expected-note @below {{this dispatch writes bytes [0, 257)}}
  snug.dispatch elementwise @k outs(%a : memref<257xi8>)
  // expected-error @below {{missing barrier: write of bytes [256, 512) after a write}}
  snug.dispatch elementwise @k outs(%b : memref<256xi8>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @host_and_shared_reads_need_no_barrier() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %at512 = arith.constant 512 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  %c = memref.view %arena[%at512][] : memref<1024xi8> to memref<256xi8>
  snug.receive %a : memref<256xi8>
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>)
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%c : memref<256xi8>)
  snug.deliver results(%b, %c : memref<256xi8>, memref<256xi8>)
  return
}

// -----

func.func private @k()
func.func @barrier_comes_too_early() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %at512 = arith.constant 512 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  %c = memref.view %arena[%at512][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.barrier
  // expected-note @below {{writes bytes [0, 256)}}
  snug.dispatch elementwise @k outs(%a : memref<256xi8>)
  snug.dispatch elementwise @k outs(%c : memref<256xi8>)
  // expected-error @below {{missing barrier: read}}
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @overwrites_through_a_reshape() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<8x8xf32>
  %flat = memref.collapse_shape %a [[0, 1]] : memref<8x8xf32> into memref<64xf32>
  snug.receive nothing
  snug.dispatch elementwise @k ins(%a : memref<8x8xf32>) outs(%flat : memref<64xf32>) overwrites 0
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @overwrites_without_saying_so() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  // expected-note @below {{that operand is at bytes [0, 256)}}
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<64xf32>
  snug.receive nothing
  // expected-error @below {{output 0 at bytes [0, 256) overlaps input 0}}
  snug.dispatch elementwise @k ins(%a : memref<64xf32>) outs(%a : memref<64xf32>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @overwrites_in_another_order() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  // expected-note @below {{that operand}}
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<8x8xf32>
  %turned = memref.transpose %a (i, j) -> (j, i) : memref<8x8xf32> to memref<8x8xf32, strided<[1, 8]>>
  snug.receive nothing
  // expected-error @below {{overlaps input 0, but not element for element}}
  snug.dispatch elementwise @k ins(%a : memref<8x8xf32>) outs(%turned : memref<8x8xf32, strided<[1, 8]>>) overwrites 0
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @overwrites_another_buffer_that_dies() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>) overwrites 0
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @overwrites_another_buffer_that_lives() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  // expected-note @below {{the live buffer}}
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  // expected-error @below {{uses a buffer at bytes [0, 256), which overlaps a live buffer}}
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>) overwrites 0
  // expected-note @below {{used again}}
  snug.deliver kept(%a : memref<256xi8>)
  return
}

// -----

func.func private @k()
func.func @reads_columns_beside_its_output() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<8x8xf32>
  %in = memref.subview %a[0, 0] [8, 3] [1, 1] : memref<8x8xf32> to memref<8x3xf32, strided<[8, 1], offset: 0>>
  %out = memref.subview %a[0, 3] [8, 5] [1, 1] : memref<8x8xf32> to memref<8x5xf32, strided<[8, 1], offset: 3>>
  snug.receive nothing
  snug.dispatch elementwise @k ins(%in : memref<8x3xf32, strided<[8, 1], offset: 0>>) outs(%out : memref<8x5xf32, strided<[8, 1], offset: 3>>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @reads_one_column_of_its_output() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<8x8xf32>
  // expected-note @below {{that operand}}
  %in = memref.subview %a[0, 0] [8, 4] [1, 1] : memref<8x8xf32> to memref<8x4xf32, strided<[8, 1], offset: 0>>
  %out = memref.subview %a[0, 3] [8, 5] [1, 1] : memref<8x8xf32> to memref<8x5xf32, strided<[8, 1], offset: 3>>
  snug.receive nothing
  // expected-error @below {{overlaps input 0}}
  snug.dispatch elementwise @k ins(%in : memref<8x4xf32, strided<[8, 1], offset: 0>>) outs(%out : memref<8x5xf32, strided<[8, 1], offset: 3>>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @reads_even_and_writes_odd_columns() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<8x8xf32>
  %in = memref.subview %a[0, 0] [8, 4] [1, 2] : memref<8x8xf32> to memref<8x4xf32, strided<[8, 2], offset: 0>>
  %out = memref.subview %a[0, 1] [8, 4] [1, 2] : memref<8x8xf32> to memref<8x4xf32, strided<[8, 2], offset: 1>>
  snug.receive nothing
  snug.dispatch elementwise @k ins(%in : memref<8x4xf32, strided<[8, 2], offset: 0>>) outs(%out : memref<8x4xf32, strided<[8, 2], offset: 1>>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @unequal_strides_meet() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<8x8xf32>
  // expected-note @below {{that operand}}
  %in = memref.subview %a[0, 0] [8, 4] [1, 2] : memref<8x8xf32> to memref<8x4xf32, strided<[8, 2], offset: 0>>
  %out = memref.subview %a[0, 1] [8, 3] [1, 3] : memref<8x8xf32> to memref<8x3xf32, strided<[8, 3], offset: 1>>
  snug.receive nothing
  // expected-error @below {{overlaps input 0}}
  snug.dispatch elementwise @k ins(%in : memref<8x4xf32, strided<[8, 2], offset: 0>>) outs(%out : memref<8x3xf32, strided<[8, 3], offset: 1>>)
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @op_that_is_not_a_step() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  // expected-error @below {{cannot verify the plan of an entry point with 'memref.copy'}}
  memref.copy %a, %b : memref<256xi8> to memref<256xi8>
  snug.deliver
  return
}

// -----

func.func private @k()
func.func @not_planned() {
  %a = memref.alloc() : memref<256xi8>
  snug.receive %a : memref<256xi8>
  snug.dispatch elementwise @k outs(%a : memref<256xi8>)
  snug.deliver
  return
}
