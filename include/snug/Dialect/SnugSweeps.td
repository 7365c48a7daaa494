//===- SnugSweeps.td - One pass along an axis --------------*- tablegen -*-===//
// A sweep is the last op of a dispatch's body, and has a schedule of its own.
// It treats each line along its axis by itself. Only the compiler makes sweeps.
//===----------------------------------------------------------------------===//

defvar Snug_Count = ConfinedAttr<I64Attr, [IntPositive]>;
def Snug_SweptNumbers : StaticShapeTensorOf<[AnySignlessInteger, Index, AnyFloat]>;
def Snug_SweptIndices : StaticShapeTensorOf<[I32, I64]>;
def Snug_SweptReals : StaticShapeTensorOf<[F32, F64]>;

def Snug_ScanRunsOp : Snug_Op<"scan_runs",
    [AttrSizedOperandSegments, RecursiveMemoryEffects]> {
  let summary = "A sweep of snug.scan: scans each run of a line by itself";
  let description = [{
    Each run of `run` elements starts from its element of `carries`, which may
    lack one for the first run. The result is that for input number `component`.
    With `totals`, it has only the total of each run but the last.

    Rules: (R1) the shapes agree; (R2) the body is that of a `snug.scan`.
  }];
  let arguments = (ins I64Attr:$axis, Snug_Count:$run, I64Attr:$component,
                       UnitAttr:$reverse, UnitAttr:$exclusive, UnitAttr:$totals,
                       Variadic<Snug_SweptNumbers>:$inputs,
                       Variadic<Snug_SweptNumbers>:$carries);
  let results = (outs Snug_SweptNumbers:$result);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    `axis` $axis `run` $run `component` $component
    oilist(`reverse` $reverse | `exclusive` $exclusive | `totals` $totals)
    `ins` `(` $inputs `:` type($inputs) `)`
    (`carries` `(` $carries^ `:` type($carries) `)`)? attr-dict-with-keyword
    `->` type($result) $combiner
  }];
  let hasRegionVerifier = 1;
}

def Snug_SortRunsOp : Snug_Op<"sort_runs", [Pure]> {
  let summary = "A sweep of snug.sort or snug.topk: sorts each run of a line";
  let description = [{
    Keeps the first `keep` of each run of `run` elements, as records: a last
    dimension holds the words of an `element`, and then its index. `input` has
    elements or records. When `merging`, each run is that many sorted parts.
    With `among`, the line is only the chunks of `input`, of `chunk` elements
    each, that those records point into.

    Rules: (R1) the shapes agree.
  }];
  let arguments = (ins I64Attr:$axis, Snug_Count:$run, Snug_Count:$keep,
                       TypeAttrOf<AnyTypeOf<[AnySignlessInteger, AnyFloat]>>:$element,
                       UnitAttr:$descending, UnitAttr:$is_unsigned,
                       Snug_SweptNumbers:$input,
                       Optional<StaticShapeTensorOf<[I32]>>:$among,
                       OptionalAttr<Snug_Count>:$chunk,
                       OptionalAttr<Snug_Count>:$ways);
  let results = (outs StaticShapeTensorOf<[I32]>:$result);
  let assemblyFormat = [{
    `axis` $axis `run` $run `keep` $keep (`merging` $ways^)? `of` $element
    oilist(`descending` $descending | `unsigned` $is_unsigned)
    $input `:` type($input) (`among` $among^ `chunk` $chunk `:` type($among))?
    attr-dict `->` type($result)
  }];
  let extraClassDeclaration = [{
    bool takesRecords() {
      return getInput().getType().getRank() == getType().getRank();
    }
    /// The elements in a line, before it is sorted.
    int64_t getLength();
  }];
  let hasVerifier = 1;
}

def Snug_ApplyUpdatesOp : Snug_Op<"apply_updates",
    [AllTypesMatch<["destination", "result"]>, RecursiveMemoryEffects]> {
  let summary = "The sweep of snug.scatter, which writes in place";
  let description = [{
    `destination` is the part of the axis from `offset` on. `indices` are those
    of `snug.scatter`, or else sorted records of some of them.

    Rules: (R1) the shapes agree; (R2) the body is that of a `snug.scatter`.
  }];
  let arguments = (ins I64Attr:$axis, I64Attr:$offset, Snug_SweptNumbers:$updates,
                       Snug_SweptIndices:$indices, Snug_SweptNumbers:$destination);
  let results = (outs Snug_SweptNumbers:$result);
  let regions = (region MaxSizedRegion<1>:$combiner);
  let assemblyFormat = [{
    `axis` $axis `offset` $offset $updates `into` $destination `at` $indices
    attr-dict `:` type($updates) `into` type($destination) `at` type($indices)
    ($combiner^)?
  }];
  let extraClassDeclaration = [{
    bool isSorted() {
      return getIndices().getType().getRank() > getUpdates().getType().getRank();
    }
  }];
  let hasRegionVerifier = 1;
}

def Snug_ButterfliesOp : Snug_Op<"butterflies", [Pure]> {
  let summary = "A sweep of snug.fft: joins short transforms into longer ones";
  let description = [{
    Joins `radix` transforms of length `span` into each new one. The last
    dimension of the result holds the real and the imaginary part. `inputs` is
    one such tensor, or else the real part and any imaginary part. If they are
    `mirrored`, they have only the frequencies of a real signal.

    Rules: (R1) the shapes agree, and `radix` times `span` divides the length.
  }];
  let arguments = (ins I64Attr:$axis,
                       ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<16>]>:$radix,
                       Snug_Count:$span, UnitAttr:$inverse, UnitAttr:$mirrored,
                       Variadic<Snug_SweptReals>:$inputs);
  let results = (outs Snug_SweptReals:$result);
  let assemblyFormat = [{
    `axis` $axis `radix` $radix `span` $span
    oilist(`inverse` $inverse | `mirrored` $mirrored)
    `ins` `(` $inputs `:` type($inputs) `)` attr-dict `->` type($result)
  }];
  let hasVerifier = 1;
}
