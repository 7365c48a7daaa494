"""snug-check on right programs, and on faults that a Vulkan layer plants in their shaders."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from harness import BUILD, tool
from ops import MATRIX, product
from programs import function, normal
from random_program import RandomProgram

# SPIR-V's opcodes.
F_NEGATE, F_ADD, F_SUB, F_DIV = 127, 129, 131, 136
KIND = "tensor<8x8xf32>"
INPUTS = [normal(8, 8), normal(8, 8, seed=1)]


def check(folder, text, inputs, *flags, fault=()):
    """The exit status and the lines printed. `fault` is as test/layers/PlantFault.h takes it."""
    (folder / "in.mlir").write_text(text)
    for i, array in enumerate(inputs):
        np.save(folder / f"in{i}.npy", array)
    flags += tuple(f"--input={folder}/in{i}.npy" for i in range(len(inputs)))
    layer = {
        "VK_ADD_LAYER_PATH": str(BUILD / "layers"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_SNUG_count_memory",
        "SNUG_PLANT_FAULT": " ".join(map(str, fault)),
    }
    done = tool("snug-check", folder / "in.mlir", *flags, env=fault and layer, check=False)
    return done.returncode, (done.stdout + done.stderr).replace(f"{folder}/", "").splitlines()


def place_of(text, op):
    [number] = [n for n, line in enumerate(text.splitlines(), 1) if op in line]
    return f"in.mlir:{number}:"


def write_layers(**replaced):
    """Fifty ops in layers of a product and four elementwise ops, some replaced by number."""
    lines = ["%v0 = math.absf %x0 : " + KIND]
    for n in range(1, 50):
        ops = ["arith.maximumf {}, %x0", None, "arith.addf {}, %x1", "math.absf {}", "math.sqrt {}"]
        op = replaced.get(f"v{n}", ops[n % 5])
        lines.append(
            f"%v{n} = {op.format(f'%v{n - 1}')} : {KIND}"
            if op
            else product(f"v{n}", f"v{n - 1}", "x1", 8, 8, 8)
        )
    return function(INPUTS, "\n".join(lines), ("%v49", KIND))


def test_d16_one_wrong_kernel_among_fifty_ops_is_named(tmp_path):
    text = write_layers(v32="arith.subf {}, %x1")
    assert check(tmp_path, text, INPUTS)[0] == 0
    status, [line] = check(tmp_path, text, INPUTS, fault=[F_SUB, F_ADD])
    assert status == 1
    assert line.startswith(place_of(text, "arith.subf"))
    assert "'arith.subf' is the first op that differs" in line

    worst = np.unravel_index(np.abs(INPUTS[1]).argmax(), (8, 8))
    actual, wanted = line.split(f"at [{worst[0]}, {worst[1]}], is ")[1].split(" instead of ")
    assert float(actual) - float(wanted) == pytest.approx(2 * INPUTS[1][worst], 1e-5)


def test_a_fault_that_needs_fusion_is_found(tmp_path):
    text = write_layers(v32="arith.subf {}, %x1", v33="arith.negf {}", v34="math.absf {}")
    status, lines = check(tmp_path, text, INPUTS, "--target=cpu", fault=[F_SUB, F_ADD, F_NEGATE])
    assert status == 1
    assert lines[0].startswith(place_of(text, "arith.negf"))
    assert "right by itself" in lines[0]
    assert "fused kernel" in lines[1]


def test_the_op_is_found_inside_a_loop_and_a_generic(tmp_path):
    body = f"""
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%old = %x0) -> {KIND} {{
        %new = linalg.generic {{indexing_maps = [{MATRIX}, {MATRIX}],
                               iterator_types = ["parallel", "parallel"]}}
            ins(%x1 : {KIND}) outs(%old : {KIND}) {{
        ^bb0(%a: f32, %b: f32):
          %product = arith.mulf %a, %b : f32
          %less = arith.subf %product, %a : f32
          %size = math.absf %less : f32
          linalg.yield %size : f32
        }} -> {KIND}
        scf.yield %new : {KIND}
      }}"""
    text = function(INPUTS, body, ("%r", KIND))
    status, [outer, inner] = check(tmp_path, text, INPUTS, fault=[F_SUB, F_ADD])
    assert status == 1
    assert outer.startswith(place_of(text, "linalg.generic"))
    assert inner.startswith(place_of(text, "arith.subf"))


def test_rounding_that_is_amplified_blames_no_kernel(tmp_path):
    body = f"""
      %power = math.exp %x0 : {KIND}
      %large = arith.constant dense<1.0e6> : {KIND}
      %angle = arith.mulf %power, %large : {KIND}
      %r = math.sin %angle : {KIND}"""
    text = function(INPUTS[:1], body, ("%r", KIND))
    status, lines = check(tmp_path, text, INPUTS[:1])
    assert status == 1
    assert lines[0].startswith(place_of(text, "math.sin"))
    assert "small errors of its operands" in lines[0]
    assert check(tmp_path, text, INPUTS[:1], "--tolerance=2")[0] == 0


def test_state_and_control_flow_agree(tmp_path):
    program = RandomProgram(1, op_count=10)
    weights = tmp_path / "start.safetensors"
    save_file({f"s{i}": state for i, state in enumerate(program.states)}, weights)
    status, [line] = check(tmp_path, program.text, program.inputs, f"--weights={weights}")
    assert (status, line.split(" on ")[0]) == (0, "main: the device agrees with the CPU")


def test_entry_points_shapes_weights_and_wrong_commands(tmp_path):
    text = """
    func.func @scale(%x: tensor<?xf16>, %w: tensor<?xf16> {snug.weight = "w"}) -> tensor<?xf16> {
      %r = arith.divf %x, %w : tensor<?xf16>
      return %r : tensor<?xf16>
    }
    func.func @nothing() { return }"""
    x = normal(6).astype(np.float16)
    save_file({"w": x + 9}, tmp_path / "w.safetensors")
    flags = ["--shapes=scale:6,6", f"--weights={tmp_path}/w.safetensors", "--target=native"]
    assert check(tmp_path, text, [x], *flags, "--entry=scale")[0] == 0
    assert check(tmp_path, text, [], *flags, "--entry=nothing")[0] == 0
    status, [line] = check(tmp_path, text, [x], *flags, "--entry=scale", fault=[F_DIV, F_ADD])
    assert (status, line[:10]) == (1, "in.mlir:3:")
    for inputs, flag, cause in [
        ([x[1:]], "--entry=scale", "is 6 f16"),
        ([], "--entry=scale", "takes 1 --input"),
        ([x], "--entry=other", "'other'"),
        ([x], "--device=no such", "no such"),
        ([x], "--tolerance=-1", "not negative"),
    ]:
        status, [line] = check(tmp_path, text, inputs, *flags, flag)
        assert status == 1
        assert cause in line
