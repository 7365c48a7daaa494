// RUN: snug-opt %s -split-input-file -snug-import -snug-form-dispatches -snug-split-dispatches \
// RUN:   | snug-opt -split-input-file | FileCheck %s --implicit-check-not=snug.dispatch

// CHECK-LABEL: @long_scan_keeps_its_carries_in_scratch
// CHECK: snug.temp
// CHECK-NEXT: ^bb0(%[[TOTALS:.+]]: tensor<2xf32>, %[[CARRIES:.+]]: tensor<2xf32>):
// CHECK: snug.dispatch scan {{.*}} outs(%[[TOTALS]] :
// CHECK: snug.scan_runs axis 0 run 64 component 0 totals
// CHECK: snug.dispatch scan {{.*}} outs(%[[CARRIES]] :
// CHECK: snug.dispatch scan
// CHECK: snug.scan_runs axis 0 run 64 {{.*}} carries
func.func @long_scan_keeps_its_carries_in_scratch(%x: tensor<129xf32>) -> tensor<129xf32> {
  %r = snug.scan axis 0 ins(%x : tensor<129xf32>) -> tensor<129xf32> {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    snug.yield %sum : f32
  }
  return %r : tensor<129xf32>
}

// -----
// CHECK-LABEL: @short_scan_takes_in_its_producer
// CHECK: snug.dispatch scan
// CHECK: math.exp
// CHECK: snug.scan_runs axis 0 run 128
func.func @short_scan_takes_in_its_producer(%x: tensor<128xf32>) -> tensor<128xf32> {
  %terms = math.exp %x : tensor<128xf32>
  %r = snug.scan axis 0 ins(%terms : tensor<128xf32>) -> tensor<128xf32> {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    snug.yield %sum : f32
  }
  return %r : tensor<128xf32>
}

// -----
// CHECK-LABEL: @topk_sorts_only_the_best_chunks
// CHECK: snug.dispatch sort
// CHECK: snug.sort_runs axis 0 run 8 keep 1 {{.*}} -> tensor<16x2xi32>
// CHECK: snug.dispatch sort
// CHECK: snug.sort_runs axis 0 run 16 keep 2
// CHECK: snug.dispatch sort
// CHECK: snug.sort_runs {{.*}} among %{{.+}} chunk 8 : tensor<2x2xi32> -> tensor<2x2xi32>
// CHECK: snug.dispatch elementwise
func.func @topk_sorts_only_the_best_chunks(%x: tensor<128xf32>) -> tensor<2xi32> {
  %r:2 = snug.topk 2 axis 0 %x : tensor<128xf32> -> tensor<2xf32>, tensor<2xi32>
  return %r#1 : tensor<2xi32>
}

// -----
// CHECK-LABEL: @fft_takes_a_sweep_for_each_radix
// CHECK: snug.temp
// CHECK: snug.dispatch fft
// CHECK: snug.butterflies axis 0 radix 16 span 1
// CHECK: snug.dispatch fft
// CHECK: snug.butterflies axis 0 radix 5 span 16
// CHECK: snug.dispatch fft
// CHECK: snug.butterflies axis 0 radix 5 span 80
// CHECK: snug.dispatch elementwise
// CHECK: arith.mulf
func.func @fft_takes_a_sweep_for_each_radix(%x: tensor<400xf32>) -> tensor<201xf32> {
  %re, %im = snug.fft axis 0 ins(%x : tensor<400xf32>) -> tensor<201xf32>, tensor<201xf32>
  %r = arith.mulf %re, %im : tensor<201xf32>
  return %r : tensor<201xf32>
}

// -----
// CHECK-LABEL: @random_numbers_take_no_memory
// CHECK: snug.dispatch elementwise
// CHECK: arith.mului_extended
func.func @random_numbers_take_no_memory(%x: tensor<9x7xf32>, %generator: tensor<2xi64>) -> tensor<9x7xf32> {
  %noise, %next = snug.random normal %generator : tensor<2xi64> -> tensor<9x7xf32>
  %r = arith.addf %x, %noise : tensor<9x7xf32>
  return %r : tensor<9x7xf32>
}

// -----
// CHECK-LABEL: @gpu_walks_few_updates
// CHECK-SAME: %[[OLD:[a-z0-9]+]]: tensor<9xf32>
// CHECK: snug.dispatch scatter {{.*}} outs(%[[OLD]] : tensor<9xf32>) accumulates
func.func @gpu_walks_few_updates(%old: tensor<9xf32>, %new: tensor<256xf32>, %at: tensor<256xi32>) -> tensor<9xf32> {
  %r = snug.scatter axis 0 %new into %old at %at : tensor<256xf32> into tensor<9xf32> at tensor<256xi32>
  return %r : tensor<9xf32>
}

// -----
// CHECK-LABEL: @gpu_sorts_many_updates
// CHECK-COUNT-5: snug.dispatch sort
// CHECK: snug.dispatch scatter
// CHECK: snug.apply_updates {{.*}} at tensor<257x2xi32>
func.func @gpu_sorts_many_updates(%old: tensor<9xf32>, %new: tensor<257xf32>, %at: tensor<257xi32>) -> tensor<9xf32> {
  %r = snug.scatter axis 0 %new into %old at %at : tensor<257xf32> into tensor<9xf32> at tensor<257xi32>
  return %r : tensor<9xf32>
}

// -----
// CHECK-LABEL: @long_walk_goes_in_batches
// CHECK: %[[FIRST:.+]] = snug.dispatch scatter ins({{.*}} : tensor<16384xf32>, tensor<16384xi32>)
// CHECK: snug.dispatch scatter ins({{.*}} : tensor<1xf32>, tensor<1xi32>) outs(%[[FIRST]] :
module attributes {snug.target = #snug.target<tiling = "cpu">} {
  func.func @long_walk_goes_in_batches(%old: tensor<9xf32>, %new: tensor<16385xf32>, %at: tensor<16385xi32>) -> tensor<9xf32> {
    %r = snug.scatter axis 0 %new into %old at %at : tensor<16385xf32> into tensor<9xf32> at tensor<16385xi32>
    return %r : tensor<9xf32>
  }
}

// -----
// CHECK-LABEL: @large_destination_is_cut_along_the_axis
// CHECK: snug.dispatch scatter
// CHECK: snug.apply_updates axis 0 offset 0 {{.*}} into tensor<600xf32>
// CHECK: snug.dispatch scatter
// CHECK: snug.apply_updates axis 0 offset 600 {{.*}} into tensor<600xf32>
module attributes {snug.target = #snug.target<max_binding_bytes = 4096>} {
  func.func @large_destination_is_cut_along_the_axis(%old: tensor<1200xf32>, %new: tensor<2xf32>, %at: tensor<2xi32>) -> tensor<1200xf32> {
    %r = snug.scatter axis 0 %new into %old at %at : tensor<2xf32> into tensor<1200xf32> at tensor<2xi32>
    return %r : tensor<1200xf32>
  }
}
