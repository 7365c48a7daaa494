"""What snug-compile and snug-run say about input that they cannot take."""

import subprocess

import numpy as np
import pytest

from harness import tool
from programs import LLVM_TOOLS, Compiled, assert_close, dense, function, normal

GOOD = function([normal(6, 40)], "%r = math.exp %x0 : tensor<6x40xf32>", ("%r", "tensor<6x40xf32>"))


def refuse(folder, content, *flags):
    """The lines of the error, after checking that nothing was written."""
    source = folder / "in.mlir"
    source.write_bytes(content.encode() if isinstance(content, str) else content)
    outputs = ["-o", folder / "out.snug", f"--report={folder}/out.json"]
    done = tool("snug-compile", source, *outputs, *flags, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert list(folder.iterdir()) == [source]
    return done.stderr.replace(f"{folder}/", "").splitlines()


def assert_places(lines, *expected):
    assert len(lines) == len(expected), lines
    for line, (number, cause) in zip(lines, expected, strict=True):
        assert line.startswith(f"in.mlir:{number}:"), line
        assert cause in line


def test_every_unsupported_place_is_listed_in_one_run(tmp_path):
    text = """func.func @a(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
      return %x : tensor<?x4xf32>
    }
    func.func @b(%x: tensor<4xcomplex<f32>>, %y: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
      %p = "custom.thing"(%y) : (tensor<4xf32>) -> tensor<4xf32>
      %q = "tm_tensor.rotate"(%y) : (tensor<4xf32>) -> tensor<4xf32>
      return %p, %q : tensor<4xf32>, tensor<4xf32>
    }
    func.func @c(%x: tensor<4xf64>) -> tensor<4xf64> {
      %r = call @c(%x) : (tensor<4xf64>) -> tensor<4xf64>
      return %r : tensor<4xf64>
    }"""
    assert_places(
        refuse(tmp_path, text),
        (10, "it is recursive"),
        (1, "dynamic shape"),
        (4, "unsupported type"),
        (5, "unsupported op 'custom.thing'"),
        (6, "private to torch-mlir"),
        (9, "f64 data is unsupported on target 'gpu'"),
    )


def test_every_parse_error_is_listed_with_the_unsupported_places(tmp_path):
    text = """func.func @main(%x: tensor<4xf32>, %d: tensor<?xf32>) -> tensor<4xf32> {
      %a = math.expp %x : tensor<4xf32>
      %b = arith.addf %a, %x : tensor<4xf32>
      %c:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%b : tensor<4xf32>)
          outs(%x, %x : tensor<4xf32>, tensor<4xf32>) {
      ^bb0(%p: f32, %q: f32):
        tm_tensor.yield %p : f32
      } -> tensor<4xf32>, tensor<4xf32>
      %e = arith.mulf %c#0 %x : tensor<4xf32>
      return %e : tensor<4xf32>
    }"""
    assert_places(
        refuse(tmp_path, text),
        (2, "'math.expp' is unknown"),
        (9, "expected ','"),
        (1, "dynamic shape"),
    )


def test_truncated_text(tmp_path):
    assert_places(refuse(tmp_path, GOOD[:70]), (2, "error: "))


def test_newer_bytecode_says_to_use_text(tmp_path):
    command = [LLVM_TOOLS / "mlir-opt", "--emit-bytecode"]
    bytecode = bytearray(subprocess.check_output(command, input=GOOD.encode()))
    bytecode[4] = 2 * 40 + 1  # The version, as a one-byte varint.
    [line] = refuse(tmp_path, bytes(bytecode))
    assert "version 40 is newer" in line
    assert "save the module as text" in line


@pytest.mark.parametrize(
    ("resources", "cause"),
    [
        ("", "has no data"),
        ('{-# dialect_resources: {builtin: {w: "0x0400000000000000"}} #-}', "holds 4 bytes"),
    ],
)
def test_resource_that_is_missing_or_short(tmp_path, resources, cause):
    body = "%r = arith.constant dense_resource<w> : tensor<4xf32>"
    assert_places(
        refuse(tmp_path, function([], body, ("%r", "tensor<4xf32>")) + resources), (2, cause)
    )


def test_gather_from_an_input_past_the_binding_limit(tmp_path):
    body = "%r = tensor.extract %x[%i, %i] : tensor<8192x8192xf32> return %r : f32"
    lines = refuse(
        tmp_path,
        f"func.func @main(%x: tensor<8192x8192xf32>, %i: index) -> f32 {{ {body} }}",
    )
    assert "268435456 bytes, but target 'gpu' binds at most 134217728" in lines[0]


@pytest.mark.parametrize(
    ("text", "flag", "cause"),
    [
        ("", "--target=gpu", "has no public function"),
        (GOOD, "--target=tpu", "'tpu' is neither a preset"),
        (GOOD, "--planner=magic", "unknown planner 'magic'"),
        (GOOD, "--report=plan.txt", "must end in"),
        (GOOD, "--report=/no/such/folder/plan.json", "/no/such/folder"),
        (GOOD, "--frobnicate", "--frobnicate"),
    ],
)
def test_one_line_for_a_wrong_command(tmp_path, text, flag, cause):
    [line] = refuse(tmp_path, text, flag)
    assert cause in line


def test_missing_model(tmp_path):
    done = tool("snug-compile", tmp_path / "gone.mlir", "-o", tmp_path / "out.snug", check=False)
    assert done.returncode == 1
    assert done.stderr == f"error: cannot read {tmp_path}/gone.mlir: No such file or directory\n"


def test_native_target_without_a_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(tmp_path / "none.json"))
    [line] = refuse(tmp_path, GOOD, "--target=native")
    assert "Vulkan driver" in line


@pytest.mark.parametrize(
    ("array", "causes"),
    [(np.zeros((6, 41), np.float32), ["6x40", "6x41"]), (np.zeros((6, 40), np.int32), ["f32"])],
)
def test_wrong_input_array(tmp_path, array, causes):
    program = Compiled(tmp_path, GOOD)
    flags = program.call_flags([array], [tmp_path / "out.npy"])
    done = tool("snug-run", program.path, *flags, check=False)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert all(cause in line for cause in causes)
    assert not (tmp_path / "out.npy").exists()


def test_text_with_a_byte_order_mark_and_crlf(tmp_path):
    values = normal(3)
    text = function([], f"%r = {dense(values)}", ("%r", "tensor<3xf32>"))
    assert_close(Compiled(tmp_path, "\ufeff" + text.replace("\n", "\r\n")).run([])[0], values, 0)


def nest_loops(depth):
    """Loop number n, counting from 1, is on line n + 1."""
    loops = [
        f"%r{n} = scf.for %i{n} = %c0 to %c2 step %c1 iter_args(%v{n + 1} = %v{n}) -> !t {{"
        for n in range(depth)
    ]
    constants = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(3))
    head = f"!t = tensor<4xf32> func.func @main(%v0: !t) -> !t {{ {constants}"
    yields = [f"scf.yield %r{n + 1} : !t }}" for n in reversed(range(depth))]
    return "\n".join(
        [head, *loops, f"%r{depth} = math.tanh %v{depth} : !t", *yields, "return %r0 : !t }"]
    )


def test_nesting_up_to_the_limit_compiles(tmp_path):
    (tmp_path / "in.mlir").write_text(nest_loops(64))
    tool("snug-compile", tmp_path / "in.mlir", "-o", tmp_path / "out.snug")


@pytest.mark.parametrize(("depth", "line", "limit"), [(65, 66, 64), (10_000, 513, 512)])
def test_nesting_past_the_limit_is_refused_at_its_line(tmp_path, depth, line, limit):
    assert_places(refuse(tmp_path, nest_loops(depth)), (line, f"deeper than the limit of {limit}"))


def test_types_that_nest_past_the_limit_are_refused(tmp_path):
    kind = "tuple<" * 100_000 + "f32" + ">" * 100_000
    text = f"func.func @main(%x: {kind}) {{\n  return\n}}"
    assert_places(refuse(tmp_path, text), (1, "deeper than the limit of 512"))
