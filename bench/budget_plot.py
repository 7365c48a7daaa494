"""Draw time against device and process memory: snug's budgets as a curve, and peers as points."""

import itertools
from pathlib import Path

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from engines import Device
from trials import Figures

PEERS = {
    "iree": ("IREE", "s", "tab:red"),
    "ncnn": ("ncnn", "^", "tab:green"),
    "ncnn-direct": ("ncnn without Winograd", "v", "tab:olive"),
}
MEMORIES = {"allocated_bytes": "Device memory, MiB", "peak_resident_bytes": "Process memory, MiB"}


def draw_model(axes: Axes, budgets: Figures, peers: Figures, device: Device, memory: str) -> None:
    points = sorted(
        (figures for figures in budgets.values() if "failure" not in figures),
        key=lambda figures: figures["allocated_bytes"],
    )
    mebibytes = [point[memory] / 2**20 for point in points]
    axes.plot(mebibytes, [point["seconds"] for point in points], "o-", label="snug")
    if device.is_lavapipe:
        # Shader time leaves out the copies of streamed weights.
        whole = [point["cpu_seconds"] for point in points]
        axes.plot(
            mebibytes, whole, ".--", color="tab:blue", label="snug, time of the whole process"
        )
    for engine, (label, marker, color) in PEERS.items():
        if (peer := peers.get(engine, {})).get(memory):
            axes.plot(peer[memory] / 2**20, peer["seconds"], marker, color=color, label=label)

    axes.set(xscale="log", yscale="log", xlabel=MEMORIES[memory])
    # A narrow range would have one tick, and would make noise look large.
    (left, bottom), (right, top) = axes.dataLim.get_points()
    axes.set(xlim=(left / 2, right * 2), ylim=(bottom / 2, top * 2))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)


def draw(models: Figures, peers: Figures, device: Device, path: Path) -> None:
    figure = Figure(figsize=(3.4 * max(len(models), 2), 6.4), layout="constrained")
    legend: dict[str, Artist] = {}
    panels = itertools.product(MEMORIES, models.items())
    for number, (memory, (name, budgets)) in enumerate(panels, start=1):
        axes = figure.add_subplot(len(MEMORIES), len(models), number, title=name)
        draw_model(axes, budgets, peers.get(name, {}), device, memory)
        legend |= {
            label: line for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
    figure.supylabel(f"{'Shader' if device.is_lavapipe else 'Wall'} seconds per call", size=10)
    figure.suptitle(f"{device.name}, {device.driver_version}", size=10)
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=5)
    # Equal figures then give an equal file, and text stays text.
    with mpl.rc_context({"svg.hashsalt": "snug", "svg.fonttype": "none"}):
        figure.savefig(path, dpi=150, metadata={"Date": None})
