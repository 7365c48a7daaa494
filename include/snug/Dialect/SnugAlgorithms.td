//===- SnugAlgorithms.td - What linalg cannot say cheaply --*- tablegen -*-===//
// These ops stay whole until `snug-form-dispatches`, which expands them into
// the ops of SnugSweeps.td.
//===----------------------------------------------------------------------===//

def Snug_Numbers : RankedTensorOf<[AnySignlessInteger, Index, AnyFloat]>;
def Snug_Indices : RankedTensorOf<[I32, I64]>;
def Snug_Reals : RankedTensorOf<[F32, F64]>;

def Snug_ScanOp : Snug_Op<"scan",
    [AttrSizedOperandSegments, RecursiveMemoryEffects]> {
  let summary = "Running totals along an axis, by any associative body";
  let description = [{
    Element i of the results joins elements 0 to i of `inputs`. The body takes
    the earlier total and then the later one, a scalar of each input for each.
    It must be associative, but need not be commutative. With `reverse`, the
    scan starts from the last element. `initial` goes before the first element.
    With `exclusive`, element i itself is left out.

    Rules: (R1) `axis` is a dimension of the inputs, which have one shape; (R2)
    each result has its input's type; (R3) `initial` is empty, or has for each
    input a tensor of its type without the axis; (R4) `exclusive` needs
    `initial`; (R5) the body takes two scalars of each input, and yields one.

    ```mlir
    %sums = snug.scan axis 1 ins(%x : tensor<8x100xf32>) -> tensor<8x100xf32> {
    ^bb0(%earlier: f32, %later: f32):
      %sum = arith.addf %earlier, %later : f32
      snug.yield %sum : f32
    }
    ```
  }];
  let arguments = (ins I64Attr:$axis, UnitAttr:$reverse, UnitAttr:$exclusive,
                       Variadic<Snug_Numbers>:$inputs,
                       Variadic<Snug_Numbers>:$initial);
  let results = (outs Variadic<Snug_Numbers>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    `axis` $axis oilist(`reverse` $reverse | `exclusive` $exclusive)
    `ins` `(` $inputs `:` type($inputs) `)`
    (`initial` `(` $initial^ `:` type($initial) `)`)? attr-dict-with-keyword
    `->` type($results) $combiner
  }];
  let hasRegionVerifier = 1;
}

def Snug_SortOp : Snug_Op<"sort", [Pure]> {
  let summary = "A stable sort along an axis, with the indices";
  let description = [{
    Equal elements keep their order, also with `descending`. Every NaN is larger
    than any number, and -0 equals +0. Integers are signed unless the op says
    `unsigned`; false is less than true.

    Rules: (R1) `axis` is a dimension of `input`; (R2) `values` has its type, and
    `indices` its shape; (R3) only integers can be `unsigned`.

    ```mlir
    %values, %indices = snug.sort axis 1 descending %x
        : tensor<8x100xf32> -> tensor<8x100xf32>, tensor<8x100xi64>
    ```
  }];
  let arguments = (ins I64Attr:$axis, UnitAttr:$descending,
                       UnitAttr:$is_unsigned, Snug_Numbers:$input);
  let results = (outs Snug_Numbers:$values, Snug_Indices:$indices);
  let assemblyFormat = [{
    `axis` $axis oilist(`descending` $descending | `unsigned` $is_unsigned)
    $input attr-dict `:` type($input) `->` type($values) `,` type($indices)
  }];
  let hasVerifier = 1;
}

def Snug_TopKOp : Snug_Op<"topk", [Pure]> {
  let summary = "The k largest elements along an axis, with their indices";
  let description = [{
    Gives the first `k` elements of a descending `snug.sort` or, with `smallest`,
    of an ascending one.

    Rules: (R1) `axis` is a dimension of `input`; (R2) the results have its shape
    with `k` along the axis, and `values` its element type; (R3) only integers
    can be `unsigned`; (R4) `k` is at most the length of the axis.

    ```mlir
    %values, %indices = snug.topk 40 axis 1 %x
        : tensor<8x100xf32> -> tensor<8x40xf32>, tensor<8x40xi64>
    ```
  }];
  let arguments = (ins I64Attr:$k, I64Attr:$axis, UnitAttr:$smallest,
                       UnitAttr:$is_unsigned, Snug_Numbers:$input);
  let results = (outs Snug_Numbers:$values, Snug_Indices:$indices);
  let assemblyFormat = [{
    $k `axis` $axis oilist(`smallest` $smallest | `unsigned` $is_unsigned)
    $input attr-dict `:` type($input) `->` type($values) `,` type($indices)
  }];
  let hasVerifier = 1;
}

def Snug_ScatterOp : Snug_Op<"scatter",
    [AllTypesMatch<["destination", "result"]>, RecursiveMemoryEffects]> {
  let summary = "Writes updates at indices along an axis";
  let description = [{
    For axis 1 of 3, `result[a, indices[a, j, b], b]` becomes `updates[a, j, b]`.
    Updates apply in the order of j, so the last one wins. With a body, the
    element becomes what the body makes of the old element and the update. An
    index that is negative or past the axis writes nothing.

    Rules: (R1) `axis` is a dimension of `destination`; (R2) `updates` has its
    type but for the length of the axis; (R3) each size of `indices` is that of
    `updates` or, off the axis, 1; (R4) a body takes two elements and yields one.

    ```mlir
    %r = snug.scatter axis 0 %rows into %cache at %positions
        : tensor<2x64xf32> into tensor<512x64xf32> at tensor<2x1xi64>
    ```
  }];
  let arguments = (ins I64Attr:$axis, Snug_Numbers:$updates,
                       Snug_Numbers:$destination, Snug_Indices:$indices);
  let results = (outs Snug_Numbers:$result);
  let regions = (region MaxSizedRegion<1>:$combiner);
  let assemblyFormat = [{
    `axis` $axis $updates `into` $destination `at` $indices attr-dict `:`
    type($updates) `into` type($destination) `at` type($indices) ($combiner^)?
  }];
  let hasRegionVerifier = 1;
}

def Snug_FftOp : Snug_Op<"fft", [Pure]> {
  let summary = "The discrete Fourier transform along an axis, of any length";
  let description = [{
    Two inputs or results are the real and imaginary parts of a complex tensor.
    Neither direction is scaled. The transform of a real tensor of length n has
    only the first n / 2 + 1 frequencies. The inverse transform to a real tensor
    takes as many, and ignores the imaginary parts that must be zero.

    Rules: (R1) `axis` is a dimension of the inputs; (R2) there are two inputs or,
    forward, one; and two results or, with `inverse`, one; (R3) the parts of a
    complex tensor have one type, which is that of the other side but for the
    number of frequencies; (R4) the length is static, and at least 1.

    ```mlir
    %re, %im = snug.fft axis 1 ins(%x : tensor<8x400xf32>)
        -> tensor<8x201xf32>, tensor<8x201xf32>
    ```
  }];
  let arguments = (ins I64Attr:$axis, UnitAttr:$inverse,
                       Variadic<Snug_Reals>:$inputs);
  let results = (outs Variadic<Snug_Reals>:$results);
  let assemblyFormat = [{
    `axis` $axis (`inverse` $inverse^)? `ins` `(` $inputs `:` type($inputs) `)`
    attr-dict `->` type($results)
  }];
  let hasVerifier = 1;
}

def Snug_Distribution : I32EnumAttr<"Distribution", "of random numbers", [
    I32EnumAttrCase<"Uniform", 0, "uniform">,
    I32EnumAttrCase<"Normal", 1, "normal">,
  ]> {
  let cppNamespace = "::snug";
}

def Snug_RandomOp : Snug_Op<"random",
    [Pure, AllTypesMatch<["generator", "next"]>]> {
  let summary = "Random numbers from a seed and a counter";
  let description = [{
    `generator` holds a seed and a counter, and `next` the same seed and the
    counter plus 1. Keep it in a state, so that each call gives new numbers.
    `uniform` numbers lie in [0, 1), and `normal` ones have mean 0 and variance 1.

    Elements 4i to 4i + 3 come from the four words of Philox4x32-10, with the
    seed as its key, and i and the counter as the halves of its counter.

    Rules: (R1) `generator` is a `tensor<2xi64>`; (R2) `sizes` has a value for each
    dynamic dimension of `values`.

    ```mlir
    %values, %next = snug.random normal %generator
        : tensor<2xi64> -> tensor<4x5xf32>
    ```
  }];
  let arguments = (ins Snug_Distribution:$distribution,
                       StaticShapeTensorOf<[I64]>:$generator,
                       Variadic<Index>:$sizes);
  let results = (outs RankedTensorOf<[F32]>:$values,
                      StaticShapeTensorOf<[I64]>:$next);
  let assemblyFormat = [{
    $distribution $generator (`sizes` `(` $sizes^ `)`)? attr-dict `:`
    type($generator) `->` type($values)
  }];
  let hasVerifier = 1;
}
