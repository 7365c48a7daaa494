// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-import=bounds=n=2..8 | FileCheck %s

// CHECK-LABEL: func @elementwise
// CHECK-SAME: %[[X:[^:]+]]: tensor<8x4xf32> {snug.dims = array<i32: 0, -1>}
// CHECK-SAME: tensor<1xi32> {snug.holds_sizes = array<i32: 0>}
// CHECK-SAME: -> (tensor<8x4xf32> {snug.dims = array<i32: 0, -1>})
// CHECK-SAME: snug.sizes = [#snug.size<kind = "input", name = "n", lower = 2, upper = 8>]
// CHECK-NOT: arith.select
// CHECK: return
func.func @elementwise(%x: tensor<?x4xf32> {snug.shape = ["n", ""]}) -> tensor<?x4xf32> {
  %r = math.exp %x : tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}

// -----

// CHECK-LABEL: func @term_becomes_neutral
// CHECK: ^bb0(%[[TERM:.+]]: f32, %[[TOTAL:.+]]: f32):
// CHECK: %[[REAL:.+]] = arith.select %{{.+}}, %[[TERM]]
// CHECK: arith.maximumf {{.*}}%[[REAL]]
func.func @term_becomes_neutral(%x: tensor<?xf32> {snug.shape = ["n"]}, %s: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.maximumf } ins(%x : tensor<?xf32>) outs(%s : tensor<f32>) dimensions = [0]
  return %r : tensor<f32>
}

// -----

// CHECK-LABEL: func @outer_merge_stays_a_view
// CHECK: tensor.collapse_shape {{.*}} into tensor<32xf32>
func.func @outer_merge_stays_a_view(%x: tensor<?x4xf32> {snug.shape = ["n", ""]}) -> tensor<?xf32> {
  %r = tensor.collapse_shape %x [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @inner_merge_is_a_gather
// CHECK: arith.remui
// CHECK: tensor.extract %arg0
func.func @inner_merge_is_a_gather(%x: tensor<4x?xf32> {snug.shape = ["", "n"]}) -> tensor<?xf32> {
  %r = tensor.collapse_shape %x [[0, 1]] : tensor<4x?xf32> into tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @bound_sees_terms_cancel
// CHECK-SAME: -> (tensor<4xf32>
func.func @bound_sees_terms_cancel(%x: tensor<?xf32> {snug.shape = ["n"]}, %f: f32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %rest = affine.apply affine_map<()[n] -> (n - n floordiv 2)>()[%n]
  %r = tensor.splat %f[%rest] : tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @bound_of_data_is_derived
// CHECK-SAME: -> (tensor<8xf32> {{.*}}snug.holds_sizes
// CHECK-SAME: #snug.size<kind = "data", name = "count"
func.func @bound_of_data_is_derived(%x: tensor<?xf32> {snug.shape = ["n"]}, %k: tensor<index>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %count = tensor.extract %k[] : tensor<index> loc("count")
  %taken = arith.minsi %count, %n : index
  %r = tensor.extract_slice %x[0] [%taken] [1] : tensor<?xf32> to tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @slice_within_the_lower_bound
// CHECK-NOT: snug.size_checks
// CHECK-LABEL: func @slice_past_the_lower_bound
// CHECK-SAME: a slice needs 3 elements, but has n
func.func @slice_within_the_lower_bound(%x: tensor<?xf32> {snug.shape = ["n"]}) -> tensor<2xf32> {
  %r = tensor.extract_slice %x[0] [2] [1] : tensor<?xf32> to tensor<2xf32>
  return %r : tensor<2xf32>
}
func.func @slice_past_the_lower_bound(%x: tensor<?xf32> {snug.shape = ["n"]}) -> tensor<3xf32> {
  %r = tensor.extract_slice %x[0] [3] [1] : tensor<?xf32> to tensor<3xf32>
  return %r : tensor<3xf32>
}

// -----

func.func @slice_past_the_bound(%x: tensor<?xf32> {snug.shape = ["n"]}) -> tensor<9xf32> {
  // expected-error @below {{a slice needs 9 elements, but has n}}
  %r = tensor.extract_slice %x[0] [9] [1] : tensor<?xf32> to tensor<9xf32>
  return %r : tensor<9xf32>
}

// -----

// expected-error @below {{the size 'key count' has no bound; add one, as in --bounds='key count=512'}}
func.func @no_bound(%x: tensor<?xf32> {snug.shape = ["key count"]}) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// -----

// expected-error @below {{--shapes=no_name:2x{n1}, and a bound for each name, as in --bounds=n1=512}}
func.func @no_name(%x: tensor<2x?xf32>) -> tensor<2x?xf32> {
  return %x : tensor<2x?xf32>
}

// -----

func.func @growing_loop(%x: tensor<?xf32> {snug.shape = ["n"]}, %trips: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-error @below {{'scf.for' needs 2 * n to equal n}}
  %r = scf.for %i = %c0 to %trips step %c1 iter_args(%part = %x) -> tensor<?xf32> {
    %twice = tensor.concat dim(0) %part, %part : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %twice : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// -----

// expected-error @unknown {{there is a bound for 'n', but no size varies}}
func.func @unused_bound(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @exposed_value_keeps_its_sizes
// CHECK: snug.expose "e", %{{.+}} {snug.dims = array<i32: 0>} : tensor<8xf32>
func.func @exposed_value_keeps_its_sizes(%x: tensor<?xf32> {snug.shape = ["n"]}) {
  %e = math.exp %x : tensor<?xf32>
  snug.expose "e", %e : tensor<?xf32>
  return
}

// -----

// CHECK-LABEL: func @launcher_divides_sizes
// CHECK-SAME: floor_divide
// CHECK-NOT: arith.divsi
// CHECK: return
func.func @launcher_divides_sizes(%x: tensor<?xf32> {snug.shape = ["n"]}) -> tensor<i64> {
  %c0 = arith.constant 0 : index
  %c100 = arith.constant 100 : i64
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %wide = arith.index_cast %n : index to i64
  %share = arith.divsi %c100, %wide : i64
  %r = tensor.from_elements %share : tensor<i64>
  return %r : tensor<i64>
}
