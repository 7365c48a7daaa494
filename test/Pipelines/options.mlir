// RUN: printf '\100\0\0\0\0\0\0\0%%-64s01234567' '{"scale":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}' > %t
// RUN: snug-opt %s -snug-pipeline='shapes=main:3x2,main:5x2 weights=%t freeze=scale until=scaled' \
// RUN:   | FileCheck %s --implicit-check-not=snug.state --implicit-check-not=Tanh

// CHECK: snug.constant @scale : tensor<2xf32> = dense_resource<scale>
// CHECK: func.func @main_0
// CHECK: func.func @main_1
// CHECK: scale: "0x080000003031323334353637"
func.func @main(%x: tensor<?x2xf32>, %scale: tensor<2xf32> {snug.state = "scale"}) -> tensor<?x2xf32> {
  %rows = linalg.broadcast ins(%scale : tensor<2xf32>) outs(%x : tensor<?x2xf32>) dimensions = [0]
  %scaled = arith.mulf %x, %rows {snug.expose = "scaled"} : tensor<?x2xf32>
  %r = math.tanh %scaled : tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}
