// RUN: snug-opt %s -snug-stream-weights | FileCheck %s --check-prefixes=CHECK,ONE
// RUN: snug-opt %s -snug-stream-weights -snug-stream-weights | FileCheck %s --check-prefixes=CHECK,ONE
// RUN: snug-opt %s -snug-stream-weights=lookahead=0 | FileCheck %s --check-prefixes=CHECK,ZERO
// RUN: snug-opt %s -snug-stream-weights -snug-plan-memory -snug-insert-barriers -snug-verify-plan -o /dev/null

// Stands for any kernel.
func.func private @k()
snug.constant @w : tensor<8x8xf32> from "w" attributes {snug.streamed}
snug.constant @held : tensor<8x8xf32> from "held"

// CHECK-LABEL: @lookahead
// CHECK: %[[HELD:.+]] = snug.load @held
// CHECK: snug.dispatch row
// ZERO: snug.dispatch matvec
// CHECK: %[[W:.+]] = snug.load @w
// CHECK: %[[BUFFER:.+]] = memref.alloc() : memref<8x8xf32>
// CHECK: snug.upload %[[W]] into %[[BUFFER]] :
// ONE: snug.dispatch matvec
// CHECK: snug.dispatch contraction @k ins(%[[BUFFER]], %[[HELD]] :
func.func @lookahead() {
  %x = memref.alloc() : memref<8xf32>
  snug.receive nothing
  %held = snug.load @held : memref<8x8xf32>
  snug.dispatch row @k outs(%x : memref<8xf32>)
  snug.dispatch matvec @k outs(%x : memref<8xf32>)
  %w = snug.load @w : memref<8x8xf32>
  snug.dispatch contraction @k ins(%w, %held : memref<8x8xf32>, memref<8x8xf32>) outs(%x : memref<8xf32>)
  snug.deliver results(%x : memref<8xf32>)
  return
}

// The column and row 2 overlap; row 7 lies apart.
// CHECK-LABEL: @only_what_operands_span
// CHECK: reinterpret_cast %{{.+}} to offset: [11], sizes: [17], strides: [1]
// CHECK: %[[SHARED:.+]] = memref.alloc() : memref<17xf32>
// CHECK: %[[COLUMN:.+]] = memref.reinterpret_cast %[[SHARED]] to offset: [0], sizes: [3], strides: [8]
// CHECK: %[[ROW:.+]] = memref.reinterpret_cast %[[SHARED]] to offset: [5], sizes: [8], strides: [1]
// CHECK: reinterpret_cast %{{.+}} to offset: [56], sizes: [8], strides: [1]
// CHECK: %[[LAST:.+]] = memref.alloc() : memref<8xf32>
// CHECK: snug.dispatch row @k ins(%[[ROW]], %[[LAST]], %[[COLUMN]] :
func.func @only_what_operands_span() {
  %x = memref.alloc() : memref<8xf32>
  snug.receive nothing
  %w = snug.load @w : memref<8x8xf32>
  %row = memref.subview %w[2, 0] [1, 8] [1, 1] : memref<8x8xf32> to memref<8xf32, strided<[1], offset: 16>>
  %last = memref.subview %w[7, 0] [1, 8] [1, 1] : memref<8x8xf32> to memref<8xf32, strided<[1], offset: 56>>
  %column = memref.subview %w[1, 3] [3, 1] [1, 1] : memref<8x8xf32> to memref<3xf32, strided<[8], offset: 11>>
  snug.dispatch row @k ins(%row, %last, %column : memref<8xf32, strided<[1], offset: 16>>,
      memref<8xf32, strided<[1], offset: 56>>, memref<3xf32, strided<[8], offset: 11>>) outs(%x : memref<8xf32>)
  snug.deliver results(%x : memref<8xf32>)
  return
}

// CHECK-LABEL: @never_across_a_loop
// CHECK-NOT: upload
// CHECK: scf.for
// CHECK: snug.upload
// CHECK: snug.dispatch matvec
// CHECK-NEXT: }
// CHECK: snug.upload
// CHECK: snug.dispatch contraction
func.func @never_across_a_loop() {
  %x = memref.alloc() : memref<8xf32>
  snug.receive nothing
  %w = snug.load @w : memref<8x8xf32>
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  snug.dispatch row @k outs(%x : memref<8xf32>)
  scf.for %trip = %zero to %one step %one {
    snug.dispatch matvec @k ins(%w : memref<8x8xf32>) outs(%x : memref<8xf32>)
  }
  snug.dispatch contraction @k ins(%w : memref<8x8xf32>) outs(%x : memref<8xf32>)
  snug.deliver results(%x : memref<8xf32>)
  return
}

// CHECK-LABEL: @rows_of_a_resident_table_are_a_kernel
// CHECK-DAG: %[[W:.+]] = snug.load @w
// CHECK-DAG: %[[HELD:.+]] = snug.load @held
// CHECK: snug.upload %[[W]] rows
// CHECK: snug.dispatch elementwise ins(%[[HELD]],
func.func @rows_of_a_resident_table_are_a_kernel() {
  %numbers = memref.alloc() : memref<2xi32>
  %rows = memref.alloc() : memref<2x8xf32>
  snug.receive %numbers : memref<2xi32>
  %w = snug.load @w : memref<8x8xf32>
  %held = snug.load @held : memref<8x8xf32>
  snug.upload %w rows(%numbers : memref<2xi32>) into %rows : memref<8x8xf32> into memref<2x8xf32>
  snug.upload %held rows(%numbers : memref<2xi32>) into %rows : memref<8x8xf32> into memref<2x8xf32>
  snug.deliver results(%rows : memref<2x8xf32>)
  return
}
