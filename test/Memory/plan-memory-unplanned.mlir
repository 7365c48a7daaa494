// RUN: mlir-opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(snug-plan-memory)' -allow-unregistered-dialect -verify-diagnostics -o %t
// RUN: mlir-opt %s -allow-unregistered-dialect | diff - %t

!buffer = memref<16xf32>

func.func @dynamic_size(%length: index) {
  // expected-remark @below {{buffer is not planned: it has a dynamic size with no bound}}
  %a = memref.alloc(%length) : memref<?xf32>
  memref.dealloc %a : memref<?xf32>
  return
}

func.func @useless_bounds(%length: index, %narrow: i32) {
  %wide = arith.index_cast %narrow : i32 to index
  // expected-remark @below {{it has a dynamic size with no bound}}
  %a = memref.alloc(%wide) : memref<?xf32>
  %most = affine.min affine_map<()[n] -> (n, 268435457)>()[%length]
  // expected-remark @below {{whose bound is as much as 268435457 bytes}}
  %b = memref.alloc(%most) : memref<?xi8>
  // expected-remark @below {{whose bound is 2^63 bytes or more}}
  %c = memref.alloc(%most, %most, %most) : memref<?x?x?xi8>
  return
}

func.func @unknown_extent(%offset: index) {
  // expected-remark @below {{the size of its elements is not known}}
  %a = memref.alloc() : memref<4xvector<[4]xf32>>
  // expected-remark @below {{its layout is not one of static, non-negative strides}}
  %b = memref.alloc() : memref<16xf32, affine_map<(i) -> (i floordiv 4, i mod 4)>>
  // expected-remark @below {{its layout is not one of static, non-negative strides}}
  %c = memref.alloc()[%offset] : memref<16xf32, strided<[1], offset: ?>>
  return
}

func.func @parallel_loops(%from: index, %to: index, %step: index) {
  scf.parallel (%i) = (%from) to (%to) step (%step) {
    // expected-remark @below {{it is allocated in a parallel loop}}
    %a = memref.alloc() : !buffer
  }
  affine.parallel (%i) = (0) to (symbol(%to)) {
    // expected-remark @below {{it is allocated in a parallel loop of unknown size}}
    %a = memref.alloc() : !buffer
  }
  scf.forall (%i) in (4) {
    // expected-remark @below {{it is allocated in device code}}
    %a = memref.alloc() : !buffer
  } {mapping = [#gpu.block<x>]}
  scf.forall (%i) in (4194305) {
    // expected-remark @below {{slices for 4194305 parallel iterations would take 268435520 bytes}}
    %a = memref.alloc() : !buffer
  }
  omp.parallel {
    // expected-remark @below {{it is allocated in 'omp.parallel'}}
    %a = memref.alloc() : !buffer
    omp.terminator
  }
  return
}

func.func @on_a_device(%n: index) {
  %start = gpu.wait async
  // expected-remark @below {{it is allocated asynchronously}}
  %a, %token = gpu.alloc async [%start] () : !buffer
  // expected-remark @below {{an asynchronous op uses it}}
  %b = gpu.alloc () : !buffer
  // expected-note @below {{through this 'gpu.memcpy'}}
  %copied = gpu.memcpy async [%token] %b, %a : !buffer, !buffer
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    // expected-remark @below {{it is allocated in device code}}
    %c = memref.alloc() : memref<16xf32, #gpu.address_space<workgroup>>
    gpu.terminator
  }
  return
}

!shared = memref<16xf32, #gpu.address_space<workgroup>>
gpu.module @device {
  // expected-remark @below {{workgroup memory is not planned}}
  gpu.func @kernel() workgroup(%first: !shared, %second: !shared) kernel {
    // expected-remark @below {{it is not in a 'func.func' of the host}}
    %a = memref.alloc() : memref<16xf32, #gpu.address_space<workgroup>>
    gpu.return
  }
}

func.func @view_is_returned() -> memref<?xf32> {
  // expected-remark @below {{it escapes, since it is returned}}
  %a = memref.alloc() : !buffer
  %cast = memref.cast %a : !buffer to memref<?xf32>
  // expected-note @below {{through this 'func.return'}}
  return %cast : memref<?xf32>
}

func.func private @keep(%buffer: !buffer, %place: memref<!buffer>) {
  memref.store %buffer, %place[] : memref<!buffer>
  return
}

func.func private @free(%buffer: !buffer) {
  memref.dealloc %buffer : !buffer
  return
}

func.func private @external(!buffer)

func.func @kept_or_freed_elsewhere(%place: memref<!buffer>) {
  // expected-remark @below {{it is stored in memory}}
  %a = memref.alloc() : !buffer
  // expected-note @below {{through this}}
  memref.store %a, %place[] : memref<!buffer>

  // expected-remark @below {{a callee may keep it}}
  %b = memref.alloc() : !buffer
  // expected-note @below {{through this}}
  call @keep(%b, %place) : (!buffer, memref<!buffer>) -> ()

  // expected-remark @below {{a callee may free it}}
  %c = memref.alloc() : !buffer
  // expected-note @below {{through this}}
  call @free(%c) : (!buffer) -> ()

  // expected-remark @below {{a function without a body may keep it}}
  %d = memref.alloc() : !buffer
  // expected-note @below {{through this}}
  call @external(%d) : (!buffer) -> ()
  return
}

func.func @address_is_observed(%outside: !buffer) -> i1 {
  // expected-remark @below {{its address is taken}}
  %a = memref.alloc() : !buffer
  // expected-note @below {{through this}}
  %first = memref.extract_aligned_pointer_as_index %a : !buffer -> index
  %second = memref.extract_aligned_pointer_as_index %outside : !buffer -> index
  %same = arith.cmpi eq, %first, %second : index
  return %same : i1
}

func.func @ops_that_are_not_understood(%fast: memref<16xf32, 1>, %tag: memref<1xi32>, %i: index) {
  // expected-remark @below {{an op that may keep or free it uses it}}
  %a = memref.alloc() : !buffer
  // expected-note @below {{through this 'other.op'}}
  "other.op"(%a) : (!buffer) -> ()

  // expected-remark @below {{an op that may keep or free it uses it}}
  %b = memref.alloc() : !buffer
  // expected-note @below {{through this}}
  %grown = memref.realloc %b : !buffer to memref<32xf32>

  // expected-remark @below {{an op that may keep or free it uses it}}
  %c = memref.alloc() : !buffer
  // expected-note @below {{through this}}
  %tensor = bufferization.to_tensor %c : !buffer to tensor<16xf32>

  // expected-remark @below {{an op that may keep or free it uses it}}
  %d = memref.alloc() : !buffer
  // expected-note @below {{through this}}
  memref.dma_start %d[%i], %fast[%i], %i, %tag[%i] : !buffer, memref<16xf32, 1>, memref<1xi32>
  return
}

func.func @used_asynchronously(%outside: !buffer) {
  // expected-remark @below {{a region that may run at any time uses it}}
  %a = memref.alloc() : !buffer
  %token = async.execute {
    // expected-note @below {{through this}}
    memref.copy %outside, %a : !buffer to !buffer
    async.yield
  }
  async.await %token : !async.token
  return
}

func.func @freed_in_another_memory_space() {
  // expected-remark @below {{it is freed in another memory space}}
  %a = memref.alloc() : !buffer
  %cast = memref.memory_space_cast %a : !buffer to memref<16xf32, 1>
  // expected-note @below {{through this}}
  memref.dealloc %cast : memref<16xf32, 1>
  return
}
