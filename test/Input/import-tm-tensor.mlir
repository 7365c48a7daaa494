// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-import -snug-legalize-types | FileCheck %s

// CHECK-LABEL: @scan_of_halves_is_summed_in_f32
// CHECK: snug.scan axis 1 ins(%{{.+}} : tensor<4x6xf32>)
// CHECK: arith.truncf
func.func @scan_of_halves_is_summed_in_f32(%x: tensor<4x6xf16>, %total: tensor<4xf16>) -> tensor<4x6xf16> {
  %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : tensor<4x6xf16>)
      outs(%x, %total : tensor<4x6xf16>, tensor<4xf16>) {
  ^bb0(%a: f16, %b: f16):
    %sum = arith.addf %a, %b : f16
    tm_tensor.yield %sum : f16
  } -> tensor<4x6xf16>, tensor<4xf16>
  return %r#0 : tensor<4x6xf16>
}

// -----
// CHECK-LABEL: @exclusive_scan_starts_from_its_accumulator
// CHECK-SAME: %[[TOTAL:[a-z0-9]+]]: tensor<i32>
// CHECK: snug.scan axis 0 exclusive {{.*}} initial(%[[TOTAL]] :
func.func @exclusive_scan_starts_from_its_accumulator(%x: tensor<6xi32>, %total: tensor<i32>) -> tensor<6xi32> {
  %r:2 = tm_tensor.scan dimension(0) inclusive(false) ins(%x : tensor<6xi32>)
      outs(%x, %total : tensor<6xi32>, tensor<i32>) {
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    tm_tensor.yield %sum : i32
  } -> tensor<6xi32>, tensor<i32>
  return %r#0 : tensor<6xi32>
}

// -----
// CHECK-LABEL: @front_of_a_sort_is_a_topk
// CHECK: %[[VALUES:.+]], %[[INDICES:.+]] = snug.topk 3 axis 0 %
// CHECK: return %[[VALUES]], %[[INDICES]]
func.func @front_of_a_sort_is_a_topk(%x: tensor<6xf32>) -> (tensor<3xf32>, tensor<3xi64>) {
  %empty = tensor.empty() : tensor<6xi64>
  %positions = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%empty : tensor<6xi64>) {
  ^bb0(%out: i64):
    %i = linalg.index 0 : index
    %position = arith.index_cast %i : index to i64
    linalg.yield %position : i64
  } -> tensor<6xi64>
  %r:2 = tm_tensor.sort dimension(0) outs(%x, %positions : tensor<6xf32>, tensor<6xi64>) {
  ^bb0(%a: f32, %b: f32, %i: i64, %j: i64):
    %leads = arith.cmpf oge, %a, %b : f32
    tm_tensor.yield %leads : i1
  } -> tensor<6xf32>, tensor<6xi64>
  %values = tensor.extract_slice %r#0[0] [3] [1] : tensor<6xf32> to tensor<3xf32>
  %indices = tensor.extract_slice %r#1[0] [3] [1] : tensor<6xi64> to tensor<3xi64>
  return %values, %indices : tensor<3xf32>, tensor<3xi64>
}

// -----
// CHECK-LABEL: @other_operands_follow_the_keys
// CHECK: snug.sort axis 0 descending unsigned
// CHECK: tensor.extract
func.func @other_operands_follow_the_keys(%keys: tensor<6xi8>, %x: tensor<6xf32>) -> tensor<6xf32> {
  %r:2 = tm_tensor.sort dimension(0) outs(%keys, %x : tensor<6xi8>, tensor<6xf32>) {
  ^bb0(%a: i8, %b: i8, %p: f32, %q: f32):
    %leads = arith.cmpi ult, %b, %a : i8
    tm_tensor.yield %leads : i1
  } -> tensor<6xi8>, tensor<6xf32>
  return %r#1 : tensor<6xf32>
}

// -----
// CHECK-LABEL: @scatter_takes_the_old_element_first
// CHECK: snug.scatter axis 1 {{.*}} : tensor<1x2x6xf32> into tensor<1x4x6xf32> at tensor<1x2x1xi32>
// CHECK-NEXT: ^bb0(%[[OLD:.+]]: f32, %[[UPDATE:.+]]: f32):
// CHECK-NEXT: arith.subf %[[OLD]], %[[UPDATE]]
func.func @scatter_takes_the_old_element_first(
    %rows: tensor<2x1x6xf32>, %at: tensor<2x1xi64>, %x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %r = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%rows, %at : tensor<2x1x6xf32>, tensor<2x1xi64>) outs(%x : tensor<4x6xf32>) {
  ^bb0(%update: f32, %old: f32):
    %difference = arith.subf %old, %update : f32
    tm_tensor.yield %difference : f32
  } -> tensor<4x6xf32>
  return %r : tensor<4x6xf32>
}

// -----
func.func @sort_by_another_body(%x: tensor<6xf32>) -> tensor<6xf32> {
  // expected-error @below {{a body that is one comparison of the first operand}}
  %r = tm_tensor.sort dimension(0) outs(%x : tensor<6xf32>) {
  ^bb0(%a: f32, %b: f32):
    %size = math.absf %a : f32
    %leads = arith.cmpf ole, %size, %b : f32
    tm_tensor.yield %leads : i1
  } -> tensor<6xf32>
  return %r : tensor<6xf32>
}

// -----
func.func @attention(%x: tensor<1x4x4xf32>) -> tensor<1x4x4xf32> {
  // expected-error @below {{export with attn_implementation="eager"}}
  %r = tm_tensor.attention ins(%x, %x, %x : tensor<1x4x4xf32>, tensor<1x4x4xf32>, tensor<1x4x4xf32>)
      outs(%x : tensor<1x4x4xf32>) -> tensor<1x4x4xf32>
  return %r : tensor<1x4x4xf32>
}
