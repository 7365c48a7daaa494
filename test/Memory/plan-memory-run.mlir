// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory{explain})' -o %t 2>&1 | FileCheck %s --check-prefix=EXPLAIN
// RUN: FileCheck %s --input-file=%t --implicit-check-not=memref.alloc --implicit-check-not=memref.dealloc
// RUN: mlir-opt %t -convert-linalg-to-loops -convert-scf-to-cf -convert-vector-to-llvm -convert-to-llvm -reconcile-unrealized-casts \
// RUN:   | mlir-runner --entry-point-result=void --shared-libs=%llvm_lib/libmlir_c_runner_utils.so \
// RUN:   | FileCheck %s --check-prefix=OUTPUT --match-full-lines

// Buffers of different types and disjoint lives take the same bytes.
// EXPLAIN: remark: arena of 4096 bytes (optimal); lower bound 4096; without reuse 8268
// CHECK: %[[ARENA:.+]] = memref.alloc() {{.*}} : memref<4096xi8>
// CHECK: memref.view %[[ARENA]][%c0{{.*}}][] : memref<4096xi8> to memref<1024xf32>
// CHECK: memref.view %[[ARENA]][%c0{{.*}}][] : memref<4096xi8> to memref<512xf64>
// CHECK: memref.dealloc %[[ARENA]]
// OUTPUT: 1.5
// OUTPUT-NEXT: 2.25
// OUTPUT-NEXT: 7
func.func @main() {
  %c1 = arith.constant 1 : index
  %c511 = arith.constant 511 : index
  %c1023 = arith.constant 1023 : index

  %singles = memref.alloc() : memref<1024xf32>
  %single = arith.constant 1.5 : f32
  linalg.fill ins(%single : f32) outs(%singles : memref<1024xf32>)
  %x = memref.load %singles[%c1023] : memref<1024xf32>
  vector.print %x : f32
  memref.dealloc %singles : memref<1024xf32>

  %doubles = memref.alloc() : memref<512xf64>
  %double = arith.constant 2.25 : f64
  linalg.fill ins(%double : f64) outs(%doubles : memref<512xf64>)
  %y = memref.load %doubles[%c511] : memref<512xf64>
  vector.print %y : f64
  memref.dealloc %doubles : memref<512xf64>

  %strided = memref.alloc() : memref<2x3xi32, strided<[8, 3], offset: 4>>
  %seven = arith.constant 7 : i32
  linalg.fill ins(%seven : i32) outs(%strided : memref<2x3xi32, strided<[8, 3], offset: 4>>)
  %z = memref.load %strided[%c1, %c1] : memref<2x3xi32, strided<[8, 3], offset: 4>>
  vector.print %z : i32
  return
}
