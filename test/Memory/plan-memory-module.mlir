// DEFINE: %{options} =
// DEFINE: %{plan} = mlir-opt --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory{%{options}},snug-verify-plan)' -verify-diagnostics
// DEFINE: %{check} = FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.dealloc --implicit-check-not=snug

// REDEFINE: %{options} = scope=module strict
// RUN: %{plan} %s -o %t
// RUN: %{check} --input-file=%t --check-prefixes=CHECK,HEAP,MOVED
// RUN: %{plan} %t | diff - %t
// REDEFINE: %{options} = scope=module storage=global strict
// RUN: %{plan} %s -o %t
// RUN: %{check} --input-file=%t --check-prefixes=CHECK,GLOBAL,MOVED
// RUN: %{plan} %t | diff - %t
// REDEFINE: %{options} = scope=module storage=argument strict
// RUN: %{plan} %s | %{check} --check-prefixes=CHECK,ARGUMENT

// Each takes 64 bytes.
!buffer = memref<16xf32>

// GLOBAL: memref.global "private" @arena : memref<192xi8> = uninitialized {alignment = 32 : i64}

// Its scratch and its result are an argument each.
// CHECK: func.func private @layer(%{{.+}}: memref<16xf32>, %[[SCRATCH:.+]]: memref<64xi8> {llvm.align = 32 : i64}, %[[RESULT:.+]]: memref<64xi8> {llvm.align = 4 : i64})
// CHECK: memref.view %[[SCRATCH]]
// CHECK: %[[Y:.+]] = memref.view %[[RESULT]]
// CHECK: return %[[Y]]
func.func private @layer(%x: !buffer) -> !buffer {
  %t = memref.alloc() {alignment = 32} : !buffer
  memref.copy %x, %t : !buffer to !buffer
  %y = memref.alloc() : !buffer
  memref.copy %t, %y : !buffer to !buffer
  memref.dealloc %t : !buffer
  return %y : !buffer
}

// A public function keeps its signature, unless the storage is an argument.
// MOVED: func.func private @helper_body(%{{.+}}: memref<16xf32>, %{{.+}}: memref<128xi8> {llvm.align = 32 : i64})
// MOVED: func.func @helper(%{{[^:]+}}: memref<16xf32>) {
// HEAP: memref.alloc() {alignment = 32 : i64} : memref<128xi8>
// GLOBAL: memref.get_global @arena : memref<192xi8>
// MOVED: call @helper_body
// HEAP: memref.dealloc
// ARGUMENT: func.func @helper(%{{.+}}: memref<16xf32>, %{{.+}}: memref<128xi8> {llvm.align = 32 : i64})
func.func @helper(%x: !buffer) {
  %y = call @layer(%x) : (!buffer) -> !buffer
  memref.copy %y, %x : !buffer to !buffer
  memref.dealloc %y : !buffer
  return
}

// Three calls take no more than the input, the scratch and the result of one.
// CHECK: func.func @main(
// ARGUMENT-SAME: memref<192xi8> {llvm.align = 32 : i64})
// HEAP: memref.alloc() {alignment = 32 : i64} : memref<192xi8>
// GLOBAL: memref.get_global @arena : memref<192xi8>
// MOVED: call @helper_body
// HEAP: memref.dealloc
func.func @main(%x: !buffer) {
  %a = call @layer(%x) : (!buffer) -> !buffer
  %b = call @layer(%a) : (!buffer) -> !buffer
  %c = call @layer(%b) : (!buffer) -> !buffer
  call @helper(%c) : (!buffer) -> ()
  memref.dealloc %a : !buffer
  memref.dealloc %b : !buffer
  memref.dealloc %c : !buffer
  return
}
