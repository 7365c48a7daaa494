// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-import=target=cpu | FileCheck %s

// CHECK: module attributes {snug.target = {{.*}}tiling = "cpu"
// CHECK-NOT: @callee
// CHECK-LABEL: @calls_are_inlined_and_named_ops_generalized
// CHECK: linalg.generic
// CHECK: math.exp
func.func private @callee(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func @calls_are_inlined_and_named_ops_generalized(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = call @callee(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----
// CHECK-LABEL: @scalars_become_tensors(%{{.+}}: tensor<f32>) -> tensor<f32>
func.func @scalars_become_tensors(%x: f32) -> f32 {
  %r = arith.negf %x : f32
  return %r : f32
}

// -----
// CHECK-LABEL: @tosa_is_lowered
// CHECK-NOT: tosa.
// CHECK: arith.addf
func.func @tosa_is_lowered(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = tosa.add %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----
// CHECK-LABEL: @unread_argmax_and_assert_are_dropped
// CHECK: linalg.generic
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.maximumf
// CHECK-NEXT: linalg.yield %{{.+}} : f32{{$}}
func.func @unread_argmax_and_assert_are_dropped(
    %x: tensor<4xf32>, %max: tensor<f32>, %at: tensor<i64>) -> tensor<f32> {
  %r:2 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]}
      ins(%x : tensor<4xf32>) outs(%max, %at : tensor<f32>, tensor<i64>) {
  ^bb0(%in: f32, %best: f32, %where: i64):
    %i = linalg.index 0 : index
    %here = arith.index_cast %i : index to i64
    %larger = arith.maximumf %in, %best : f32
    %wins = arith.cmpf ogt, %in, %best : f32
    cf.assert %wins, "never checked"
    %newWhere = arith.select %wins, %here, %where : i64
    linalg.yield %larger, %newWhere : f32, i64
  } -> (tensor<f32>, tensor<i64>)
  return %r#0 : tensor<f32>
}

// -----
func.func @all_faults_are_listed(
    // expected-error @below {{a dynamic shape needs a number or a name}}
    %x: tensor<?xf32>,
    // expected-error @below {{unsupported type}}
    %y: tensor<4xi24>,
    %w: tensor<4xf32> {snug.weight = "w"},
    // expected-error @below {{more than 2147483647 elements}}
    %huge: tensor<4294967296x4294967296xf32>, %flag: i1) -> tensor<4xf32> {
  %r = scf.if %flag -> tensor<4xf32> {
    // expected-error @below {{cannot expose "e": it is inside a loop, a branch}}
    %e = math.exp %w {snug.expose = "e"} : tensor<4xf32>
    scf.yield %e : tensor<4xf32>
  } else {
    scf.yield %w : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}
