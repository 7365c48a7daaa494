"""Entry points from several files, from --shapes, and with state from the command line."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from harness import tool
from programs import assert_close, normal
from test_weights import adding, to_bytecode

X = normal(3, seed=1)


def compile_files(folder, files, *flags, check=True):
    """Writes `files`, by relative path. Returns the report, or else the lines of the error."""
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    outputs = "-o", folder / "out.snug", f"--report={folder}/out.json"
    done = tool("snug-compile", *(folder / name for name in files), *outputs, *flags, check=check)
    if check:
        return json.loads((folder / "out.json").read_text())
    assert done.returncode == 1
    assert not (folder / "out.snug").exists()
    return done.stderr.replace(f"{folder}/", "").splitlines()


def run_calls(folder, *calls):
    """Each call is an entry point, its inputs, and what its first result should be."""
    flags = []
    for index, (entry, *inputs, _) in enumerate(calls):
        flags += [f"--entry={entry}", f"--output={folder}/r{index}.npy"]
        for position, array in enumerate(inputs):
            np.save(folder / f"x{index}_{position}.npy", array)
            flags.append(f"--input={folder}/x{index}_{position}.npy")
    for mode in ("--validate", "--poison"):
        tool("snug-run", folder / "out.snug", mode, *flags)
        for index, (*_, expected) in enumerate(calls):
            assert_close(np.load(folder / f"r{index}.npy"), expected)


def get_names(report):
    return [entry["name"] for entry in report["entries"]]


@pytest.mark.parametrize("encode", [str.encode, to_bytecode])
def test_one_resource_name_for_different_bytes(tmp_path, encode):
    a, b, shared = (normal(16, 16, seed=seed) for seed in range(3))
    files = {
        "a.mlir": encode(adding([a, shared], "resource")),
        "b.mlir": encode(adding([shared, b], "resource")),
    }
    assert compile_files(tmp_path, files)["constant_bytes"] == 3 * a.nbytes
    x = normal(16, 16, seed=5)
    run_calls(tmp_path, ("a_main", x, x + (a + shared).T), ("b_main", x, x + (b + shared).T))


def counter(entry, start, operation):
    """The entry point applies `operation` to @total and its argument, through a private helper."""
    return f"""!t = tensor<3xf32>
    ml_program.global private mutable @total(dense<{start}> : !t) : !t
    func.func private @helper(%a: !t, %b: !t) -> !t {{
      %r = arith.{operation} %a, %b : !t
      return %r : !t
    }}
    func.func @{entry}(%x: !t) -> !t {{
      %old = ml_program.global_load @total : !t
      %new = call @helper(%old, %x) : (!t, !t) -> !t
      ml_program.global_store @total = %new : !t
      return %new : !t
    }}"""


def test_equal_globals_are_one_state_and_helpers_stay_apart(tmp_path):
    files = {"a.mlir": counter("add", 2.0, "addf"), "b.mlir": counter("scale", 2.0, "mulf")}
    compile_files(tmp_path, files)
    run_calls(tmp_path, ("add", X, 2 + X), ("scale", X, (2 + X) * X))


def test_unequal_globals_get_a_prefix(tmp_path):
    files = {"a.mlir": counter("add", 2.0, "addf"), "b.mlir": counter("scale", 3.0, "mulf")}
    compile_files(tmp_path, files)
    run_calls(tmp_path, ("add", X, 2 + X), ("scale", X, 3 * X))
    flags = "--entry=add", f"--input={tmp_path}/x0_0.npy", f"--read=b_total={tmp_path}/b.npy"
    tool("snug-run", tmp_path / "out.snug", *flags)
    assert_close(np.load(tmp_path / "b.npy"), np.full(3, 3.0))


def test_files_of_one_stem_are_numbered_and_all_quoted(tmp_path):
    files = {"a/m.mlir": counter("main", 2.0, "addf"), "b/m.mlir": counter("main", 2.0, "mulf")}
    report = compile_files(tmp_path, files, f"--report={tmp_path}/out.html")
    assert get_names(report) == ["m_0_main", "m_1_main"]
    page = (tmp_path / "out.html").read_text()
    assert f'"{tmp_path}/a/m.mlir:7:21":"func.func @main' in page
    assert f'"{tmp_path}/b/m.mlir:7:21":"func.func @main' in page


def test_errors_of_all_files_are_listed(tmp_path):
    files = {
        "a.mlir": "func.func @main(",
        "b.mlir": counter("main", 2.0, "addff"),
        "c.mlir": "func.func @main(%x: tensor<?xf32>) { return }",
    }
    lines = compile_files(tmp_path, files, check=False)
    assert [line.split(":")[:2] for line in lines] == [
        ["a.mlir", "1"],
        ["b.mlir", "4"],
        ["c.mlir", "1"],
    ]


DYNAMIC = """!t = tensor<?xf32>
func.func private @halve(%x: !t, %half: f32) -> !t {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %x, %c0 : !t
  %halves = tensor.splat %half[%size] : !t
  %r = arith.mulf %x, %halves : !t
  return %r : !t
}
func.func @main(%x: !t, %limit: f32) -> !t {
  %c0 = arith.constant 0 : index
  %half = arith.constant 0.5 : f32
  %r = scf.while (%y = %x) : (!t) -> !t {
    %first = tensor.extract %y[%c0] : !t
    %is_large = arith.cmpf ogt, %first, %limit : f32
    scf.condition(%is_large) %y : !t
  } do {
  ^bb0(%y: !t):
    %next = func.call @halve(%y, %half) : (!t, f32) -> !t
    scf.yield %next : !t
  }
  return %r : !t
}"""


def test_shapes_pass_through_a_loop_and_a_callee(tmp_path):
    report = compile_files(tmp_path, {"m.mlir": DYNAMIC}, "--shapes=main:3,scalar")
    assert get_names(report) == ["main"]
    compile_files(
        tmp_path, {"m.mlir": DYNAMIC}, "--shapes=main:3,scalar", "--shapes=main:70,scalar"
    )
    short, long = np.arange(7, 10, dtype=np.float32), np.arange(3, 73, dtype=np.float32)
    limit = np.float32(1)
    run_calls(tmp_path, ("main_0", short, limit, short / 8), ("main_1", long, limit, long / 4))


ACCUMULATE = """!t = tensor<3xf32>
func.func @main(%x: !t, %old: !t) -> (!t, !t) {
  %new = arith.addf %old, %x {snug.expose = "sum"} : !t
  %r = math.exp %new : !t
  return %r, %new : !t, !t
}"""


def test_state_flag_is_shared_across_files_and_starts_from_the_weights(tmp_path):
    start = normal(3, seed=2)
    save_file({"a:b": start}, tmp_path / "w")
    files = {"add.mlir": ACCUMULATE, "sub.mlir": ACCUMULATE.replace("addf", "subf")}
    compile_files(tmp_path, files, "--state=a:b:1:1", f"--weights={tmp_path}/w", "--donate-inputs")
    run_calls(
        tmp_path, ("add_main", X, np.exp(start + X)), ("sub_main", 3 * X, np.exp(start - 2 * X))
    )


def test_donated_inputs_are_reused(tmp_path):
    text = "func.func @main(%x: !t) -> !t {\n%r = math.exp %x : !t\nreturn %r : !t\n}"
    files = {"m.mlir": "!t = tensor<1024xf32>\n" + text}
    assert compile_files(tmp_path, files)["arena_bytes"] == 8192
    assert compile_files(tmp_path, files, "--donate-inputs")["arena_bytes"] == 4096
    run_calls(tmp_path, ("main", normal(1024), np.exp(normal(1024))))


def test_until_returns_the_exposed_value(tmp_path):
    compile_files(tmp_path, {"m.mlir": ACCUMULATE}, "--until=sum")
    run_calls(tmp_path, ("main", X, X, 2 * X))


def test_freeze_takes_the_files_value_over_the_initial_one(tmp_path):
    trained = normal(3, seed=2)
    save_file({"total": trained}, tmp_path / "w")
    text = counter("main", 2.0, "addf").replace("ml_program.global_store", "//")
    report = compile_files(tmp_path, {"m.mlir": text}, "--freeze=total", f"--weights={tmp_path}/w")
    assert report["state_bytes"] == 0
    run_calls(tmp_path, ("main", X, trained + X))


def test_share_with_leaves_out_what_the_base_holds(tmp_path):
    own, shared = normal(256, 256, seed=1), normal(256, 256, seed=2)
    compile_files(tmp_path, {"base.mlir": adding([shared], "resource")})
    base = (tmp_path / "out.snug").rename(tmp_path / "base.snug")
    compile_files(tmp_path, {"m.mlir": adding([own, shared], "resource")}, f"--share-with={base}")
    assert own.nbytes < (tmp_path / "out.snug").stat().st_size < 1.2 * own.nbytes


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--shapes=mian:3,3", "there is no entry point 'mian'; there are: main"),
        ("--shapes=3,3", "shapes start with a function"),
        ("--shapes=main:3,-3", "a shape looks like 1x128"),
        ("--state=s:1", "--state takes NAME:ARG:RESULT"),
        ("--state=s:2:0", "no entry point has both an argument 2 and a result 0"),
        ("--state=s:1:1 --state=t:1:0", 'one of them is state "s"'),
        ("--weights=absent.safetensors", "cannot open absent.safetensors"),
        ("--share-with=absent.snug", "cannot open absent.snug"),
    ],
)
def test_one_line_for_a_wrong_flag(tmp_path, flags, cause):
    [line] = compile_files(tmp_path, {"m.mlir": ACCUMULATE}, *flags.split(), check=False)
    assert cause in line
