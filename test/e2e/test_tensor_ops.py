"""The ops of the tensor dialect that are more than views, against NumPy."""

import numpy as np

from batch import Batch, typed
from programs import Compiled, dense, normal, tensor, type_of


def read_index(batch, number):
    """An index that is known only at run time."""
    value = batch.define(f"tensor.extract {batch.input(np.int32(number))}[] : tensor<i32>", "i32")
    return batch.define(f"arith.index_cast {value} : i32 to index", "index")


def test_gathers_and_scatters(tmp_path):
    batch = Batch()

    def gather(source, lists, dims, expected):
        types = f"({source.type}, {lists.type}) -> RESULT"
        batch.expect(f"tensor.gather {source}[{lists}] gather_dims({dims}) : {types}", expected)

    def scatter(slices, whole, lists, dims, expected):
        slices, whole, lists = map(batch.input, (slices, whole, lists))
        batch.expect(
            f"tensor.scatter {slices} into {whole}[{lists}] scatter_dims({dims}) unique "
            f": ({slices.type}, {whole.type}, {lists.type}) -> RESULT",
            expected,
        )

    x = normal(4, 3, 5)
    pairs = np.array([[[0, 4], [3, 1]], [[2, 2], [2**40, -1]]])
    rows, columns = pairs[..., 0].clip(0, 3), pairs[..., 1].clip(0, 4)
    gather(batch.input(x), batch.input(pairs), [0, 2], x[rows, :, columns])
    picks = np.array([[2], [0]], np.int8)
    kept = np.moveaxis(x[:, picks[:, 0]], 1, 0)[:, :, None]
    gather(batch.input(x), batch.input(picks), [1], kept)
    gather(
        batch.define(dense(x), type_of(x)), batch.define(dense(picks), type_of(picks)), [1], kept
    )

    # A gather clamps an index out of range, but a scatter writes nothing for it.
    expected, is_inside = x.copy(), pairs[..., 0] < 4
    expected[rows[is_inside], :, columns[is_inside]] = normal(2, 2, 3)[is_inside]
    scatter(normal(2, 2, 3), x, pairs, [0, 2], expected)
    expected = x.copy()
    expected[:, picks[:, 0]] = np.moveaxis(-kept[:, :, 0], 0, 1)
    scatter(-kept, x, picks, [1], expected)
    long, places = normal(70_000, 2), np.array([[69_999], [5], [-3]], np.int32)
    expected = long.copy()
    expected[places[:2, 0]] = normal(3, 2)[:2]
    scatter(normal(3, 2), long, places, [0], expected)
    batch.check(tmp_path, tolerance=0)


def test_places_that_are_known_only_at_run_time(tmp_path):
    batch, values = Batch(), normal(6, 7)
    x, one, two = batch.input(values), read_index(batch, 1), read_index(batch, 2)
    batch.expect(
        f"tensor.extract_slice {x}[{two}, {one}] [1, 3] [1, {two}] : {x.type} to RESULT",
        values[2, 1::2],
    )
    part, expected = batch.input(normal(3, 2)), values.copy()
    expected[1::2, 2:6:3] = normal(3, 2)
    batch.expect(
        f"tensor.insert_slice {part} into {x}[{one}, 2] [3, 2] [{two}, 3] "
        f": {part.type} into RESULT",
        expected,
    )
    nine, expected = batch.define("arith.constant 9.0 : f32", "f32"), values.copy()
    expected[2, 1] = 9
    batch.expect(f"tensor.insert {nine} into {x}[{two}, {one}] : RESULT", expected)
    batch.expect(
        f"""tensor.pad {x} low[{two}, 0] high[{one}, 1] {{
        ^bb0(%i: index, %j: index): tensor.yield {nine} : f32 }} : {x.type} to RESULT""",
        np.pad(values, [(2, 1), (0, 1)], constant_values=9),
    )
    batch.check(tmp_path, tolerance=0)


def test_shapes_bits_and_parallel_insertions(tmp_path):
    batch, values = Batch(), normal(6, 4)
    x = batch.input(values)
    batch.keep(batch.cast("tensor.bitcast", x, "i32"), values.view(np.int32))
    unsigned = batch.cast("tensor.bitcast", x, "ui32")
    batch.keep(batch.cast("tensor.bitcast", unsigned, "f32"), values)
    rank = batch.define(f"tensor.rank {typed(x)}", "index")
    twelve = batch.define("arith.constant 12 : index", "index")
    shape = batch.define(f"tensor.from_elements {rank}, {twelve} : RESULT", tensor([2], "index"))
    text = f"tensor.reshape {x}({shape}) : ({x.type}, {shape.type}) -> RESULT"
    batch.expect(text, values.reshape(2, 12))
    batch.expect(
        f"""scf.forall (%i, %j) in (3, 2) shared_outs(%out = {batch.empty([6, 4])}) -> RESULT {{
          %row = affine.apply affine_map<(i) -> (2 * i)>(%i)
          %tile = tensor.extract_slice {x}[%row, %j] [2, 2] [1, 2] : RESULT to tensor<2x2xf32>
          %negated = arith.negf %tile : tensor<2x2xf32>
          scf.forall.in_parallel {{
            tensor.parallel_insert_slice %negated into %out[%row, %j] [2, 2] [1, 2]
                : tensor<2x2xf32> into RESULT
          }}
        }}""",
        -values,
    )
    high = normal(*[2] * 9)
    operands = f"ins({typed(batch.input(high))}) outs({typed(batch.empty(high.shape))})"
    batch.expect(f"linalg.transpose {operands} permutation = {[*range(9)][::-1]}", high.T)
    batch.check(tmp_path, tolerance=0)


def test_unsigned_tensors_travel_as_their_bits(tmp_path):
    text = """func.func @main(%x: tensor<2xui8>) -> tensor<4xui8> {
      %c = arith.constant dense<[255, 1]> : tensor<2xui8>
      %r = tensor.concat dim(0) %x, %c : (tensor<2xui8>, tensor<2xui8>) -> tensor<4xui8>
      return %r : tensor<4xui8>
    }"""
    [result] = Compiled(tmp_path, text).run([np.array([200, 7], np.uint8)])
    assert result.view(np.uint8).tolist() == [200, 7, 255, 1]
