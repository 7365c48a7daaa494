//===- Snug.td - The snug dialect --------------------------*- tablegen -*-===//

#ifndef SNUG_DIALECT_SNUG_TD
#define SNUG_DIALECT_SNUG_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Snug_Dialect : Dialect {
  let name = "snug";
  let cppNamespace = "::snug";
  let summary = "Constants, launches and barriers of a planned program";
  let description = [{
    Holds what upstream dialects cannot say about a program whose memory is
    planned ahead of time. The arithmetic itself stays in linalg.
  }];
  let hasOperationAttrVerify = 1;
}

class Snug_Op<string mnemonic, list<Trait> traits = []>
    : Op<Snug_Dialect, mnemonic, traits>;

def Snug_Data : AnyTypeOf<[AnyStaticShapeTensor, AnyStaticShapeMemRef]>;

def Snug_Schedule : I32EnumAttr<"Schedule", "how a kernel divides its work", [
    I32EnumAttrCase<"Elementwise", 0, "elementwise">,
    I32EnumAttrCase<"Row", 1, "row">,
    I32EnumAttrCase<"Contraction", 2, "contraction">]> {
  let cppNamespace = "::snug";
}

def Snug_ConstantOp : Snug_Op<"constant",
    [Symbol, IsolatedFromAbove, HasParent<"::mlir::ModuleOp">]> {
  let summary = "An immutable tensor that all entry points share";
  let description = [{
    The bytes come from `value`, or from a recipe: tensor ops over other
    constants, which are evaluated only as the file is written.

    Rules: (R1) there is a value or a recipe, not both; (R2) it has the
    constant's type; (R3) a resource holds exactly the bytes of that type.

    ```mlir
    snug.constant @w : tensor<2x3xf32> = dense_resource<w> : tensor<2x3xf32>
    snug.constant @flat : tensor<6xf32> recipe {
      %w = snug.load @w : tensor<2x3xf32>
      %flat = tensor.collapse_shape %w [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
      snug.yield %flat : tensor<6xf32>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<AnyStaticShapeTensor>:$type,
                       OptionalAttr<ElementsAttr>:$value);
  let regions = (region MaxSizedRegion<1>:$recipe);
  let assemblyFormat = [{
    $sym_name `:` $type (`=` $value^)? (`recipe` $recipe^)? attr-dict
  }];
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getTensorType() {
      return ::llvm::cast<::mlir::RankedTensorType>(getType());
    }
    bool hasRecipe() { return !getRecipe().empty(); }
  }];
  let hasRegionVerifier = 1;
}

def Snug_LoadOp : Snug_Op<"load",
    [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The value of a constant";
  let description = [{
    Copies nothing: after bufferization the result is the constant's own
    memory, which must not be written.

    Rules: (R1) `symbol` names a `snug.constant` of the result's shape and
    element type.

    ```mlir
    %w = snug.load @w : tensor<2x3xf32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$symbol);
  let results = (outs Snug_Data:$result);
  let assemblyFormat = "$symbol attr-dict `:` type($result)";
}

def Snug_DispatchOp : Snug_Op<"dispatch",
    [AttrSizedOperandSegments, IsolatedFromAbove, DestinationStyleOpInterface,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "One launch of a kernel";
  let description = [{
    The body takes `inputs` as tensors and yields a tensor for each of
    `outputs`, whose old contents are never read. It stays on tensors when the
    operands become memrefs. Once the body is outlined, `kernel` names it.

    An output may share bytes only with the input at position `overwrites`,
    element for element: the kernel reads each element of that input only in
    the invocation that writes it, and before it does.

    Rules: (R1) there is a body or a kernel, not both; (R2) the body's arguments
    match `inputs` and it yields `outputs`; (R3) `overwrites` names an input
    with the element type and the element count of the only output; (R4) there
    is a result for each output that is a tensor.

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
  let assemblyFormat = [{
    $schedule ($kernel^)? (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)` (`overwrites` $overwrites^)?
    attr-dict-with-keyword (`->` type($results)^)? ($body^)?
  }];
  let builders = [
    // Leaves a body with its arguments and no terminator.
    OpBuilder<(ins "Schedule":$schedule, "::mlir::ValueRange":$inputs,
                   "::mlir::ValueRange":$outputs)>
  ];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
    /// What the body yields.
    ::mlir::OperandRange getYieldedValues();
    /// The distinct root buffers of the operands, in order of first use. Each
    /// takes one binding, which covers it whole.
    ::llvm::SmallVector<::mlir::Value> getBindings();
  }];
  let hasRegionVerifier = 1;
}

def Snug_KernelOp : Snug_Op<"kernel",
    [Symbol, IsolatedFromAbove, HasParent<"::mlir::ModuleOp">]> {
  let summary = "The body of equal dispatches, outlined";
  let description = [{
    For each input and then each output of those dispatches, `bindings` gives
    the binding that holds it, and `layouts` a memref type with its offset and
    strides in that binding.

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
    [Pure, Terminator, ParentOneOf<["ConstantOp", "DispatchOp", "KernelOp"]>]> {
  let summary = "Ends a recipe or a body with its results";
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$values);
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
    still be whole then, such as the inputs that the caller lent.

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

#endif // SNUG_DIALECT_SNUG_TD
