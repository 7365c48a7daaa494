// RUN: snug-opt %s -snug-bufferize -snug-plan-memory -snug-insert-barriers -snug-verify-plan | FileCheck %s

!t = tensor<256xf32>
!one = tensor<f32>

snug.kernel @any elementwise bindings [0] layouts [memref<f32>] {
  %e = tensor.empty() : !one
  snug.yield %e : !one
}

// Five temporaries of 1024 bytes, of which three are live at once, and two
// buffers of 256 for the input and for what each inner scope gives.
// CHECK-LABEL: @nested_scopes_need_three_slots
// CHECK: memref.alloc() {{.+}} memref<3584xi8>
func.func @nested_scopes_need_three_slots(%x: !one) -> !one {
  %r = snug.temp -> !one {
  ^bb0(%a: !t):
    %outer = snug.dispatch elementwise @any ins(%x : !one) outs(%a : !t) -> !t
    %first = snug.temp -> !one {
    ^bb0(%b: !t, %c: !t):
      %p = snug.dispatch elementwise @any ins(%outer : !t) outs(%b : !t) -> !t
      %q = snug.dispatch elementwise @any ins(%p : !t) outs(%c : !t) -> !t
      %empty = tensor.empty() : !one
      %s = snug.dispatch elementwise @any ins(%p, %q : !t, !t) outs(%empty : !one) -> !one
      snug.yield %s : !one
    }
    %second = snug.temp -> !one {
    ^bb0(%d: !t, %e: !t):
      %p = snug.dispatch elementwise @any ins(%first : !one) outs(%d : !t) -> !t
      %q = snug.dispatch elementwise @any ins(%p : !t) outs(%e : !t) -> !t
      %empty = tensor.empty() : !one
      %s = snug.dispatch elementwise @any ins(%outer, %p, %q : !t, !t, !t) outs(%empty : !one) -> !one
      snug.yield %s : !one
    }
    snug.yield %second : !one
  }
  return %r : !one
}
