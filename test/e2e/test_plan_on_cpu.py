"""Random bufferized programs print the same on the CPU with and without snug-plan-memory."""

import os
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import BUILD

SEEDS = range(int(os.environ.get("SNUG_PROPERTY_SEEDS", "4")))
PROGRAMS_PER_SEED = 6
LENGTH = 8
# Every buffer of a program is passed around as this view.
VIEW = f"memref<{LENGTH}xi32, strided<[?], offset: ?>>"

LOWERING = (
    "convert-bufferization-to-memref,expand-strided-metadata,lower-affine,convert-scf-to-cf,"
    "convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts"
)
PREPARATIONS = {
    "leaking": "",
    "branches": "convert-scf-to-cf,",
    "ownership": "ownership-based-buffer-deallocation,",
    "deallocated": "buffer-deallocation-pipeline,",
}

# @fill and @print touch every element, so any overlap changes what is printed.
LIBRARY = f"""
!view = {VIEW}
func.func private @fill(%target: !view, %source: !view, %salt: i32) {{
  %factor = arith.constant 31 : i32
  affine.for %i = 0 to {LENGTH} {{
    %old = affine.load %source[{LENGTH - 1} - %i] : !view
    %scaled = arith.muli %old, %factor : i32
    %position = arith.index_cast %i : index to i32
    %offset = arith.addi %position, %salt : i32
    %new = arith.addi %scaled, %offset : i32
    affine.store %new, %target[%i] : !view
  }}
  return
}}
func.func private @print(%buffer: !view) {{
  %zero = arith.constant 0 : i32
  %factor = arith.constant 33 : i32
  %hash = affine.for %i = 0 to {LENGTH} iter_args(%sum = %zero) -> i32 {{
    %element = affine.load %buffer[%i] : !view
    %scaled = arith.muli %sum, %factor : i32
    %next = arith.addi %scaled, %element : i32
    affine.yield %next : i32
  }}
  vector.print %hash : i32
  return
}}
func.func private @choose(%first: !view, %second: !view, %flag: i1) -> !view {{
  %chosen = arith.select %flag, %first, %second : !view
  return %chosen : !view
}}
func.func private @recurse(%buffer: !view, %depth: i32) {{
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %deeper = arith.cmpi sgt, %depth, %zero : i32
  scf.if %deeper {{
    %own = memref.alloc() : memref<{LENGTH}xi32>
    %view = memref.cast %own : memref<{LENGTH}xi32> to !view
    func.call @fill(%view, %buffer, %depth) : (!view, !view, i32) -> ()
    %rest = arith.subi %depth, %one : i32
    func.call @recurse(%view, %rest) : (!view, i32) -> ()
    func.call @fill(%buffer, %view, %depth) : (!view, !view, i32) -> ()
  }}
  return
}}
memref.global "private" @start : memref<{LENGTH}xi32> = dense<7>
"""


@dataclass
class Scope:
    """The values that a statement may use."""

    buffers: list[str]
    counters: list[str]
    depth: int

    def enter(self, buffers=(), counters=()):
        return Scope([*self.buffers, *buffers], [*self.counters, *counters], self.depth + 1)


class Generator:
    """Writes one function whose buffers are all filled before they are read."""

    def __init__(self, rng, will_be_freed):
        self.rng = rng
        # Upstream's deallocation refuses loops of blocks, and frees shifted views too early.
        self.will_be_freed = will_be_freed
        self.lines = []
        self.count = 0

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def define(self, op):
        name = self.name()
        self.lines.append(f"{name} = {op}")
        return name

    def define_several(self, count, op):
        names = [self.name() for _ in range(count)]
        self.lines.append(f"{', '.join(names)} = {op}")
        return names

    def constant(self, value, kind="index"):
        return self.define(f"arith.constant {value} : {kind}")

    def pick(self, scope):
        """Mostly a recent buffer, so that many die early; sometimes any, as a late reader."""
        return self.rng.choice(scope.buffers[-3:] if self.rng.random() < 0.7 else scope.buffers)

    def pick_several(self, scope, count):
        return ", ".join(self.pick(scope) for _ in range(count))

    def condition(self, scope):
        counter = self.rng.choice(scope.counters)
        rest = self.define(
            f"arith.remui {counter}, {self.constant(self.rng.randint(2, 3))} : index"
        )
        return self.define(
            f"arith.cmpi eq, {rest}, {self.constant(self.rng.randint(0, 1))} : index"
        )

    def trip_count(self, scope):
        counter = self.rng.choice(scope.counters)
        total = self.define(f"arith.addi {counter}, {self.constant(self.rng.randrange(5))} : index")
        return self.define(f"arith.remui {total}, {self.constant(5)} : index")

    def allocate(self, scope, may_delay=True):
        def sliced(source, length):
            stride = self.rng.randint(1, length // LENGTH)
            offset = self.rng.randint(0, length - 1 - (LENGTH - 1) * stride)
            kind = f"memref<{LENGTH}xi32, strided<[{stride}], offset: {offset}>>"
            place = f"[{offset}] [{LENGTH}] [{stride}]"
            return self.define(
                f"memref.subview {source}{place} : memref<{length}xi32> to {kind}"
            ), kind

        kind = f"memref<{LENGTH}xi32>"
        match self.rng.randrange(8):
            case 0:
                length = self.rng.randint(LENGTH, 5 * LENGTH)
                buffer, kind = sliced(self.define(f"memref.alloc() : memref<{length}xi32>"), length)
            case 1:
                storage = f"memref<{4 * LENGTH + 12}xi8>"
                whole = self.define(f"memref.alloc() : {storage}")
                shift = self.constant(0 if self.will_be_freed else 12)
                buffer = self.define(f"memref.view {whole}[{shift}][] : {storage} to {kind}")
            case 2:
                square = f"memref<2x{LENGTH // 2}xi32>"
                whole = self.define(f"memref.alloc() {{alignment = 64}} : {square}")
                buffer = self.define(
                    f"memref.collapse_shape {whole} [[0, 1]] : {square} into {kind}"
                )
            case 3:
                whole = self.define(f"memref.alloc() : memref<{2 * LENGTH}xi32>")
                kind = f"memref<{LENGTH}xi32, strided<[2], offset: 1>>"
                buffer = self.define(
                    f"memref.reinterpret_cast {whole} to offset: [1], sizes: [{LENGTH}], "
                    f"strides: [2] : memref<{2 * LENGTH}xi32> to {kind}"
                )
            case 4:
                whole = self.define("memref.alloc(%length) : memref<?xi32>")
                buffer = self.define(f"memref.cast {whole} : memref<?xi32> to {kind}")
            case _:
                buffer = self.define(f"memref.alloc() : {kind}")
        view = self.define(f"memref.cast {buffer} : {kind} to !view")
        if may_delay and self.rng.random() < 0.3:
            self.statement(scope.enter())
        self.fill(view, scope)
        scope.buffers.append(view)

    def fill(self, target, scope):
        salt = self.constant(self.rng.randrange(1000), "i32")
        operands = f"{target}, {self.pick(scope)}, {salt}"
        self.lines.append(f"func.call @fill({operands}) : (!view, !view, i32) -> ()")

    def overwrite(self, scope):
        self.fill(self.pick(scope), scope)

    def store(self, scope):
        value = self.define(f"memref.load {self.pick(scope)}[{self.constant(1)}] : !view")
        place = self.constant(self.rng.randrange(LENGTH))
        self.lines.append(f"memref.store {value}, {self.pick(scope)}[{place}] : !view")

    def show(self, scope):
        self.lines.append(f"func.call @print({self.pick(scope)}) : (!view) -> ()")

    def select(self, scope):
        operands = f"{self.condition(scope)}, {self.pick_several(scope, 2)}"
        scope.buffers.append(self.define(f"arith.select {operands} : !view"))

    def call(self, scope):
        if self.rng.random() < 0.5:
            operands = f"{self.pick(scope)}, {self.constant(2, 'i32')}"
            self.lines.append(f"func.call @recurse({operands}) : (!view, i32) -> ()")
            return
        operands = f"{self.pick_several(scope, 2)}, {self.condition(scope)}"
        # Nothing writes to it or its source, since deallocation may turn the result into a clone.
        chosen = self.define(f"func.call @choose({operands}) : (!view, !view, i1) -> !view")
        self.allocate(scope, may_delay=False)
        self.lines.append(f"func.call @print({chosen}) : (!view) -> ()")

    def body(self, scope, count):
        """Writes some statements, and returns `count` buffers to pass on."""
        for _ in range(self.rng.randint(1, 4)):
            self.statement(scope)
        return self.pick_several(scope, count)

    def carried(self):
        count = self.rng.randint(1, 3)
        return count, ", ".join(["!view"] * count), [self.name() for _ in range(count)]

    def branch(self, scope):
        count, types, _ = self.carried()
        results = self.define_several(count, f"scf.if {self.condition(scope)} -> ({types}) {{")
        for ending in ("} else {", "}"):
            yielded = self.body(scope.enter(), count)
            self.lines += [f"scf.yield {yielded} : {types}", ending]
        scope.buffers += results

    def for_loop(self, scope):
        count, types, arguments = self.carried()
        counter = self.name()
        bounds = f"{self.constant(0)} to {self.trip_count(scope)} step {self.constant(1)}"
        inits = ", ".join(f"{argument} = {self.pick(scope)}" for argument in arguments)
        results = self.define_several(
            count, f"scf.for {counter} = {bounds} iter_args({inits}) -> ({types}) {{"
        )
        yielded = self.body(scope.enter(arguments, [counter]), count)
        self.lines += [f"scf.yield {yielded} : {types}", "}"]
        scope.buffers += results

    def while_loop(self, scope):
        count, types, arguments = self.carried()
        counter, limit = self.name(), self.trip_count(scope)
        inits = ", ".join(f"{argument} = {self.pick(scope)}" for argument in arguments)
        signature = f"(index, {types}) -> (index, {types})"
        _, *results = self.define_several(
            count + 1, f"scf.while ({counter} = {self.constant(0)}, {inits}) : {signature} {{"
        )
        passed = self.body(scope.enter(arguments, [counter]), count)
        again = self.define(f"arith.cmpi ult, {counter}, {limit} : index")
        self.lines += [f"scf.condition({again}) {counter}, {passed} : index, {types}", "} do {"]
        counter, arguments = self.name(), [self.name() for _ in range(count)]
        self.lines.append(
            f"^body({counter}: index, {', '.join(f'{a}: !view' for a in arguments)}):"
        )
        yielded = self.body(scope.enter(arguments, [counter]), count)
        following = self.define(f"arith.addi {counter}, {self.constant(1)} : index")
        self.lines += [f"scf.yield {following}, {yielded} : index, {types}", "}"]
        scope.buffers += results

    def cf_loop(self, scope):
        """Its exit comes before its body in the text, unlike what scf is lowered to."""
        count, types, arguments = self.carried()
        counter, limit = self.name(), self.trip_count(scope)
        results = [self.name() for _ in range(count)]
        self.lines.append(f"{', '.join(results)} = scf.execute_region -> ({types}) {{")
        self.lines += [
            f"cf.br ^head({self.constant(0)}, {self.pick_several(scope, count)} : index, {types})",
            f"^head({counter}: index, {', '.join(f'{a}: !view' for a in arguments)}):",
        ]
        again = self.define(f"arith.cmpi ult, {counter}, {limit} : index")
        self.lines += [f"cf.cond_br {again}, ^body, ^exit", "^exit:"]
        yielded = self.body(scope.enter(arguments, [counter]), count)
        self.lines += [f"scf.yield {yielded} : {types}", "^body:"]
        passed = self.body(scope.enter(arguments, [counter]), count)
        following = self.define(f"arith.addi {counter}, {self.constant(1)} : index")
        self.lines += [f"cf.br ^head({following}, {passed} : index, {types})", "}"]
        scope.buffers += results

    def statement(self, scope):
        choices = [self.allocate] * 6 + [self.show] * 3
        choices += [self.overwrite, self.store, self.select, self.call]
        if scope.depth < 3:
            choices += [self.branch, self.branch, self.for_loop, self.while_loop]
            choices += [] if self.will_be_freed else [self.cf_loop]
        self.rng.choice(choices)(scope)

    def function(self, name):
        scope = Scope(["%start"], ["%seed"], 0)
        for _ in range(12):
            self.statement(scope)
        for _ in range(3):
            self.show(scope)
        head = f"func.func @{name}(%start: !view, %seed: index, %length: index) {{"
        return "\n".join([head, *self.lines, "return", "}"])


def generate(seed, will_be_freed):
    """A module whose @main runs each random function with several seeds for its branches."""
    rng = random.Random(seed)
    names = [f"program{number}" for number in range(PROGRAMS_PER_SEED)]
    functions = "\n".join(Generator(rng, will_be_freed).function(name) for name in names)
    calls = "\n".join(
        f"func.call @{name}(%start, %seed, %length) : (!view, index, index) -> ()" for name in names
    )
    return f"""{LIBRARY}
{functions}
func.func @main() {{
  %global = memref.get_global @start : memref<{LENGTH}xi32>
  %start = memref.cast %global : memref<{LENGTH}xi32> to !view
  %length = arith.constant {LENGTH} : index
  affine.for %seed = 0 to 6 {{
    {calls}
  }}
  return
}}"""


def llvm_path(name):
    """A folder of the LLVM that the build uses, from lit's configuration."""
    site = (BUILD / "test" / "lit.site.cfg.py").read_text()
    return Path(re.search(rf'{name}="(.+)"', site)[1])


def run(name, *args, source, check=True):
    done = subprocess.run(
        [llvm_path("llvm_tools_dir") / name, *args],
        input=source,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode in ((0,) if check else (0, 1)), done.stderr[-4000:]
    return done


def optimize(source, passes, check=True):
    plugin = f"--load-pass-plugin={BUILD / 'lib' / 'SnugPlugin.so'}"
    pipeline = f"--pass-pipeline=builtin.module({passes.rstrip(',')})"
    return run("mlir-opt", plugin, pipeline, source=source, check=check)


def execute(source):
    library = llvm_path("llvm_library_dir") / "libmlir_c_runner_utils.so"
    lowered = optimize(source, LOWERING).stdout
    flags = ["-O0", "--entry-point-result=void", f"--shared-libs={library}"]
    return run("mlir-runner", *flags, source=lowered).stdout


@pytest.mark.parametrize("preparation", PREPARATIONS)
@pytest.mark.parametrize("seed", SEEDS)
def test_planning_keeps_the_values(seed, preparation):
    source = generate(seed, will_be_freed="dealloc" in PREPARATIONS[preparation])
    prepared = optimize(source, PREPARATIONS[preparation]).stdout
    planned = optimize(prepared, "snug-plan-memory{effort=0 explain},snug-verify-plan")

    reasons = set(re.findall(r"not planned: (.*)", planned.stderr))
    if preparation == "ownership":
        # Before it is simplified, @choose seems to free what it returns.
        reasons.discard("it escapes, since a callee may free it")
    assert reasons <= {"it has a dynamic size"}
    arenas_and_remarks = planned.stderr.count("remark:")
    assert planned.stdout.count("memref.alloc(") == arenas_and_remarks
    arenas = re.findall(r"arena of (\d+) bytes.*without reuse (\d+)", planned.stderr)
    assert sum(int(size) for size, _ in arenas) < sum(int(total) for _, total in arenas)
    assert optimize(planned.stdout, "snug-plan-memory").stdout == planned.stdout

    expected = execute(source)
    assert len(set(expected.split())) > 20
    assert execute(planned.stdout) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_planned_code_can_be_optimized_and_deallocated(seed):
    source = generate(seed, will_be_freed=True)
    passes = "snug-plan-memory{effort=0},inline,canonicalize,cse,buffer-deallocation-pipeline"
    assert execute(optimize(source, passes).stdout) == execute(source)


@pytest.mark.parametrize("seed", SEEDS)
def test_verifier_rejects_each_moved_buffer_that_changes_the_values(seed):
    planned = optimize(generate(seed, will_be_freed=False), "snug-plan-memory{effort=0}").stdout
    expected = execute(planned)
    offsets = list(
        re.finditer(r"(?<=arith\.constant )[1-9]\d*(?= : index\n.*view %alloc\[)", planned)
    )
    rejected = 0
    for offset in random.Random(seed).sample(offsets, 8):
        moved = planned[: offset.start()] + "0" + planned[offset.end() :]
        if "overlaps a live buffer" in optimize(moved, "snug-verify-plan", check=False).stderr:
            rejected += 1
        else:
            assert execute(moved) == expected
    assert rejected > 0
