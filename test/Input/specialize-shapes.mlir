// RUN: snug-opt %s -split-input-file -verify-diagnostics \
// RUN:   -snug-specialize-shapes='shapes=main:2x6,main:3x8' | FileCheck %s

// CHECK-LABEL: func @main_0(
// CHECK-SAME: tensor<2x6xf32> {snug.donate}
// CHECK-SAME: tensor<4xf32> {snug.weight = "w"}
// CHECK-SAME: -> (tensor<2x6xf32> {test.note})
// CHECK: math.exp %{{.+}} {snug.expose = "unread"} : tensor<2x6xf32>
// CHECK-LABEL: func @main_1(
// CHECK-SAME: tensor<3x8xf32>
// CHECK-NOT: @main(
func.func @main(%x: tensor<?x?xf32> {snug.donate}, %w: tensor<4xf32> {snug.weight = "w"})
    -> (tensor<?x?xf32> {test.note}) {
  %attributes_stay = math.exp %x {snug.expose = "unread"} : tensor<?x?xf32>
  return %x : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func @main_0(
// CHECK: tensor.extract_slice %{{.+}}[0, 1] [1, 3] [1, 1] : tensor<2x6xf32> to tensor<3xf32>
// CHECK: tensor.pad %{{.+}} low[3] high[1]
// CHECK: tensor.concat {{.+}} -> tensor<10xf32>
// CHECK: output_shape [5, 2]
// CHECK: tensor.reshape {{.+}} -> tensor<3x4xf32>
func.func @main(%x: tensor<?x?xf32>, %zero: f32 {snug.state = "s"}) -> (tensor<?x2xf32>, tensor<?x?xf32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %rest = arith.constant -1 : index
  %width = tensor.dim %x, %c1 : tensor<?x?xf32>
  %half = arith.divui %width, %c2 : index
  %row = tensor.extract_slice %x[0, 1] [1, %half] [1, 1] : tensor<?x?xf32> to tensor<?xf32>
  %padded = tensor.pad %row low[%half] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<?xf32> to tensor<?xf32>
  %joined = tensor.concat dim(0) %padded, %row : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %c0 = arith.constant 0 : index
  %length = tensor.dim %joined, %c0 : tensor<?xf32>
  %pairs = arith.divui %length, %c2 : index
  %even = arith.muli %pairs, %c2 : index
  %cut = tensor.extract_slice %joined[0] [%even] [1] : tensor<?xf32> to tensor<?xf32>
  %split = tensor.expand_shape %cut [[0, 1]] output_shape [%pairs, 2] : tensor<?xf32> into tensor<?x2xf32>
  %shape = tensor.from_elements %half, %rest : tensor<2xindex>
  %reshaped = tensor.reshape %x(%shape) : (tensor<?x?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  return %split, %reshaped : tensor<?x2xf32>, tensor<?x?xf32>
}

// -----

// Sizes pass into a callee and back out of it.
// CHECK-LABEL: func @main_0(
// CHECK-SAME: -> (tensor<6xf32>, tensor<6xf32>)
// CHECK-LABEL: func @main_1(
// CHECK-SAME: -> (tensor<8xf32>, tensor<8xf32>)
func.func private @make(%size: index) -> (tensor<?xf32>, index) {
  %empty = tensor.empty(%size) : tensor<?xf32>
  return %empty, %size : tensor<?xf32>, index
}
func.func @main(%x: tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %c1 = arith.constant 1 : index
  %width = tensor.dim %x, %c1 : tensor<?x?xf32>
  %made, %size = call @make(%width) : (index) -> (tensor<?xf32>, index)
  %again = tensor.empty(%size) : tensor<?xf32>
  return %made, %again : tensor<?xf32>, tensor<?xf32>
}

// -----

// A branch that the shapes rule out may contradict them.
// CHECK-LABEL: func @main_0(
// CHECK-NOT: scf.if
// CHECK: math.exp %{{.+}} : tensor<2x6xf32>
// CHECK-LABEL: func @main_1(
// CHECK: scf.for {{.+}} -> (tensor<3x8xf32>)
func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %is_two = arith.cmpi eq, %rows, %c2 : index
  %r = scf.if %is_two -> tensor<?x?xf32> {
    %two = tensor.cast %x : tensor<?x?xf32> to tensor<2x?xf32>
    %e = math.exp %two : tensor<2x?xf32>
    %any = tensor.cast %e : tensor<2x?xf32> to tensor<?x?xf32>
    scf.yield %any : tensor<?x?xf32>
  } else {
    %looped = scf.for %i = %c0 to %rows step %c1 iter_args(%y = %x) -> tensor<?x?xf32> {
      %next = math.tanh %y : tensor<?x?xf32>
      scf.yield %next : tensor<?x?xf32>
    }
    scf.yield %looped : tensor<?x?xf32>
  }
  return %r : tensor<?x?xf32>
}

// -----

// Work on a weight is not evaluated, and TOSA infers its own shapes.
// CHECK-LABEL: func @main_0(
// CHECK: arith.addf %{{.+}} : tensor<65xf32>
// CHECK: tosa.reduce_sum {{.+}} -> tensor<2x1xf32>
func.func @main(%x: tensor<*xf32>) -> (tensor<65xf32>, tensor<*xf32>) {
  %w = arith.constant dense<1.0> : tensor<65xf32>
  %twice = arith.addf %w, %w : tensor<65xf32>
  %sums = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<*xf32>) -> tensor<*xf32>
  return %twice, %sums : tensor<65xf32>, tensor<*xf32>
}

// -----

// expected-error @+2 {{argument 0 has type 'tensor<?xf32>', so it cannot be '2x6': its rank is 1, not 2}}
// expected-error @+1 {{(with shapes main:3x8)}}
func.func @main(%x: tensor<?xf32>) {
  return
}

// -----

// expected-error @+1 {{cannot be '3x8': a static dimension differs}}
func.func @main(%x: tensor<?x6xf32>) {
  return
}

// -----

// expected-error @+1 {{@main needs 2 shapes, not 1}}
func.func @main(%x: tensor<?x?xf32>, %y: tensor<?x?xf32>) {
  return
}

// -----

func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %fits = arith.cmpi ule, %rows, %c2 : index
  // expected-error @+1 {{this assertion fails: too many rows (with shapes main:3x8)}}
  cf.assert %fits, "too many rows"
  return %x : tensor<?x?xf32>
}

// -----

func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %w = arith.constant dense<1.0> : tensor<6x6xf32>
  // expected-error @+1 {{to be 8, but found 6 (with shapes main:3x8)}}
  %r = linalg.matmul ins(%x, %w : tensor<?x?xf32>, tensor<6x6xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// -----

func.func @main(%x: tensor<?x?xindex>) -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %width = tensor.dim %x, %c1 : tensor<?x?xindex>
  %size = arith.subi %width, %c7 : index
  // expected-error @+1 {{would have a size of -1 (with shapes main:2x6)}}
  %r = tensor.empty(%size) : tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

func.func @main(%x: tensor<?x?xf32>) {
  return
}
// expected-error @+1 {{the name @main_1 is needed for a static entry point}}
func.func @main_1() {
  return
}
