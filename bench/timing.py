"""Measure the time and memory of any command, from outside its process."""

import os
import re
import resource
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from commands import BUILD_DIR, BenchmarkError, Command, run

SAMPLE_PERIOD_SECONDS = 0.01
SECONDS_PER_RUN, MIN_CALLS = 0.2, 3


def create_counting_env(path: Path) -> dict[str, str]:
    """With these, a layer writes to `path` how much device memory the process held."""
    return {
        "VK_ADD_LAYER_PATH": str(BUILD_DIR / "layers"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_SNUG_count_memory",
        "SNUG_COUNT_MEMORY_FILE": str(path),
    }


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_calls(command: Command, calls: int) -> float:
    output = run([*command, f"--repeat={calls}"], {"LP_NUM_THREADS": "1"})
    [milliseconds] = re.findall(r"([\d.]+) ms", output)
    return float(milliseconds) / 1e3


def time_in_turns(commands: list[Command], rounds: int) -> list[float]:
    """Return the seconds of the median call of each snug-run command, on one lavapipe thread.

    Other work on the machine only ever adds time, so they take turns, and each keeps its best run.
    """
    best = [time_calls(command, MIN_CALLS) for command in commands]
    for _ in range(rounds):
        for number, command in enumerate(commands):
            calls = max(MIN_CALLS, round(SECONDS_PER_RUN / best[number]))
            best[number] = min(best[number], time_calls(command, calls))
    return best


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


def read_peak_bytes(pid: int) -> int:
    """Return the most that was resident. What `wait4` says starts at the parent's peak."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) << 10 if found else 0


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float
    """Of the whole process."""
    peak_resident_bytes: int
    threads: list[Thread]
    output: str

    @property
    def shader_seconds(self) -> float:
        """The CPU seconds of lavapipe's threads, leaving out the launcher's, which may spin."""
        return sum(thread.cpu_seconds for thread in select_driver_threads(self.threads))


def watch(command: Command, env: dict[str, str] | None = None) -> Usage:
    """Run a command with `env` added to the environment, and return what it used."""
    threads: dict[int, Thread] = {}
    unblocked_ids: set[int] = set()
    peak_bytes = 0
    env = os.environ | {"LP_NUM_THREADS": "1"} | (env or {})
    start = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as process,
    ):
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak_bytes = max(peak_bytes, read_peak_bytes(process.pid))
            for thread_id, thread in sample_threads(process.pid):
                # The C library blocks signals for a moment as any thread starts, ends or starts
                # another, so only a thread never seen without the block counts as having it.
                if not thread.blocks_signals:
                    unblocked_ids.add(thread_id)
                threads[thread_id] = Thread(thread.cpu_seconds, thread_id not in unblocked_ids)
            time.sleep(SAMPLE_PERIOD_SECONDS)
        wall_seconds = time.perf_counter() - start
        _, status, resources = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode != 0:
        raise BenchmarkError(f"exit status {process.returncode}\n{shlex.join(command)}\n{output}")
    cpu_seconds = resources.ru_utime + resources.ru_stime
    return Usage(wall_seconds, cpu_seconds, peak_bytes, list(threads.values()), output)
