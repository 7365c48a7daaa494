// RUN: rm -rf %t && mkdir %t
// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory{scope=module report=%t/plan.json,%t/plan.html})' -o /dev/null
// RUN: FileCheck %s --input-file=%t/plan.json
// RUN: FileCheck %s --input-file=%t/plan.html --check-prefixes=CHECK,PAGE --implicit-check-not='<b>'
// RUN: not snug-opt %s -snug-plan-memory=report=%t/plan.txt 2>&1 | FileCheck %s --check-prefix=NAME
// RUN: not snug-opt %s -snug-plan-memory=report=%t/first.json,%t/missing/plan.json 2>&1 | FileCheck %s --check-prefix=FOLDER
// RUN: not ls %t/first.json
// NAME: error: the name of report {{.*}}plan.txt must end in .json or .html
// FOLDER: error: {{.*}}missing

// CHECK: "arena_bytes": 96
// CHECK: "name": "main"
// CHECK-NEXT: "arena_bytes": 96
// CHECK-NEXT: "lower_bound_bytes": 96
// CHECK: "size": 64
// CHECK: "size": 32
// CHECK: "name": "callee"
// PAGE: "name": "\u003cb>_0"
func.func private @callee(%x: memref<16xf32>) {
  %a = memref.alloc() : memref<8xf32> loc("<b>")
  return
}

func.func @main(%x: memref<16xf32>) {
  %a = memref.alloc() : memref<16xf32>
  memref.copy %x, %a : memref<16xf32> to memref<16xf32>
  call @callee(%a) : (memref<16xf32>) -> ()
  return
}
