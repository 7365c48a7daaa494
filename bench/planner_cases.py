"""Seeded problems for the planner's benchmark."""

import math
import random
from typing import NamedTuple


class Buffer(NamedTuple):
    """`size` bytes that are live on [lower, upper)."""

    lower: int
    upper: int
    size: int


def cut_rectangle(dice: random.Random, count: int) -> list[Buffer]:
    """A perfect packing: cut a piece in two, in time or in space, until there are `count`."""
    pieces = [Buffer(0, dice.choice([64, 200, 1000]), dice.choice([1 << 10, 1 << 20]))]
    prefers_large = dice.random() < 0.5
    while len(pieces) < count:
        areas = [(p.upper - p.lower) * p.size for p in pieces] if prefers_large else None
        [index] = dice.choices(range(len(pieces)), areas)
        lower, upper, size = pieces[index]
        in_time = dice.random() < 0.5
        if in_time and upper - lower > 1:
            step = dice.randrange(lower + 1, upper)
            pieces[index : index + 1] = [Buffer(lower, step, size), Buffer(step, upper, size)]
        elif not in_time and size > 1:
            part = dice.randrange(1, size)
            pieces[index : index + 1] = [Buffer(lower, upper, s) for s in (part, size - part)]
    return pieces


def refill_holes(dice: random.Random, count: int) -> list[Buffer]:
    """A perfect packing without straight cuts: free some neighbours, and divide the hole anew."""

    def divide(size: int, parts: int) -> list[int]:
        edges = [0, *sorted(dice.sample(range(1, size), min(parts, size) - 1)), size]
        return [edges[index + 1] - edges[index] for index in range(len(edges) - 1)]

    live = [(0, size) for size in divide(1 << 12, math.isqrt(count) + 2)]
    freed: list[Buffer] = []
    step = 1
    while len(freed) + len(live) < count:
        width = dice.randint(1, min(3, len(live)))
        first = dice.randrange(len(live) - width + 1)
        hole = live[first : first + width]
        freed += [Buffer(lower, step, size) for lower, size in hole]
        sizes = divide(sum(size for _, size in hole), dice.randint(1, 3))
        live[first : first + width] = [(step, size) for size in sizes]
        step += 1
    return freed + [Buffer(lower, step, size) for lower, size in live]


def random_graph(dice: random.Random, count: int) -> list[Buffer]:
    """The results of `count` ops that each read up to three recent results."""
    reach = dice.choice([4, 8, 20, 60])
    last_reader = list(range(count))
    for op in range(1, count):
        for _ in range(dice.randint(1, 3)):
            last_reader[dice.randint(max(0, op - reach), op - 1)] = op
    return [Buffer(op, last + 1, 256 * dice.randint(1, 400)) for op, last in enumerate(last_reader)]


def transformer(dice: random.Random, count: int, *, cached: bool) -> list[Buffer]:
    """Layers at varying sequence lengths. If `cached`, keys and values live to the end."""
    end = count + 100
    buffers: list[Buffer] = []
    while len(buffers) < count:
        tokens = dice.randint(16, 256)
        row, scores = tokens * 768 * 4, 12 * tokens * tokens * 4
        start = len(buffers)
        # Each tensor is written by the op at its position; this lists its last reader.
        layer = [
            (8, row),  # residual
            (4, row),  # norm
            (5, row),  # queries
            (None if cached else 5, row),  # keys
            (None if cached else 7, row),  # values
            (6, scores),
            (7, scores),  # softmax
            (8, row),  # context
            (13, row),  # residual
            (10, row),  # norm
            (11, 4 * row),  # up projection
            (12, 4 * row),  # activation
            (13, row),  # down projection
        ]
        buffers += [
            Buffer(start + writer, end if reader is None else start + reader + 1, size)
            for writer, (reader, size) in enumerate(layer)
        ]
    return buffers[:count]
