"""Random bufferized programs, whose output depends on every buffer."""

import random
from dataclasses import dataclass, replace

PROGRAMS_PER_SEED = 3
HELPERS_PER_SEED = 3
LENGTH = 8
# Every buffer of a program is passed around as this view.
VIEW = f"memref<{LENGTH}xi32, strided<[?], offset: ?>>"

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
  %hash = func.call @hash(%buffer) : (!view) -> i32
  vector.print %hash : i32
  return
}}
func.func private @absorb(%sink: !view, %buffer: !view) {{
  %hash = func.call @hash(%buffer) : (!view) -> i32
  %old = func.call @hash(%sink) : (!view) -> i32
  %new = arith.xori %hash, %old : i32
  affine.store %new, %sink[0] : !view
  return
}}
func.func private @hash(%buffer: !view) -> i32 {{
  %zero = arith.constant 0 : i32
  %factor = arith.constant 33 : i32
  %hash = affine.for %i = 0 to {LENGTH} iter_args(%sum = %zero) -> i32 {{
    %element = affine.load %buffer[%i] : !view
    %scaled = arith.muli %sum, %factor : i32
    %next = arith.addi %scaled, %element : i32
    affine.yield %next : i32
  }}
  return %hash : i32
}}
func.func private @choose(%first: !view, %second: !view, %flag: i1) -> !view {{
  %chosen = arith.select %flag, %first, %second : !view
  return %chosen : !view
}}
memref.global "private" @start : memref<{LENGTH}xi32> = dense<7>
"""
RECURSION = f"""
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
"""


@dataclass
class Scope:
    """The values that a statement may use."""

    buffers: list[str]
    counters: list[str]
    depth: int
    # Where nothing may be printed, the buffer that takes in what would be.
    sink: str = ""

    def enter(self, buffers=(), counters=()):
        return replace(
            self,
            buffers=[*self.buffers, *buffers],
            counters=[*self.counters, *counters],
            depth=self.depth + 1,
        )


@dataclass(frozen=True)
class Features:
    """What a program may hold."""

    # Upstream's deallocation refuses loops of blocks, and frees shifted views too early.
    will_be_freed: bool = False
    blocks: bool = True
    # Recursion, and sizes with no bound.
    needs_heap: bool = True


class Generator:
    """Writes one function whose buffers are all filled before they are read."""

    def __init__(self, rng, features, helpers):
        self.rng = rng
        self.features = features
        self.helpers = helpers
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
        match self.rng.randrange(9):
            case 0:
                length = self.rng.randint(LENGTH, 5 * LENGTH)
                buffer, kind = sliced(self.define(f"memref.alloc() : memref<{length}xi32>"), length)
            case 1:
                storage = f"memref<{4 * LENGTH + 12}xi8>"
                whole = self.define(f"memref.alloc() : {storage}")
                shift = self.constant(0 if self.features.will_be_freed else 12)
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
            case 4 if self.features.needs_heap:
                whole = self.define("memref.alloc(%length) : memref<?xi32>")
                buffer = self.define(f"memref.cast {whole} : memref<?xi32> to {kind}")
            case 5:
                most = self.rng.randint(LENGTH, 3 * LENGTH)
                size = self.define(f"affine.min affine_map<()[n] -> (n, {most})>()[%length]")
                whole = self.define(f"memref.alloc({size}) : memref<?xi32>")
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

    def copy(self, scope):
        """Overwrites all of a buffer in one op, after which its earlier life is over."""
        target = self.pick(scope)
        if self.rng.random() < 0.5:
            value = self.constant(self.rng.randrange(1000), "i32")
            self.lines.append(f"linalg.fill ins({value} : i32) outs({target} : !view)")
        else:
            self.allocate(scope, may_delay=False)
            self.lines.append(f"memref.copy {scope.buffers[-1]}, {target} : !view to !view")

    def scratch(self, scope):
        """A buffer that is used twice, with other work between."""
        self.allocate(scope)
        buffer = scope.buffers.pop()
        self.show(scope, buffer)
        for _ in range(2):
            self.allocate(scope)
            self.show(scope, scope.buffers.pop())
        if self.rng.random() < 0.8:
            self.lines.append(f"memref.copy {self.pick(scope)}, {buffer} : !view to !view")
        self.show(scope, buffer)

    def store(self, scope):
        value = self.define(f"memref.load {self.pick(scope)}[{self.constant(1)}] : !view")
        place = self.constant(self.rng.randrange(LENGTH))
        self.lines.append(f"memref.store {value}, {self.pick(scope)}[{place}] : !view")

    def show(self, scope, buffer=None):
        buffer = buffer or self.pick(scope)
        if scope.sink:
            self.lines.append(f"func.call @absorb({scope.sink}, {buffer}) : (!view, !view) -> ()")
        else:
            self.lines.append(f"func.call @print({buffer}) : (!view) -> ()")

    def select(self, scope):
        operands = f"{self.condition(scope)}, {self.pick_several(scope, 2)}"
        scope.buffers.append(self.define(f"arith.select {operands} : !view"))

    def call(self, scope):
        if self.features.needs_heap and self.rng.random() < 0.5:
            operands = f"{self.pick(scope)}, {self.constant(2, 'i32')}"
            self.lines.append(f"func.call @recurse({operands}) : (!view, i32) -> ()")
            return
        operands = f"{self.pick_several(scope, 2)}, {self.condition(scope)}"
        # Nothing writes to it or its source, since deallocation may turn the result into a clone.
        chosen = self.define(f"func.call @choose({operands}) : (!view, !view, i1) -> !view")
        self.allocate(scope, may_delay=False)
        self.show(scope, chosen)

    def call_helper(self, scope):
        operands = f"{self.pick(scope)}, {self.rng.choice(scope.counters)}, %length"
        callee = f"@{self.rng.choice(self.helpers)}"
        scope.buffers += self.define_several(
            2, f"func.call {callee}({operands}) : (!view, index, index) -> (!view, !view)"
        )

    def start_apart(self, scope, source):
        """A scope that prints nothing, and writes no buffer of `scope`."""
        inner = replace(scope.enter(), buffers=[source])
        for _ in range(2):
            self.allocate(inner, may_delay=False)
        return replace(inner, buffers=inner.buffers[2:], sink=inner.buffers[1])

    def parallel_loop(self, scope):
        source, counter = self.pick(scope), self.name()
        self.allocate(scope, may_delay=False)
        results = scope.buffers[-1]
        first, step = self.rng.randrange(3), self.rng.randint(1, 3)
        end = self.rng.randint(first + 1, LENGTH)
        bounds = [self.constant(number) for number in (first, end, step)]
        # Upstream's deallocation knows only the first.
        match 0 if self.features.will_be_freed else self.rng.randrange(2):
            case 0:
                head = "scf.parallel ({}) = ({}) to ({}) step ({})".format(counter, *bounds)
            case _:
                head = f"scf.forall ({counter}) = ({first}) to ({end}) step ({step})"
        self.lines.append(head + " {")
        inner = self.start_apart(scope.enter(counters=[counter]), source)
        self.show(inner, self.body(inner, 1))
        value = self.define(f"func.call @hash({inner.sink}) : (!view) -> i32")
        self.lines += [f"memref.store {value}, {results}[{counter}] : !view", "}"]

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
        choices += [self.overwrite, self.store, self.select, self.call, self.copy]
        choices += [self.call_helper] if self.helpers else []
        if scope.depth < 3:
            choices += [self.branch, self.branch, self.for_loop, self.while_loop]
            choices += [self.scratch, self.parallel_loop]
            if self.features.blocks and not self.features.will_be_freed:
                choices.append(self.cf_loop)
        self.rng.choice(choices)(scope)

    def function(self, name):
        scope = Scope(["%start"], ["%seed"], 0)
        for _ in range(12):
            self.statement(scope)
        for _ in range(3):
            self.show(scope)
        head = f"func.func @{name}(%start: !view, %seed: index, %length: index) {{"
        return "\n".join([head, *self.lines, "return", "}"])

    def helper(self, name):
        """Returns two buffers, of which the second may be the first."""
        scope = self.start_apart(Scope([], ["%seed"], 1), "%start")
        self.show(scope, self.body(scope, 1))
        results = f"{scope.sink}, {self.rng.choice([scope.sink, *scope.buffers[-2:]])}"
        signature = "(%start: !view, %seed: index, %length: index) -> (!view, !view)"
        head = f"func.func private @{name}{signature} {{"
        return "\n".join([head, *self.lines, f"return {results} : !view, !view", "}"])


def generate(seed, features):
    """A module whose @main runs each random function with several seeds for its branches."""
    rng = random.Random(seed)
    helpers = [f"helper{number}" for number in range(HELPERS_PER_SEED)]
    names = [f"program{number}" for number in range(PROGRAMS_PER_SEED)]
    functions = "\n".join(
        [Generator(rng, features, helpers[:n]).helper(name) for n, name in enumerate(helpers)]
        + [Generator(rng, features, helpers).function(name) for name in names]
    )
    calls = "\n".join(
        f"func.call @{name}(%start, %seed, %length) : (!view, index, index) -> ()" for name in names
    )
    return f"""{LIBRARY}{RECURSION if features.needs_heap else ""}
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
