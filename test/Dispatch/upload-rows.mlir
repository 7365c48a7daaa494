// RUN: snug-opt %s -snug-form-dispatches -snug-upload-rows -snug-upload-rows | FileCheck %s
// RUN: snug-opt %s -snug-form-dispatches -snug-schedule | FileCheck %s --check-prefix=ORDERED
// RUN: snug-opt %s -snug-form-dispatches -snug-schedule -snug-reuse-in-place -snug-bufferize \
// RUN:   -snug-lower-copies -snug-stream-weights | FileCheck %s --check-prefix=WITHOUT

// ORDERED-NOT: snug.upload

// A pipeline without the pass still uploads rows alone.
// WITHOUT-LABEL: @fewer_bytes_than_the_table
// WITHOUT: snug.upload %{{.+}} rows({{.*}} into memref<6x4xf32>

#gather = {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
           iterator_types = ["parallel", "parallel"]}
snug.constant @w : tensor<8x4xf32> from "w" attributes {snug.streamed}
snug.constant @held : tensor<8x4xf32> from "held"

// Six rows and their numbers take 120 of the table's 128 bytes.
// CHECK-LABEL: @fewer_bytes_than_the_table
// CHECK-DAG: %[[TABLE:.+]] = snug.load @w
// CHECK-DAG: %[[NUMBERS:.+]] = snug.dispatch elementwise ins(%arg0 : {{.*}} -> tensor<6xi32>
// CHECK: %[[ROWS:.+]] = snug.upload %[[TABLE]] rows(%[[NUMBERS]] : {{.*}} -> tensor<6x4xf32>
// CHECK: snug.dispatch elementwise ins(%arg0, %[[ROWS]] :
// CHECK-NOT: snug.dispatch
func.func @fewer_bytes_than_the_table(%ids: tensor<6xi64>) -> tensor<6x4xf32> {
  %table = snug.load @w : tensor<8x4xf32>
  %empty = tensor.empty() : tensor<6x4xf32>
  %rows = linalg.generic #gather ins(%ids : tensor<6xi64>) outs(%empty : tensor<6x4xf32>) {
  ^bb0(%id: i64, %old: f32):
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<8x4xf32>
    linalg.yield %element : f32
  } -> tensor<6x4xf32>
  return %rows : tensor<6x4xf32>
}

// CHECK-LABEL: @more_bytes_than_the_table
// CHECK-NOT: upload
func.func @more_bytes_than_the_table(%ids: tensor<7xi64>) -> tensor<7x4xf32> {
  %table = snug.load @w : tensor<8x4xf32>
  %empty = tensor.empty() : tensor<7x4xf32>
  %rows = linalg.generic #gather ins(%ids : tensor<7xi64>) outs(%empty : tensor<7x4xf32>) {
  ^bb0(%id: i64, %old: f32):
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<8x4xf32>
    linalg.yield %element : f32
  } -> tensor<7x4xf32>
  return %rows : tensor<7x4xf32>
}

// CHECK-LABEL: @resident_table
// CHECK-NOT: upload
func.func @resident_table(%ids: tensor<2xi64>) -> tensor<2x4xf32> {
  %table = snug.load @held : tensor<8x4xf32>
  %empty = tensor.empty() : tensor<2x4xf32>
  %rows = linalg.generic #gather ins(%ids : tensor<2xi64>) outs(%empty : tensor<2x4xf32>) {
  ^bb0(%id: i64, %old: f32):
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<8x4xf32>
    linalg.yield %element : f32
  } -> tensor<2x4xf32>
  return %rows : tensor<2x4xf32>
}
