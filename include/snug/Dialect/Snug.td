//===- Snug.td - The snug dialect --------------------------*- tablegen -*-===//

#ifndef SNUG_DIALECT_SNUG_TD
#define SNUG_DIALECT_SNUG_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Snug_Dialect : Dialect {
  let name = "snug";
  let cppNamespace = "::snug";
  let summary = "Constants, state, launches and barriers of a planned program";
  let description = [{
    Holds what upstream dialects cannot say about a program whose memory is
    planned ahead of time. The arithmetic itself stays in linalg, but for scans,
    sorts, scatters, Fourier transforms, random numbers and dequantisation.
  }];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
}

include "snug/Dialect/SnugAttributes.td"

class Snug_Op<string mnemonic, list<Trait> traits = []>
    : Op<Snug_Dialect, mnemonic, traits>;

def Snug_Data : AnyTypeOf<[AnyStaticShapeTensor, AnyStaticShapeMemRef]>;

// Each case is a file, lib/Schedules/<Case>Schedule.cpp.
def Snug_Schedule : I32EnumAttr<"Schedule", "how a kernel divides its work", [
    I32EnumAttrCase<"Elementwise", 0, "elementwise">,
    I32EnumAttrCase<"Row", 1, "row">,
    I32EnumAttrCase<"Contraction", 2, "contraction">,
    I32EnumAttrCase<"MatrixVector", 3, "matvec">,
    I32EnumAttrCase<"Attention", 4, "attention">,
    // No schedule of its own: released IR spells `snug.upload` this way.
    I32EnumAttrCase<"Upload", 5, "upload">,
    I32EnumAttrCase<"Scan", 6, "scan">,
    I32EnumAttrCase<"Sort", 7, "sort">,
    I32EnumAttrCase<"Scatter", 8, "scatter">,
    I32EnumAttrCase<"Fft", 9, "fft">,
  ]> {
  let cppNamespace = "::snug";
}

def Snug_ConstantOp : Snug_Op<"constant",
    [Symbol, IsolatedFromAbove, HasParent<"::mlir::ModuleOp">]> {
  let summary = "An immutable tensor that all entry points share";
  let description = [{
    The bytes come from `value`; or from outside the IR, under the name
    `source`; or from a recipe: tensor ops over other constants, which are
    evaluated only as the file is written.

    Rules: (R1) there is exactly one of those three; (R2) it has the constant's
    type; (R3) a resource holds exactly the bytes of that type; (R4) a recipe
    uses nothing that exists only at run time.

    ```mlir
    snug.constant @w : tensor<2x3xf32> = dense_resource<w> : tensor<2x3xf32>
    snug.constant @b : tensor<3xf32> from "layer.bias"
    snug.constant @flat : tensor<6xf32> recipe {
      %w = snug.load @w : tensor<2x3xf32>
      %flat = tensor.collapse_shape %w [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
      snug.yield %flat : tensor<6xf32>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<AnyStaticShapeTensor>:$type,
                       OptionalAttr<ElementsAttr>:$value,
                       OptionalAttr<StrAttr>:$source);
  let regions = (region MaxSizedRegion<1>:$recipe);
  let assemblyFormat = [{
    $sym_name `:` $type (`=` $value^)? (`from` $source^)?
    (`recipe` $recipe^)? attr-dict-with-keyword
  }];
  let builders = [
    OpBuilder<(ins "::llvm::StringRef":$name, "::mlir::RankedTensorType":$type,
                   CArg<"::mlir::ElementsAttr", "{}">:$value), [{
      build($_builder, $_state, name, type, value, ::mlir::StringAttr());
    }]>
  ];
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getTensorType() {
      return ::llvm::cast<::mlir::RankedTensorType>(getType());
    }
    bool hasRecipe() { return !getRecipe().empty(); }
  }];
  let hasRegionVerifier = 1;
}

def Snug_StateOp : Snug_Op<"state", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A mutable tensor that lasts between calls";
  let description = [{
    It has one address for all entry points, outside the arena. It starts as
    `value`, or as zeros.

    Rules: (R1) the value has the state's type; (R2) a resource holds exactly
    the bytes of that type.

    ```mlir
    snug.state @count : tensor<i32> = dense<1> : tensor<i32>
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<AnyStaticShapeTensor>:$type,
                       OptionalAttr<ElementsAttr>:$value);
  let assemblyFormat = "$sym_name `:` $type (`=` $value^)? attr-dict";
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getTensorType() {
      return ::llvm::cast<::mlir::RankedTensorType>(getType());
    }
  }];
  let hasVerifier = 1;
}

def Snug_LoadOp : Snug_Op<"load",
    [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The value of a constant or of a state";
  let description = [{
    Copies nothing: after bufferization the result is the symbol's own memory,
    which for a constant must not be written.

    Rules: (R1) `symbol` names a `snug.state` if the load says `state`, and else
    a `snug.constant`; (R2) that has the result's shape and element type.

    ```mlir
    %w = snug.load @w : tensor<2x3xf32>
    %old = snug.load state @count : tensor<i32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$symbol, UnitAttr:$is_state);
  let results = (outs Snug_Data:$result);
  let assemblyFormat = [{
    (`state` $is_state^)? $symbol attr-dict `:` type($result)
  }];
}

def Snug_StoreOp : Snug_Op<"store",
    [MemoryEffects<[MemWrite]>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Gives a state a new value";
  let description = [{
    After `snug-import`, an entry point loads each state at most once, at its
    start, and stores it at most once, at its end. Bufferization leaves no
    store: dispatches write the state's memory.

    Rules: (R1) `symbol` names a `snug.state` of the value's type.

    ```mlir
    snug.store @count, %new : tensor<i32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$symbol, AnyStaticShapeTensor:$value);
  let assemblyFormat = "$symbol `,` $value attr-dict `:` type($value)";
}

def Snug_DequantizeOp : Snug_Op<"dequantize",
    [Pure, AllShapesMatch<["codes", "result"]>]> {
  let summary = "Real numbers from integer codes, scales and zero points";
  let description = [{
    Each element is `(code - zero) * scale`, computed in f32. A code is the low
    `bits` bits of its byte, and is signed unless the op says `unsigned`. So is an
    integer zero point. A group is a box with the sizes `groups`, and has one scale
    and one zero point; the last group along a dimension may be shorter.

    Readers compute it in their loads, so no wide copy exists. Constant codes and
    zero points of under 8 bits are packed, in the file and on the device.

    Rules: (R1) `bits` is from 1 to 8; (R2) `groups` has a positive size for each
    dimension of `codes`; (R3) `scales` and `zeros` have an element for each group.

    ```mlir
    %w = snug.dequantize bits 4 unsigned groups [1, 32] %codes
        scales(%s : tensor<8x2xf16>) zeros(%z : tensor<8x2xi8>)
        : tensor<8x64xi8> -> tensor<8x64xf32>
    ```
  }];
  let arguments = (ins I64Attr:$bits, UnitAttr:$is_unsigned, DenseI64ArrayAttr:$groups,
                       StaticShapeTensorOf<[I8]>:$codes,
                       StaticShapeTensorOf<[F16, BF16, F32]>:$scales,
                       Optional<StaticShapeTensorOf<[I8, F16, BF16, F32]>>:$zeros);
  let results = (outs StaticShapeTensorOf<[F16, BF16, F32]>:$result);
  let assemblyFormat = [{
    `bits` $bits (`unsigned` $is_unsigned^)? `groups` $groups $codes
    `scales` `(` $scales `:` type($scales) `)`
    (`zeros` `(` $zeros^ `:` type($zeros) `)`)? attr-dict `:` type($codes) `->`
    type($result)
  }];
  let hasVerifier = 1;
}

def Snug_ExposeOp : Snug_Op<"expose",
    [HasParent<"::mlir::func::FuncOp">,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Keeps a value for the caller until the run ends";
  let description = [{
    The op names no last step, so it holds wherever the end turns out to be. A
    run can also stop here.

    ```mlir
    snug.expose "loss", %loss : tensor<f32>
    ```
  }];
  let arguments = (ins StrAttr:$label,
                       AnyTypeOf<[AnyRankedTensor, AnyStaticShapeMemRef]>:$value);
  let assemblyFormat = "$label `,` $value attr-dict `:` type($value)";
}

def Snug_TempOp : Snug_Op<"temp", [RecursiveMemoryEffects]> {
  let summary = "Owns the scratch of an op that is made of several dispatches";
  let description = [{
    Each argument of the body is a scratch tensor with undefined contents, for
    use as a destination. Scopes nest, and scratch shares the arena with
    everything else.

    Rules: (R1) the arguments are static tensors, and the body yields the
    results; (R2) no result lives in this scope's scratch.

    ```mlir
    %sum = snug.temp -> tensor<f32> {
    ^bb0(%scratch: tensor<64xf32>):
      %parts = snug.dispatch row ins(%x : tensor<1048576xf32>)
          outs(%scratch : tensor<64xf32>) -> tensor<64xf32> { ... }
      %total = snug.dispatch row ins(%parts : tensor<64xf32>)
          outs(%empty : tensor<f32>) -> tensor<f32> { ... }
      snug.yield %total : tensor<f32>
    }
    ```
  }];
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict-with-keyword `->` type($results) $body";
  let hasRegionVerifier = 1;
}

// Each body is a small program of its own, which the passes treat as they do a
// function. `snug-bufferize` turns these ops back into scf, on fixed buffers.
class Snug_ControlOp<string mnemonic>
    : Snug_Op<mnemonic, [AttrSizedOperandSegments, IsolatedFromAbove,
                         DestinationStyleOpInterface, RecursiveMemoryEffects]> {
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
  let hasRegionVerifier = 1;
}

def Snug_LoopOp : Snug_ControlOp<"loop"> {
  let summary = "Runs a body on tensors again and again";
  let description = [{
    The body takes `inputs` and the current `outputs`, and yields the next
    `outputs`. It runs `count` times or, without that, for as long as the first
    output is true.

    Rules: (R1) the body's arguments match the operands, and it yields the
    outputs; (R2) there is a result for each output; (R3) without a count, the
    first output is a `tensor<i1>`.

    ```mlir
    %r = snug.loop count 3 outs(%x : tensor<4xf32>) -> tensor<4xf32> {
    ^bb0(%current: tensor<4xf32>):
      %next = math.exp %current : tensor<4xf32>
      snug.yield %next : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Variadic<Snug_Data>:$inputs, Variadic<Snug_Data>:$outputs,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$count);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`count` $count^)? (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)` attr-dict-with-keyword
    `->` type($results) $body
  }];
}

def Snug_BranchOp : Snug_ControlOp<"branch"> {
  let summary = "Runs one of two bodies on tensors";
  let description = [{
    The first input chooses the body. Each takes `inputs` and `outputs`, and
    yields the new `outputs`.

    Rules: (R1) each body's arguments match the operands, and it yields the
    outputs; (R2) there is a result for each output; (R3) the first input is a
    `tensor<i1>`.

    ```mlir
    %r = snug.branch ins(%p : tensor<i1>) outs(%x : tensor<4xf32>)
        -> tensor<4xf32> {
    ^bb0(%chosen: tensor<i1>, %old: tensor<4xf32>):
      %new = math.exp %old : tensor<4xf32>
      snug.yield %new : tensor<4xf32>
    } else {
    ^bb0(%chosen: tensor<i1>, %old: tensor<4xf32>):
      snug.yield %old : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Variadic<Snug_Data>:$inputs, Variadic<Snug_Data>:$outputs);
  let regions = (region SizedRegion<1>:$then_body, SizedRegion<1>:$else_body);
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)`
    `outs` `(` $outputs `:` type($outputs) `)` attr-dict-with-keyword
    `->` type($results) $then_body `else` $else_body
  }];
}

def Snug_DispatchOp : Snug_Op<"dispatch",
    [AttrSizedOperandSegments, IsolatedFromAbove, DestinationStyleOpInterface,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "One launch of a kernel";
  let description = [{
    The body takes `inputs` as tensors and yields a tensor for each of
    `outputs`. It stays on tensors when the operands become memrefs. Once the
    body is outlined, `kernel` names it.

    The old contents of the outputs are never read, unless the op says
    `accumulates`. The body then takes them too, after the inputs, and may read
    each only for the elements that take its place.

    An output may share bytes only with the input at position `overwrites`,
    element for element: the kernel reads each element of that input only in
    the invocation that writes it, and before it does.

    Rules: (R1) there is a body or a kernel, not both; (R2) the body's arguments
    match `inputs`, and then any `outputs` that it accumulates into, and it yields
    `outputs`; (R3) `overwrites` names an input with the element type and the
    element count of the only output, which it does not accumulate into; (R4)
    there is a result for each output that is a tensor.

    ```mlir
    %r = snug.dispatch elementwise ins(%x : tensor<4xf32>)
        outs(%empty : tensor<4xf32>) -> tensor<4xf32> {
    ^bb0(%in: tensor<4xf32>):
      snug.yield %in : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Snug_Schedule:$schedule,
                       Variadic<Snug_Data>:$inputs,
                       Variadic<Snug_Data>:$outputs,
                       OptionalAttr<I32Attr>:$overwrites,
                       OptionalAttr<FlatSymbolRefAttr>:$kernel);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let regions = (region MaxSizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let builders = [
    // Leaves a body with its arguments and no terminator.
    OpBuilder<(ins "Schedule":$schedule, "::mlir::ValueRange":$inputs,
                   "::mlir::ValueRange":$outputs)>
  ];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
    bool accumulates();
    /// The operands that the body takes as its arguments.
    ::mlir::OperandRange getReadOperands();
    /// What the body yields.
    ::mlir::OperandRange getYieldedValues();
    /// The distinct root buffers of the operands, in order of first use.
    ::llvm::SmallVector<::mlir::Value> getBindings();
  }];
  let hasRegionVerifier = 1;
}

def Snug_LimitOp : Snug_Op<"limit", [ParentOneOf<["DispatchOp", "KernelOp"]>]> {
  let summary = "Says which elements of a kernel's result nothing needs";
  let description = [{
    Nothing needs the elements of the body's first result whose index along `dim`
    is `end` or more. A workgroup that has only such elements does nothing.

    Rules: (R1) `dim` is a dimension of that result.

    ```mlir
    snug.limit dim 1 to %length
    ```
  }];
  let arguments = (ins I64Attr:$dim, Index:$end);
  let assemblyFormat = "`dim` $dim `to` $end attr-dict";
  let hasVerifier = 1;
}

def Snug_UploadOp : Snug_Op<"upload",
    [DestinationStyleOpInterface,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "The launcher copies a part of a streamed constant from the file";
  let description = [{
    Copies all of `source`, or else the rows of it that `rows` numbers. A number
    out of range gives the nearest row. `snug.dispatch upload` parses as this op.

    Rules: (R1) `source` and `destination` have one element type; (R2) without
    `rows`, they have equally many elements; (R3) `rows` has an i32 for each row
    of `destination`, and `source` is a whole number of such rows; (R4) there is
    a result if `destination` is a tensor.

    ```mlir
    snug.upload %w into %buffer : memref<8x4xf32> into memref<8x4xf32>
    %r = snug.upload %table rows(%n : tensor<2xi32>) into %empty
        : tensor<8x4xf32> into tensor<2x4xf32> -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins Snug_Data:$source, Optional<Snug_Data>:$rows,
                       Snug_Data:$destination);
  let results = (outs Optional<AnyStaticShapeTensor>:$result);
  let assemblyFormat = [{
    $source (`rows` `(` $rows^ `:` type($rows) `)`)? `into` $destination attr-dict
    `:` type($source) `into` type($destination) (`->` type($result)^)?
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getDestinationMutable();
    }
  }];
  let hasVerifier = 1;
}

def Snug_KernelOp : Snug_Op<"kernel",
    [Symbol, IsolatedFromAbove, HasParent<"::mlir::ModuleOp">]> {
  let summary = "The body of equal dispatches, outlined";
  let description = [{
    For each argument and then each yielded value, `bindings` gives the binding
    that holds it, and `layouts` a memref type with its offset and strides in
    that binding. `snug.config` says how its work is divided.

    Rules: (R1) both lists have an item for each argument and each yielded
    value; (R2) the layouts are static and match them.

    ```mlir
    snug.kernel @copy elementwise bindings [0, 1]
        layouts [memref<4xf32>, memref<4xf32, strided<[2], offset: 1>>] {
    ^bb0(%in: tensor<4xf32>):
      snug.yield %in : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Snug_Schedule:$schedule,
                       DenseI32ArrayAttr:$bindings, TypeArrayAttr:$layouts);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $sym_name $schedule `bindings` $bindings `layouts` $layouts
    attr-dict-with-keyword $body
  }];
  let hasRegionVerifier = 1;
}

def Snug_YieldOp : Snug_Op<"yield",
    [Pure, Terminator, ParentOneOf<["ConstantOp", "DispatchOp", "KernelOp",
                                    "TempOp", "LoopOp", "BranchOp", "ScanOp",
                                    "ScanRunsOp", "ScatterOp", "ApplyUpdatesOp"]>]> {
  let summary = "Ends a recipe or a body with its results";
  let arguments = (ins Variadic<AnyTypeOf<[AnyStaticShapeTensor, AnyInteger,
                                           Index, AnyFloat]>>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Snug_ReceiveOp : Snug_Op<"receive",
    [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "The caller writes an entry point's inputs";
  let description = [{
    A bufferized entry point has no arguments or results, since those lie in
    the arena too. This op is the first step of its run.

    ```mlir
    snug.receive %x, %y : memref<4xf32>, memref<4xi32>
    ```
  }];
  let arguments = (ins Variadic<AnyStaticShapeMemRef>:$inputs);
  let assemblyFormat = "($inputs^ `:` type($inputs)) : (`nothing`)? attr-dict";
}

def Snug_DeliverOp : Snug_Op<"deliver",
    [AttrSizedOperandSegments,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "The caller reads an entry point's results";
  let description = [{
    The last step of a bufferized entry point. `kept` are buffers that must
    still be whole then: the inputs that the caller lent. The others are
    donated.

    ```mlir
    snug.deliver results(%r : memref<4xf32>) kept(%x : memref<4xf32>)
    ```
  }];
  let arguments = (ins Variadic<Snug_Data>:$values,
                       Variadic<AnyStaticShapeMemRef>:$kept);
  let assemblyFormat = [{
    (`results` `(` $values^ `:` type($values) `)`)?
    (`kept` `(` $kept^ `:` type($kept) `)`)? attr-dict
  }];
}

def Snug_BarrierOp : Snug_Op<"barrier"> {
  let summary = "Orders all earlier dispatches before all later ones";
  let description = [{
    Dispatches with no barrier between them may run at the same time.
  }];
  let assemblyFormat = "attr-dict";
}

include "snug/Dialect/SnugAlgorithms.td"
include "snug/Dialect/SnugSpills.td"
include "snug/Dialect/SnugSweeps.td"

#endif // SNUG_DIALECT_SNUG_TD
