// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory)' -verify-diagnostics -o %t
// RUN: FileCheck %s --input-file=%t --implicit-check-not=memref.alloc --implicit-check-not=memref.dealloc --implicit-check-not=snug
// RUN: mlir-opt %t --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory)' -verify-diagnostics | diff - %t

// Reads and writes its argument, and does not keep it.
func.func private @use(memref<16xf32> {llvm.nocapture})
func.func private @make() -> memref<16xf32>

// CHECK-LABEL: @life_runs_from_first_to_last_access
// CHECK: %[[ARENA:.+]] = memref.alloc() {alignment = 4 : i64} : memref<64xi8>
// CHECK-COUNT-2: memref.view %[[ARENA]]
// CHECK: memref.dealloc %[[ARENA]]
// CHECK-NEXT: return
func.func @life_runs_from_first_to_last_access() -> index {
  %a = memref.alloc() : memref<16xf32>
  %b = memref.alloc() : memref<16xf32>
  call @use(%a) : (memref<16xf32>) -> ()
  call @use(%b) : (memref<16xf32>) -> ()
  %rank = memref.rank %a : memref<16xf32>
  memref.dealloc %a : memref<16xf32>
  memref.dealloc %b : memref<16xf32>
  return %rank : index
}

// CHECK-LABEL: @operands_of_one_op_do_not_share
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @operands_of_one_op_do_not_share() {
  %a = memref.alloc() : memref<16xf32>
  %b = memref.alloc() : memref<16xf32>
  call @use(%a) : (memref<16xf32>) -> ()
  linalg.exp ins(%a : memref<16xf32>) outs(%b : memref<16xf32>)
  return
}

// CHECK-LABEL: @chain_of_views_keeps_its_root_alive
// CHECK: memref.alloc() {{.*}} : memref<128xi8>
func.func @chain_of_views_keeps_its_root_alive(%outside: memref<16xf32>, %flag: i1) {
  %a = memref.alloc() : memref<16xf32>
  call @use(%a) : (memref<16xf32>) -> ()
  %square = memref.expand_shape %a [[0, 1]] output_shape [4, 4] : memref<16xf32> into memref<4x4xf32>
  %turned = memref.transpose %square (i, j) -> (j, i) : memref<4x4xf32> to memref<4x4xf32, strided<[1, 4]>>
  %base:6 = memref.extract_strided_metadata %turned : memref<4x4xf32, strided<[1, 4]>> -> memref<f32>, index, index, index, index, index
  %flat = memref.reinterpret_cast %base#0 to offset: [0], sizes: [16], strides: [1] : memref<f32> to memref<16xf32>
  %unranked = memref.cast %flat : memref<16xf32> to memref<*xf32>
  %ranked = memref.cast %unranked : memref<*xf32> to memref<16xf32>
  %either = arith.select %flag, %ranked, %outside : memref<16xf32>
  %b = memref.alloc() : memref<16xf32>
  call @use(%b) : (memref<16xf32>) -> ()
  call @use(%either) : (memref<16xf32>) -> ()
  return
}

// CHECK-LABEL: @alignment_attribute_is_respected
// CHECK: memref.alloc() {alignment = 128 : i64} : memref<131xi8>
func.func @alignment_attribute_is_respected() {
  %a = memref.alloc() {alignment = 128} : memref<3xi8>
  %b = memref.alloc() {alignment = 128} : memref<3xi8>
  memref.copy %a, %b : memref<3xi8> to memref<3xi8>
  return
}

// CHECK-LABEL: @bytes_are_aligned_for_what_views_them
// CHECK: memref.alloc() {alignment = 8 : i64} : memref<25xi8>
func.func @bytes_are_aligned_for_what_views_them() {
  %zero = arith.constant 0 : index
  %a = memref.alloc() : memref<9xi8>
  %b = memref.alloc() : memref<9xi8>
  %x = memref.view %a[%zero][] : memref<9xi8> to memref<f64>
  %y = memref.view %b[%zero][] : memref<9xi8> to memref<f64>
  memref.copy %x, %y : memref<f64> to memref<f64>
  return
}

// CHECK-LABEL: @vectors_are_padded
// CHECK: memref.alloc() {alignment = 16 : i64} : memref<160xi8>
func.func @vectors_are_padded() {
  %a = memref.alloc() : memref<5xvector<2x3xf32>>
  return
}

// CHECK-LABEL: @odd_integers_are_padded
// CHECK: memref.alloc() {alignment = 4 : i64} : memref<20xi8>
func.func @odd_integers_are_padded() {
  %a = memref.alloc() : memref<5xi24>
  return
}

// CHECK-LABEL: @complex_has_two_parts
// CHECK: memref.alloc() {alignment = 8 : i64} : memref<80xi8>
func.func @complex_has_two_parts() {
  %a = memref.alloc() : memref<5xcomplex<f64>>
  return
}

// CHECK-LABEL: @strided_layout_takes_its_whole_span
// CHECK: %[[ARENA:.+]] = memref.alloc() {{.*}} : memref<64xi8>
// CHECK: %[[FLAT:.+]] = memref.view %[[ARENA]]{{.*}} to memref<16xf32>
// CHECK: memref.reinterpret_cast %[[FLAT]] to offset: [5], sizes: [2, 3], strides: [8, 1]
// CHECK: memref.reinterpret_cast %{{.+}} to offset: [0], sizes: [2, 3], strides: [4, 1]
func.func @strided_layout_takes_its_whole_span() {
  %a = memref.alloc() : memref<2x3xf32, strided<[8, 1], offset: 5>>
  %b = memref.alloc() : memref<2x3xf32, affine_map<(i, j) -> (4 * i + j)>>
  return
}

// CHECK-LABEL: @memory_spaces_get_an_arena_each
// CHECK-DAG: %[[FAST:.+]] = memref.alloc() {{.*}} : memref<64xi8, 1>
// CHECK-DAG: memref.alloc() {{.*}} : memref<64xi8>
// CHECK: memref.view %[[FAST]]{{.*}} to memref<16xf32, 1>
// CHECK: memref.dealloc %[[FAST]]
func.func @memory_spaces_get_an_arena_each() {
  %a = memref.alloc() : memref<16xf32>
  %b = memref.alloc() : memref<16xf32, 1>
  memref.copy %a, %b : memref<16xf32> to memref<16xf32, 1>
  memref.dealloc %b : memref<16xf32, 1>
  return
}

// CHECK-LABEL: @arena_is_freed_on_every_exit
// CHECK: %[[ARENA:.+]] = memref.alloc
// CHECK: memref.dealloc %[[ARENA]]
// CHECK-NEXT: return
// CHECK: memref.dealloc %[[ARENA]]
// CHECK-NEXT: return
func.func @arena_is_freed_on_every_exit(%flag: i1) {
  cf.cond_br %flag, ^work, ^skip
^work:
  %a = memref.alloc() : memref<16xf32>
  call @use(%a) : (memref<16xf32>) -> ()
  memref.dealloc %a : memref<16xf32>
  return
^skip:
  return
}

// CHECK-LABEL: @what_may_lie_outside_the_arena_is_still_freed
// CHECK: %[[ARENA:.+]] = memref.alloc
// CHECK: %[[EITHER:.+]] = scf.if
// CHECK-DAG: %[[ADDRESS:.+]] = memref.extract_aligned_pointer_as_index %[[EITHER]]
// CHECK-DAG: %[[START:.+]] = memref.extract_aligned_pointer_as_index %[[ARENA]]
// CHECK: %[[DISTANCE:.+]] = arith.subi %[[ADDRESS]], %[[START]]
// CHECK: %[[OUTSIDE:.+]] = arith.cmpi uge, %[[DISTANCE]], %c64
// CHECK: scf.if %[[OUTSIDE]]
// CHECK-NEXT: memref.dealloc %[[EITHER]]
// CHECK: memref.dealloc %[[ARENA]]
func.func @what_may_lie_outside_the_arena_is_still_freed(%flag: i1) {
  %either = scf.if %flag -> memref<16xf32> {
    %own = memref.alloc() : memref<16xf32>
    scf.yield %own : memref<16xf32>
  } else {
    %made = func.call @make() : () -> memref<16xf32>
    scf.yield %made : memref<16xf32>
  }
  call @use(%either) : (memref<16xf32>) -> ()
  memref.dealloc %either : memref<16xf32>
  return
}

// CHECK-LABEL: @ownership_checks_do_not_extend_a_life
// CHECK: %[[ARENA:.+]] = memref.alloc() {{.*}} : memref<64xi8>
// CHECK-NOT: {{extract_aligned_pointer|scf.if|bufferization.dealloc}}
// CHECK: memref.dealloc %[[ARENA]]
func.func @ownership_checks_do_not_extend_a_life(%flag: i1) {
  %a = memref.alloc() : memref<16xf32>
  %b = memref.alloc() : memref<16xf32>
  call @use(%a) : (memref<16xf32>) -> ()
  call @use(%b) : (memref<16xf32>) -> ()
  %first = memref.extract_aligned_pointer_as_index %a : memref<16xf32> -> index
  %second = memref.extract_aligned_pointer_as_index %b : memref<16xf32> -> index
  %differ = arith.cmpi ne, %first, %second : index
  scf.if %differ {
    memref.dealloc %a : memref<16xf32>
  }
  bufferization.dealloc (%b : memref<16xf32>) if (%flag)
  return
}
