"""The front end for ONNX: an entry point for each example, over one file of weights."""

from pathlib import Path

from ... import _builder as b
from ..._examples import Example, name_examples
from .. import Export, Request, Run
from . import ops  # noqa: F401  Importing them registers them.
from .graph import Lowerer
from .inputs import add_inputs, drop_fixed, match_inputs
from .model import Model


def export_onnx(path: Path, request: Request) -> Export:
    model = Model(path)
    exposed = request.list_exposed()
    computed = {name for node in model.graph.node for name in node.output if name}
    for name in exposed:
        if name not in computed:
            raise ValueError(f"cannot expose {name!r}: no node has an output of that name")

    module = b.Module(drop_fixed(model, request.bounds))
    examples = name_examples(request.examples or [Example((), {})], request.entries)
    for name, example in examples.items():
        given = match_inputs(model.inputs, example)
        with module.add_entry(name) as entry:
            inputs = add_inputs(entry, model, given, request.bounds)
            results = Lowerer(model, entry, exposed, request.progress).lower_main(inputs)
            for info, result in zip(model.graph.output, results, strict=True):
                entry.add_result(info.name, result)

    def run_source(name: str, with_steps: bool) -> Run:
        from .reference import run_reference

        return run_reference(model, match_inputs(model.inputs, examples[name]), with_steps)

    files = request.write(module)
    return Export(files, run_source, list(model.data_files))
