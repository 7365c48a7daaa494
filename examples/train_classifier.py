"""Train a small network on snug, check each loss against PyTorch's, then freeze it and serve it.

One call of `step` is the forward pass, the backward pass and the SGD update. The parameters are
state, so they never leave the device until they are saved.
"""

import argparse
import copy
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.fx.experimental.proxy_tensor import make_fx

from launcher import Instance, compile_program
from torch_export import annotate, export_function, expose_result, write_text

FEATURES, WIDTH, HIDDEN_LAYERS, CLASSES, BATCH = 32, 256, 4, 10, 32
STEPS, LEARNING_RATE, MAX_NORM = 20, 0.1, 1.0
TOLERANCE = 2e-4
Batch = tuple[torch.Tensor, torch.Tensor]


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


def export_step(network: torch.nn.Module, batch: Batch, path: Path, *, clip: bool) -> None:
    parameters = network.state_dict()

    def compute_loss(values: list[torch.Tensor], x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        logits = torch.func.functional_call(network, dict(zip(parameters, values, strict=True)), x)
        # The gradient of cross_entropy is a scatter, which torch-mlir does not lower to linalg.
        one_hot = y[:, None] == torch.arange(CLASSES)
        loss: torch.Tensor = -(logits.log_softmax(1) * one_hot).sum() / len(y)
        return loss

    def step(x: torch.Tensor, y: torch.Tensor, *values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        gradients, loss = torch.func.grad_and_value(compute_loss)(list(values), x, y)
        if clip:
            norm = torch.stack([gradient.square().sum() for gradient in gradients]).sum().sqrt()
            scale = (MAX_NORM / (norm + 1e-6)).clamp(max=1)
            gradients = [gradient * scale for gradient in gradients]
        return loss, *(v - LEARNING_RATE * g for v, g in zip(values, gradients, strict=True))

    inputs = [*batch, *parameters.values()]
    module = export_function(make_fx(step)(*inputs), inputs, "step")
    annotate(module, "arg", 2, "snug.state", parameters)
    annotate(module, "res", 1, "snug.state", parameters)
    expose_result(module, 0, "loss")
    write_text(module, path)


def export_predict(network: torch.nn.Module, points: torch.Tensor, path: Path) -> None:
    parameters = network.state_dict()

    def predict(x: torch.Tensor, *values: torch.Tensor) -> torch.Tensor:
        named = dict(zip(parameters, values, strict=True))
        logits: torch.Tensor = torch.func.functional_call(network, named, x)
        return logits

    inputs = [points, *parameters.values()]
    module = export_function(make_fx(predict)(*inputs), inputs, "predict")
    annotate(module, "arg", 1, "snug.state", parameters)
    write_text(module, path)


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


def train_with_snug(program: Path, batches: list[Batch]) -> list[float]:
    losses = []
    with Instance(program) as instance:
        for points, labels in batches:
            instance.call("step", points.numpy(), labels.numpy())
            losses.append(float(instance.read("loss")))
        instance.save_state(program.with_suffix(".safetensors"))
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
    folder, target = arguments.folder, f"--target={arguments.target}"
    folder.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(0)
    network = create_network()
    (test_points, test_labels), *batches = create_batches(1 + STEPS)
    save_file(network.state_dict(), folder / "initial.safetensors")
    flags = target, f"--weights={folder / 'initial.safetensors'}"

    for name, clip in (("clipped", True), ("plain", False)):
        source, program = folder / f"{name}.mlir", folder / f"{name}.snug"
        export_step(network, batches[0], source, clip=clip)
        report = compile_program(program, source, *flags)
        losses = train_with_snug(program, batches)
        reference = copy.deepcopy(network)
        verdict = compare("losses", losses, train_with_pytorch(reference, batches, clip=clip))
        print(
            f"{name}: {report['state_bytes']:,} bytes of parameters, {report['arena_bytes']:,} of "
            f"arena; loss {losses[0]:.3f} -> {losses[-1]:.3f}; {verdict}"
        )

    report = compile_program(folder / "forward.snug", source, *flags, "--until=loss")
    print(f"forward only: {report['arena_bytes']:,} bytes of arena")

    source, served = folder / "predict.mlir", folder / "predict.snug"
    export_predict(network, test_points, source)
    trained = f"--weights={program.with_suffix('.safetensors')}"
    report = compile_program(served, source, target, trained, "--freeze=all")
    with Instance(served) as instance:
        instance.call("predict", test_points.numpy())
        logits = instance.read(0)
    verdict = compare("logits", logits, reference(test_points).detach().numpy())
    right = (logits.argmax(1) == test_labels.numpy()).sum()
    print(
        f"frozen: {report['constant_bytes']:,} bytes of constants, {report['state_bytes']} of "
        f"state; {right} of {BATCH} new points right; {verdict}"
    )


if __name__ == "__main__":
    main()
