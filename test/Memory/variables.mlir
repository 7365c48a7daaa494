// RUN: snug-opt %s -split-input-file -snug-import -snug-form-dispatches -snug-schedule -snug-reuse-in-place -snug-bufferize | FileCheck %s

!t = tensor<8x4xf32>
// CHECK-LABEL: @insertion_writes_the_state_itself
// CHECK: %[[CACHE:.+]] = snug.load state @cache : memref<8x4xf32>
// CHECK: snug.dispatch elementwise ins({{.*}}%[[CACHE]]{{.*}}) outs(%[[CACHE]] : memref<8x4xf32>) overwrites
// CHECK-NOT: memref.copy
func.func @insertion_writes_the_state_itself(%cache: !t {snug.state = "cache"}, %row: tensor<4xf32>,
                                             %at: index) -> (!t {snug.state = "cache"}) {
  %new = tensor.insert_slice %row into %cache[%at, 0] [1, 4] [1, 1] : tensor<4xf32> into !t
  return %new : !t
}

// -----
!t = tensor<4xf32>
// CHECK-LABEL: @swap_goes_through_one_buffer
// CHECK-DAG: %[[A:.+]] = snug.load state @a
// CHECK-DAG: %[[B:.+]] = snug.load state @b
// CHECK: %[[SPARE:.+]] = memref.alloc
// CHECK-NEXT: memref.copy %[[A]], %[[SPARE]]
// CHECK-NEXT: memref.copy %[[B]], %[[A]]
// CHECK-NEXT: memref.copy %[[SPARE]], %[[B]]
func.func @swap_goes_through_one_buffer(%a: !t {snug.state = "a"}, %b: !t {snug.state = "b"})
    -> (!t {snug.state = "a"}, !t {snug.state = "b"}) {
  return %b, %a : !t, !t
}

// -----
!t = tensor<4xf32>
// CHECK-LABEL: @loop_runs_in_a_donated_input
// CHECK: snug.receive %[[X:.+]] :
// CHECK-NOT: memref.{{alloc|copy}}
// CHECK: scf.for
// CHECK-NEXT: snug.dispatch elementwise ins(%[[X]] : {{.+}}) outs(%[[X]] :
// CHECK-NOT: memref.copy
// CHECK: snug.deliver results(%[[X]] : memref<4xf32>){{$}}
func.func @loop_runs_in_a_donated_input(%x: !t {snug.donate}) -> !t {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %end = arith.constant 9 : index
  %r = scf.for %i = %zero to %end step %one iter_args(%h = %x) -> !t {
    %next = math.sin %h : !t
    scf.yield %next : !t
  }
  return %r : !t
}
