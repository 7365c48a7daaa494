# ruff: noqa: F821 (lit supplies config and lit_config)
import os
from pathlib import Path

import lit.formats

params = lit_config.params
build = Path(params["build_dir"])

if lit_config.maxIndividualTestTimeIsSupported[0]:
    lit_config.maxIndividualTestTime = 120

config.name = "snug"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["e2e", "unit", "Inputs"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "test" / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), params["llvm_tools_dir"], os.environ["PATH"]]
)
config.substitutions += [
    ("%plugin", str(build / "lib" / "SnugPlugin.so")),
    ("%llvm_lib", params["llvm_library_dir"]),
    ("%version", params["version"]),
    ("%cc", params["cc"]),
]
