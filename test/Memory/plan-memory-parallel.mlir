// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory{strict},snug-verify-plan)' -verify-diagnostics -o %t
// RUN: FileCheck %s --input-file=%t --implicit-check-not=memref.alloc --implicit-check-not=gpu.alloc --implicit-check-not=gpu.dealloc
// RUN: mlir-opt %t --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory)' -verify-diagnostics | diff - %t

// Each takes 64 bytes.
!buffer = memref<16xf32>

module attributes {gpu.container_module} {
func.func private @use(!buffer {llvm.nocapture})

// The two buffers share each iteration's slice.
// CHECK-LABEL: @slice_for_each_iteration
// CHECK: memref.alloc() {{.*}} : memref<384xi8>
// CHECK: scf.forall
// CHECK: %[[SLICE:.+]] = memref.view %{{.+}} : memref<384xi8> to memref<64xi8>
// CHECK-COUNT-2: memref.view %[[SLICE]][%c0{{.*}}][]
func.func @slice_for_each_iteration() {
  scf.forall (%i, %j) = (0, 4) to (2, 11) step (1, 3) {
    %a = memref.alloc() : !buffer
    func.call @use(%a) : (!buffer) -> ()
    %b = memref.alloc() : !buffer
    func.call @use(%b) : (!buffer) -> ()
  }
  return
}

// CHECK-LABEL: @slices_keep_their_alignment
// CHECK: memref.alloc() {alignment = 64 : i64} : memref<192xi8>
func.func @slices_keep_their_alignment() {
  affine.parallel (%i) = (0) to (3) {
    %a = memref.alloc() {alignment = 64} : memref<5xi8>
  }
  return
}

// CHECK-LABEL: @nested_and_bounded
// CHECK: memref.alloc() {{.*}} : memref<640xi8>
func.func @nested_and_bounded(%n: index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %count = affine.min affine_map<()[n] -> (n, 5)>()[%n]
  scf.forall (%i) in (2) {
    scf.parallel (%j) = (%zero) to (%count) step (%one) {
      %a = memref.alloc() : !buffer
      func.call @use(%a) : (!buffer) -> ()
    }
  }
  return
}

// CHECK-LABEL: @slice_for_each_thread
// CHECK: memref.alloc() {{.*}} : memref<256xi8>
// CHECK: omp.loop_nest
// CHECK: call @omp_get_thread_num
func.func @slice_for_each_thread(%n: index) {
  %four = arith.constant 4 : i32
  omp.parallel num_threads(%four : i32) {
    omp.wsloop {
      omp.loop_nest (%i) : index = (%n) to (%n) step (%n) {
        %a = memref.alloc() : !buffer
        func.call @use(%a) : (!buffer) -> ()
        omp.yield
      }
    }
    omp.terminator
  }
  return
}

// The outer buffer is live with the ten slices.
// CHECK-LABEL: @threads_are_not_known
// CHECK: memref.alloc() {{.*}} : memref<704xi8>
func.func @threads_are_not_known() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %ten = arith.constant 10 : index
  %outer = memref.alloc() : !buffer
  omp.parallel {
    omp.wsloop {
      omp.loop_nest (%i) : index = (%zero) to (%ten) step (%one) {
        %a = memref.alloc() : !buffer
        memref.copy %outer, %a : !buffer to !buffer
        omp.yield
      }
    }
    omp.terminator
  }
  return
}

gpu.module @device {
  gpu.func @kernel(%x: !buffer, %i: index) kernel {
    %y = memref.load %x[%i] : !buffer
    gpu.return
  }
}

// The third buffer takes the place of the first.
// CHECK-LABEL: @device_buffers
// CHECK: %[[ARENA:.+]] = gpu.alloc () : memref<320xi8>
// CHECK-COUNT-3: memref.view %[[ARENA]]
// CHECK: gpu.dealloc %[[ARENA]]
func.func @device_buffers(%x: !buffer, %n: index) {
  %a = gpu.alloc () : !buffer
  %b = gpu.alloc () : !buffer
  %c = gpu.alloc () : !buffer
  gpu.memcpy %a, %x : !buffer, !buffer
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %y = memref.load %a[%tx] : !buffer
    memref.store %y, %b[%tx] : !buffer
    gpu.terminator
  }
  gpu.launch_func @device::@kernel blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%c : !buffer, %n : index)
  gpu.memcpy %x, %b : !buffer, !buffer
  gpu.dealloc %a : !buffer
  gpu.dealloc %c : !buffer
  return
}
}
