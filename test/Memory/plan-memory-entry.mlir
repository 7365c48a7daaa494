// RUN: snug-opt %s -snug-plan-memory | FileCheck %s --implicit-check-not=memref.alloc
// RUN: snug-opt %s -snug-plan-memory -snug-plan-memory | FileCheck %s --implicit-check-not=memref.alloc
// RUN: snug-opt %s -snug-plan-memory=planner=none | FileCheck %s --check-prefix=NONE
// RUN: snug-opt %s -snug-plan-memory=explain -o /dev/null 2>&1 | FileCheck %s --check-prefix=PLAN

// Stands for any kernel.
func.func private @k()

// CHECK-LABEL: @chain_reuses_bytes
// CHECK: %[[ARENA:.+]] = memref.alloc() {alignment = 256 : i64, snug.optimal} : memref<2304xi8>
// CHECK-COUNT-4: memref.view %[[ARENA]]
// NONE-LABEL: @chain_reuses_bytes
// NONE: memref.alloc() {alignment = 256 : i64} : memref<3328xi8>
// PLAN: remark: arena of 2304 bytes (optimal); lower bound 2304; without reuse 3328
// PLAN: note: input_0 from model.py:1:2: 256 bytes at {{[0-9]+}}, steps 0 to 4{{$}}
// PLAN: note: contraction_1 from {{.*}}plan-memory-entry.mlir:[[@LINE+10]]:3: 1024 bytes at {{[0-9]+}}, steps 1 to 2{{$}}
// PLAN: note: gelu from model.py:7:8: 1024 bytes at {{[0-9]+}}, steps 2 to 3{{$}}
// PLAN: note: result_0 from {{.*}}: 1024 bytes at {{[0-9]+}}, steps 3 to 4{{$}}
func.func @chain_reuses_bytes() {
  %x = memref.alloc() : memref<3xi1> loc("model.py":1:2)
  snug.receive %x : memref<3xi1>
  %a = memref.alloc() : memref<256xf32>
  %b = memref.alloc() : memref<500xbf16>
  %c = memref.alloc() : memref<128xindex>
  %unused = memref.alloc() : memref<4096xf32>
  snug.dispatch contraction @k ins(%x : memref<3xi1>) outs(%a : memref<256xf32>)
  snug.dispatch elementwise @k ins(%a : memref<256xf32>) outs(%b : memref<500xbf16>) loc("gelu"("model.py":7:8))
  snug.dispatch row @k ins(%b : memref<500xbf16>) outs(%c : memref<128xindex>)
  snug.deliver results(%c : memref<128xindex>) kept(%x : memref<3xi1>)
  return
}

// CHECK-LABEL: @view_keeps_its_root_alive
// CHECK: memref.alloc() {{.*}} : memref<1280xi8>
// PLAN: note: elementwise_1 from {{.*}}, steps 1 to 3, also holds result_0{{$}}
// PLAN: note: row_2 from {{.*}}, steps 2 to 2{{$}}
func.func @view_keeps_its_root_alive() {
  snug.receive nothing
  %a = memref.alloc() : memref<16x16xf32>
  %b = memref.alloc() : memref<f32>
  %row = memref.subview %a[1, 0] [1, 16] [1, 1] : memref<16x16xf32> to memref<1x16xf32, strided<[16, 1], offset: 16>>
  %flat = memref.collapse_shape %row [[0, 1]] : memref<1x16xf32, strided<[16, 1], offset: 16>> into memref<16xf32, strided<[1], offset: 16>>
  snug.dispatch elementwise @k outs(%a : memref<16x16xf32>)
  snug.dispatch row @k outs(%b : memref<f32>)
  snug.deliver results(%flat : memref<16xf32, strided<[1], offset: 16>>)
  return
}

// CHECK-LABEL: @aliases_have_unique_names
// CHECK: memref.alloc
// PLAN: note: concat_1 from {{.*}}, steps 1 to 3, also holds conv, conv_1{{$}}
// PLAN: note: result_0 from {{.*}}, steps 3 to 5, also holds result_0_1{{$}}
func.func @aliases_have_unique_names() {
  snug.receive nothing
  %big = memref.alloc() : memref<8xf32>
  %r = memref.alloc() : memref<8xf32>
  %head = memref.subview %big[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  %tail = memref.subview %big[4] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 4>>
  snug.dispatch contraction @k outs(%head : memref<4xf32, strided<[1]>>) loc("conv")
  snug.dispatch contraction @k outs(%tail : memref<4xf32, strided<[1], offset: 4>>) loc("conv")
  snug.dispatch row @k ins(%big : memref<8xf32>) outs(%r : memref<8xf32>) loc("result_0")
  snug.dispatch elementwise @k ins(%r : memref<8xf32>) outs(%r : memref<8xf32>) overwrites 0
  snug.deliver results(%r : memref<8xf32>)
  return
}

// CHECK-LABEL: @nothing_but_a_buffer_without_elements
// CHECK: memref.alloc() {{.*}} : memref<0xi8>
// CHECK: memref.view {{.*}} to memref<4x0xf32>
// PLAN: note: input_0 from {{.*}}: 0 bytes at 0, steps 0 to 1, also holds result_0{{$}}
func.func @nothing_but_a_buffer_without_elements() {
  %x = memref.alloc() : memref<4x0xf32>
  snug.receive %x : memref<4x0xf32>
  snug.deliver results(%x : memref<4x0xf32>) kept(%x : memref<4x0xf32>)
  return
}
