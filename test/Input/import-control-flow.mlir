// RUN: snug-opt %s -split-input-file -snug-import | snug-opt -split-input-file | FileCheck %s

// CHECK-LABEL: @known_count_needs_no_counter(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK: snug.loop count 3 ins(%[[X]] : tensor<4xf32>) outs(%[[X]] : tensor<4xf32>)
// CHECK: snug.load @constant
func.func @known_count_needs_no_counter(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %first = arith.constant 1 : index
  %end = arith.constant 6 : index
  %step = arith.constant 2 : index
  %r = scf.for %i = %first to %end step %step iter_args(%h = %x) -> tensor<4xf32> {
    %scaled = arith.mulf %h, %w : tensor<4xf32>
    %next = arith.addf %scaled, %x : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}

// -----
// CHECK-LABEL: @run_time_count_carries_a_predicate
// CHECK: snug.loop ins(%{{.+}} : tensor<index>) outs({{.+}} : tensor<i1>, tensor<index>, tensor<4xf32>)
func.func @run_time_count_carries_a_predicate(%x: tensor<4xf32>, %end: index) -> tensor<4xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %r = scf.for %i = %zero to %end step %one iter_args(%h = %x) -> tensor<4xf32> {
    %next = math.exp %h : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}

// -----
// CHECK-LABEL: @conditional_store_updates_the_old_value
// CHECK: %[[OLD:.+]] = snug.load state @s
// CHECK: %[[NEW:.+]] = snug.branch ins(%{{.+}} : tensor<i1>) outs(%[[OLD]] :
// CHECK: snug.store @s, %[[NEW]]
ml_program.global private mutable @s(dense<1.0> : tensor<4xf32>) : tensor<4xf32>
func.func @conditional_store_updates_the_old_value(%p: i1) {
  scf.if %p {
    %old = ml_program.global_load @s : tensor<4xf32>
    %new = math.exp %old : tensor<4xf32>
    ml_program.global_store @s = %new : tensor<4xf32>
  }
  return
}

// -----
// CHECK-LABEL: @scalar_loop_stays_for_a_kernel
// CHECK-NOT: snug.loop
// CHECK: scf.for
func.func @scalar_loop_stays_for_a_kernel(%x: f32, %end: index) -> f32 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %r = scf.for %i = %zero to %end step %one iter_args(%h = %x) -> f32 {
    %next = math.exp %h : f32
    scf.yield %next : f32
  }
  return %r : f32
}
