//===- SnugAttributes.td - The attributes of Snug.td -------*- tablegen -*-===//

class Snug_Attr<string name, string keyword> : AttrDef<Snug_Dialect, name> {
  let mnemonic = keyword;
}

def Snug_TargetAttr : Snug_Attr<"Target", "target"> {
  let summary = "What the compiler may assume of a device";
  let description = [{
    The value of `snug.target`. It has the keys of a target file, and those that
    are left out keep the values of `gpu`. A dictionary of them means the same.

    ```mlir
    module attributes {snug.target = #snug.target<tiling = "cpu", max_bindings = 4>} {}
    ```
  }];
  let parameters = (ins AttrParameter<"::snug::Target", "">:$value);
  let hasCustomAssemblyFormat = 1;
}

def Snug_ConfigAttr : Snug_Attr<"Config", "config"> {
  let summary = "How a kernel's work is divided among invocations";
  let description = [{
    The value of `snug.config` on a kernel. Its keys belong to the kernel's
    schedule, and its values are integers. `snug-lower-to-spirv` obeys it, or
    says which value the kernel or the target cannot take.

    ```mlir
    #snug.config<invocations = 64, width = 4>
    ```
  }];
  let parameters = (ins "::mlir::DictionaryAttr":$fields);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Snug_BudgetStepAttr : Snug_Attr<"BudgetStep", "budget_step"> {
  let summary = "A step that a memory budget took";
  let description = [{
    An item of `snug.budget`. `kind` is `split`, `recompute`, `stream` or `spill`,
    and `cost` is the time that `count` such steps add, over that without a budget.
  }];
  let parameters = (ins StringRefParameter<>:$kind, StringRefParameter<>:$location,
                        StringRefParameter<>:$description, "int64_t":$count,
                        "::mlir::FloatAttr":$cost);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Snug_StoredWeightAttr : Snug_Attr<"StoredWeight", "stored_weight"> {
  let summary = "What compression made of one weight";
  let description = [{
    `kept` says why the weight is stored as it was, and is empty if it is not.
  }];
  let parameters = (ins StringRefParameter<>:$weight, StringRefParameter<>:$location,
                        StringRefParameter<>:$kept, "uint64_t":$original_bytes,
                        "uint64_t":$stored_bytes, "::mlir::FloatAttr":$rms_error,
                        "::mlir::FloatAttr":$max_error);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Snug_CompressionAttr : Snug_Attr<"Compression", "compression"> {
  let summary = "The format that was asked for, and each large weight";
  let description = [{ The value of `snug.compression`, which the report shows. }];
  let parameters = (ins StringRefParameter<>:$format,
                        OptionalArrayRefParameter<"StoredWeightAttr">:$weights);
  let assemblyFormat = "`<` $format (`,` $weights^)? `>`";
}

def Snug_SizeAttr : Snug_Attr<"Size", "size"> {
  let summary = "A size that is known only at run time";
  let description = [{
    An item of `snug.sizes`. An `input` or a `data` size has a name and a range,
    and a `constant` has its value as both ends. The kinds `add`, `subtract`,
    `multiply`, `floor_divide`, `min`, `max`, `less` and `equal` take the earlier
    items at `left` and `right`.

    ```mlir
    #snug.size<kind = "input", name = "n", upper = 512>
    ```
  }];
  let parameters = (ins StringRefParameter<>:$kind,
                        StringRefParameter<"", [{""}]>:$name,
                        DefaultValuedParameter<"int64_t", "0">:$lower,
                        DefaultValuedParameter<"int64_t", "0">:$upper,
                        DefaultValuedParameter<"uint32_t", "0">:$left,
                        DefaultValuedParameter<"uint32_t", "0">:$right);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Snug_SizeCheckAttr : Snug_Attr<"SizeCheck", "size_check"> {
  let summary = "A condition on run-time sizes";
  let description = [{
    An item of `snug.size_checks`. A call fails with `message` if the item of
    `snug.sizes` at `size` is 0.
  }];
  let parameters = (ins "uint32_t":$size, StringRefParameter<>:$message);
  let assemblyFormat = "`<` struct(params) `>`";
}
