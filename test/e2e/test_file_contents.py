"""What a file tells of itself, and the files that the tools must leave alone."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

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
    assert info["metadata"] == {}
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
    assert (folder / victim).read_bytes() == before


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
