"""The HTML report, as headless Chromium shows it."""

import html
import json
import re
import subprocess

import pytest
import torch

import snug
from harness import tool
from programs import dense, function, normal

BASELINES = ["greedy", "nnvm", "executorch", "nntrainer", "none"]
MATRIX = "tensor<16x16xf32>"
HOSTILE = "</script><!--<script><img src=x onerror=alert(1)>&amp;'\"\\ \u2028é"

# Runs after the page's own script, and leaves the answer in the DOM.
PROBE = """<script>{
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const bytes = (selector) => all(`${selector} .size`).map((node) => Number(node.dataset.bytes));
const box = (node) => node.getBoundingClientRect().toJSON();
const fire = (node, type, clientX, clientY) =>
  node.dispatchEvent(new PointerEvent(type, {clientX, clientY, bubbles: type !== "pointerenter"}));
const press = (label) => all("button").find((node) => node.textContent === label).click();
const answer = document.createElement("output");
answer.textContent = JSON.stringify((() => { QUESTION })());
document.body.append(answer);
}</script>"""


def ask(page, question, *flags):
    """What the JavaScript function body `question` returns on the loaded page."""
    probed = page.with_name("probed.html")
    probed.write_bytes(page.read_bytes() + PROBE.replace("QUESTION", question).encode())
    # The sandbox cannot start as root or in most containers.
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1280,900"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += [f"--user-data-dir={page.parent / 'profile'}", "--enable-logging=stderr", *flags]
    done = subprocess.run(
        [*command, "--dump-dom", probed.as_uri()], capture_output=True, timeout=300, check=True
    )
    assert b":CONSOLE" not in done.stderr, done.stderr.decode()
    answer = re.search(r"<output>(.*)</output>", done.stdout.decode(), re.DOTALL)
    return json.loads(html.unescape(answer[1]))


def chain(length, reach=1, name="main"):
    """Each product also reads the one `reach` before it."""
    lines = [
        f"func.func @{name}(%v0: {MATRIX}) -> {MATRIX} {{",
        f"%zero = arith.constant dense<0.0> : {MATRIX}",
    ]
    lines += [
        f"%v{i + 1} = linalg.matmul ins(%v{i}, %v{max(i - reach, 0)} : {MATRIX}, {MATRIX}) "
        f"outs(%zero : {MATRIX}) -> {MATRIX}"
        for i in range(length)
    ]
    return "\n".join([*lines, f"return %v{length} : {MATRIX}", "}", ""])


def weighted(length):
    """Adds a table of `length` distinct numbers to its input."""
    kind = f"tensor<{length}xf32>"
    return f"""func.func @add{length}(%x: {kind}) -> {kind} {{
      %table = arith.constant dense<{[float(i) for i in range(length)]}> : {kind}
      %sum = arith.addf %x, %table : {kind}
      return %sum : {kind}
    }}\n"""


def compile_file(source, *flags):
    page, report = source.with_name("report.html"), source.with_name("report.json")
    flags = (f"--report={page}", f"--report={report}", *flags)
    tool("snug-compile", source, "-o", source.with_name("model.snug"), *flags)
    return page, json.loads(report.read_text())


def compile_text(folder, text, *flags, name="model.mlir"):
    (folder / name).write_bytes(text.encode())
    return compile_file(folder / name, *flags)


def test_figures_equal_the_json_report(tmp_path):
    page, report = compile_text(tmp_path, weighted(100) + chain(9, 3) + weighted(300))
    shown = ask(
        page,
        """return {figures: bytes(".figure"), entries: bytes(".summary"), names: texts(".entry h2"),
          constants: bytes(".constants tbody"), shapes: all(".buffer").length,
          outside: all("[src], [href]").length};""",
    )
    entries = report["entries"]
    assert shown == {
        "figures": [report[f"{key}_bytes"] for key in ("device", "constant", "arena", "state")],
        "entries": [
            entry[f"{key}_bytes"]
            for entry in entries
            for key in ("arena", "lower_bound", "no_reuse")
        ],
        "names": [f"@{entry['name']}" for entry in entries],
        "constants": [1200, 400],
        "shapes": sum(len(entry["buffers"]) for entry in entries),
        "outside": 0,
    }


def test_budget_steps_and_compression_are_listed(tmp_path):
    weight = normal(256, 256)
    text = function(
        [weight[:4]],
        f"""%w = {dense(weight)}
        %zero = arith.constant dense<0.0> : tensor<4x256xf32>
        %y = linalg.matmul ins(%x0, %w : tensor<4x256xf32>, tensor<256x256xf32>)
            outs(%zero : tensor<4x256xf32>) -> tensor<4x256xf32>""",
        ("%y", "tensor<4x256xf32>"),
    )
    flags = ("--target=cpu", "--memory-budget=min", "--compress-weights=f16")
    page, report = compile_text(tmp_path, text, *flags)
    kinds, sizes, figures = ask(
        page, 'return [texts(".budget td:first-child"), bytes(".compression"), bytes(".figure")];'
    )
    assert figures[2] == report["streamed_bytes"] == weight.nbytes // 2
    assert "stream" in kinds
    assert kinds == [step["kind"] for step in report["budget_steps"]]
    assert sizes == [weight.nbytes, weight.nbytes // 2]


class Cached(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers_with_a_name_that_is_far_too_long_for_one_line_of_a_table = torch.nn.Sequential(
            torch.nn.Linear(64, 128, bias=False), torch.nn.Linear(128, 64, bias=False)
        )
        self.head = torch.nn.Linear(64, 16, bias=False)
        self.register_buffer("cache", torch.zeros(1024, 64))

    def forward(self, x, row):
        layers, _ = self.children()
        self.cache.index_copy_(0, row, layers(x))
        return self.head(self.cache).sum(0)


def test_the_page_of_a_python_model(tmp_path):
    page = tmp_path / "page.html"
    example = torch.zeros(1, 64), torch.zeros(1, dtype=torch.int64)
    program = snug.compile(Cached(), example, target="cpu", compress_state="f16", report=page)
    shown = ask(
        page,
        """const rows = () => all(".submodules tbody tr").map((row) =>
          [row.querySelector(".submodule").textContent,
            Number(row.querySelector(".size").dataset.bytes)]);
        const open = rows();
        all(".submodules button")[2].click();
        return {title: texts("h1"), open, closed: rows(), places: texts(".location"),
          state: bytes(".state-compression"),
          cut: all("td").filter((cell) => cell.scrollWidth > cell.clientWidth).length};""",
    )
    layers, half = next(Cached().named_children())[0], 64 * 128 * 4
    assert shown["title"] == ["Cached"]
    inner = [[f"{layers}.0", half], [f"{layers}.1", half]]
    outer = [["All", 2 * half + 4096], ["head", 4096], [layers, 2 * half]]
    assert shown["open"] == [*outer, *inner]
    assert shown["closed"] == outer
    assert shown["state"] == [1024 * 64 * 4, program.report["state_bytes"]]
    assert shown["cut"] == 0
    assert any(re.fullmatch(r"test_html_report.py:\d+", place) for place in shown["places"])
    assert not any(place.endswith(":0") for place in shown["places"])
    assert ":0:0" not in page.read_text()


def test_baselines_equal_compiles_with_those_planners(tmp_path):
    page, report = compile_text(tmp_path, chain(9, 3))
    names, sizes = ask(page, 'return [texts(".baselines td:first-child"), bytes(".baselines")];')
    assert names == ["snug (best)", *BASELINES]
    others = [compile_text(tmp_path, chain(9, 3), f"--planner={name}")[1] for name in BASELINES]
    assert sizes == [plan["arena_bytes"] for plan in (report, *others)]


def test_picture_is_to_scale(tmp_path):
    page, report = compile_text(tmp_path, chain(6, 2), "--planner=none")
    entry = report["entries"][0]
    boxes, bound = ask(page, 'return [all(".buffer").map(box), box(all("line.bound")[0])];')
    left, bottom = min(box["left"] for box in boxes), max(box["bottom"] for box in boxes)
    step = (max(box["right"] for box in boxes) - left) / (entry["dispatches"] + 2)
    byte = (bottom - min(box["top"] for box in boxes)) / entry["arena_bytes"]
    for box, buffer in zip(boxes, entry["buffers"], strict=True):
        drawn = [box["left"] - left, box["right"] - left, bottom - box["bottom"], box["height"]]
        wanted = [buffer["lower"] * step, buffer["upper"] * step]
        wanted += [buffer["offset"] * byte, buffer["size"] * byte]
        assert drawn == pytest.approx(wanted, abs=1.5)
    assert bottom - bound["top"] == pytest.approx(entry["lower_bound_bytes"] * byte, abs=1.5)


def test_peak_adds_up_to_the_bound_and_quotes_its_lines(tmp_path):
    text = "\ufeff" + chain(9, 3).replace("\n", "\r\n  ")
    page, report = compile_text(tmp_path, text)
    sizes, places, quotes = ask(
        page, 'return [bytes(".peak tbody"), texts(".peak .location"), texts(".peak .source")];'
    )
    assert sum(sizes) == report["entries"][0]["lower_bound_bytes"]
    lines = [line.strip("\ufeff ") for line in text.splitlines()]
    assert quotes == [lines[int(place.split(":")[1]) - 1] for place in places]


def test_hover_describes_a_buffer_and_click_keeps_it(tmp_path):
    flat = "tensor<256xf32>"
    results = f"%flat = tensor.collapse_shape %v2 [[0, 1]] : {MATRIX} into {flat}\n"
    results += f"return %flat, %v2 : {flat},"
    text = chain(2).replace("return %v2 :", results)
    page, report = compile_text(
        tmp_path, text.replace(f"-> {MATRIX} {{", f"-> ({flat}, {MATRIX}) {{")
    )
    buffers = report["entries"][0]["buffers"]
    hovered, kept = ask(
        page,
        """const detail = (shape) => shape.closest("section").querySelector(".detail").textContent;
        const shapes = all(".buffer");
        const hovered = shapes.map((shape) => (fire(shape, "pointerenter"), detail(shape)));
        fire(shapes[1], "click");
        fire(shapes[0], "pointerenter");
        fire(all(".chart")[0], "pointerleave");
        return [hovered, detail(shapes[0])];""",
    )
    assert any(buffer["aliases"] for buffer in buffers)
    for detail, buffer in zip(hovered, buffers, strict=True):
        assert detail.startswith(f"{buffer['name']} · 1.00 KiB")
        assert f"steps {buffer['lower']} to {buffer['upper'] - 1} · {buffer['location']}" in detail
        assert detail.endswith(", ".join(buffer["aliases"]))
    assert kept == hovered[1]


def test_hostile_names_stay_text(tmp_path):
    literal = '"' + "".join(f"\\{byte:02X}" for byte in HOSTILE.encode()) + '\\FF"'
    text = chain(2, name=literal).replace("\n%v2", f" loc({literal}({literal}:1:1))\n%v2")
    text = text.replace("\nreturn", f" // {HOSTILE}\nreturn")
    name = "<img src=x onerror=alert(1)>.mlir"
    page, _ = compile_text(tmp_path, text, name=name)
    shown = ask(
        page,
        """return {model: texts("h1"), entry: texts(".entry h2"), cells: texts(".peak td"),
          quotes: texts(".peak .source"), places: all(".peak .location").map((node) => node.title),
          images: all("img").length, scripts: all("script").length};""",
    )
    assert shown["model"] == [name]
    assert shown["entry"] == [f"@{HOSTILE}\ufffd"]
    assert f"{HOSTILE}\ufffd" in shown["cells"]
    assert f"{HOSTILE}\ufffd:1:1" in shown["places"]
    assert any(quote.endswith(f"// {HOSTILE}") for quote in shown["quotes"])
    # The page's three, and the probe.
    assert (shown["images"], shown["scripts"]) == (0, 4)


def test_long_line_is_cut(tmp_path):
    page, _ = compile_text(tmp_path, chain(2).replace("\n%v2", f" // {'é' * 2_000_000}\n%v2"))
    assert page.stat().st_size < 100_000
    quotes = {quote[:3]: quote for quote in ask(page, 'return texts(".peak .source");')}
    assert quotes["%v1"].endswith("éé…")
    assert quotes["%v2"].endswith(MATRIX)


def test_only_the_input_is_quoted(tmp_path):
    (tmp_path / "other.txt").write_text("not for the report")
    text = chain(2).replace("\n%v2", f' loc("{tmp_path}/other.txt":1:1)\n%v2')
    text = text.replace("\nreturn", f' loc("{tmp_path}/model.mlir":999:1)\nreturn')
    page, _ = compile_text(tmp_path, text)
    places, quotes = ask(page, 'return [texts(".peak .location"), texts(".peak .source")];')
    assert {"other.txt:1:1", "model.mlir:999:1"} < set(places)
    assert quotes == [text.splitlines()[0]]


def test_bytecode_whose_source_is_gone(tmp_path):
    source = tmp_path / "model.mlir"
    source.write_text(chain(2))
    tool("snug-opt", source, "--emit-bytecode", "-o", tmp_path / "bytecode")
    (tmp_path / "bytecode").replace(source)
    page, _ = compile_file(source)
    assert ask(page, 'return [all(".peak .location").length, texts(".source")];') == [3, []]


def test_empty_arena(tmp_path):
    page, _ = compile_text(tmp_path, "func.func @main() { return }")
    sizes, text = ask(page, 'return [bytes(".summary"), texts("main")[0]];')
    assert sizes == [0, 0, 0]
    assert "NaN" not in text


def test_dark_scheme_swaps_text_and_page(tmp_path):
    page, _ = compile_text(tmp_path, chain(2))
    question = """const style = getComputedStyle(document.body);
        return [style.color, style.backgroundColor].map((rgb) => parseInt(rgb.slice(4)) > 127);"""
    assert ask(page, question) == [False, True]
    assert ask(page, question, "--force-dark-mode") == [True, False]


def test_five_thousand_buffers(tmp_path):
    page, report = compile_text(tmp_path, chain(5000, 300))
    entry = report["entries"][0]
    shown = ask(
        page,
        """const shape = all(".buffer")[2500];
        const shown = {shapes: all(".buffer").length, first: bytes(".peak"),
          omitted: texts(".peak .omitted")[0], whole: box(shape).width};
        press("Show more");
        press("Show more");
        shown.expanded = bytes(".peak tbody");
        press("Zoom in");
        shown.zoomed = box(shape).width;
        press("All");
        const {left, right, top} = box(shape);
        fire(shape, "pointerdown", left, top);
        fire(shape, "pointerup", right, top);
        shown.dragged = box(shape).width / Number(all(".chart svg")[0].getAttribute("width"));
        return shown;""",
    )
    assert shown["shapes"] == len(entry["buffers"]) > 5000
    *rows, _ = shown["first"]
    assert len(rows) == 12
    assert shown["omitted"].startswith(f"Not shown: {len(shown['expanded']) - 12} more")
    assert sum(shown["first"]) == sum(shown["expanded"]) == entry["lower_bound_bytes"]
    assert shown["zoomed"] == pytest.approx(2 * shown["whole"], rel=0.05)
    assert shown["dragged"] == pytest.approx(1, rel=0.05)


def test_other_extensions_are_refused(tmp_path):
    source = tmp_path / "model.mlir"
    source.write_text(chain(1))
    flags = ("-o", tmp_path / "model.snug", f"--report={tmp_path}/report.txt")
    assert "must end in .json or .html" in tool("snug-compile", source, *flags, check=False).stderr
    assert list(tmp_path.iterdir()) == [source]
