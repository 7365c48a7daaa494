"""Runs PyTorch code on the device, through the exporter's own IR."""

import torch
from torch_mlir import fx

from programs import Compiled, assert_close


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


class Exported:
    """A module or a function, with the results that PyTorch gives for `inputs`."""

    @torch.no_grad()
    def __init__(self, model, *inputs, output_type="linalg-on-tensors"):
        model = Function(model).eval()
        self.inputs = [tensor.numpy() for tensor in inputs]
        results = model(*inputs)
        self.expected = [r.numpy() for r in (results if isinstance(results, tuple) else [results])]
        self.text = str(fx.export_and_import(model, *inputs, output_type=output_type))

    def check(self, folder, target, *flags, tolerance=2e-5):
        program = Compiled(folder, self.text, target, *flags)
        results = program.run(self.inputs, len(self.expected))
        for actual, wanted in zip(results, self.expected, strict=True):
            assert_close(actual, wanted, tolerance)
        return program
