// RUN: snug-opt %s -snug-split-constants | FileCheck %s

#matrix = affine_map<(i, k) -> (i, k)>
#row = affine_map<(i, k) -> (i)>
#column = affine_map<(i, k) -> (k)>

module attributes {snug.target = {max_binding_bytes = 1024}} {
  // CHECK-NOT: @fits.piece
  snug.constant @fits : tensor<256xf32> from "fits"
  // CHECK: snug.constant @w.piece0 : tensor<4x64xf32> recipe
  // CHECK: snug.constant @w.piece1 : tensor<1x64xf32> recipe
  // CHECK: tensor.extract_slice %{{.+}}[4, 0] [1, 64]
  snug.constant @w : tensor<5x64xf32> from "w"

  // CHECK-LABEL: @each_part_reads_one_piece
  // CHECK-NOT: snug.load @w :
  // CHECK: snug.load @w.piece0
  // CHECK: %[[FIRST:.+]] = linalg.generic {{.+}} outs(%{{.+}} : tensor<4xf32>)
  // CHECK: snug.load @w.piece1
  // CHECK: %[[SECOND:.+]] = linalg.generic {{.+}} outs(%{{.+}} : tensor<1xf32>)
  // CHECK: tensor.concat dim(0) %[[FIRST]], %[[SECOND]]
  func.func @each_part_reads_one_piece(%x: tensor<64xf32>, %start: tensor<5xf32>)
      -> (tensor<5xf32>, tensor<256xf32>) {
    %fits = snug.load @fits : tensor<256xf32>
    %w = snug.load @w : tensor<5x64xf32>
    %r = linalg.generic {indexing_maps = [#matrix, #column, #row],
                         iterator_types = ["parallel", "reduction"]}
        ins(%w, %x : tensor<5x64xf32>, tensor<64xf32>) outs(%start : tensor<5xf32>) {
    ^bb0(%a: f32, %b: f32, %sum: f32):
      %product = arith.mulf %a, %b : f32
      %next = arith.addf %sum, %product : f32
      linalg.yield %next : f32
    } -> tensor<5xf32>
    return %r, %fits : tensor<5xf32>, tensor<256xf32>
  }
}
