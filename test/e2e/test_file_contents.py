"""What a file tells of itself, and the files that the tools must leave alone."""

import json
import runpy
import shutil

import numpy as np
import onnx
import pytest
import torch
from safetensors.numpy import load_file, save_file

import snug
from harness import ROOT, tool

MODEL = """
!u = tensor<3xui8>
!i = tensor<3xi8>
func.func @main(%total: !u {snug.state = "total"}, %x: !u {snug.name = "pixels é"}, %y: !i)
    -> (!u {snug.state = "total"}, !u {snug.name = "sum"}, !i) {
  %bits = tensor.bitcast %x : !u to !i
  %sum = arith.addi %bits, %y : !i
  %seen = tensor.bitcast %sum {snug.expose = "seen"} : !i to !u
  return %x, %seen, %sum : !u, !u, !i
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.mlir").write_text(MODEL, "utf-8")
    np.save("x.npy", np.array([200, 255, 0], np.int64))
    np.save("y.npy", np.array([1, -1, 3], np.int8))
    return tmp_path


def compile_model(*flags, check=True):
    return tool("snug-compile", "m.mlir", "-o", "m.snug", *flags, check=check)


def read_info(path="m.snug"):
    # A driver list that names nothing shows that no device is needed.
    return json.loads(tool("snug-run", path, "--info=json", env={"VK_ICD_FILENAMES": "/"}).stdout)


def summarize(tensors):
    return [(tensor["name"], tensor["type"]) for tensor in tensors]


def test_names_signs_and_metadata_travel_in_the_file():
    compile_model("--metadata=labels=cat\n\x1b[31m犬=dog", "--metadata=empty=")
    info = read_info()
    [entry] = info["entries"]
    assert summarize(entry["inputs"]) == [("pixels é", "ui8"), ("", "i8")]
    assert summarize(entry["results"]) == [("sum", "ui8"), ("", "i8")]
    assert summarize(entry["exposed"] + info["states"]) == [("seen", "ui8"), ("total", "ui8")]
    assert info["metadata"] == {"labels": "cat\n\x1b[31m犬=dog", "empty": ""}
    text = tool("snug-run", "--info", "m.snug").stdout
    assert 'input "pixels é": 3 ui8' in text
    assert 'metadata "labels": "cat\\n\\u001b[31m犬=dog"' in text


def test_the_file_says_what_made_it(folder, monkeypatch):
    (folder / "t.json").write_text('{"name": "phone"}')
    compile_model(f"--target={folder}/t.json", "--donate-inputs", "--memory-budget=1MiB")
    monkeypatch.setenv("VK_ICD_FILENAMES", "/")
    info = snug.info("m.snug")
    assert info == read_info()
    assert (
        f"project(Snug VERSION {info['compiler_version']} " in (ROOT / "CMakeLists.txt").read_text()
    )
    assert info["compiler_options"] == [
        "--target=phone",
        "--planner=best",
        "--memory-budget=1MiB",
        "--donate-inputs",
    ]
    with pytest.raises(snug.Error, match=r"^cannot load m\.mlir: it is not a \.snug file"):
        snug.info("m.mlir")


SIZED = """
func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %sum = arith.addf %x, %y : tensor<?xf32>
  return %sum : tensor<?xf32>
}"""
TORCH_MODEL = """
import torch
class Model(torch.nn.Sequential):
    def forward(self, x):
        return self[0](x).exp()
torch.manual_seed(0)
model = Model(torch.nn.Linear(4, 4))
"""


def save_onnx(path):
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 17]> '
        "g (float[1, 64] x) => (float[1, 64] y) { y = MatMul (x, w) }"
    )
    model.graph.node[0].name = "/head/MatMul"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(64, dtype="f4"), "w"))
    onnx.save(model, path, save_as_external_data=True, location="m.data")


def test_a_model_gives_the_same_bytes_in_any_folder(folder):
    first, second = folder / "one", folder / "two in here" / "below"
    first.mkdir()
    (first / "m.mlir").write_text(SIZED)
    (first / "m.py").write_text(TORCH_MODEL)
    save_onnx(first / "m.onnx")
    shutil.copytree(first, second)

    def compile_all(place):
        model = runpy.run_path(str(place / "m.py"))["model"]
        for program in (
            snug.compile(place / "m.mlir", shapes="main:{n},{m}", bounds={"n": 4, "m": 4}),
            snug.compile(place / "m.onnx"),
            snug.compile(model, torch.zeros(1, 4)),
        ):
            program.save("saved.snug")
            yield (folder / "saved.snug").read_bytes()

    places = [b"m.mlir:3:", b"MatMul node /head/MatMul in m.onnx:1", b"0 in m.py:5"]
    for one, other, place in zip(compile_all(first), compile_all(second), places, strict=True):
        assert one == other
        assert place in one
        assert bytes(folder) not in one


def test_a_loaded_program_keeps_the_nesting():
    class Nested(torch.nn.Module):
        def forward(self, pair):
            a, b = pair["a"], pair["b"]
            return {"gap": a - b, "cache": [{"keys": a + 1, "values": b + 1}, (a * 3,)]}

    snug.compile(Nested(), ({"a": torch.zeros(1), "b": torch.zeros(1)}, {})).save("m.snug")
    program, pair = snug.load("m.snug"), {"b": np.float32([1]), "a": np.float32([5])}
    for results in (program(pair), program(pair=pair)):
        assert results.gap == 4
        assert results.cache == ({"keys": 6, "values": 2}, (15,))
        assert results["cache.0.keys"] == 6


def test_names_cannot_steer_a_terminal(folder):
    text = MODEL.replace("@main", r'@"\1B[2J\C2\9B"').replace('"sum"', r'"\1B[2J"')
    (folder / "m.mlir").write_text(text, "utf-8")
    call = ("m.snug", "--input=x.npy", "--input=y.npy")
    for done in (
        compile_model(),
        tool("snug-run", "m.snug", "--info"),
        tool("snug-run", *call, "--profile", "--repeat=1"),
        tool("snug-run", "m.snug", check=False),
        tool("snug-check", "m.mlir", *call[1:]),
        tool("snug-check", "m.mlir", check=False),
    ):
        printed = done.stdout + done.stderr
        assert r"\u001b[2J\u009b" in printed
        assert not {"\x1b", "\x9b"} & set(printed)


def test_a_name_cannot_hold_the_character_0(folder):
    (folder / "m.mlir").write_text(MODEL.replace('"sum"', r'"a\00b"'), "utf-8")
    assert r"the name 'a\u0000b' has the character 0" in compile_model(check=False).stderr
    assert not (folder / "m.snug").exists()


def test_unsigned_values_keep_their_sign():
    compile_model()
    reads = ["--read=sum=sum.npy", "--read=seen=seen.npy", "--save-state=state.safetensors"]
    tool("snug-run", "m.snug", "--input=x.npy", "--input=y.npy", *reads, "--validate")
    for name in ("sum.npy", "seen.npy"):
        np.testing.assert_array_equal(np.load(name), np.uint8([201, 254, 3]), strict=True)
    saved = load_file("state.safetensors")["total"]
    np.testing.assert_array_equal(saved, np.uint8([200, 255, 0]), strict=True)


@pytest.mark.parametrize("value", [-1, 256])
def test_an_unsigned_input_refuses_what_it_cannot_hold(value):
    compile_model()
    np.save("x.npy", np.array([0, value, 0]))
    done = tool("snug-run", "m.snug", "--input=x.npy", "--input=y.npy", check=False)
    assert f"3 ui8 (NumPy's uint8), which cannot hold {value}" in done.stderr


def test_a_run_that_ends_early_names_its_result():
    compile_model("--until=seen")
    assert summarize(read_info()["entries"][0]["results"]) == [("seen", "ui8")]


def test_a_released_file_has_no_names():
    info = read_info(ROOT / "test/samples/sample.snug")
    assert (info["metadata"], info["compiler_version"], info["compiler_options"]) == ({}, "", [])
    assert {tensor["name"] for entry in info["entries"] for tensor in entry["inputs"]} == {""}


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["labels"], "takes KEY=VALUE"),
        (["=x"], "key of metadata is empty"),
        (["a=1", "a=2"], "the key 'a' twice"),
        (["a=\udcff"], "'a' is not UTF-8 text"),
    ],
)
def test_bad_metadata(folder, items, message):
    done = compile_model(*(f"--metadata={item}" for item in items), check=False)
    assert message in done.stderr
    assert not (folder / "m.snug").exists()


@pytest.mark.parametrize(
    "victim", ["set/shard.safetensors", "set/m.safetensors.index.json", "t.json"]
)
def test_the_compiler_spares_its_inputs(folder, victim):
    (folder / "set").mkdir()
    save_file({"total": np.zeros(3, np.uint8)}, "set/shard.safetensors")
    index = {"weight_map": {"total": "shard.safetensors"}}
    (folder / "set/m.safetensors.index.json").write_text(json.dumps(index))
    (folder / "t.json").write_text("{}")
    before = (folder / victim).read_bytes()
    done = tool(
        "snug-compile", "m.mlir", "--weights=set", "--target=t.json", "-o", victim, check=False
    )
    assert "would overwrite an input" in done.stderr
    with pytest.raises(ValueError, match="would overwrite an input"):
        snug.compile("m.mlir", weights="set", target="t.json").save(victim)
    assert (folder / victim).read_bytes() == before


@pytest.mark.parametrize("victim", ["m.onnx", "m.data"])
def test_saving_spares_an_onnx_model(victim):
    save_onnx("m.onnx")
    with pytest.raises(ValueError, match="would overwrite an input"):
        snug.compile("m.onnx").save(victim)


def test_the_planner_spares_its_table(folder):
    (folder / "a.csv").write_text("id,lower,upper,size\na,0,1,8\n")
    assert (
        "would overwrite an input" in tool("snug-plan", "a.csv", "-o", "a.csv", check=False).stderr
    )


@pytest.mark.parametrize("flag", ["--output", "--save-state", "--pipeline-cache", "--read=sum"])
def test_the_launcher_spares_the_program(flag):
    compile_model()
    done = tool(
        "snug-run", "m.snug", "--input=x.npy", "--input=y.npy", f"{flag}=m.snug", check=False
    )
    assert "would overwrite an input" in done.stderr
    assert read_info()["entries"]


def test_a_replaced_file_keeps_its_permissions(folder):
    (folder / "m.snug").touch(0o600)
    compile_model()
    assert (folder / "m.snug").stat().st_mode & 0o777 == 0o600
