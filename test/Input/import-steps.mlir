// RUN: snug-opt %s -snug-import=steps=inline-calls | FileCheck %s --check-prefix=INLINED
// RUN: snug-opt %s -snug-import=steps=expose-values | FileCheck %s --check-prefix=EXPOSED
// RUN: snug-opt %s -snug-import=steps=inline-calls,import-signatures | FileCheck %s --check-prefix=WEIGHT
// RUN: snug-opt %s -snug-import=steps=inline-calls | snug-opt -snug-import=steps=normalize \
// RUN:   | FileCheck %s --check-prefix=NORMAL
// RUN: not snug-opt %s -snug-import=steps=normalize 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not snug-opt %s -snug-import=steps=inline 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// INLINED-NOT: call
// INLINED: {snug.weight = "w"}
// INLINED: math.exp %arg0 {snug.expose = "e"} : tensor<4xf32>
// INLINED-NEXT: arith.addf
// EXPOSED: snug.expose "e"
// EXPOSED-NEXT: call @add
// WEIGHT: snug.constant @w : tensor<4xf32> from "w"
// WEIGHT: arith.addf {{.*}} : tensor<4xf32>
// NORMAL: linalg.generic
// EARLY: the step 'normalize' needs IR that passes check-support
// UNKNOWN: unknown step 'inline'; the steps are expose-values, inline-calls,
func.func @main(%x: tensor<4xf32>, %w: tensor<4xf32> {snug.weight = "w"}) -> tensor<4xf32> {
  %e = math.exp %x {snug.expose = "e"} : tensor<4xf32>
  %r = call @add(%e, %w) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func private @add(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %r = arith.addf %a, %b : tensor<4xf32>
  return %r : tensor<4xf32>
}
