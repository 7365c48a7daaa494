"""Random bufferized programs print the same on the CPU with and without snug-plan-memory."""

import os
import random
import re
import subprocess

import pytest

from random_buffers import Features, generate
from upstream import execute, optimize, run_tool

SEEDS = range(int(os.environ.get("SNUG_PROPERTY_SEEDS", "3")))
PREPARATIONS = {
    "leaking": "",
    "branches": "convert-scf-to-cf,",
    "ownership": "ownership-based-buffer-deallocation,",
    "deallocated": "buffer-deallocation-pipeline,",
}
STATIC = "snug-plan-memory{effort=0 scope=module storage=global strict}"
NO_HEAP = Features(needs_heap=False)


def prepare(seed, preparation, **features):
    passes = PREPARATIONS[preparation]
    source = generate(seed, Features(will_be_freed="dealloc" in passes, **features))
    prepared = optimize(source, passes).stdout
    expected = execute(prepared)
    assert len(set(expected.split())) > 20
    return prepared, expected


@pytest.mark.parametrize("preparation", PREPARATIONS)
@pytest.mark.parametrize("seed", SEEDS)
def test_planning_keeps_the_values(seed, preparation):
    prepared, expected = prepare(seed, preparation)
    planned = optimize(prepared, "snug-plan-memory{effort=0 explain},snug-verify-plan")

    reasons = set(re.findall(r"not planned: (.*)", planned.stderr))
    if preparation == "ownership":
        # Before it is simplified, @choose seems to free what it returns.
        reasons.discard("it escapes, since a callee may free it")
    assert reasons <= {"it has a dynamic size with no bound", "it escapes, since it is returned"}
    arenas = re.findall(r"arena of (\d+) bytes.*without reuse (\d+)", planned.stderr)
    assert sum(int(size) for size, _ in arenas) < sum(int(total) for _, total in arenas)
    assert optimize(planned.stdout, "snug-plan-memory").stdout == planned.stdout
    assert execute(planned.stdout) == expected


@pytest.mark.parametrize(
    "options", ["scope=module", "storage=global", "scope=module storage=global"]
)
@pytest.mark.parametrize("seed", SEEDS)
def test_shared_arenas_keep_the_values_beside_the_heap(seed, options):
    prepared, expected = prepare(seed, list(PREPARATIONS)[-1 - seed % len(PREPARATIONS)])
    planned = optimize(prepared, f"snug-plan-memory{{effort=0 {options}}},snug-verify-plan")
    assert "keeps an allocation of its own, since it is recursive" in planned.stderr
    assert execute(planned.stdout) == expected


@pytest.mark.parametrize("preparation", ["leaking", "branches", "deallocated"])
@pytest.mark.parametrize("seed", SEEDS)
def test_one_global_holds_a_whole_program(seed, preparation):
    prepared, expected = prepare(seed, preparation, needs_heap=False)
    planned = optimize(prepared, f"{STATIC},snug-verify-plan").stdout
    assert "memref.alloc(" not in planned
    assert planned.count("= uninitialized") == 1
    assert execute(planned.replace("= uninitialized", "= dense<-91>")) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_parallel_iterations_keep_the_values_on_threads(seed):
    prepared, expected = prepare(seed, "leaking", needs_heap=False, blocks=False)
    planned = optimize(prepared, STATIC).stdout
    assert execute(planned, on_threads=True) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_planned_code_can_be_optimized_and_deallocated(seed):
    source = generate(seed, Features(will_be_freed=True))
    passes = "snug-plan-memory{effort=0},inline,canonicalize,cse,buffer-deallocation-pipeline"
    assert execute(optimize(source, passes).stdout) == execute(source)


@pytest.mark.parametrize("seed", SEEDS)
def test_c_keeps_the_values(seed, tmp_path):
    prepared, expected = prepare(seed, "leaking", needs_heap=False, blocks=False)
    source = re.sub(r"vector.print (%\w+) : i32", r"func.call @show(\1) : (i32) -> ()", prepared)
    source = source.replace("module {", "module { func.func private @show(i32)")
    lowered = optimize(source.replace("@main", "@run"), f"{STATIC},snug-lower-to-emitc").stdout
    code = run_tool("mlir-translate", "--mlir-to-cpp", source=lowered).stdout
    assert "alloc" not in code
    driver = """#include <stdio.h>
        void show(int32_t value) { printf("%d\\n", value); }
        int main(void) { run(); }"""
    program = tmp_path / "program"
    compiler = ["clang-22", "-O2", "-std=c11", "-Werror", "-xc", "-", "-o", program]
    subprocess.run(compiler, input=code + driver, text=True, check=True)
    assert subprocess.check_output(program, text=True) == expected


# Each finds the constant of a view's offset, or of the distance between slices.
AT = r"= arith\.constant ([1-9]\d*) : index\n"
PLANTS = {
    "buffer": AT + r".*memref\.view .* to memref<8xi32>",
    "callee": AT + r" *(%\w+) = memref\.view .*\n(?=(?:.*(?:constant|view).*\n)*.*call .*\2[,)])",
    "bounded": AT + r".*memref\.view .* to memref<\?xi32>",
    "parallel": AT + r".*arith\.muli .*\n.*memref\.view",
}


@pytest.mark.parametrize("kind", PLANTS)
@pytest.mark.parametrize("seed", SEEDS)
def test_verifier_rejects_each_moved_buffer_that_changes_the_values(seed, kind):
    planned = optimize(generate(seed, NO_HEAP), STATIC).stdout
    places = list(re.finditer(PLANTS[kind], planned))
    random.Random(seed).shuffle(places)
    verdicts, expected = [], None
    for place in places:
        moved = planned[: place.start(1)] + "0" + planned[place.end(1) :]
        errors = optimize(moved, "snug-verify-plan", check=False).stderr
        verdicts.append("overlaps a live buffer" in errors)
        if not verdicts[-1]:
            assert kind != "parallel"
            expected = expected or execute(planned)
            assert execute(moved) == expected
        if len(verdicts) >= 4 and any(verdicts):
            break
    assert any(verdicts)
