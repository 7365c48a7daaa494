// RUN: snug-opt %s -split-input-file -verify-diagnostics | snug-opt -split-input-file | FileCheck %s

// CHECK-LABEL: @each_op_prints_as_it_parses
// CHECK: snug.scan axis 1 reverse exclusive ins(%{{.+}} : tensor<8x9xf32>) initial(%{{.+}} : tensor<8xf32>) -> tensor<8x9xf32> {
// CHECK: snug.sort axis 0 descending unsigned %{{.+}} : tensor<8x1xi32> -> tensor<8x1xi32>, tensor<8x1xi64>
// CHECK: snug.topk 9 axis 1 smallest %{{.+}} : tensor<8x9xf32> -> tensor<8x9xf32>, tensor<8x9xi32>
// CHECK: snug.scatter axis 0 %{{.+}} into %{{.+}} at %{{.+}} : tensor<8x9xf32> into tensor<8x9xf32> at tensor<8x1xi32>
// CHECK: snug.fft axis 1 inverse ins(%{{.+}} : tensor<8x9xf32>, tensor<8x9xf32>) -> tensor<8x17xf32>
// CHECK: snug.random normal %{{.+}} : tensor<2xi64> -> tensor<3xf32>
func.func @each_op_prints_as_it_parses(
    %x: tensor<8x9xf32>, %first: tensor<8xf32>, %at: tensor<8x1xi32>, %generator: tensor<2xi64>) {
  %0 = snug.scan axis 1 reverse exclusive ins(%x : tensor<8x9xf32>) initial(%first : tensor<8xf32>)
      -> tensor<8x9xf32> {
  ^bb0(%a: f32, %b: f32):
    snug.yield %b : f32
  }
  %1:2 = snug.sort axis 0 descending unsigned %at : tensor<8x1xi32> -> tensor<8x1xi32>, tensor<8x1xi64>
  %2:2 = snug.topk 9 axis 1 smallest %x : tensor<8x9xf32> -> tensor<8x9xf32>, tensor<8x9xi32>
  %3 = snug.scatter axis 0 %x into %x at %at : tensor<8x9xf32> into tensor<8x9xf32> at tensor<8x1xi32>
  %4 = snug.fft axis 1 inverse ins(%x, %x : tensor<8x9xf32>, tensor<8x9xf32>) -> tensor<8x17xf32>
  %5:2 = snug.random normal %generator : tensor<2xi64> -> tensor<3xf32>
  return
}

// -----
func.func @scan_r1_axis_past_the_rank(%x: tensor<8x9xf32>) {
  // expected-error @below {{has axis 2, but 'tensor<8x9xf32>' has 2 dimensions}}
  %r = snug.scan axis 2 ins(%x : tensor<8x9xf32>) -> tensor<8x9xf32> {
  ^bb0(%a: f32, %b: f32):
    snug.yield %b : f32
  }
  return
}

// -----
func.func @scan_r1_inputs_differ(%x: tensor<8x9xf32>, %y: tensor<8x5xf32>) {
  // expected-error @below {{needs 'tensor<8x9xf32>' as an input, but has 'tensor<8x5xf32>'}}
  %r:2 = snug.scan axis 1 ins(%x, %y : tensor<8x9xf32>, tensor<8x5xf32>)
      -> tensor<8x9xf32>, tensor<8x5xf32> {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
    snug.yield %c, %d : f32, f32
  }
  return
}

// -----
func.func @scan_r2_other_result(%x: tensor<8x9xf32>) {
  // expected-error @below {{needs 'tensor<8x9xf32>' as a result, but has 'tensor<8x5xf32>'}}
  %r = snug.scan axis 1 ins(%x : tensor<8x9xf32>) -> tensor<8x5xf32> {
  ^bb0(%a: f32, %b: f32):
    snug.yield %b : f32
  }
  return
}

// -----
func.func @scan_r3_initial_of_the_other_axis(%x: tensor<8x9xf32>, %row: tensor<9xf32>) {
  // expected-error @below {{needs 'tensor<8xf32>' as an initial value, but has 'tensor<9xf32>'}}
  %r = snug.scan axis 1 ins(%x : tensor<8x9xf32>) initial(%row : tensor<9xf32>) -> tensor<8x9xf32> {
  ^bb0(%a: f32, %b: f32):
    snug.yield %b : f32
  }
  return
}

// -----
func.func @scan_r4_exclusive_without_initial(%x: tensor<8x9xf32>) {
  // expected-error @below {{is exclusive, so needs initial values}}
  %r = snug.scan axis 1 exclusive ins(%x : tensor<8x9xf32>) -> tensor<8x9xf32> {
  ^bb0(%a: f32, %b: f32):
    snug.yield %b : f32
  }
  return
}

// -----
func.func @scan_r5_body_of_another_type(%at: tensor<8x5xi32>) {
  // expected-error @below {{needs a body that takes ('i32', 'i32') and yields ('i32')}}
  %r = snug.scan axis 1 ins(%at : tensor<8x5xi32>) -> tensor<8x5xi32> {
  ^bb0(%a: f32, %b: f32):
    snug.yield %b : f32
  }
  return
}

// -----
func.func @sort_r1_negative_axis(%x: tensor<8x9xf32>) {
  // expected-error @below {{has axis -1, but 'tensor<8x9xf32>' has 2 dimensions}}
  %r:2 = snug.sort axis -1 %x : tensor<8x9xf32> -> tensor<8x9xf32>, tensor<8x9xi32>
  return
}

// -----
func.func @sort_r2_other_indices(%x: tensor<8x9xf32>) {
  // expected-error @below {{needs 'tensor<8x9xi32>' as its indices, but has 'tensor<8x5xi32>'}}
  %r:2 = snug.sort axis 1 %x : tensor<8x9xf32> -> tensor<8x9xf32>, tensor<8x5xi32>
  return
}

// -----
func.func @sort_r3_unsigned_floats(%y: tensor<8x5xf32>) {
  // expected-error @below {{cannot order 'f32' as unsigned}}
  %r:2 = snug.sort axis 1 unsigned %y : tensor<8x5xf32> -> tensor<8x5xf32>, tensor<8x5xi32>
  return
}

// -----
func.func @topk_r2_results_of_another_k(%x: tensor<8x9xf32>) {
  // expected-error @below {{needs 'tensor<8x4xf32>' as its values, but has 'tensor<8x5xf32>'}}
  %r:2 = snug.topk 4 axis 1 %x : tensor<8x9xf32> -> tensor<8x5xf32>, tensor<8x5xi32>
  return
}

// -----
func.func @topk_r4_k_past_the_axis(%x: tensor<8x9xf32>) {
  // expected-error @below {{takes 10 elements, but axis 1 has 9}}
  %r:2 = snug.topk 10 axis 1 %x : tensor<8x9xf32> -> tensor<8x10xf32>, tensor<8x10xi32>
  return
}

// -----
func.func @scatter_r1_axis_past_the_rank(%x: tensor<8x9xf32>, %y: tensor<8x5xf32>, %at: tensor<8x5xi32>) {
  // expected-error @below {{has axis 2}}
  %r = snug.scatter axis 2 %y into %x at %at : tensor<8x5xf32> into tensor<8x9xf32> at tensor<8x5xi32>
  return
}

// -----
func.func @scatter_r2_updates_differ_off_the_axis(%x: tensor<8x9xf32>, %y: tensor<8x5xf32>, %at: tensor<8x5xi32>) {
  // expected-error @below {{cannot write 'tensor<8x5xf32>' into 'tensor<8x9xf32>' along axis 0}}
  %r = snug.scatter axis 0 %y into %x at %at : tensor<8x5xf32> into tensor<8x9xf32> at tensor<8x5xi32>
  return
}

// -----
func.func @scatter_r3_one_index_along_the_axis(%x: tensor<8x9xf32>, %y: tensor<8x5xf32>, %one: tensor<8x1xi32>) {
  // expected-error @below {{needs an index for each of 'tensor<8x5xf32>', but has 'tensor<8x1xi32>'}}
  %r = snug.scatter axis 1 %y into %x at %one : tensor<8x5xf32> into tensor<8x9xf32> at tensor<8x1xi32>
  return
}

// -----
func.func @scatter_r4_body_of_four(%x: tensor<8x9xf32>, %y: tensor<8x5xf32>, %at: tensor<8x5xi32>) {
  // expected-error @below {{needs a body that takes ('f32', 'f32') and yields ('f32')}}
  %r = snug.scatter axis 1 %y into %x at %at : tensor<8x5xf32> into tensor<8x9xf32> at tensor<8x5xi32> {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
    snug.yield %c, %d : f32, f32
  }
  return
}

// -----
func.func @fft_r1_axis_past_the_rank(%x: tensor<8x9xf32>) {
  // expected-error @below {{has axis 2}}
  %r:2 = snug.fft axis 2 ins(%x : tensor<8x9xf32>) -> tensor<8x5xf32>, tensor<8x5xf32>
  return
}

// -----
func.func @fft_r2_real_spectrum(%x: tensor<8x9xf32>) {
  // expected-error @below {{has 1 inputs and 1 results, but a signal has 1 or 2 parts}}
  %r = snug.fft axis 1 ins(%x : tensor<8x9xf32>) -> tensor<8x5xf32>
  return
}

// -----
func.func @fft_r3_all_frequencies_of_a_real_signal(%x: tensor<8x9xf32>) {
  // expected-error @below {{needs 'tensor<8x5xf32>' as the spectrum, but has 'tensor<8x9xf32>'}}
  %r:2 = snug.fft axis 1 ins(%x : tensor<8x9xf32>) -> tensor<8x9xf32>, tensor<8x9xf32>
  return
}

// -----
func.func @fft_r4_no_elements(%none: tensor<0xf32>) {
  // expected-error @below {{cannot transform a signal of 0 elements}}
  %r:2 = snug.fft axis 0 ins(%none : tensor<0xf32>) -> tensor<1xf32>, tensor<1xf32>
  return
}

// -----
func.func @random_r1_no_counter(%seed: tensor<1xi64>) {
  // expected-error @below {{needs 'tensor<2xi64>' as its generator, but has 'tensor<1xi64>'}}
  %r:2 = snug.random uniform %seed : tensor<1xi64> -> tensor<8x9xf32>
  return
}

// -----
func.func @scan_runs_r1_too_many_carries(%x: tensor<8x9xf32>, %y: tensor<8x5xf32>) {
  // expected-error @below {{needs 'tensor<8x3xf32>' as a carry, but has 'tensor<8x5xf32>'}}
  %r = snug.scan_runs axis 1 run 4 component 0 ins(%x : tensor<8x9xf32>) carries(%y : tensor<8x5xf32>)
      -> tensor<8x9xf32> {
  ^bb0(%a: f32, %b: f32):
    snug.yield %b : f32
  }
  return
}

// -----
func.func @scan_runs_r2_body_of_four(%x: tensor<8x9xf32>) {
  // expected-error @below {{needs a body that takes ('f32', 'f32')}}
  %r = snug.scan_runs axis 1 run 4 component 0 ins(%x : tensor<8x9xf32>) -> tensor<8x9xf32> {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
    snug.yield %c, %d : f32, f32
  }
  return
}

// -----
func.func @sort_runs_r1_keeps_another_count(%x: tensor<8x9xf32>) {
  // expected-error @below {{needs 'tensor<8x5x2xi32>' as its result, but has 'tensor<8x6x2xi32>'}}
  %r = snug.sort_runs axis 1 run 4 keep 2 of f32 %x : tensor<8x9xf32> -> tensor<8x6x2xi32>
  return
}

// -----
func.func @apply_updates_r1_long_records(%x: tensor<8x9xf32>, %y: tensor<8x5xf32>, %records: tensor<8x5x3xi32>) {
  // expected-error @below {{needs records of two words, but has 'tensor<8x5x3xi32>'}}
  %r = snug.apply_updates axis 1 offset 0 %y into %x at %records
      : tensor<8x5xf32> into tensor<8x9xf32> at tensor<8x5x3xi32>
  return
}

// -----
func.func @butterflies_r1_radix_does_not_divide(%x: tensor<8x9xf32>) {
  // expected-error @below {{needs a length that its radix and span divide, not 9}}
  %r = snug.butterflies axis 1 radix 2 span 3 ins(%x : tensor<8x9xf32>) -> tensor<8x9x2xf32>
  return
}
