"""Rewrites the ops that are private to torch-mlir as linalg, for PyTorch and ONNX alike.

A scan, a sort and a scatter each become reductions that find one element of the result from all the
candidates. That needs no ordering between invocations and next to no scratch, but the work is
quadratic: in the length of the scanned or sorted axis, or in positions times updates. A form that
is not handled here stays, and the compiler names it.
"""

from collections.abc import Callable, Sequence

from torch_mlir import ir
from torch_mlir.dialects import arith, linalg, tensor

# The scalars of the inputs and of the outputs so far, and the position in each loop.
Body = Callable[[list[ir.Value], list[ir.Value]], Sequence[ir.Value]]
# A tensor, and the loop that indexes each of its dimensions.
Operand = tuple[ir.Value, Sequence[int]]


def lower_tm_tensor(block: ir.Block) -> None:
    rewrites = {"tm_tensor.scan": _scan, "tm_tensor.sort": _sort, "tm_tensor.scatter": _scatter}
    for view in list(block):
        op = view.operation
        rewrite = rewrites.get(op.name)
        if rewrite is None:
            for region in op.regions:
                for inner in region:
                    lower_tm_tensor(inner)
        elif all(value.type.has_static_shape for value in op.operands):
            with ir.InsertionPoint(op), op.location:
                results = rewrite(op)
            for old, new in zip(op.results, results, strict=False):
                old.replace_all_uses_with(new)
            if results:
                op.erase()


def _scan(op: ir.Operation) -> list[ir.Value]:
    """Element i starts as element 0, and is combined with elements 1 to i."""
    if not op.attributes["inclusive"].value or any(op.results[1].uses):
        return []
    source, axis = op.operands[0], op.attributes["dimension"].value
    loops = range(source.type.rank)
    step = len(loops)

    def take_first(_: list[ir.Value], at: list[ir.Value]) -> list[ir.Value]:
        return [tensor.extract(source, [*at[:axis], _index(0), *at[axis + 1 :]])]

    def combine(values: list[ir.Value], at: list[ir.Value]) -> list[ir.Value]:
        element, total = values
        counts = arith.andi(
            _compare("sgt", at[step], _index(0)), _compare("sle", at[step], at[axis])
        )
        return [arith.select(counts, _inline(op, [total, element]), total)]

    [first] = _generic([], [(_empty(source.type), loops)], take_first)
    return _generic([(source, _replace(loops, axis, step))], [(first, loops)], combine)


def _sort(op: ir.Operation) -> list[ir.Value]:
    """An element's rank is the number that come before it; of equal ones, the earlier do."""
    sources, axis = list(op.operands), op.attributes["dimension"].value
    loops = range(sources[0].type.rank)
    other_loops = _replace(loops, axis, len(loops))
    i32 = ir.IntegerType.get_signless(32)

    def count(values: list[ir.Value], at: list[ir.Value]) -> list[ir.Value]:
        own, others, rank = values[:-1:2], values[1:-1:2], values[-1]
        leads = _precedes(op, others, own)
        is_tie = _compare("eq", leads, _precedes(op, own, others))
        is_before = arith.select(is_tie, _compare("slt", at[-1], at[axis]), leads)
        return [arith.addi(rank, arith.extui(i32, is_before))]

    def find(values: list[ir.Value], at: list[ir.Value]) -> list[ir.Value]:
        rank, found = values
        is_here = _compare("eq", rank, arith.index_cast(i32, at[axis]))
        candidate = arith.select(is_here, arith.index_cast(i32, at[-1]), arith.constant(i32, 0))
        return [arith.maxsi(found, candidate)]

    def gather(values: list[ir.Value], at: list[ir.Value]) -> list[ir.Value]:
        position = [*at[:axis], arith.index_cast(ir.IndexType.get(), values[0]), *at[axis + 1 :]]
        return [tensor.extract(source, position) for source in sources]

    zeros = _fill(sources[0].type.shape, 0)
    pairs = [(source, each) for source in sources for each in (loops, other_loops)]
    [ranks] = _generic(pairs, [(zeros, loops)], count)
    [order] = _generic([(ranks, other_loops)], [(zeros, loops)], find)
    return _generic([(order, loops)], [(_empty(s.type), loops) for s in sources], gather)


def _precedes(op: ir.Operation, left: list[ir.Value], right: list[ir.Value]) -> ir.Value:
    """The op's comparison, with NaN as the largest key, so that no two ranks are equal."""
    keys = [left[0], right[0]]
    if isinstance(keys[0].type, ir.FloatType):
        are_nan = [arith.cmpf(arith.CmpFPredicate.UNO, key, key) for key in keys]
        either = arith.ori(*are_nan)
        keys = [
            arith.select(either, arith.uitofp(key.type, is_nan), key)
            for key, is_nan in zip(keys, are_nan, strict=True)
        ]
    rest = [value for pair in zip(left[1:], right[1:], strict=True) for value in pair]
    return _inline(op, [*keys, *rest])


def _scatter(op: ir.Operation) -> list[ir.Value]:
    """Each position looks for the updates that name it, and takes them in order."""
    updates, indices, target = op.operands
    shape, axes = target.type.shape, list(op.attributes["dimension_map"])
    loops = range(len(shape))
    # An update is a slice of the last dimensions, with one element along those that are indexed.
    sliced = loops[len(shape) - (updates.type.rank - 1) :]
    if updates.type.shape[1:] != [1 if axis in axes else shape[axis] for axis in sliced] or any(
        axis not in axes and axis not in sliced for axis in loops
    ):
        return []
    i32, count = ir.IntegerType.get_signless(32), updates.type.shape[0]
    if count == 0:
        return [target]

    def is_named(update: ir.Value, positions: Sequence[ir.Value]) -> ir.Value:
        result = arith.constant(ir.IntegerType.get_signless(1), 1)
        for column, (axis, position) in enumerate(zip(axes, positions, strict=True)):
            index = tensor.extract(indices, [update, _index(column)])
            index = arith.index_cast(ir.IndexType.get(), index)
            # A negative index counts from the end.
            from_end = arith.addi(index, _index(shape[axis]))
            hits = arith.ori(_compare("eq", index, position), _compare("eq", from_end, position))
            result = arith.andi(result, hits)
        return result

    def read(update: ir.Value, at: list[ir.Value]) -> ir.Value:
        return tensor.extract(
            updates, [update, *(_index(0) if a in axes else at[a] for a in sliced)]
        )

    def accumulate(values: list[ir.Value], at: list[ir.Value]) -> list[ir.Value]:
        combined = _inline(op, [read(at[-1], at), values[-1]])
        return [arith.select(is_named(at[-1], [at[axis] for axis in axes]), combined, values[-1])]

    def find_last(values: list[ir.Value], at: list[ir.Value]) -> list[ir.Value]:
        update = arith.index_cast(i32, at[-1])
        candidate = arith.select(is_named(at[-1], at[:-1]), update, arith.constant(i32, -1))
        return [arith.maxsi(values[-1], candidate)]

    def overwrite(values: list[ir.Value], at: list[ir.Value]) -> list[ir.Value]:
        last, old, _ = values
        zero = arith.constant(i32, 0)
        new = read(arith.index_cast(ir.IndexType.get(), arith.maxsi(last, zero)), at)
        return [arith.select(_compare("sge", last, zero), new, old)]

    # Nothing reads this; it gives the loop over the updates its length.
    steps = _fill([count], 0)
    body = op.regions[0].blocks[0]
    if len(body.operations) > 1 or body.operations[0].operands[0] != body.arguments[0]:
        return _generic([(steps, [len(shape)])], [(target, loops)], accumulate)
    # Only the last update matters, and it is the same for a whole slice.
    none = _fill([shape[axis] for axis in axes], -1)
    [last] = _generic([(steps, [len(axes)])], [(none, range(len(axes)))], find_last)
    return _generic([(last, axes), (target, loops)], [(_empty(target.type), loops)], overwrite)


def _generic(inputs: Sequence[Operand], outputs: Sequence[Operand], body: Body) -> list[ir.Value]:
    """Build a `linalg.generic`. A loop that indexes no output is a reduction."""
    operands = [*inputs, *outputs]
    count = 1 + max((loop for _, loops in operands for loop in loops), default=-1)
    maps = [
        ir.AffineMap.get(count, 0, [ir.AffineDimExpr.get(loop) for loop in loops])
        for _, loops in operands
    ]
    kinds = ["parallel" if loop in outputs[0][1] else "reduction" for loop in range(count)]
    op = linalg.GenericOp(
        [value.type for value, _ in outputs],
        [value for value, _ in inputs],
        [value for value, _ in outputs],
        ir.ArrayAttr.get([ir.AffineMapAttr.get(each) for each in maps]),
        ir.ArrayAttr.get([ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds]),
    )
    block = op.regions[0].blocks.append(*(value.type.element_type for value, _ in operands))
    with ir.InsertionPoint(block):
        positions = [linalg.IndexOp(loop).result for loop in range(count)]
        linalg.YieldOp(body(list(block.arguments), positions))
    return list(op.results)


def _inline(op: ir.Operation, arguments: Sequence[ir.Value]) -> ir.Value:
    """Copy the op's body to the insertion point, and return what it yields."""
    block = op.regions[0].blocks[0]
    copies = dict(zip(block.arguments, arguments, strict=True))
    *steps, terminator = block
    for step in steps:
        copy = step.operation.clone()
        for position, operand in enumerate(step.operands):
            copy.operands[position] = copies.get(operand, operand)
        copies.update(zip(step.results, copy.results, strict=True))
    return copies.get(terminator.operands[0], terminator.operands[0])


def _replace(loops: Sequence[int], axis: int, loop: int) -> list[int]:
    return [loop if each == axis else each for each in loops]


def _compare(predicate: str, left: ir.Value, right: ir.Value) -> ir.Value:
    return arith.cmpi(arith.CmpIPredicate[predicate], left, right)


def _index(value: int) -> ir.Value:
    return arith.constant(ir.IndexType.get(), value)


def _empty(like: ir.RankedTensorType) -> ir.Value:
    return tensor.empty(like.shape, like.element_type)


def _fill(shape: Sequence[int], value: int) -> ir.Value:
    i32 = ir.IntegerType.get_signless(32)
    kind = ir.RankedTensorType.get(shape, i32)
    return arith.constant(
        kind, ir.DenseElementsAttr.get_splat(kind, ir.IntegerAttr.get(i32, value))
    )
