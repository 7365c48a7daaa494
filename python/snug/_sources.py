"""The files that a program is made from, which saving it must spare."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ._options import Option, list_values


def list_sources(models: Iterable[Path], options: Mapping[str, Option]) -> list[Path]:
    """Any safetensors beside the weights may be a shard of them."""

    def list_paths(name: str) -> list[Path]:
        return [Path(str(each)) for each in list_values(options.get(name))]

    sources = [*models, *list_paths("target"), *list_paths("share_with"), *list_paths("tuning")]
    for path in list_paths("weights"):
        sources += [path, *(path if path.is_dir() else path.parent).glob("*.safetensors*")]
    return [each.absolute() for each in sources]


def check_spared(output: Path, sources: Iterable[Path]) -> None:
    if output.exists() and any(each.exists() and output.samefile(each) for each in sources):
        raise ValueError(f"the output {output} would overwrite an input")
