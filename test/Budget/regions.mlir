// RUN: snug-opt %s -snug-import -snug-form-dispatches -o %t
// RUN: snug-opt %t -snug-fit-budget=budget=24KiB | FileCheck %s --check-prefix=LOOP
// RUN: snug-opt %t -snug-fit-budget="budget=24KiB spill" | FileCheck %s --check-prefix=SPARE

// Both windows keep two rows from trip to trip, so no row is computed twice.
// LOOP-NOT: kind = "recompute"
// LOOP: snug.loop count {{[0-9]+}} {{.+}} outs({{.+}} : tensor<i32>, tensor<2x32xf32>, tensor<2x32xf32>, tensor<1020xf32>)
// LOOP-NOT: tensor<1024x32xf32>
// LOOP-NOT: tensor<1022x32xf32>

// Strips are enough, so nothing is spilled.
// SPARE-NOT: snug.spilled
// SPARE: snug.loop
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
#both = affine_map<(i, j) -> (i, j)>
module attributes {snug.target = {tiling = "cpu", unified_memory = true, allocation_granule_bytes = 16, alignment_bytes = 16}} {
func.func @main(%x: tensor<1024xf32>, %y: tensor<32xf32>, %w: tensor<3xf32>) -> tensor<1020xf32> {
  %empty = tensor.empty() : tensor<1024x32xf32>
  %wide = linalg.generic {indexing_maps = [#row, #column, #both], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y : tensor<1024xf32>, tensor<32xf32>) outs(%empty : tensor<1024x32xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %angle = math.atan2 %a, %b : f32
    linalg.yield %angle : f32
  } -> tensor<1024x32xf32>
  %zeros = arith.constant dense<0.0> : tensor<1022x32xf32>
  %smooth = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i + k, j)>, affine_map<(i, j, k) -> (k)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%wide, %w : tensor<1024x32xf32>, tensor<3xf32>) outs(%zeros : tensor<1022x32xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %term = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> tensor<1022x32xf32>
  %none = arith.constant dense<0.0> : tensor<1020xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, k, j) -> (i + k, j)>, affine_map<(i, k, j) -> (k)>, affine_map<(i, k, j) -> (i)>],
      iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%smooth, %w : tensor<1022x32xf32>, tensor<3xf32>) outs(%none : tensor<1020xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %term = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> tensor<1020xf32>
  return %r : tensor<1020xf32>
}
}
