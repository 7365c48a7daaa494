// RUN: snug-opt %s -snug-import -snug-form-dispatches -snug-schedule -o %t
// RUN: snug-opt %t -snug-fit-budget=budget=1MiB | FileCheck %s --check-prefix=ROOMY
// RUN: snug-opt %t -snug-fit-budget=budget=40KiB | FileCheck %s --check-prefix=SPLIT
// RUN: snug-opt %t -snug-fit-budget=budget=min | FileCheck %s --check-prefix=LEAST
// RUN: not snug-opt %t -snug-fit-budget=budget=100 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: not snug-opt %t -snug-fit-budget=budget=some 2>&1 | FileCheck %s --check-prefix=BAD

// ROOMY: snug.budget = []
// ROOMY-NOT: snug.streamed
// ROOMY-COUNT-2: snug.dispatch
// ROOMY-NOT: snug.dispatch

// The hidden layer takes 64 KiB, and both weights 4 KiB.
// SPLIT: description = "2 dispatches up to a tensor<256x8xf32>, in 4 strips along dimension 0"
// SPLIT-NOT: snug.streamed
// SPLIT-NOT: tensor<256x64xf32>

// LEAST: kind = "stream"
// LEAST: snug.constant @up {{.+}}snug.streamed

// REFUSED: error: the program does not fit in 100 bytes; the least budget that works is {{[0-9]+}}
// REFUSED: note: input_0 from {{.+}} takes 8192 bytes at the peak

// BAD: error: a memory budget is bytes, a size such as 20MiB, or min, not 'some'
module attributes {snug.target = {tiling = "cpu", unified_memory = true, allocation_granule_bytes = 16}} {
func.func @main(%x: tensor<256x8xf32>, %up: tensor<8x64xf32> {snug.weight = "up"},
                %down: tensor<64x8xf32> {snug.weight = "down"}) -> tensor<256x8xf32> {
  %wide = arith.constant dense<0.0> : tensor<256x64xf32>
  %hidden = linalg.matmul ins(%x, %up : tensor<256x8xf32>, tensor<8x64xf32>)
      outs(%wide : tensor<256x64xf32>) -> tensor<256x64xf32>
  %narrow = arith.constant dense<0.0> : tensor<256x8xf32>
  %r = linalg.matmul ins(%hidden, %down : tensor<256x64xf32>, tensor<64x8xf32>)
      outs(%narrow : tensor<256x8xf32>) -> tensor<256x8xf32>
  return %r : tensor<256x8xf32>
}
}
