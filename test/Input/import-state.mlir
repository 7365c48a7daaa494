// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-import | FileCheck %s

// CHECK-NOT: @unused
// CHECK: snug.state @s : tensor<4xf32> = dense<1.0
// CHECK: snug.constant @w : tensor<4xf32> from "w"
// CHECK-LABEL: @one_load_and_one_store
// CHECK: %[[OLD:.+]] = snug.load state @s
// CHECK: %[[FIRST:.+]] = linalg.generic {{.+}} ins(%[[OLD]],
// CHECK-NOT: snug.{{load state|store}}
// CHECK: %[[SECOND:.+]] = linalg.generic {{.+}} ins(%[[FIRST]]
// CHECK: snug.store @s, %[[SECOND]]
// CHECK-NEXT: return %[[FIRST]]
ml_program.global private mutable @unused(dense<1.0> : tensor<4xf32>) : tensor<4xf32>
ml_program.global private mutable @s(dense<1.0> : tensor<4xf32>) : tensor<4xf32>
ml_program.global public @w(#ml_program.extern<tensor<4xf32>>) : tensor<4xf32>
func.func @one_load_and_one_store() -> tensor<4xf32> {
  %old = ml_program.global_load @s : tensor<4xf32>
  %w = ml_program.global_load_const @w : tensor<4xf32>
  %first = arith.addf %old, %w : tensor<4xf32>
  ml_program.global_store @s = %first : tensor<4xf32>
  %again = ml_program.global_load @s : tensor<4xf32>
  %second = math.exp %again : tensor<4xf32>
  ml_program.global_store @s = %second : tensor<4xf32>
  return %again : tensor<4xf32>
}

// -----
// CHECK-DAG: snug.constant @layer.weight : tensor<4xf32> from "layer.weight"
// CHECK-DAG: snug.state @cache : tensor<4xf32>{{$}}
// CHECK-LABEL: @arguments_become_symbols(%{{[^:]+}}: tensor<4xf32> {snug.donate}) -> tensor<4xf32> {
// CHECK: snug.store @cache
// CHECK-NOT: snug.store
func.func @arguments_become_symbols(
    %w: tensor<4xf32> {snug.weight = "layer.weight"}, %x: tensor<4xf32> {snug.donate},
    %cache: tensor<4xf32> {snug.state = "cache"}, %same: tensor<4xf32> {snug.state = "same"})
    -> (tensor<4xf32> {snug.state = "cache"}, tensor<4xf32>, tensor<4xf32> {snug.state = "same"}) {
  %new = arith.addf %cache, %w : tensor<4xf32>
  return %new, %x, %same : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// -----
// CHECK-LABEL: @dense_constants_are_not_folded
// CHECK: %[[W:.+]] = snug.load @constant : tensor<2xi8>
// CHECK: linalg.generic {{.+}} ins(%[[W]]
// CHECK: arith.sitofp
func.func @dense_constants_are_not_folded() -> tensor<2xf32> {
  %w = arith.constant dense<[1, 2]> : tensor<2xi8>
  %wide = arith.sitofp %w : tensor<2xi8> to tensor<2xf32>
  return %wide : tensor<2xf32>
}

// -----
func.func @wrong_attributes(
    // expected-error @below {{an argument cannot be both a weight and a state}}
    %b: tensor<4xf32> {snug.weight = "b", snug.state = "b"},
    // expected-note @below {{the other one is here}}
    %c: tensor<4xf32> {snug.state = "c"},
    %d: tensor<5xf32>)
    -> (tensor<5xf32> {snug.state = "c"}, tensor<5xf32> {snug.state = "d"},
        tensor<5xf32> {snug.state = "d"}) {
  // expected-error @below {{state "c" has type 'tensor<5xf32>' here, but 'tensor<4xf32>' elsewhere}}
  // expected-error @below {{two results are the new value of state "d"}}
  return %d, %d, %d : tensor<5xf32>, tensor<5xf32>, tensor<5xf32>
}

// -----
func.func @one_name_exposed_twice(%x: tensor<4xf32>) {
  %a = math.exp %x {snug.expose = "a"} : tensor<4xf32>
  // expected-error @below {{cannot expose "a": an earlier value has that name}}
  %b = math.sin %x {snug.expose = "a"} : tensor<4xf32>
  return
}

// -----
ml_program.global private mutable @s(dense<1.0> : tensor<4xf32>) : tensor<4xf32>
func.func @state_inside_isolated_control_flow(%p: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %a = snug.loop count 3 outs(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%current: tensor<4xf32>):
    // expected-error @below {{a state cannot be used inside 'snug.loop' or 'snug.branch'}}
    %s = ml_program.global_load @s : tensor<4xf32>
    %next = arith.addf %current, %s : tensor<4xf32>
    snug.yield %next : tensor<4xf32>
  }
  %b = snug.branch ins(%p : tensor<i1>) outs(%a : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%chosen: tensor<i1>, %old: tensor<4xf32>):
    // expected-error @below {{a state cannot be used inside 'snug.loop' or 'snug.branch'}}
    ml_program.global_store @s = %old : tensor<4xf32>
    snug.yield %old : tensor<4xf32>
  } else {
  ^bb0(%chosen: tensor<i1>, %old: tensor<4xf32>):
    snug.yield %old : tensor<4xf32>
  }
  return %b : tensor<4xf32>
}
