"""The operators of TOSA 1.0, against upstream's own lowering run on the CPU."""

import subprocess

import numpy as np
import pytest

from batch import Batch
from harness import tool
from programs import DTYPES, LLVM_TOOLS, Compiled, normal, tensor, type_of

TO_LINALG = (
    "func.func(tosa-to-scf,tosa-optional-decompositions,tosa-to-linalg-named,tosa-to-linalg),"
    "tosa-to-tensor,tosa-to-arith{include-apply-rescale},canonicalize"
)
WINDOW = "pad = array<i64: 1, 0, 1, 0>, stride = array<i64: 2, 2>"
CONVOLUTION = f"{WINDOW}, dilation = array<i64: 1, 1>"


def run_mlir_opt(text, *flags):
    return subprocess.check_output([LLVM_TOOLS / "mlir-opt", *flags], input=text.encode())


def lower(text):
    return run_mlir_opt(text, f"--pass-pipeline=builtin.module({TO_LINALG})").decode()


class TosaBatch(Batch):
    def sample(self, element, *shape, seed=0):
        values = normal(*shape, seed=seed)
        if element != "f32":
            values = values > 0 if element == "i1" else (values * 40).clip(-128, 127)
        return self.input(values.astype(DTYPES[element]))

    def constant(self, element, *values):
        kind = tensor([len(values)], element)
        text = f'"tosa.const"() {{values = dense<{list(values)}> : RESULT}} : () -> RESULT'
        return self.define(text, kind)

    def shape(self, *values):
        attribute = f"values = dense<{list(values)}> : {tensor([len(values)], 'index')}"
        text = f"tosa.const_shape {{{attribute}}} : () -> RESULT"
        return self.define(text, f"!tosa.shape<{len(values)}>")

    def op(self, name, operands, *types, attributes=""):
        names, kinds = (", ".join(getattr(o, f) for o in operands) for f in ("name", "type"))
        text = f"tosa.{name} {names} {{{attributes}}} : ({kinds}) -> ({', '.join(types)})"
        return self.define(text, *types)

    def add(self, name, operands, result=None, attributes=""):
        self.keep(self.op(name, operands, result or operands[0].type, attributes=attributes))

    def rescale(self, source, result, rounding="SINGLE_ROUND", *, shift=36, zero=0):
        element, narrow = (kind[kind.rindex("x") + 1 : -1] for kind in (source.type, result))
        is_wide = element != "i48"
        factor = self.constant("i32", 1518500250) if is_wide else self.constant("i16", 23170)
        zeros = [self.constant(element, zero), self.constant(narrow, -5 * (narrow == "i8"))]
        flags = {"scale32": is_wide, "per_channel": False, "input_unsigned": element == "ui8"}
        attributes = ", ".join(f"{key} = {str(flag).lower()}" for key, flag in flags.items())
        attributes += f", output_unsigned = false, rounding_mode = {rounding}"
        operands = [source, factor, self.constant("i8", shift), *zeros]
        return self.op("rescale", operands, result, attributes=attributes)


def add_tensor_operators(b, element, total):
    zero = b.constant(element, 0.0 if element == "f32" else 3)
    image, bias, sums = b.sample(element, 1, 6, 6, 2), b.sample(total, 4), f"acc_type = {total}"
    for name, weights in [("conv2d", (4, 3, 3, 2)), ("depthwise_conv2d", (3, 3, 2, 2))]:
        operands = [image, b.sample(element, *weights), bias, zero, zero]
        b.add(name, operands, tensor([1, 3, 3, 4], total), f"{CONVOLUTION}, {sums}")
    operands = [image, b.sample(element, 4, 3, 3, 2), bias, zero, zero]
    attributes = f"out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>, {sums}"
    b.add("transpose_conv2d", operands, tensor([1, 13, 13, 4], total), attributes)
    operands = [
        b.sample(element, 1, 3, 3, 3, 2),
        b.sample(element, 4, 2, 2, 2, 2),
        bias,
        zero,
        zero,
    ]
    attributes = "pad = array<i64: 0, 0, 0, 0, 1, 0>, stride = array<i64: 1, 1, 1>, "
    attributes += f"dilation = array<i64: 1, 1, 1>, {sums}"
    b.add("conv3d", operands, tensor([1, 2, 2, 3, 4], total), attributes)
    pooled, kernel = tensor([1, 3, 3, 2], element), f"{WINDOW}, kernel = array<i64: 3, 3>"
    b.add("avg_pool2d", [image, zero, zero], pooled, f"{kernel}, {sums}")
    b.add("max_pool2d", [image], pooled, kernel)
    operands = [b.sample(element, 2, 3, 4), b.sample(element, 2, 4, 5), zero, zero]
    b.add("matmul", operands, tensor([2, 3, 5], total))
    b.add("argmax", [image], tensor([1, 6, 2], "i32"), "axis = 1 : i32")
    b.add("negate", [image, zero, zero])
    for mode, result in [("BILINEAR", total), ("NEAREST_NEIGHBOR", element)]:
        operands = [image, b.shape(4, 2, 4, 2), b.shape(-1, -1), b.shape(1, 1)]
        b.add("resize", operands, tensor([1, 12, 12, 2], result), f"mode = {mode}")


def add_elementwise_operators(b):
    x, y, row = b.sample("f32", 3, 5), b.sample("f32", 3, 5, seed=1), b.sample("f32", 1, 5)
    unary = "abs ceil cos erf exp floor identity log reciprocal rsqrt sigmoid sin tanh"
    for name in unary.split():
        b.add(name, [x])
    for name in ["add", "maximum", "minimum", "pow", "sub"]:
        b.add(name, [x, row])
    b.add("mul", [x, y, b.constant("i8", 0)])
    b.add("clamp", [x], attributes="min_val = -0.5 : f32, max_val = 0.7 : f32")
    p, q = b.sample("i1", 3, 5), b.sample("i1", 3, 5, seed=1)
    for name in ["equal", "greater", "greater_equal"]:
        b.add(name, [x, y], p.type)
    for name in ["logical_and", "logical_or", "logical_xor"]:
        b.add(name, [p, q])
    b.add("logical_not", [p])
    b.add("select", [p, x, y], x.type)

    m, n = b.sample("i32", 3, 5), b.input(np.arange(1, 16, dtype=np.int32).reshape(3, 5))
    for name in ["bitwise_and", "bitwise_or", "bitwise_xor", "intdiv"]:
        b.add(name, [m, n])
    for name in ["logical_left_shift", "logical_right_shift"]:
        b.add(name, [m, n])
    b.add("arithmetic_right_shift", [m, n], attributes="round = true")
    b.add("mul", [m, n, b.constant("i8", 3)])
    for name in ["abs", "bitwise_not", "clz"]:
        b.add(name, [m])
    b.add("table", [b.sample("i8", 3, 5), b.sample("i8", 256)])
    b.add("table", [b.sample("i16", 3, 5), b.sample("i16", 513)], m.type)
    for source, element in [(x, "i8"), (x, "i32"), (x, "f16"), (m, "i1"), (p, "i16"), (m, "f32")]:
        b.add("cast", [source], tensor([3, 5], element))
    for rounding in ["SINGLE_ROUND", "DOUBLE_ROUND"]:
        b.keep(b.rescale(m, tensor([3, 5], "i8"), rounding, shift=32))
    for name, source in [
        ("all", p),
        ("any", p),
        ("max", x),
        ("min", m),
        ("product", x),
        ("sum", m),
    ]:
        b.add(f"reduce_{name}", [source], source.type.replace("3x5", "3x1"), "axis = 1 : i32")


def add_layout_operators(b):
    x = b.sample("f32", 2, 4, 4)
    b.add("concat", [x, b.sample("f32", 2, 1, 4)], tensor([2, 5, 4]), "axis = 1 : i32")
    b.add("pad", [x, b.shape(0, 0, 1, 0, 0, 2), b.constant("f32", 1.5)], tensor([2, 5, 6]))
    b.add("reshape", [x, b.shape(8, 4)], tensor([8, 4]))
    b.add("reverse", [x], attributes="axis = 2 : i32")
    b.add("slice", [x, b.shape(1, 1, 0), b.shape(1, 2, 3)], tensor([1, 2, 3]))
    b.add("tile", [x, b.shape(2, 1, 3)], tensor([4, 4, 12]))
    b.add("transpose", [x], tensor([4, 2, 4]), "perms = array<i32: 2, 0, 1>")
    rows = b.input(np.array([[3, 0], [1, 2]], np.int32))
    b.add("gather", [x, rows], tensor([2, 2, 4]))
    b.add("scatter", [x, rows, b.sample("f32", 2, 2, 4)])
    operands = [x, b.sample("f32", 2, 4, 4, seed=1)]
    for part in b.op("fft2d", operands, x.type, x.type, attributes="inverse = true"):
        b.keep(part)
    for part in b.op("rfft2d", [x], *[tensor([2, 4, 3])] * 2):
        b.keep(part)


def test_operators(tmp_path):
    batch = TosaBatch()
    add_tensor_operators(batch, "f32", "f32")
    add_tensor_operators(batch, "i8", "i32")
    add_elementwise_operators(batch)
    add_layout_operators(batch)
    batch.check_against_cpu(tmp_path, lower=lower)


def test_sums_of_48_bits_and_unsigned_images(tmp_path):
    left, right = np.random.default_rng(0).integers(-30000, 30000, (2, 1, 8, 8), np.int16)
    batch = TosaBatch()
    zero = batch.constant("i16", 0)
    operands = [batch.input(left), batch.input(right), zero, zero]
    sums = batch.op("matmul", operands, tensor([1, 8, 8], "i48"))
    exact = left.astype(np.int64) @ right
    assert np.abs(exact).max() > 2**31
    scaled = batch.rescale(sums, tensor([1, 8, 8], "i32"), shift=20)
    batch.keep(scaled, ((exact * 23170 + 2**19) >> 20).astype(np.int32))
    pixels = np.array([0, 100, 200, 255], np.uint8)
    image = batch.cast("tensor.bitcast", batch.input(pixels.view(np.int8)), "ui8")
    scaled = batch.rescale(image, tensor([4], "i8"), shift=31, zero=128)
    batch.keep(scaled, (np.round((pixels - 128.0) * 0.5**0.5) - 5).astype(np.int8))
    batch.check(tmp_path)


OLD_OPS = {
    "rescale": """tosa.rescale %x {input_zp = 0 : i32, output_zp = 0 : i32, scale32 = true,
        multiplier = array<i32: 1073741824>, shift = array<i8: 30>, double_round = false,
        per_channel = false} : (KIND) -> KIND""",
    "negate": "tosa.negate %x : (KIND) -> KIND",
    "int_div": '"tosa.int_div"(%x, %x) : (KIND, KIND) -> KIND',
    "mul": "tosa.mul %x, %x {shift = 0 : i8} : (KIND, KIND) -> KIND",
}


@pytest.mark.parametrize("name", OLD_OPS)
def test_f6_older_text_is_refused_with_the_supported_version(tmp_path, name):
    text = f"func.func @main(%x: KIND) -> KIND {{\n  %r = {OLD_OPS[name]}\n  return %r : KIND\n}}"
    source = tmp_path / "old.mlir"
    source.write_text(text.replace("KIND", "tensor<4xi32>"))
    done = tool("snug-compile", source, "-o", tmp_path / "old.snug", check=False)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith(f"{source}:")
    assert "TOSA 1.0" in line


def test_f6_bytecode_runs_or_is_refused_with_the_supported_version(tmp_path):
    x = np.array([-7, 100, 9], np.int32)
    batch = TosaBatch()
    zero = batch.constant("i32", 0)
    negated = batch.op("negate", [batch.input(x), zero, zero], type_of(x))
    quotient = batch.op("intdiv", [negated, batch.constant("i32", 2)], type_of(x))
    batch.keep(batch.rescale(quotient, tensor([3], "i16"), shift=30))
    program = Compiled(tmp_path, batch.text)
    bytecode = run_mlir_opt(batch.text, "--emit-bytecode")
    program.source.write_bytes(bytecode)
    program.path.unlink()
    tool("snug-compile", program.source, "-o", program.path)
    assert program.run([x])[0].tolist() == [4, -71, -6]

    # What older bytecode holds: an op by a name that this release does not know.
    old = OLD_OPS["int_div"].replace("tosa", "tosb").replace("KIND", type_of(x))
    old = f"func.func @main(%x: {type_of(x)}) {{\n%r = {old}\nreturn\n}}"
    old = run_mlir_opt(old, "--emit-bytecode", "--allow-unregistered-dialect")
    program.source.write_bytes(old.replace(b"tosb", b"tosa"))
    done = tool("snug-compile", program.source, "-o", program.path, check=False)
    assert done.returncode == 1
    assert "TOSA 1.0" in done.stderr
