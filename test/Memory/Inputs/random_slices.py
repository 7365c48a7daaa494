"""Prints dispatches between random slices of one buffer, expecting an error where they meet."""

import itertools
import random

WHOLE = "memref<512xf32>"


def random_slice(rng, name):
    """The op that defines it, its type, and the positions of its elements."""
    offset = rng.randrange(40)
    sizes = [rng.randint(1, 4) for _ in range(3)]
    strides = [rng.choice([1, 2, 3, 6, 8, 12, 24, 48]) for _ in sizes]
    kind = f"memref<{'x'.join(map(str, sizes))}xf32, strided<{strides}, offset: {offset}>>"
    op = (
        f"%{name} = memref.reinterpret_cast %whole to offset: [{offset}], sizes: {sizes}, "
        f"strides: {strides} : {WHOLE} to {kind}"
    )
    steps = [range(0, size * stride, stride) for size, stride in zip(sizes, strides, strict=True)]
    return op, kind, {offset + sum(parts) for parts in itertools.product(*steps)}


def main():
    rng = random.Random(0)
    print("func.func private @k()")
    for number in range(400):
        source, source_kind, read = random_slice(rng, "in")
        target, target_kind, written = random_slice(rng, "out")
        meet = not read.isdisjoint(written)
        print(f"""func.func @case{number}() {{
  %arena = memref.alloc() : memref<2048xi8>
  %zero = arith.constant 0 : index
  %whole = memref.view %arena[%zero][] : memref<2048xi8> to {WHOLE}
  {source} {"// expected-note {{that operand}}" * meet}
  {target}
  snug.receive nothing
  {"// expected-error @below {{overlaps input 0}}" * meet}
  snug.dispatch elementwise @k ins(%in : {source_kind}) outs(%out : {target_kind})
  snug.deliver
  return
}}""")


main()
