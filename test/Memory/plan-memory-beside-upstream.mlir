// One model with allocations in a loop, in branches and in a callee, through
// the buffer passes of upstream and through ours. Each tensor takes 4096 bytes.

// RUN: mlir-opt %s -one-shot-bufferize='bufferize-function-boundaries allow-return-allocs-from-loops function-boundary-type-conversion=identity-layout-map' -o %t
// RUN: mlir-opt %t -buffer-hoisting -buffer-loop-hoisting -buffer-deallocation-pipeline -optimize-allocation-liveness -o %t.upstream
// RUN: FileCheck %s --input-file=%t.upstream --check-prefix=UPSTREAM --implicit-check-not='memref.alloc() {alignment'
// RUN: mlir-opt %t --load-pass-plugin=%plugin --pass-pipeline='builtin.module(buffer-deallocation-pipeline,snug-plan-memory)' -verify-diagnostics -o %t.snug
// RUN: FileCheck %s --input-file=%t.snug --check-prefix=SNUG --implicit-check-not=memref.alloc --implicit-check-not=memref.dealloc
// RUN: mlir-opt %t --load-pass-plugin=%plugin --pass-pipeline='builtin.module(buffer-deallocation-pipeline,snug-plan-memory{scope=module strict},snug-verify-plan)' -o %t.module
// RUN: FileCheck %s --input-file=%t.module --check-prefix=MODULE --implicit-check-not=memref.alloc
// MODULE: memref.alloc() {alignment = 64 : i64} : memref<12288xi8>

// DEFINE: %{lower} = mlir-opt -convert-linalg-to-loops -expand-strided-metadata -convert-scf-to-cf -convert-vector-to-llvm -convert-to-llvm -reconcile-unrealized-casts
// DEFINE: %{run} = mlir-runner --entry-point-result=void --shared-libs=%llvm_lib/libmlir_c_runner_utils.so
// RUN: %{lower} %t.upstream | %{run} | FileCheck %s --check-prefix=OUTPUT --match-full-lines
// RUN: %{lower} %t.snug | %{run} | FileCheck %s --check-prefix=OUTPUT --match-full-lines
// RUN: %{lower} %t.module | %{run} | FileCheck %s --check-prefix=OUTPUT --match-full-lines

!tensor = tensor<1024xi32>

// UPSTREAM-LABEL: @eighth_power
// UPSTREAM-COUNT-3: memref.alloc() {alignment = 64 : i64} : memref<1024xi32>
// SNUG-LABEL: @eighth_power
// SNUG: memref.alloc() {alignment = 64 : i64} : memref<8192xi8>
// SNUG: memref.dealloc
func.func private @eighth_power(%x: !tensor) -> i32 {
  %e0 = tensor.empty() : !tensor
  %second = linalg.mul ins(%x, %x : !tensor, !tensor) outs(%e0 : !tensor) -> !tensor
  %e1 = tensor.empty() : !tensor
  %fourth = linalg.mul ins(%second, %second : !tensor, !tensor) outs(%e1 : !tensor) -> !tensor
  %e2 = tensor.empty() : !tensor
  %eighth = linalg.mul ins(%fourth, %fourth : !tensor, !tensor) outs(%e2 : !tensor) -> !tensor
  %last = arith.constant 1023 : index
  %element = tensor.extract %eighth[%last] : !tensor
  return %element : i32
}

// UPSTREAM-LABEL: @model
// UPSTREAM-COUNT-6: memref.alloc() {alignment = 64 : i64} : memref<1024xi32>
// SNUG-LABEL: @model
// SNUG: memref.alloc() {alignment = 64 : i64} : memref<12288xi8>
// SNUG: memref.dealloc
func.func private @model(%value: i32, %steps: index, %flag: i1) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %e0 = tensor.empty() : !tensor
  %start = linalg.fill ins(%value : i32) outs(%e0 : !tensor) -> !tensor
  %state = scf.for %i = %zero to %steps step %one iter_args(%old = %start) -> !tensor {
    %e1 = tensor.empty() : !tensor
    %twice = linalg.add ins(%old, %old : !tensor, !tensor) outs(%e1 : !tensor) -> !tensor
    %e2 = tensor.empty() : !tensor
    %new = linalg.sub ins(%twice, %old : !tensor, !tensor) outs(%e2 : !tensor) -> !tensor
    scf.yield %new : !tensor
  }
  %head = scf.if %flag -> !tensor {
    %e3 = tensor.empty() : !tensor
    %sum = linalg.add ins(%state, %state : !tensor, !tensor) outs(%e3 : !tensor) -> !tensor
    scf.yield %sum : !tensor
  } else {
    %e4 = tensor.empty() : !tensor
    %product = linalg.mul ins(%state, %state : !tensor, !tensor) outs(%e4 : !tensor) -> !tensor
    scf.yield %product : !tensor
  }
  %result = call @eighth_power(%head) : (!tensor) -> i32
  vector.print %result : i32
  return
}

// OUTPUT: 1679616
// OUTPUT-NEXT: 43046721
func.func @main() {
  %three = arith.constant 3 : i32
  %steps = arith.constant 5 : index
  %true = arith.constant true
  %false = arith.constant false
  call @model(%three, %steps, %true) : (i32, index, i1) -> ()
  call @model(%three, %steps, %false) : (i32, index, i1) -> ()
  return
}
