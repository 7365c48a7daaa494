// RUN: split-file %s %t
// RUN: mlir-opt %t/program.mlir --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory{scope=module storage=global strict},snug-lower-to-emitc)' | mlir-translate --mlir-to-cpp -o %t/program.c
// RUN: FileCheck %s --input-file=%t/program.c --check-prefix=CODE --implicit-check-not=alloc --implicit-check-not='*/'
// RUN: %cc -std=c11 -O2 -fstrict-aliasing -Werror %t/main.c -lm -o %t/main
// RUN: %t/main | FileCheck %s --match-full-lines
// RUN: mlir-opt %t/program.mlir --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-lower-to-emitc)' | mlir-translate --mlir-to-cpp -o %t/program.c
// RUN: %cc -std=c11 -O2 -Werror %t/main.c -lm -o %t/main
// RUN: %t/main | FileCheck %s --match-full-lines
// RUN: snug-opt %t/names.mlir -snug-lower-to-emitc | mlir-translate --mlir-to-cpp -o %t/names.c
// RUN: %cc -std=c11 -Werror -c %t/names.c -o %t/names.o
// RUN: snug-opt %t/refused.mlir -snug-lower-to-emitc -split-input-file -verify-diagnostics

// CODE: typedef float SNUG_MAY_ALIAS snug_any_f32;
// CODE: alignas(8)
// CODE-NEXT: static int8_t snug_arena[

//--- program.mlir
memref.global "private" constant @"table */ 1" : memref<2x3xf32> = dense<[[1.0, 4.0, 9.0], [16.0, 25.0, 0xFF800000]]>
memref.global "private" constant @order : memref<2xindex> = dense<[1, 0]>
memref.global "private" constant @blob : memref<2xi32> = dense_resource<blob>

// The floats and the integers take the same bytes, one after the other.
func.func @two_types(%i: index, %j: index) -> f32 {
  %floats = memref.alloc() : memref<4xf32>
  %half = arith.constant 0.5 : f32
  linalg.fill ins(%half : f32) outs(%floats : memref<4xf32>)
  %x = memref.load %floats[%i] : memref<4xf32>
  %integers = memref.alloc() : memref<4xi32>
  %blob = memref.get_global @blob : memref<2xi32>
  %seven = memref.load %blob[%j] : memref<2xi32>
  linalg.fill ins(%seven : i32) outs(%integers : memref<4xi32>)
  %n = memref.load %integers[%j] : memref<4xi32>
  %y = arith.sitofp %n : i32 to f32
  %sum = arith.addf %x, %y : f32
  memref.dealloc %floats : memref<4xf32>
  return %sum : f32
}

!column = memref<?xf32, strided<[?], offset: ?>>
func.func private @"int"(%column: !column) -> (f32, index) {
  %zero = arith.constant 0 : index
  %length = memref.dim %column, %zero : !column
  %order = memref.get_global @order : memref<2xindex>
  %place = memref.load %order[%zero] : memref<2xindex>
  %x = memref.load %column[%place] : !column
  %root = math.sqrt %x : f32
  return %root, %length : f32, index
}

func.func @views(%j: index, %out: memref<2x2xf32>) -> index {
  %table = memref.get_global @"table */ 1" : memref<2x3xf32>
  %part = memref.subview %table[0, %j] [2, 1] [1, 1] : memref<2x3xf32> to memref<2xf32, strided<[3], offset: ?>>
  %column = memref.cast %part : memref<2xf32, strided<[3], offset: ?>> to !column
  %root, %length = call @"int"(%column) : (!column) -> (f32, index)
  %corner = memref.subview %table[0, 1] [2, 2] [1, 1] : memref<2x3xf32> to memref<2x2xf32, strided<[3, 1], offset: 1>>
  %turned = memref.transpose %corner (i, j) -> (j, i) : memref<2x2xf32, strided<[3, 1], offset: 1>> to memref<2x2xf32, strided<[1, 3], offset: 1>>
  memref.copy %turned, %out : memref<2x2xf32, strided<[1, 3], offset: 1>> to memref<2x2xf32>
  %cell = memref.alloca() : memref<f32>
  memref.store %root, %cell[] : memref<f32>
  %again = memref.load %cell[] : memref<f32>
  affine.store %again, %out[0, 0] : memref<2x2xf32>
  return %length : index
}

func.func @negative_indices(%from: index) -> index {
  %zero = arith.constant 0 : index
  %sum = affine.for %i = %from to 1 iter_args(%so_far = %zero) -> index {
    %term = affine.apply affine_map<(i) -> (i mod 3 + (i floordiv 2) * 10)>(%i)
    %next = arith.addi %so_far, %term : index
    affine.yield %next : index
  }
  return %sum : index
}

func.func @signs_and_bits(%flag: i1, %x: f32) -> i32 {
  %ones = scf.execute_region -> i32 {
    %wide = arith.extsi %flag : i1 to i32
    scf.yield %wide : i32
  }
  %one = math.absi %ones : i32
  %sign = arith.sitofp %flag : i1 to f32
  %product = arith.mulf %sign, %x : f32
  %bits = arith.bitcast %product : f32 to i32
  %sum = arith.addi %bits, %one : i32
  return %sum : i32
}

{-# dialect_resources: {builtin: {blob: "0x040000000600000007000000"}} #-}

//--- main.c
#include "program.c"
#include <stdio.h>

int main(void) {
  // CHECK: 7.5
  printf("%g\n", two_types(0, 1));
  float out[4];
  // CHECK-NEXT: 2: 5 25 9 -inf
  int length = (int)views(1, out);
  printf("%d: %g %g %g %g\n", length, out[0], out[1], out[2], out[3]);
  // CHECK-NEXT: -37
  printf("%d\n", (int)negative_indices(-3));
  // CHECK-NEXT: c0000001
  printf("%x\n", (unsigned)signs_and_bits(true, 2.0f));
}

//--- names.mlir
memref.global "private" @any_f32 : memref<f32> = dense<1.0>
func.func @global_named_like_a_typedef() -> f32 {
  %global = memref.get_global @any_f32 : memref<f32>
  %x = memref.load %global[] : memref<f32>
  return %x : f32
}

//--- refused.mlir
// expected-error @below {{cannot lower to C: it has no type like 'vector<4xf32>'}}
func.func @vectors(%x: vector<4xf32>) {
  return
}

// -----
// expected-error @below {{"a(); b" is linked by name, and is no identifier}}
func.func @"a(); b"() {
  return
}

// -----
func.func @blocks() {
  // expected-error @below {{write control flow with scf}}
  cf.br ^next
^next:
  return
}

// -----
func.func @atomics(%x: memref<f32>, %y: f32) {
  // expected-error @below {{failed to legalize operation 'memref.atomic_rmw'}}
  %z = memref.atomic_rmw addf %y, %x[] : (f32, memref<f32>) -> f32
  return
}
