// Inputs/tuning.json has its keys written out, since they must be the same in any process.
// RUN: sed 's/VERSION/%version/' %S/Inputs/tuning.json > %t.tuning.json
// RUN: snug-opt %s -snug-configure-kernels=tuning=%t.tuning.json 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REFUSED < %t
// RUN: snug-opt %s -snug-configure-kernels=tuning=%t.tuning.json -mlir-print-debuginfo | FileCheck %s
// RUN: sed 's/"gpu"/"mine"/' %t.tuning.json > %t.other.json
// RUN: snug-opt %s -snug-configure-kernels=tuning=%t.other.json 2>&1 | FileCheck %s --check-prefix=OTHER
// RUN: head -n 5 %t.tuning.json > %t.cut.json
// RUN: not snug-opt %s -snug-configure-kernels=tuning=%t.cut.json 2>&1 | FileCheck %s --check-prefix=CUT

// OTHER: warning: the tuning in {{.*}}other.json is ignored: it is for the target 'mine', not 'gpu'
// OTHER-NOT: invocations = 24
// CUT: error: {{.*}}cut.json is damaged, or is no tuning file: not valid JSON

// CHECK-LABEL: @saved
// CHECK-SAME: #snug.config<invocations = 24, width = 2>
snug.kernel @saved elementwise bindings [0, 1] layouts [memref<1024xf32>, memref<1024xf32>] {
^bb0(%in: tensor<1024xf32>):
  snug.yield %in : tensor<1024xf32>
}

// CHECK-LABEL: @same_by_another_name
// CHECK-SAME: #snug.config<invocations = 24, width = 2>
snug.kernel @same_by_another_name elementwise bindings [0, 1] layouts [memref<1024xf32>, memref<1024xf32>] {
^bb0(%other: tensor<1024xf32>):
  snug.yield %other : tensor<1024xf32>
}

// CHECK-LABEL: @edited
// CHECK-SAME: #snug.config<invocations = 32, width = 1>
snug.kernel @edited elementwise bindings [0, 1] layouts [memref<1024xf32>, memref<1024xf32>]
    attributes {snug.config = #snug.config<width = 1, invocations = 32>} {
^bb0(%in: tensor<1024xf32>):
  snug.yield %in : tensor<1024xf32>
}

// CHECK-LABEL: @another_layout
// CHECK-NOT: invocations = 24
snug.kernel @another_layout elementwise bindings [0, 1] layouts [memref<1024xf32, strided<[2]>>, memref<1024xf32>] {
^bb0(%in: tensor<1024xf32>):
  snug.yield %in : tensor<1024xf32>
}

// CHECK-LABEL: @cannot_obey
// CHECK-NOT: invocations = 24
// REFUSED: warning: the choice {{[0-9a-f]+}} in {{.*}}tuning.json is ignored: cannot obey the configuration of @cannot_obey: 'width' must be
snug.kernel @cannot_obey elementwise bindings [0, 1] layouts [memref<1023xf32>, memref<1023xf32>] {
^bb0(%in: tensor<1023xf32>):
  snug.yield %in : tensor<1023xf32>
}
