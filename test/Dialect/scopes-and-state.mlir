// RUN: snug-opt %s -split-input-file -verify-diagnostics

snug.state @s : tensor<2xf32>
// expected-error @below {{@folded has a recipe with a run-time operand}}
snug.constant @folded : tensor<2xf32> recipe {
  // expected-note @below {{@s is state}}
  %s = snug.load state @s : tensor<2xf32>
  snug.yield %s : tensor<2xf32>
}

// -----
// expected-error @below {{@folded has a recipe with a run-time operand}}
snug.constant @folded : tensor<2xf32> recipe {
// expected-note @below {{a recipe takes no arguments}}
^bb0(%x: tensor<2xf32>):
  snug.yield %x : tensor<2xf32>
}

// -----
snug.constant @w : tensor<2xf32> from "w"
func.func @store_r1_to_a_constant(%x: tensor<2xf32>) {
  // expected-error @below {{@w is not a snug.state}}
  snug.store @w, %x : tensor<2xf32>
  return
}

// -----
func.func @temp_r2_scratch_leaves_through_a_write_and_a_view(%x: tensor<4xf32>) -> tensor<2xf32> {
  // expected-error @below {{result 0 lives in scratch, which cannot leave its scope}}
  %r = snug.temp -> tensor<2xf32> {
  // expected-note @below {{this is the scratch}}
  ^bb0(%scratch: tensor<4xf32>):
    %e = linalg.exp ins(%x : tensor<4xf32>) outs(%scratch : tensor<4xf32>) -> tensor<4xf32>
    %part = tensor.extract_slice %e[1] [2] [1] : tensor<4xf32> to tensor<2xf32>
    snug.yield %part : tensor<2xf32>
  }
  return %r : tensor<2xf32>
}

// -----
func.func @temp_r2_scratch_leaves_through_an_inner_scope() -> tensor<4xf32> {
  // expected-error @below {{result 0 lives in scratch}}
  %r = snug.temp -> tensor<4xf32> {
  // expected-note @below {{this is the scratch}}
  ^bb0(%scratch: tensor<4xf32>):
    %inner = snug.temp -> tensor<4xf32> {
      snug.yield %scratch : tensor<4xf32>
    }
    snug.yield %inner : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}

// -----
func.func @loop_r3_has_no_end(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{needs a count, or a tensor<i1> as its first output}}
  %r = snug.loop outs(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%h: tensor<4xf32>):
    snug.yield %h : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}

// -----
func.func @branch_r1_yields_another_type(%p: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{needs bodies that take the operands and yield the outputs}}
  %r = snug.branch ins(%p : tensor<i1>) outs(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%chosen: tensor<i1>, %old: tensor<4xf32>):
    snug.yield %old : tensor<4xf32>
  } else {
  ^bb0(%chosen: tensor<i1>, %old: tensor<4xf32>):
    snug.yield %chosen : tensor<i1>
  }
  return %r : tensor<4xf32>
}
