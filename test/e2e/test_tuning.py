"""--tune, --tuning and snug-tune. Which candidate wins is up to the machine, so no test says."""

import json
import os
import pty
import signal
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

import snug
from harness import BUILD, tool
from ops import gather, product
from programs import Compiled, assert_close, function, normal, read_kernels, target_file
from torch_programs import Exported

X, W, V = normal(40, 48), normal(48, 72), normal(72, 24)
FIRST = product("a", "x0", "x1", 40, 48, 72)
ONE = function([X, W], FIRST, ("%a", "tensor<40x72xf32>"))
TWO = function([X, W, V], FIRST + product("b", "a", "x2", 40, 72, 24), ("%b", "tensor<40x24xf32>"))
DIRTY, RANDOM, FLAGS, INDICES, NUMBERS = range(5)


def run_compiler(folder, text, *flags, check=True):
    (folder / "model.mlir").write_text(text)
    source, output = folder / "model.mlir", folder / "model.snug"
    return tool("snug-compile", source, "-o", output, *flags, check=check)


def read_candidates(path):
    return json.loads(snug.info(path)["metadata"]["snug.candidates"])


def list_candidates(folder, text, *flags):
    run_compiler(folder, text, f"--candidates={folder}/candidates.snug", *flags)
    return read_candidates(folder / "candidates.snug")


def write_choices(folder, candidates, choose, **fields):
    """A tuning file from elsewhere, in which each kernel has the `choose` of its configurations."""
    kernels = {each["key"]: {"config": choose(each["configs"])} for each in candidates["kernels"]}
    path = folder / "tuning.json"
    path.write_text(json.dumps(candidates | {"device": "a phone", "kernels": kernels} | fields))
    return path


def read_choices(path):
    return json.loads(path.read_text())["kernels"]


def last(configs):
    return configs[-1]


def test_choices_are_kept_extended_and_reused(tmp_path):
    path = tmp_path / "tuning.json"
    done = run_compiler(tmp_path, ONE, "--tune", f"--tuning={path}")
    assert "tuned 1 of 1 kernels on llvmpipe" in done.stdout
    assert not done.stderr
    # A mark that timing it again would remove.
    saved = json.loads(path.read_text())
    [(key, choice)] = saved["kernels"].items()
    choice["speedup"] = 77
    path.write_text(json.dumps(saved))

    tuned = Compiled(tmp_path, TWO, "gpu", "--tune", f"--tuning={path}")
    assert_close(tuned.run([X, W, V])[0], X @ W @ V)
    assert len(read_choices(path)) == 2
    assert read_choices(path)[key] == choice
    contents = tuned.path.read_bytes()
    assert Compiled(tmp_path, TWO, "gpu", f"--tuning={path}").path.read_bytes() == contents


def test_tuning_alone_leaves_no_file(tmp_path):
    program = Compiled(tmp_path, ONE, "cpu", "--tune", "--tune-seconds=2")
    assert {path.name for path in tmp_path.iterdir()} == {"model.mlir", "model.snug", "report.json"}
    assert_close(program.run([X, W])[0], X @ W)


def test_a_device_without_the_compiler(tmp_path):
    candidates, path = list_candidates(tmp_path, TWO), tmp_path / "tuning.json"
    assert snug.info(tmp_path / "candidates.snug")["constant_bytes"] == 0
    validated = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}
    done = tool("snug-tune", tmp_path / "candidates.snug", f"--tuning={path}", env=validated)
    assert done.stdout.startswith("tuned 2 of 2 kernels")
    assert (len(done.stdout.splitlines()), done.stderr) == (1, "")
    for kernel in candidates["kernels"]:
        assert read_choices(path)[kernel["key"]]["config"] in kernel["configs"]
    assert b"LLVM" not in subprocess.check_output(["ldd", BUILD / "bin/snug-tune"])

    # The machine that compiles has another device, or none.
    path.write_text(json.dumps(json.loads(path.read_text()) | {"device": "a phone"}))
    flags = (tmp_path / "model.mlir", "-o", tmp_path / "model.snug", f"--tuning={path}")
    done = tool("snug-compile", *flags, env={"VK_ICD_FILENAMES": "none", "VK_DRIVER_FILES": "none"})
    assert "2 of 2 kernels were tuned on a phone" in done.stdout
    assert not done.stderr


def test_each_choice_gives_its_own_kernel_and_the_right_values(tmp_path):
    candidates = list_candidates(tmp_path, ONE)
    [default] = read_kernels(tmp_path / "model.snug")
    kernels = []
    for config in candidates["kernels"][0]["configs"]:
        path = write_choices(tmp_path, candidates, lambda _, config=config: config)
        program = Compiled(tmp_path, ONE, "gpu", f"--tuning={path}")
        assert_close(program.run([X, W])[0], X @ W)
        kernels += read_kernels(program.path)
    assert kernels[0] == default
    assert len(set(kernels)) > 2


def test_the_heaviest_kernel_comes_first(tmp_path):
    def first_key(repeats):
        body = product("a0", "x0", "x1", 40, 48, 72)
        body += "".join(product(f"a{i + 1}", f"a{i}", "x2", 40, 72, 72) for i in range(repeats))
        body += product("b", f"a{repeats}", "x3", 40, 72, 100)
        inputs = [X, W, normal(72, 72), normal(72, 100)]
        text = function(inputs, body, ("%b", "tensor<40x100xf32>"))
        return list_candidates(tmp_path, text)["kernels"][0]["name"]

    assert (first_key(1), first_key(2)) == ("contraction_2", "contraction_1")


def test_integers_are_made_up_by_their_use(tmp_path):
    def fills(text, *flags):
        [kernel] = list_candidates(tmp_path, text, *flags)["kernels"][:1]
        return sorted((fill["kind"], *fill["numbers"]) for fill in kernel["fills"])

    floats = [(DIRTY,), (RANDOM,), (RANDOM,)]
    ids, table = np.zeros(40, np.int32), normal(11, 72)
    body = FIRST + gather("g", "x2", ids, "x3", table) + "\n%r = arith.addf %a, %g : !r"
    text = "!r = tensor<40x72xf32>\n" + function([X, W, ids, table], body, ("%r", "!r"))
    assert fills(text) == [*floats, (RANDOM,), (INDICES, 11)]

    def masked(x, w, position, mask):
        return torch.where(torch.arange(72) <= position, x @ w, 0) * mask

    inputs = torch.tensor(X), torch.tensor(W), torch.tensor(3), torch.ones(40, 72).long()
    assert fills(Exported(masked, *inputs).text) == [*floats, (FLAGS,), (NUMBERS, 72)]

    sized = """
      func.func @main(%x: tensor<?x48xf32>, %w: tensor<48x72xf32>) -> tensor<?x72xf32> {
        %c0 = arith.constant 0 : index
        %n = tensor.dim %x, %c0 : tensor<?x48xf32>
        %zero = arith.constant 0.0 : f32
        %zeros = tensor.splat %zero[%n] : tensor<?x72xf32>
        %r = linalg.matmul ins(%x, %w : tensor<?x48xf32>, tensor<48x72xf32>)
            outs(%zeros : tensor<?x72xf32>) -> tensor<?x72xf32>
        return %r : tensor<?x72xf32>
      }"""
    *others, sizes = fills(sized, "--shapes=main:{n}x48,48x72", "--bounds=n=50")
    assert (others, sizes[:2]) == (floats, (NUMBERS, 50))
    done = tool("snug-tune", tmp_path / "candidates.snug", f"--tuning={tmp_path}/tuning.json")
    assert not done.stderr


@pytest.mark.parametrize(
    "flags", [[], ["--memory-budget=150kB"], ["--compress-weights=int4", "--memory-budget=200kB"]]
)
def test_memory_and_weights_stay_as_they_are(tmp_path, flags):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 512), nn.GELU(), nn.Linear(512, 64))
    exported = Exported(model, torch.randn(96, 64))
    target = target_file(tmp_path, unified_memory=True, allocation_granule_bytes=256)
    plain = Compiled(tmp_path, exported.text, target, *flags)
    kernels, contents = read_kernels(plain.path), plain.path.read_bytes()
    [expected] = plain.run(exported.inputs)
    if not any("compress" in flag for flag in flags):
        [expected] = exported.expected

    candidates = list_candidates(tmp_path, exported.text, f"--target={target}", *flags)
    path = write_choices(tmp_path, candidates, last)
    tuned = Compiled(tmp_path, exported.text, target, f"--tuning={path}", *flags)
    assert read_kernels(tuned.path) != kernels
    assert tuned.report == plain.report
    # The constants lie between the header and the table, whose offset the header has.
    constants = slice(64, int.from_bytes(contents[16:24], "little"))
    assert tuned.path.read_bytes()[constants] == contents[constants]
    assert_close(tuned.run(exported.inputs)[0], expected)


def test_a_language_model_with_state_sizes_and_compression(tmp_path, recwarn):
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=96, num_hidden_layers=1, **sizes)).eval()
    options = {"compress_weights": "int8", "compress_state": "int8"}
    path, tokens = tmp_path / "tuning.json", np.arange(5)[None]
    plain = snug.causal_lm(model, 256, 8, **options)
    tuned = snug.causal_lm(model, 256, 8, tune=True, tune_seconds=10, tuning=path, **options)
    assert read_choices(path)
    assert not [each for each in recwarn if "other values" in str(each.message)]
    assert tuned.report["device_bytes"] == plain.report["device_bytes"]
    tuned.prefill(tokens[:, :4], 0)
    with torch.no_grad():
        expected = model(torch.tensor(tokens)).logits[:, -1].numpy()
    assert_close(tuned.decode(tokens[:, 4:], 4)[0].reshape(expected.shape), expected, 0.03)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda config: {},
        lambda config: config | {"unknown": 1},
        lambda config: dict.fromkeys(config, 0),
        lambda config: dict.fromkeys(config, -1),
        lambda config: dict.fromkeys(config, 2**63 - 1),
    ],
)
def test_a_choice_that_cannot_be_obeyed_is_ignored(tmp_path, spoil):
    candidates = list_candidates(tmp_path, ONE)
    contents = (tmp_path / "model.snug").read_bytes()
    path = write_choices(tmp_path, candidates, lambda configs: spoil(configs[0]))
    done = run_compiler(tmp_path, ONE, f"--tuning={path}")
    assert f"in {path} is ignored: cannot obey" in done.stderr
    assert (tmp_path / "model.snug").read_bytes() == contents


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"snug_version": "9.9", "kernels": 5}, "it is for snug 9.9"),
        ({"target": {"name": "Mali-G78"}}, "it is for the target 'Mali-G78', not 'gpu'"),
        ({"target": {"name": "gpu", "max_bindings": 9}}, "it is for another description"),
    ],
)
def test_a_file_for_something_else_is_ignored(tmp_path, fields, cause):
    path = write_choices(tmp_path, list_candidates(tmp_path, ONE), last, **fields)
    contents = (tmp_path / "model.snug").read_bytes()
    done = run_compiler(tmp_path, ONE, f"--tuning={path}")
    assert done.stderr.startswith(f"warning: the tuning in {path} is ignored: {cause}")
    assert (tmp_path / "model.snug").read_bytes() == contents


def test_another_devices_file_is_not_extended(tmp_path):
    path = write_choices(tmp_path, list_candidates(tmp_path, TWO), last)
    done = run_compiler(tmp_path, ONE, "--tune", f"--tuning={path}")
    assert "it is from the device 'a phone', not 'llvmpipe" in done.stderr
    assert len(read_choices(path)) == 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: "[" * 100_000 + "]" * 100_000, "the field 'snug_version' is missing"),
        (lambda text: text.replace('"kernels"', '"kernel"'), "the field 'kernels' is missing"),
        (lambda text: text.replace('"a phone"', "7"), "the field 'device' must be a JSON string"),
        (lambda text: text.replace('"config": {', '"config": {"a": 1.5, '), "not 1.5"),
        (lambda text: text.replace('"config": {', '"config": {"": 1, '), "is empty"),
        (lambda text: text.replace('"tiling": "gpu"', '"tiling": 3'), "its target: "),
    ],
)
def test_a_damaged_file_is_refused_and_kept(tmp_path, damage, cause):
    path = write_choices(tmp_path, list_candidates(tmp_path, ONE), last)
    path.write_text(text := damage(path.read_text()))
    (tmp_path / "model.snug").unlink()
    for done in [
        run_compiler(tmp_path, ONE, f"--tuning={path}", check=False),
        run_compiler(tmp_path, ONE, f"--tuning={path}", "--tune", check=False),
        tool("snug-tune", tmp_path / "candidates.snug", f"--tuning={path}", check=False),
    ]:
        assert done.returncode == 1
        assert f"error: {path} is damaged" in done.stderr
        assert cause in done.stderr
    assert path.read_text() == text
    assert not (tmp_path / "model.snug").exists()


def test_bad_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for flags, cause in [
        (["--tuning=none.json"], "none.json"),
        (["--tune", "--tuning=no/folder.json"], "no/folder.json"),
        (["--tune", "--tuning=model.mlir"], "would overwrite an input"),
        (["--tune", "--tuning=model.snug"], "model.snug is named by two flags"),
        (["--candidates=./model.snug"], "is named by two flags"),
        (["--tune", "--tune-seconds=0"], "must be more than 0"),
        (["--tune", "--tune-seconds=nan"], "must be more than 0"),
        (["--tune-seconds=5"], "requires --tune"),
    ]:
        done = run_compiler(tmp_path, ONE, *flags, check=False)
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
        assert [path.name for path in tmp_path.iterdir()] == ["model.mlir"]
    done = tool("snug-compile", "model.mlir", "-o", "x.json", "--report=x.json", check=False)
    assert "x.json is named by two flags" in done.stderr
    run_compiler(tmp_path, ONE)
    done = tool("snug-tune", "model.snug", "--tuning=t.json", check=False)
    assert "model.snug holds no candidates" in done.stderr
    run_compiler(tmp_path, ONE, '--metadata=snug.candidates={"target": {}}')
    done = tool("snug-tune", "model.snug", "--tuning=t.json", check=False)
    assert "model.snug: cannot read its candidates" in done.stderr


def test_the_time_limit_leaves_the_rest_for_later(tmp_path):
    path = tmp_path / "tuning.json"
    done = run_compiler(tmp_path, TWO, "--tune", f"--tuning={path}", "--tune-seconds=1e-9")
    assert "the time limit left 2 kernels untuned" in done.stderr
    assert read_choices(path) == {}


def test_ctrl_c_keeps_the_kernels_that_are_done(tmp_path):
    body, rows = product("a0", "x0", "x1", 40, 48, 72), [72 + 8 * i for i in range(12)]
    inputs = [X, W, *(normal(size, size + 8) for size in rows)]
    for i, size in enumerate(rows):
        body += product(f"a{i + 1}", f"a{i}", f"x{i + 2}", 40, size, size + 8)
    (tmp_path / "m.mlir").write_text(function(inputs, body, ("%a12", "tensor<40x168xf32>")))
    command = [BUILD / "bin/snug-compile", "m.mlir", "-o", "m.snug", "--tune", "--tuning=t.json"]
    terminal, stderr = pty.openpty()
    # A shell's background job passes on an ignored SIGINT.
    with subprocess.Popen(
        ["env", "--default-signal=INT", *command], cwd=tmp_path, stderr=stderr
    ) as process:
        os.close(stderr)
        shown = b""
        while b"] tuning kernel 2 of 13" not in shown:
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
    os.close(terminal)
    assert process.returncode == -signal.SIGINT
    assert {path.name for path in tmp_path.iterdir()} == {"m.mlir", "t.json"}
    assert read_choices(tmp_path / "t.json")


def test_python(tmp_path):
    path, model, x = tmp_path / "tuning.json", nn.Linear(48, 72), torch.tensor(X)
    program = snug.compile(model, x, tune=True, tuning=path, check=True)
    assert len(read_choices(path)) == 1
    with pytest.raises(ValueError, match="would overwrite an input"):
        program.save(path)
    with pytest.warns(UserWarning, match="it is for the target 'gpu', not 'cpu'") as warnings:
        snug.compile(model, x, tuning=path, target="cpu")
    assert len(warnings) == 1
    path.write_text("{")
    with pytest.raises(snug.CompileError, match=r"tuning\.json is damaged"):
        snug.compile(model, x, tuning=path, donate=True)
    assert model.weight.numel(), "the refusal came only after the export"
