"""Compile a model into a .snug file. Any other flag is one of snug-compile, as --flag=value."""

import argparse
import sys
from pathlib import Path
from typing import Any, NoReturn

from . import Error, compile
from ._sources import check_spared, list_sources


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Exit with 1, as snug's other tools do."""
        sys.exit(f"error: {message}; see --help")


def parse_arguments() -> tuple[argparse.Namespace, dict[str, Any]]:
    """Return this command's own arguments, and the options for the compiler."""
    parser = Parser(prog="python -m snug", description=__doc__, allow_abbrev=False)
    parser.add_argument("model", nargs="+", type=Path, help="an .onnx or .pt2 file, or MLIR files")
    parser.add_argument("-o", "--output", required=True, type=Path, help="the .snug file to write")
    parser.add_argument(
        "--shapes",
        action="append",
        help="make an entry point for these input shapes, as in main:1x128,1x{n}; may be repeated",
    )
    parser.add_argument(
        "--bounds",
        action="append",
        metavar="NAME=RANGE",
        help="let the size of this name vary, as in n=512 or n=8..512; may be repeated",
    )
    parser.add_argument(
        "--expose",
        action="append",
        default=[],
        metavar="NAME",
        help="keep the value of this ONNX tensor or submodule; may be repeated",
    )
    parser.add_argument("--keep-ir", type=Path, metavar="FOLDER", help="leave the MLIR here")
    arguments, flags = parser.parse_known_args()
    options: dict[str, Any] = {"shapes": arguments.shapes, "bounds": arguments.bounds}
    for flag in flags:
        if not flag.startswith("--"):
            parser.error(f"unexpected argument {flag!r}; write flags as --flag=value")
        name, equals, value = flag[2:].partition("=")
        if name == "metadata":
            key, has_value, text = value.partition("=")
            if not has_value or key in options.setdefault(name, {}):
                parser.error("--metadata takes KEY=VALUE, and each key once")
            options[name][key] = text
            continue
        options.setdefault(name.replace("-", "_"), []).append(value if equals else True)
    return arguments, options


def main() -> None:
    arguments, options = parse_arguments()
    models, output = arguments.model, arguments.output
    try:
        # Saving checks this too, but only after the wait.
        check_spared(output, list_sources(models, options))
        model = models[0] if len(models) == 1 else models
        program = compile(model, expose=arguments.expose, keep_ir=arguments.keep_ir, **options)
        program.save(output)
    except (Error, OSError, TypeError, ValueError) as error:
        sys.exit(str(error) if ": error: " in str(error) else f"error: {error}")
    print(*program.entries.values(), program.report, sep="\n")


if __name__ == "__main__":
    main()
