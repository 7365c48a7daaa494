"""Train a small network on snug, check each loss against PyTorch's, then serve it.

One call of `step` is the forward pass, the backward pass and the SGD update. The parameters are
state, so they never leave the device until they are read.
"""

import argparse
import copy
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import snug

FEATURES, WIDTH, HIDDEN_LAYERS, CLASSES, BATCH = 32, 256, 4, 10, 32
STEPS, LEARNING_RATE, MAX_NORM = 20, 0.1, 1.0
TOLERANCE = 2e-4
Batch = tuple[torch.Tensor, torch.Tensor]
Parameters = dict[str, torch.Tensor]


def create_network() -> torch.nn.Module:
    network = torch.nn.Sequential()
    for inputs in [FEATURES] + [WIDTH] * (HIDDEN_LAYERS - 1):
        layer = torch.nn.Linear(inputs, WIDTH)
        torch.nn.init.xavier_normal_(layer.weight)
        network.extend(torch.nn.Sequential(layer, torch.nn.Tanh()))
    return network.append(torch.nn.Linear(WIDTH, CLASSES))


def create_batches(count: int) -> list[Batch]:
    """Noisy points around one centre for each class."""
    centres = torch.randn(CLASSES, FEATURES)
    labels = torch.randint(CLASSES, (count, BATCH))
    return list(zip(centres[labels] + torch.randn(count, BATCH, FEATURES), labels, strict=True))


class Step(torch.nn.Module):
    """Updates the network's parameters in place, which makes them state, and returns the loss."""

    def __init__(self, network: torch.nn.Module, batch: Batch, *, clip: bool) -> None:
        super().__init__()
        self.network, self.clip = network, clip
        self.loss = torch.nn.Identity()

        def compute_loss(values: Parameters, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
            logits = torch.func.functional_call(network, values, x)
            return torch.nn.functional.cross_entropy(logits, y)

        # torch.export does not differentiate, so the backward pass is traced beforehand.
        differentiate = make_fx(lambda *a: torch.func.grad_and_value(compute_loss)(*a))
        self.differentiate = differentiate(dict(network.state_dict()), *batch)

    def forward(self, points: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        parameters = dict(self.network.named_parameters())
        gradients, loss = self.differentiate(parameters, points, labels)
        exposed: torch.Tensor = self.loss(loss)
        if self.clip:
            norm = torch.stack([each.square().sum() for each in gradients.values()]).sum().sqrt()
            scale = (MAX_NORM / (norm + 1e-6)).clamp(max=1)
            gradients = {name: gradient * scale for name, gradient in gradients.items()}
        for name, parameter in parameters.items():
            parameter.sub_(LEARNING_RATE * gradients[name])
        return exposed


def train_with_pytorch(
    network: torch.nn.Module, batches: list[Batch], *, clip: bool
) -> list[float]:
    optimizer = torch.optim.SGD(network.parameters(), LEARNING_RATE)
    losses = []
    for points, labels in batches:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(points), labels)
        torch.autograd.backward(loss)
        if clip:
            torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_NORM)
        optimizer.step()
        losses.append(loss.item())
    return losses


def compare(subject: str, actual: object, expected: object) -> str:
    error = (
        np.abs(np.asarray(actual) - np.asarray(expected)).max() / np.abs(np.asarray(expected)).max()
    )
    if not error <= TOLERANCE:  # NaN fails too.
        sys.exit(f"error: {subject} differ from PyTorch's by {error:.1e}")
    return f"{subject} within {error:.0e} of PyTorch's"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the programs and their reports go")
    parser.add_argument("--target", default="native")
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)

    def build(name: str, model: torch.nn.Module, inputs: object, **options: Any) -> snug.Program:
        reports = [folder / f"{name}.json", folder / f"{name}.html"]
        program = snug.compile(model, inputs, target=arguments.target, report=reports, **options)
        program.save(folder / f"{name}.snug")
        return program

    torch.manual_seed(0)
    network = create_network()
    (test_points, test_labels), *batches = create_batches(1 + STEPS)

    for name, clip in (("clipped", True), ("plain", False)):
        step = Step(network, batches[0], clip=clip)
        program = build(name, step, batches[0], entries=["step"])
        losses = [float(program(*batch)[0]) for batch in batches]
        reference = copy.deepcopy(network)
        verdict = compare("losses", losses, train_with_pytorch(reference, batches, clip=clip))
        report = program.report
        print(
            f"{name}: {report['state_bytes']:,} bytes of parameters, {report['arena_bytes']:,} of "
            f"arena; loss {losses[0]:.3f} -> {losses[-1]:.3f}; {verdict}"
        )

    report = build("forward", step, batches[0], until="loss").report
    print(f"forward only: {report['arena_bytes']:,} bytes of arena")

    step.load_state_dict({name: torch.from_numpy(value) for name, value in program.state.items()})
    served = build("predict", network, test_points)
    [logits], report = served(test_points), served.report
    verdict = compare("logits", logits, reference(test_points).detach().numpy())
    right = (logits.argmax(1) == test_labels.numpy()).sum()
    print(
        f"served: {report['constant_bytes']:,} bytes of constants, {report['state_bytes']} of "
        f"state; {right} of {BATCH} new points right; {verdict}"
    )


if __name__ == "__main__":
    main()
