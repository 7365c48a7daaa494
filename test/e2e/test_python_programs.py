"""The Python package on MLIR: options, calls, state, files, and what a machine may lack."""

import html
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import snug
from harness import ROOT
from programs import assert_close, dense, function, normal

COUNTER = """
func.func @add(%sum: tensor<3xf32> {snug.state = "sum"}, %x: tensor<3xf32>)
    -> (tensor<3xf32> {snug.state = "sum"}, tensor<3xf32>) {
  %square = arith.mulf %x, %x {snug.expose = "square"} : tensor<3xf32>
  %new = arith.addf %sum, %square : tensor<3xf32>
  return %new, %new : tensor<3xf32>, tensor<3xf32>
}"""


def identity(kind, name="main"):
    return f"func.func @{name}(%x: {kind}) -> {kind} {{ return %x : {kind} }}\n"


def run_python(code, **env):
    env = os.environ | {"PYTHONPATH": str(ROOT / "python")} | env
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_state_and_exposed_values(tmp_path):
    program, x = snug.compile(COUNTER), normal(3)
    assert not program.exposed
    with pytest.raises(KeyError, match="until the program is called"):
        program.exposed["square"]
    [first], [second] = program(x), program(torch.from_numpy(x).requires_grad_())
    assert_close(first, x * x)
    assert_close(second, 2 * x * x)
    assert_close(dict(program.exposed)["square"], x * x)
    assert_close(program.entries["add"].until("square", [1, 2, 3]), np.float32([1, 4, 9]))
    program.state.save(tmp_path / "state")
    program.state["sum"] = [5, 6, 7]
    assert program(np.ones(3))[0].tolist() == [6, 7, 8]
    program.state.reset("sum")
    assert not program.state["sum"].any()
    program.state.load(tmp_path / "state")
    assert_close(program.state["sum"], second)
    with pytest.raises(KeyError, match="no state is named 'total'; there are sum"):
        program.state["total"]


def test_threads_take_turns():
    program = snug.compile(COUNTER)
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda _: program(np.ones(3))[0][0], range(40)))
    assert sorted(sums) == list(range(1, 41))


def test_inputs_are_converted_only_where_nothing_is_lost():
    kinds = {"bytes": "tensor<2xi8>", "flag": "i1", "brain": "tensor<2x3xbf16>"}
    program = snug.compile("".join(identity(kind, name) for name, kind in kinds.items()))
    assert program([-128, 127])[0].tolist() == [-128, 127]
    assert program(np.uint8([255, 1]))[0].tolist() == [-1, 1]
    assert program(True)[0].item() is True
    values = torch.tensor([[1.00390625, 1.01171875], [torch.nan, -torch.inf], [3.4e38, 0.1]]).T
    for given in (values, values.bfloat16()):
        np.testing.assert_array_equal(program(given)[0], values.bfloat16().float())
    for value, error, message in [
        ([128, 0], ValueError, "input 0 of bytes has values that do not fit int8"),
        ([0.5, 1], TypeError, "must be int8, not float64"),
        (["a", "b"], TypeError, "must hold numbers"),
        ([1, 2, 3], ValueError, "must have shape 2, not 3"),
    ]:
        with pytest.raises(error, match=message):
            program.entries["bytes"](value)
    with pytest.raises(TypeError, match="takes 1 inputs, but got 2"):
        program(1, 2)
    with pytest.raises(TypeError, match="pass them by position"):
        program(x=1)


def test_examples_give_shapes_and_equal_shapes_are_ambiguous(tmp_path):
    program = snug.compile(identity("tensor<?xf32>"), [(normal(2),), (normal(5),)])
    results = pickle.loads(pickle.dumps(program(normal(5))))
    assert isinstance(results, tuple)
    assert_close(results[0], normal(5))
    paths = [tmp_path / "a.mlir", tmp_path / "b.mlir"]
    for path in paths:
        path.write_text(identity("tensor<2xf32>"))
    with pytest.raises(ValueError, match=r"several entry points(.|\n)*b_main"):
        snug.compile(paths)(normal(2))


def test_saving_loading_and_sharing(tmp_path):
    weight, x = normal(999, seed=1), normal(999)
    body = f"%w = {dense(weight)}\n%y = arith.addf %x0, %w : tensor<999xf32>"
    text, base = function([x], body, ("%y", "tensor<999xf32>")), tmp_path / "base.snug"
    compiled = snug.compile(text, target="native", planner="greedy", donate_inputs=True)
    compiled.save(base)
    sharing = snug.compile(text, share_with=base)
    with pytest.raises(snug.Error, match="constant"):
        sharing(x)
    with snug.load(base) as loaded:
        for key in ("constant_bytes", "state_bytes", "arena_bytes", "device_bytes"):
            assert loaded.report[key] == compiled.report[key]
        loaded.save(base)
        base.unlink()
        loaded.save(tmp_path / "copy.snug")
        assert_close(sharing(x)[0], x + weight)
    assert [path.name for path in tmp_path.iterdir()] == ["copy.snug"]
    assert_close(snug.load(tmp_path / "copy.snug", device=0)(x)[0], x + weight)
    with pytest.raises(snug.Error, match="closed"):
        loaded(x)


def test_a_file_keeps_names_types_and_metadata(tmp_path):
    class Model(torch.nn.Module):
        def forward(self, pixels, phase):
            return {"brighter": pixels + 1, "turned": phase * 1j}

    inputs = {"pixels": np.uint8([200, 3]), "phase": np.complex64([1 + 2j])}
    metadata = {"labels": "a=1\nb=é", "empty": ""}
    snug.compile(Model(), inputs, metadata=metadata).save(tmp_path / "model.snug")
    program = snug.load(tmp_path / "model.snug")
    results = program(**inputs)
    assert (results.brighter.tolist(), results.turned.tolist()) == ([201, 4], [-2 + 1j])
    assert metadata.items() <= program.metadata.items()
    with pytest.raises(ValueError, match="'=' in its key"):
        snug.compile(COUNTER, metadata={"a=b": ""})


def test_saving_follows_links_keeps_modes_and_refuses_a_changed_source(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to("real")
    snug.compile(COUNTER).save(link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    program = snug.load(link)
    with real.open("ab") as file:
        file.write(b"more")
    with pytest.raises(snug.Error, match="has changed since it was loaded"):
        program.save(tmp_path / "copy")
    assert sorted(tmp_path.iterdir()) == [link, real]


def test_report_draws_the_compilers_page(tmp_path):
    report = snug.compile(COUNTER, report=tmp_path / "plan.html").report
    assert html.escape((tmp_path / "plan.html").read_text()) in report._repr_html_()
    assert f"{report['device_bytes']:,}" in str(report)


def test_bad_requests(tmp_path):
    with pytest.raises(snug.CompileError, match="unknown planner 'luck'"):
        snug.compile(COUNTER, planner="luck")
    with pytest.raises(snug.CompileError, match=r"model\.mlir:4:\d+: error"):
        snug.compile(COUNTER.replace("mulf %x, %x", "mulf %x, %y"))
    with pytest.raises(TypeError, match="takes a string, an integer or a path, not float"):
        snug.compile(COUNTER, target=1.5)
    with pytest.raises(TypeError, match="model must be"):
        snug.compile(print)
    for open_file in (snug.compile, snug.load):
        with pytest.raises(FileNotFoundError):
            open_file(tmp_path / "absent")
    (tmp_path / "text.snug").write_text(COUNTER)
    with pytest.raises(snug.Error, match=r"text\.snug"):
        snug.load(tmp_path / "text.snug")


def test_numpy_is_enough_and_missing_extras_are_named(tmp_path):
    (tmp_path / "model.onnx").touch()
    done = run_python(f"""
import sys
sys.modules.update(torch=None, onnx=None)
import snug
print(snug.compile({COUNTER!r})([1, 2, 3])[0])
snug.compile("{tmp_path}/model.onnx")""")
    assert done.stdout == "[1. 4. 9.]\n"
    assert "snug.Error: compiling an ONNX model needs onnx; run: pip install" in done.stderr


def test_missing_driver_is_named_when_it_is_needed():
    code = f"import snug; p = snug.compile({COUNTER!r}); print('compiled'); p([1, 2, 3])"
    done = run_python(code, VK_ICD_FILENAMES="none", VK_DRIVER_FILES="none")
    assert done.stdout == "compiled\n"
    assert "snug.Error: no Vulkan driver" in done.stderr


def test_missing_compiler_and_library_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("SNUG_BUILD_DIR", str(tmp_path))
    with pytest.raises(snug.Error, match=r"snug-compile is missing; .*SNUG_BUILD_DIR"):
        snug.compile(COUNTER)
    # A program that needs an MLIR which the machine does not have.
    (tmp_path / "bin").mkdir()
    library, clang = tmp_path / "libMLIR.so.0", ["clang-22", "-xc", "-", "-o"]
    subprocess.run(
        [*clang, library, "-shared", f"-Wl,-soname,{library.name}"], input=b"", check=True
    )
    link = [*clang, tmp_path / "bin/snug-compile", f"-Wl,--no-as-needed,{library}"]
    subprocess.run(link, input=b"int main() {}", check=True)
    with pytest.raises(snug.Error, match=r"libMLIR\.so\.0, which is missing; .* libmlir-22"):
        snug.compile(COUNTER)
