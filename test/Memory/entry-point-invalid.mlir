// RUN: snug-opt %s -snug-insert-barriers -split-input-file -verify-diagnostics

// expected-error @below {{run snug-plan-memory first}}
func.func @not_planned() {
  %x = memref.alloc() : memref<4xf32>
  snug.receive %x : memref<4xf32>
  snug.deliver
  return
}

// -----

func.func @copy_is_left() {
  %x = memref.alloc() : memref<4xf32>
  %r = memref.alloc() : memref<4xf32>
  snug.receive %x : memref<4xf32>
  // expected-error @below {{run snug-lower-copies first}}
  memref.copy %x, %r : memref<4xf32> to memref<4xf32>
  snug.deliver results(%r : memref<4xf32>)
  return
}

// -----

// expected-error @below {{and one snug.deliver after}}
func.func @never_delivers() {
  snug.receive nothing
  return
}

// -----

func.func @offset_known_only_at_run_time() {
  %one = arith.constant 1 : index
  %x = memref.alloc() : memref<4xf32>
  %part = memref.subview %x[%one] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1], offset: ?>>
  snug.receive %x : memref<4xf32>
  // expected-error @below {{needs static layouts}}
  snug.deliver results(%part : memref<2xf32, strided<[1], offset: ?>>)
  return
}
