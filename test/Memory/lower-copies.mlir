// RUN: snug-opt %s -snug-lower-copies | FileCheck %s --implicit-check-not=memref.copy --implicit-check-not=snug.dispatch

snug.constant @w : tensor<2xf32> = dense<[1.0, 2.0]> : tensor<2xf32>

// CHECK-LABEL: @copy_yields_its_argument
// CHECK: %[[X:.+]] = memref.alloc
// CHECK: %[[R:.+]] = memref.alloc
// CHECK: snug.dispatch elementwise ins(%[[X]] : memref<4xi8>) outs(%[[R]] : memref<4xi8>)
// CHECK-NEXT: ^bb0(%[[IN:.+]]: tensor<4xi8>):
// CHECK-NEXT: snug.yield %[[IN]]
func.func @copy_yields_its_argument() {
  %x = memref.alloc() : memref<4xi8>
  snug.receive %x : memref<4xi8>
  %r = memref.alloc() : memref<4xi8>
  memref.copy %x, %r : memref<4xi8> to memref<4xi8>
  snug.deliver results(%r : memref<4xi8>)
  return
}

// CHECK-LABEL: @copy_within_a_buffer_goes_through_another
// CHECK: snug.receive
// CHECK: %[[BETWEEN:.+]] = memref.alloc() : memref<3xf32>
// CHECK: snug.dispatch {{.*}} outs(%[[BETWEEN]] :
// CHECK: snug.dispatch elementwise ins(%[[BETWEEN]] :
func.func @copy_within_a_buffer_goes_through_another() {
  %x = memref.alloc() : memref<4xf32>
  snug.receive %x : memref<4xf32>
  %head = memref.subview %x[0] [3] [1] : memref<4xf32> to memref<3xf32, strided<[1]>>
  %tail = memref.subview %x[1] [3] [1] : memref<4xf32> to memref<3xf32, strided<[1], offset: 1>>
  memref.copy %head, %tail : memref<3xf32, strided<[1]>> to memref<3xf32, strided<[1], offset: 1>>
  snug.deliver results(%x : memref<4xf32>)
  return
}

// CHECK-LABEL: @constant_result_is_copied_once
// CHECK: %[[R:.+]] = memref.alloc
// CHECK: snug.dispatch {{.*}} outs(%[[R]] :
// CHECK: snug.deliver results(%[[R]], %[[R]] :
func.func @constant_result_is_copied_once() {
  snug.receive nothing
  %w = snug.load @w : memref<2xf32>
  snug.deliver results(%w, %w : memref<2xf32>, memref<2xf32>)
  return
}

// CHECK-LABEL: @only_the_strided_result_is_copied
// CHECK: %[[ROW:.+]] = memref.subview
// CHECK: %[[COLUMN:.+]] = memref.subview
// CHECK: %[[DENSE:.+]] = memref.alloc() : memref<4x1xf32>
// CHECK: snug.dispatch elementwise ins(%[[COLUMN]] : {{.*}}) outs(%[[DENSE]] :
// CHECK: snug.deliver results(%[[ROW]], %[[DENSE]] :
func.func @only_the_strided_result_is_copied() {
  %x = memref.alloc() : memref<4x4xf32>
  snug.receive %x : memref<4x4xf32>
  %row = memref.subview %x[1, 1] [1, 2] [1, 1] : memref<4x4xf32> to memref<1x2xf32, strided<[4, 1], offset: 5>>
  %column = memref.subview %x[0, 0] [4, 1] [1, 1] : memref<4x4xf32> to memref<4x1xf32, strided<[4, 1]>>
  snug.deliver results(%row, %column : memref<1x2xf32, strided<[4, 1], offset: 5>>, memref<4x1xf32, strided<[4, 1]>>)
  return
}
