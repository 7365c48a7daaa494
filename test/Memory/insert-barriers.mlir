// RUN: snug-opt %s -snug-insert-barriers | FileCheck %s --implicit-check-not=snug.barrier
// RUN: snug-opt %s -snug-insert-barriers -snug-insert-barriers | FileCheck %s --implicit-check-not=snug.barrier

// Stands for any kernel.
func.func private @k()

snug.constant @w : tensor<2xi8> = dense<[1, 2]> : tensor<2xi8>

// CHECK-LABEL: @read_after_write
// CHECK: snug.dispatch
// CHECK-NEXT: snug.barrier
// CHECK-NEXT: snug.dispatch
func.func @read_after_write() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k outs(%a : memref<256xi8>)
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>)
  snug.deliver
  return
}

// CHECK-LABEL: @write_after_read_of_recycled_bytes
// CHECK: snug.dispatch
// CHECK-NEXT: snug.barrier
// CHECK-NEXT: snug.dispatch
func.func @write_after_read_of_recycled_bytes() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  %recycled = memref.view %arena[%at0][] : memref<1024xi8> to memref<16xi8>
  snug.receive nothing
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>)
  snug.dispatch elementwise @k outs(%recycled : memref<16xi8>)
  snug.deliver
  return
}

// CHECK-LABEL: @write_after_write_of_one_byte
// CHECK: snug.dispatch
// CHECK-NEXT: snug.barrier
// CHECK-NEXT: snug.dispatch
func.func @write_after_write_of_one_byte() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<257xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k outs(%a : memref<257xi8>)
  snug.dispatch elementwise @k outs(%b : memref<256xi8>)
  snug.deliver
  return
}

// CHECK-LABEL: @neighbours_and_shared_reads_need_none
func.func @neighbours_and_shared_reads_need_none() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %at512 = arith.constant 512 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  %c = memref.view %arena[%at512][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%b : memref<256xi8>)
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%c : memref<256xi8>)
  snug.deliver
  return
}

// CHECK-LABEL: @constants_need_none
func.func @constants_need_none() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  %w = snug.load @w : memref<2xi8>
  snug.receive nothing
  snug.dispatch elementwise @k ins(%w : memref<2xi8>) outs(%a : memref<256xi8>)
  snug.dispatch elementwise @k ins(%w : memref<2xi8>) outs(%b : memref<256xi8>)
  snug.deliver
  return
}

// CHECK-LABEL: @conflict_with_an_earlier_dispatch
// CHECK: snug.dispatch
// CHECK-NEXT: snug.dispatch
// CHECK-NEXT: snug.barrier
// CHECK-NEXT: snug.dispatch
func.func @conflict_with_an_earlier_dispatch() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %at512 = arith.constant 512 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  %c = memref.view %arena[%at512][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k outs(%a : memref<256xi8>)
  snug.dispatch elementwise @k outs(%b : memref<256xi8>)
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%c : memref<256xi8>)
  snug.deliver
  return
}

// CHECK-LABEL: @one_barrier_serves_two_conflicts
// CHECK: snug.dispatch
// CHECK-NEXT: snug.dispatch
// CHECK-NEXT: snug.barrier
// CHECK-NEXT: snug.dispatch
func.func @one_barrier_serves_two_conflicts() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %at256 = arith.constant 256 : index
  %at512 = arith.constant 512 : index
  %at768 = arith.constant 768 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<256xi8>
  %b = memref.view %arena[%at256][] : memref<1024xi8> to memref<256xi8>
  %c = memref.view %arena[%at512][] : memref<1024xi8> to memref<256xi8>
  %d = memref.view %arena[%at768][] : memref<1024xi8> to memref<256xi8>
  snug.receive nothing
  snug.dispatch elementwise @k outs(%a : memref<256xi8>)
  snug.dispatch elementwise @k outs(%b : memref<256xi8>)
  snug.dispatch elementwise @k ins(%a : memref<256xi8>) outs(%c : memref<256xi8>)
  snug.dispatch elementwise @k ins(%b : memref<256xi8>) outs(%d : memref<256xi8>)
  snug.deliver
  return
}

// CHECK-LABEL: @parts_of_one_root_conflict
// CHECK: snug.dispatch
// CHECK-NEXT: snug.barrier
// CHECK-NEXT: snug.dispatch
func.func @parts_of_one_root_conflict() {
  %arena = memref.alloc() : memref<1024xi8>
  %at0 = arith.constant 0 : index
  %a = memref.view %arena[%at0][] : memref<1024xi8> to memref<16xi8>
  %head = memref.subview %a[0] [8] [1] : memref<16xi8> to memref<8xi8, strided<[1]>>
  %tail = memref.subview %a[8] [8] [1] : memref<16xi8> to memref<8xi8, strided<[1], offset: 8>>
  snug.receive nothing
  snug.dispatch elementwise @k outs(%head : memref<8xi8, strided<[1]>>)
  snug.dispatch elementwise @k outs(%tail : memref<8xi8, strided<[1], offset: 8>>)
  snug.deliver
  return
}
