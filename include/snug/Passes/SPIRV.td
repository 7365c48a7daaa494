//===- SPIRV.td - Passes of the SPIRV stage ----------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

// Those in which a schedule builds a kernel.
defvar kernelDialects = [
  "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
  "::mlir::func::FuncDialect", "::mlir::gpu::GPUDialect",
  "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
  "::mlir::scf::SCFDialect", "::mlir::spirv::SPIRVDialect",
  "::mlir::ub::UBDialect", "::mlir::vector::VectorDialect"];

def OutlineKernelsPass : Pass<"snug-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Outline the bodies of dispatches, each distinct one once";
  let description = [{
    Needs bufferized dispatches. Leaves a `snug.kernel` for each distinct body,
    schedule and operand layout, named by its dispatches. Layouts are relative
    to the aligned window of each root buffer that the operands span.
    Fails if a window is more than the target can bind, and on a dispatch that
    accumulates but would read an element that another invocation writes.
  }];
  let dependentDialects = ["::snug::SnugDialect"];
}

def ConfigureKernelsPass : Pass<"snug-configure-kernels", "::mlir::ModuleOp"> {
  let summary = "Choose how each kernel divides its work";
  let description = [{
    Needs kernels. Gives each one a `#snug.config`, unless it has one: of those
    that its schedule lists for the target, the one of least estimated time.
    A choice in the [tuning file](tuning.md) comes first, if the kernel can obey
    it; otherwise there is a warning, as for a file of another target or version.
    Fails on a body that does not suit its schedule, and on a damaged file.
  }];
  let dependentDialects = kernelDialects;
  let options = [
    Option<"tuningPath", "tuning", "std::string", "\"\"",
           "A file from snug-compile --tune or snug-tune">];
}

def LowerToSPIRVPass : Pass<"snug-lower-to-spirv", "::mlir::ModuleOp"> {
  let summary = "Generate each kernel by its schedule, as SPIR-V";
  let description = [{
    Replaces each `snug.kernel` by a `spirv.module` of the same name, whose
    attributes `snug.workgroups`, `snug.invocations`, `snug.shared_bytes` and
    `snug.work` say how to launch it. i64 is emulated where the target lacks it.
    It obeys the kernel's `#snug.config`. A kernel without one is configured first.
    Fails on a configuration that the kernel or the target cannot take.
  }];
  let dependentDialects = kernelDialects;
}
