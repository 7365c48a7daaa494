"""Every op of the installed linalg dialect, against upstream's CPU lowering or NumPy."""

import re

import numpy as np

from batch import Batch, typed
from programs import DTYPES, LLVM_TOOLS, normal, tensor

HEADERS = (LLVM_TOOLS.parent / "include/mlir/Dialect/Linalg/IR").glob("Linalg*Ops.h.inc")
NAMES = sorted(re.findall(r'"linalg\.(\w+)"', "".join(path.read_text() for path in HEADERS)))
EXTENTS = {"n": 2, "c": 3, "f": 8, "g": 2, "m": 2, "b": 2, "i": 5, "j": 9, "k": 6, "x": 2, "y": 3}
PRODUCTS = {
    "batch_matmul": "bik bkj bij",
    "batch_matvec": "bik bk bi",
    "batch_mmt4d": "bikxc bjkyc bijxy",
    "batch_reduce_matmul": "bik bkj ij",
    "batch_vecmat": "bk bkj bj",
    "dot": "k k ",
    "matmul": "ik kj ij",
    "matvec": "jk k j",
    "mmt4d": "ikxc jkyc ijxy",
    "quantized_batch_matmul": "bik bkj bij",
    "quantized_matmul": "ik kj ij",
    "vecmat": "k kj j",
}
UNARY = "abs ceil copy erf exp floor log negf reciprocal round rsqrt sqrt square tanh"
BINARY = "add div div_unsigned max min mul powf sub"


def sample(shape, element="f32", seed=0):
    values = normal(*shape, seed=seed)
    return (values if element[0] == "f" else (values * 40).clip(-99, 99)).astype(DTYPES[element])


def apply(batch, op, inputs, output):
    text = f"linalg.{op} ins({typed(*inputs)}) outs({typed(output)}) -> RESULT"
    batch.keep(batch.define(text, output.type))


def add_sum(batch, name, shapes, attributes="", element="f32", total=None):
    zero_points = []
    if name.endswith("_q") or name.startswith("quantized"):
        element, total = "i8", "i32"
        zero_points = [batch.define(f"arith.constant {n} : i32", "i32") for n in (3, -7)]
    elif name.endswith("unsigned"):
        element = "i8"
    inputs = [batch.input(sample(shape, element, i)) for i, shape in enumerate(shapes[:2])]
    output = batch.input(sample(shapes[2], total or element, 2))
    apply(batch, f"{name} {attributes}", inputs + zero_points, output)


def add_window(batch, name):
    """Names spell their layouts, as in conv_2d_nchw_fchw and pooling_nwc_max."""
    words = name.removeprefix("depthwise_").split("_")
    if words[0] == "conv" and len(words) == 2:
        return add_sum(batch, name, [[extent] * int(words[1][0]) for extent in (5, 3, 3)])
    image, window = words[2:4] if words[0] == "conv" else (words[1], re.sub("[nc]", "", words[1]))
    result = image.replace("c", "f") if "f" in window else image + "m" * ("m" in window)
    shapes = [
        [EXTENTS.get(letter, spatial) for letter in layout]
        for layout, spatial in [(image, 7), (window, 2), (result, 3)]
    ]
    twos = f"dense<2> : tensor<{len(re.findall('[dhw]', image))}xi64>"
    return add_sum(batch, name, shapes, f"{{strides = {twos}, dilations = {twos}}}")


def get_shapes(layouts):
    return [[EXTENTS[letter] for letter in layout] for layout in layouts.split(" ")]


def build_structured_ops():
    batch = Batch()
    for name in NAMES:
        if "conv" in name or "pooling" in name:
            add_window(batch, name)
    for name, layouts in PRODUCTS.items():
        add_sum(batch, name, get_shapes(layouts))
    maps = ", ".join(f"affine_map<(i, j, k) -> ({a})>" for a in ["k, i", "j, k", "i, j"])
    for name in ["contract", "matmul"]:
        add_sum(batch, name, get_shapes("ki jk ij"), f"indexing_maps = [{maps}]")
    for element, total in [("f16", "f32"), ("i8", "i32"), ("i16", "i16"), ("i32", "i64")]:
        add_sum(batch, "matmul", get_shapes("ik kj ij"), "", element, total)
    unsigned = "{cast = #linalg.type_fn<cast_unsigned>}"
    add_sum(batch, "matmul", get_shapes("ik kj ij"), unsigned, "i8", "i32")

    x, y = (batch.input(np.abs(sample([3, 5], seed=seed)) + 0.1) for seed in range(2))
    whole = [batch.input(sample([3, 5], "i16", seed) | 1) for seed in range(2)]
    for name in UNARY.split():
        apply(batch, name, [x], y)
    for name in BINARY.split():
        inputs = whole if name == "div_unsigned" else [x, y]
        apply(batch, name, inputs, inputs[0])
    apply(batch, "select", [batch.input(sample([3, 5]) > 0), x, y], y)
    maps = ", ".join(f"affine_map<(i, j) -> ({a})>" for a in ["i, j", "j", "i, j"])
    kind = f"elementwise kind=#linalg.elementwise_kind<sub> indexing_maps = [{maps}]"
    apply(batch, kind, [x, batch.input(sample([5]))], y)
    apply(batch, "fill", [batch.define("arith.constant 2.5 : f32", "f32")], y)
    scalars = [("-1.0", "f64"), ("3.0", "f64"), ("42", "i32")]
    apply(
        batch, "fill_rng_2d", [batch.define(f"arith.constant {v} : {t}", t) for v, t in scalars], y
    )
    for op, shape, tail in [
        ("transpose", [5, 3], "permutation = [1, 0]"),
        ("broadcast", [3, 2, 5], "dimensions = [1]"),
        ("reduce { arith.mulf }", [5], "dimensions = [0]"),
        ("map { math.cos }", [3, 5], ""),
    ]:
        output = batch.input(sample(shape))
        text = f"linalg.{op} ins({typed(x)}) outs({typed(output)}) {tail}"
        batch.keep(batch.define(text, output.type))
    return batch


def add_packing(batch):
    x = normal(5, 7, 4)
    tiles = np.pad(x, [(0, 1), (0, 2), (0, 0)], constant_values=9).reshape(3, 2, 3, 3, 4)
    packed = tiles.transpose(2, 4, 0, 3, 1)
    nine = batch.define("arith.constant 9.0 : f32", "f32")
    tiling = "outer_dims_perm = [1, 2, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 2]"
    source, whole = batch.input(x), batch.input(packed)
    batch.expect(
        f"linalg.pack {source} padding_value({nine} : f32) {tiling} "
        f"into {batch.empty(packed.shape)} : {source.type} -> RESULT",
        packed,
    )
    text = f"linalg.unpack {whole} {tiling} into {batch.empty(x.shape)} : {whole.type} -> RESULT"
    batch.expect(text, x)


def add_winograd(batch):
    image, weights, bias = normal(1, 6, 6, 2), normal(3, 3, 3, 2), normal(1, 4, 4, 3)

    def transform(part, source, output):
        operands = f"ins({typed(source)}) outs({typed(output)})"
        return batch.define(
            f"linalg.winograd_{part}_transform fmr(F_2_3) {operands} -> RESULT", output.type
        )

    right = transform("filter", batch.input(weights), batch.empty([4, 4, 2, 3]))
    left = transform("input", batch.input(image), batch.empty([4, 4, 2, 2, 1, 2]))
    zeros = batch.define("arith.constant dense<0.0> : RESULT", tensor([4, 4, 2, 2, 1, 3]))
    maps = ", ".join(
        f"affine_map<(a, b, h, w, n, f, c) -> (a, b, {rest})>"
        for rest in ["h, w, n, c", "c, f", "h, w, n, f"]
    )
    operands = f"ins({typed(left, right)}) outs({typed(zeros)})"
    sums = batch.define(
        f"linalg.contract indexing_maps = [{maps}] {operands} -> RESULT", zeros.type
    )
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(1, 2))
    expected = bias + np.einsum("nhwcij,fijc->nhwf", windows, weights)
    batch.keep(transform("output", sums, batch.input(bias)), expected)


def build_other_ops():
    batch = Batch()
    add_packing(batch)
    add_winograd(batch)
    scores = normal(3, 5)
    x = typed(batch.input(scores))
    expected = np.exp(scores) / np.exp(scores).sum(0)
    batch.expect(f"linalg.softmax dimension(0) ins({x}) outs({x}) -> RESULT", expected)
    return batch


def test_no_op_is_left_out():
    tested = re.findall(r"linalg\.(\w+) ", build_structured_ops().text + build_other_ops().text)
    assert set(NAMES) - set(tested) == {"generic", "index", "yield"}


def test_structured_ops(tmp_path):
    build_structured_ops().check_against_cpu(tmp_path, "cpu")


def test_packing_winograd_and_softmax(tmp_path):
    build_other_ops().check(tmp_path)
