"""How weights get into the compiler: from text, bytecode and safetensors, in flat memory."""

import json
import os
import pty
import resource
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from harness import BUILD, tool
from programs import LLVM_TOOLS, Compiled, assert_close, dense, function, normal, type_of

COMPILER = BUILD / "bin" / "snug-compile"


def resources(**arrays):
    entries = ",\n".join(f'  {k}: "0x04000000{v.tobytes().hex()}"' for k, v in arrays.items())
    return f"\n{{-# dialect_resources: {{ builtin: {{\n{entries}\n}} }} #-}}\n"


def adding(weights, form):
    """@main adds the transposes of the square `weights`, given in this form, to its argument."""
    kind = type_of(weights[0])
    head, body, arguments = "", "", f"%sum0: {kind}"
    for i, weight in enumerate(weights):
        if form == "argument":
            arguments += f', %w{i}: {kind} {{snug.weight = "w{i}"}}'
        elif form == "global":
            head += f"ml_program.global private @w{i}(#ml_program.extern<{kind}>) : {kind}\n"
            body += f"%w{i} = ml_program.global_load_const @w{i} : {kind}\n"
        elif form == "inline":
            body += f"%w{i} = {dense(weight)}\n"
        else:
            body += f"%w{i} = arith.constant dense_resource<w{i}> : {kind}\n"
        body += f"""%t{i} = linalg.transpose ins(%w{i} : {kind}) outs(%e : {kind})
            permutation = [1, 0]
            %sum{i + 1} = arith.addf %sum{i}, %t{i} : {kind}\n"""
    text = f"""{head}func.func @main({arguments}) -> {kind} {{
        %e = tensor.empty() : {kind}
        {body} return %sum{len(weights)} : {kind}\n}}"""
    return text + resources(**named(weights)) if form == "resource" else text


def named(weights):
    return {f"w{i}": weight for i, weight in enumerate(weights)}


def to_bytecode(text):
    return subprocess.check_output(
        [LLVM_TOOLS / "mlir-opt", "--emit-bytecode"], input=text.encode()
    )


def check_sum(program, weights):
    x = normal(*weights[0].shape, seed=99)
    assert_close(program.run([x])[0], x + sum(weights).T)


def refuse(folder, text, *flags, env=None):
    (folder / "in.mlir").write_text(text)
    done = tool(
        "snug-compile", folder / "in.mlir", "-o", folder / "out", *flags, env=env, check=False
    )
    assert done.returncode == 1
    assert not (folder / "out").exists()
    return done.stderr.replace(f"{folder}/", "").splitlines()


WEIGHTS = [normal(130, 130, seed=seed) for seed in range(3)]


@pytest.mark.parametrize("form", ["resource", "inline", "argument", "global"])
def test_each_form_of_weight(tmp_path, form):
    save_file(named(WEIGHTS) | {"unused": np.zeros(3, np.int8)}, tmp_path / "w.safetensors")
    flag = f"--weights={tmp_path}/w.safetensors"
    check_sum(Compiled(tmp_path, adding(WEIGHTS, form), "gpu", flag), WEIGHTS)


def test_sharded_weights_beside_another_file(tmp_path):
    (tmp_path / "set").mkdir()
    shards = {f"w{i}": f"model-0000{i + 1}-of-00002.safetensors" for i in range(2)}
    for name, shard in shards.items():
        save_file({name: named(WEIGHTS)[name]}, tmp_path / "set" / shard)
    (tmp_path / "set/model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    save_file({"w2": WEIGHTS[2]}, tmp_path / "a,b.safetensors")
    flags = f"--weights={tmp_path}/set", f"--weights={tmp_path}/a,b.safetensors"
    check_sum(Compiled(tmp_path, adding(WEIGHTS, "argument"), "gpu", *flags), WEIGHTS)


def test_text_that_only_looks_like_data(tmp_path):
    text = '\ufeff// {-# w0: "0xzz" dense<"0x\n' + adding(WEIGHTS, "resource")
    text = text.replace("tensor.empty()", r'tensor.empty() {a = "\" {-# //", b = "0xzz"}')
    text = text.replace("w1: ", '"w1": // a "comment\n').replace("\n", "\r\n")
    check_sum(Compiled(tmp_path, text), WEIGHTS)


@pytest.mark.parametrize("encode", [str.encode, to_bytecode])
def test_model_from_a_pipe(tmp_path, encode):
    program = Compiled(tmp_path, adding(WEIGHTS, "resource"))
    program.path.unlink()
    command = [COMPILER, "/dev/stdin", "-o", program.path]
    subprocess.run(command, input=encode(program.source.read_text()), check=True)
    check_sum(program, WEIGHTS)


@pytest.mark.parametrize(
    ("literal", "error"),
    [
        ('"0x040000000000g03f" }} #-}', "3:19: error: expected a hexadecimal digit"),
        ('"0x040000000000803" }} #-}', "3:22: error: this data has an odd number"),
        ('"0x030000000000803f" }} #-}', "3:7: error: a resource must start with its alignment"),
        ('"0x0400000000', "3:4: error: the file ends inside this data"),
    ],
)
def test_damaged_data_is_located(tmp_path, literal, error):
    [line] = refuse(tmp_path, "// line 1\n{-# dialect_resources: {builtin: {\nw: " + literal)
    assert line.startswith("in.mlir:" + error)


def test_parse_error_after_data_keeps_its_line(tmp_path):
    kind = type_of(WEIGHTS[0])
    body = f"%w = {dense(WEIGHTS[0])}\n%r = math.expp %w : {kind}"
    [line] = refuse(tmp_path, function([], body, ("%r", kind)))
    assert line.startswith("in.mlir:3:6: error: custom op 'math.expp'")


def test_no_room_for_the_decoded_weights(tmp_path):
    source, spill = tmp_path / "in.mlir", tmp_path / "spill"
    source.write_text(adding(WEIGHTS, "resource"))
    spill.mkdir()
    done = subprocess.run(
        [COMPILER, source, "-o", tmp_path / "out"],
        env=os.environ | {"TMPDIR": str(spill)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert f"temporary file in {spill}: File too large" in done.stderr
    assert sorted(tmp_path.rglob("*")) == [source, spill]


def test_every_missing_weight_is_named_unless_it_is_unused(tmp_path):
    save_file({"w1": WEIGHTS[1]}, tmp_path / "w")
    text = adding(WEIGHTS, "argument")
    text = text.replace("@main(", '@main(%unused: tensor<3xf32> {snug.weight = "unused"}, ')
    lines = refuse(tmp_path, text, f"--weights={tmp_path}/w")
    assert sorted(line.split("error: ")[1] for line in lines) == [
        'weight "w0" is not in w',
        'weight "w2" is not in w',
    ]


def test_output_may_not_replace_the_weights(tmp_path):
    save_file(named(WEIGHTS), tmp_path / "w.json")
    flags = f"--weights={tmp_path}/w.json", f"--report={tmp_path}/w.json"
    [line] = refuse(tmp_path, adding(WEIGHTS, "argument"), *flags)
    assert "would overwrite an input" in line


def measure_peak_bytes(folder, weights, form):
    source = folder / "in.mlir"
    text = adding(weights, "resource" if form == "bytecode" else form)
    source.write_bytes(to_bytecode(text) if form == "bytecode" else text.encode())
    save_file(named(weights), folder / "w")
    # A child's peak starts as its parent's, so a small process goes in between.
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True);"
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [COMPILER, source, "-o", folder / "out", f"--weights={folder}/w"]
    return 1024 * int(
        subprocess.check_output([sys.executable, "-c", measure, *command]).split()[-1]
    )


@pytest.mark.parametrize("form", ["resource", "inline", "bytecode", "argument"])
def test_peak_memory_does_not_grow_with_the_weights(tmp_path, form):
    weights = [normal(1024, 1024, seed=seed) for seed in range(18)]
    few, many = (measure_peak_bytes(tmp_path, weights[:count], form) for count in (3, 18))
    assert many - few < sum(weight.nbytes for weight in weights[3:]) / 3


def test_progress_bar_shows_only_on_a_terminal(tmp_path):
    weights = [normal(2048, 2048, seed=seed) for seed in range(3)]
    save_file(named(weights), tmp_path / "w")
    (tmp_path / "in.mlir").write_text(adding(weights, "argument"))
    arguments = [tmp_path / "in.mlir", "-o", tmp_path / "out", f"--weights={tmp_path}/w"]
    assert tool("snug-compile", *arguments).stderr == ""
    reader, writer = pty.openpty()
    with os.fdopen(reader, "rb", buffering=0) as screen, os.fdopen(writer, "wb") as terminal:
        subprocess.run([COMPILER, *arguments], stderr=terminal, check=True)
        terminal.write(b"end\n")
        terminal.flush()
        shown = screen.readline()
    assert b"] 16.00 MiB of 48.00 MiB" in shown
    assert shown.endswith(b"\r\033[Kend\r\n")
