"""Time one inference of any Vulkan launcher from outside its process.

A launcher is run twice, with two repeat counts. The difference holds inferences alone: starting,
loading weights and compiling shaders cancel out.
"""

import math
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

Command = list[str]
Clock = Callable[[Command], float]
"""Runs a command, and returns the seconds that it took."""

SAMPLE_PERIOD_SECONDS = 0.01


class BenchmarkError(Exception):
    """Something that the user can put right; the message says what."""


def run(command: Command, env: dict[str, str] | None = None) -> str:
    """Run a command with `env` added to the environment, and return its standard output."""
    process = subprocess.run(
        command, env=os.environ | (env or {}), capture_output=True, text=True, check=False
    )
    if process.returncode != 0:
        raise BenchmarkError(f"{command[0]} failed:\n{process.stdout}{process.stderr}")
    return process.stdout


def wall_seconds(command: Command) -> float:
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


@dataclass(frozen=True)
class Thread:
    cpu_seconds: float
    blocks_signals: bool


def sample_threads(pid: int) -> Iterator[tuple[int, Thread]]:
    """Yield the threads of a process by id, oldest first, but for the main one."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        if int(task.name) == pid:
            continue
        try:
            stat = (task / "stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            continue  # The thread has just ended.
        # Numbered as in proc(5). The second field, the name, may hold spaces.
        fields = dict(enumerate(stat.rpartition(")")[2].split(), start=3))
        user_ticks, system_ticks, blocked = int(fields[14]), int(fields[15]), int(fields[32])
        cpu_seconds = (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")
        yield int(task.name), Thread(cpu_seconds, blocked != 0)


def select_driver_threads(threads: list[Thread]) -> list[Thread]:
    """Pick lavapipe's out of threads in order of age.

    Names do not tell, since the busy ones inherit the process's. But Mesa starts its workers with
    signals blocked, and starts the queue's thread, which runs copies and fills, just before them.
    """
    workers = [index for index, thread in enumerate(threads) if thread.blocks_signals]
    if not workers or workers[0] == 0:
        raise BenchmarkError("cannot tell lavapipe's threads from the launcher's")
    return [threads[index] for index in (workers[0] - 1, *workers)]


def shader_seconds(command: Command) -> float:
    """Return the CPU seconds of lavapipe's threads, leaving out the launcher's, which may spin."""
    threads: dict[int, Thread] = {}
    unblocked_ids: set[int] = set()
    env = os.environ | {"LP_NUM_THREADS": "1"}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as process,
    ):
        while process.poll() is None:
            for thread_id, thread in sample_threads(process.pid):
                # The C library blocks signals for a moment as any thread starts, ends or starts
                # another, so only a thread never seen without the block counts as having it.
                if not thread.blocks_signals:
                    unblocked_ids.add(thread_id)
                threads[thread_id] = Thread(thread.cpu_seconds, thread_id not in unblocked_ids)
            time.sleep(SAMPLE_PERIOD_SECONDS)
        if process.returncode != 0:
            log.seek(0)
            raise BenchmarkError(f"{command[0]} failed:\n{log.read()}")
    return sum(thread.cpu_seconds for thread in select_driver_threads(list(threads.values())))


class InferenceTimer:
    """Times one launcher. `command_for(n)` must run n inferences, or n and a fixed number more."""

    def __init__(self, clock: Clock, command_for: Callable[[int], Command], seconds: float) -> None:
        """Warm the shader cache, and find a number of inferences that takes `seconds` or more."""
        self.clock = clock
        self.command_for = command_for
        self.count = 1
        clock(command_for(1))
        while (elapsed := self.measure() * self.count) < seconds:
            # A short run is mostly noise, so trust it for a factor of ten at most.
            self.count = math.ceil(self.count * 1.2 * seconds / max(elapsed, seconds / 8))

    def measure(self) -> float:
        """Return the seconds for one inference."""
        baseline = self.clock(self.command_for(1))
        return (self.clock(self.command_for(1 + self.count)) - baseline) / self.count
