// RUN: snug-opt %s -split-input-file -verify-diagnostics | snug-opt -split-input-file | FileCheck %s

// CHECK: #snug.target<name = "a \22b", tiling = "cpu", has_int64 = false, {{.*}} max_bindings = 4,
module attributes {snug.target = #snug.target<max_bindings = 4, tiling = "cpu", name = "a \"b">} {}

// -----
// CHECK: snug.budget = [#snug.budget_step<kind = "split", location = "a", description = "b", count = 2, cost = 5.0
// CHECK-SAME: snug.compression = #snug.compression<"int8", <weight = "w", {{.*}} stored_bytes = 9,
module attributes {
  snug.budget = [#snug.budget_step<kind = "split", location = "a", description = "b", count = 2, cost = 0.5>],
  snug.compression = #snug.compression<"int8", <weight = "w", location = "a", kept = "",
      original_bytes = 32, stored_bytes = 9, rms_error = 0.25, max_error = 1.0>>} {}

// -----
// CHECK-LABEL: @released_forms
module @released_forms attributes {
  snug.target = {tiling = "cpu"}, snug.budget = [{kind = "split"}], snug.compression = {format = "f16"}} {
  func.func private @f(tensor<1xf32> {snug.donate = false}, tensor<1xf32> {snug.donate = 1})
}

// -----
// expected-error @below {{max_bindings must be an integer from 2 to 4294967295, not -1}}
module attributes {snug.target = #snug.target<max_bindings = -1>} {}

// -----
// expected-error @below {{unknown key "bindings"; the keys are name, tiling, has_int64}}
module attributes {snug.target = #snug.target<bindings = 4>} {}

// -----
// expected-error @below {{'width' is given twice}}
#config = #snug.config<width = 1, width = 2>

// -----
// expected-error @below {{'width' must be an integer, not "wide"}}
#config = #snug.config<width = "wide">

// -----
// expected-error @below {{a budget's step is split, recompute, stream or spill, not 'hope'}}
#step = #snug.budget_step<kind = "hope", location = "", description = "", count = 1, cost = 0.0>

// -----
func.func @misspelt(%x: f32) {
  // expected-error @below {{'math.exp' cannot have 'snug.exposed'; did you mean 'snug.expose'?}}
  %y = math.exp %x {snug.exposed = "y"} : f32
  return
}

// -----
func.func @misplaced(%x: f32) {
  // expected-error @below {{'math.exp' cannot have 'snug.streamed', which belongs on a 'snug.constant'}}
  %y = math.exp %x {snug.streamed} : f32
  return
}

// -----
// expected-error @below {{'snug.lookahead' needs an integer that is not negative}}
module attributes {snug.lookahead = -1} {}

// -----
// expected-error @below {{result 0 of @every_fault_of_a_signature cannot have 'snug.expose'; it takes snug.state, snug.name, snug.unsigned}}
func.func @every_fault_of_a_signature(
    // expected-error @below {{'snug.weight' needs a name, as a string}}
    %w: f32 {snug.weight = 1},
    // expected-error @below {{argument 1 of @every_fault_of_a_signature cannot have 'snug.stat'; did you mean 'snug.state'?}}
    %x: f32 {snug.stat = "x"}) -> (f32 {snug.expose = "x"}) {
  return %x : f32
}
