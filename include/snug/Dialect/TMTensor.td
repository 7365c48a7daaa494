//===- TMTensor.td - The ops that torch-mlir keeps private -*- tablegen -*-===//
// Only their syntax, so that exported text parses. `snug-import` checks each
// op as it converts it.
//===----------------------------------------------------------------------===//

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TMTensor_Dialect : Dialect {
  let name = "tm_tensor";
  let cppNamespace = "::snug::tm_tensor";
}

class TMTensor_Op<string mnemonic, dag attributes, string header>
    : Op<TMTensor_Dialect, mnemonic,
         [AttrSizedOperandSegments, DestinationStyleOpInterface,
          RecursiveMemoryEffects]> {
  let arguments = !con((ins Variadic<AnyRankedTensor>:$inputs,
                            Variadic<AnyRankedTensor>:$outputs), attributes);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region MaxSizedRegion<1>:$body);
  let assemblyFormat = header # [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)` ($body^)? `->` type($results)
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
}

def TMTensor_ScanOp : TMTensor_Op<"scan",
    (ins I64Attr:$dimension, BoolAttr:$inclusive),
    "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)` attr-dict">;

def TMTensor_SortOp : TMTensor_Op<"sort", (ins I64Attr:$dimension),
    "attr-dict `dimension` `(` $dimension `)`">;

def TMTensor_ScatterOp : TMTensor_Op<"scatter",
    (ins DenseI64ArrayAttr:$dimension_map,
         DefaultValuedAttr<BoolAttr, "true">:$unique_indices),
    "attr-dict `unique_indices` `(` $unique_indices `)`">;

// These two are refused, with advice.

def TMTensor_TopkOp : TMTensor_Op<"topk", (ins I64Attr:$dimension),
    "attr-dict `dimension` `(` $dimension `)`">;

def TMTensor_AttentionOp : TMTensor_Op<"attention", (ins), "attr-dict">;

def TMTensor_YieldOp : Op<TMTensor_Dialect, "yield", [Pure, Terminator]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}
