"""A small pack for a GPU machine, run by a Python that has no packages."""

import subprocess
import sys
import tarfile

import numpy as np

from harness import ROOT


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_pack_runs_by_itself_and_notices_a_wrong_value(tmp_path):
    script, archive = ROOT / "bench" / "gpu_pack.py", tmp_path / "pack.tar.gz"
    done = python(script, "special-values", "decode-32", "product", "--target=gpu", "-o", archive)
    assert done.returncode == 0, done.stderr
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, filter="data")
    pack = tmp_path / "snug-gpu"

    def run():
        return python("-I", "-S", pack / "gpu_run.py", "--validate", "--device=llvmpipe")

    done = run()
    assert done.returncode == 0, done.stdout + done.stderr
    assert "product for gpu: too large for a CPU device" in done.stdout
    assert "2 passed, 0 failed, 1 skipped" in done.stdout

    expected = pack / "decode-32" / "expect0.npy"
    np.save(expected, np.load(expected) * 1.001)
    done = run()
    assert done.returncode == 1
    assert "failed  decode-32 for gpu" in done.stdout
