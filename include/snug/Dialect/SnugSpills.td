//===- SnugSpills.td - Tensors outside the device ----------*- tablegen -*-===//
// A budget makes these. The launcher copies boxes of a spilled tensor between
// the arena and the host's memory or a file.
//===----------------------------------------------------------------------===//

def Snug_SpilledOp : Snug_Op<"spilled", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "An intermediate tensor that lives outside the device";
  let description = [{
    It is dense, and starts at byte `offset` of the store that all entry points
    share. Spilled tensors may overlap if they are never live together.

    Rules: (R1) it ends before byte 2^63.

    ```mlir
    snug.spilled @wide : tensor<8x1024x1024xf32> at 0
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<AnyStaticShapeTensor>:$type,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$offset);
  let assemblyFormat = "$sym_name `:` $type `at` $offset attr-dict";
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getTensorType() {
      return ::llvm::cast<::mlir::RankedTensorType>(getType());
    }
  }];
  let hasVerifier = 1;
}

class Snug_SpillCopyOp<string mnemonic> : Snug_Op<mnemonic,
    [DestinationStyleOpInterface,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  dag box = (ins FlatSymbolRefAttr:$symbol, DenseI64ArrayAttr:$offsets,
                 OptionalAttr<DenseI64ArrayAttr>:$steps, Snug_Data:$part);
}

def Snug_SpillOp : Snug_SpillCopyOp<"spill"> {
  let summary = "The launcher copies a box of a spilled tensor from the arena";
  let description = [{
    The box has the shape of `part`, and starts at `offsets`. In each trip of the
    loop that the op stands in, it moves on by `steps`.

    Rules: (R1) `symbol` names a `snug.spilled` with the rank and the element type
    of `part`; (R2) with `steps`, the op is directly in a loop with a count; (R3)
    the box has elements, and lies inside the tensor in every trip.

    ```mlir
    snug.spill %rows into @wide [0, 16, 0] step [0, 16, 0] : tensor<8x16x1024xf32>
    ```
  }];
  let arguments = box;
  let assemblyFormat = [{
    $part `into` $symbol $offsets (`step` $steps^)? attr-dict `:` type($part)
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return {getOperation(), /*start=*/1, /*length=*/0};
    }
  }];
}

def Snug_FetchOp : Snug_SpillCopyOp<"fetch"> {
  let summary = "The launcher copies a box of a spilled tensor to the arena";
  let description = [{
    The reverse of `snug.spill`, with its rules. There is a result if `part` is a
    tensor.

    ```mlir
    %rows = snug.fetch @wide [0, 15, 0] into %empty
        : tensor<8x18x1024xf32> -> tensor<8x18x1024xf32>
    ```
  }];
  let arguments = box;
  let results = (outs Optional<AnyStaticShapeTensor>:$result);
  let assemblyFormat = [{
    $symbol $offsets (`step` $steps^)? `into` $part attr-dict `:` type($part)
    (`->` type($result)^)?
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getPartMutable(); }
  }];
}
