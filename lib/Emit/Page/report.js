"use strict";
// Text from the model enters the page only through `append` and `setAttribute`, never as markup.

const report = JSON.parse(document.getElementById("report").textContent);
const details = JSON.parse(document.getElementById("details").textContent);
const sources = new Map(Object.entries(details.sources));
const firstRows = 12;
const moreRows = 200;
const longestEnd = 150;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const button = (label, onclick) => Object.assign(html("button", {}, label), { onclick });

const numberFormat = new Intl.NumberFormat("en-US");
const formatNumber = (number) => numberFormat.format(number);
const compareNames = new Intl.Collator("en-US", { numeric: true }).compare;
const count = (number, one, many = `${one}s`) =>
  `${formatNumber(number)} ${number === 1 ? one : many}`;
const sumSizes = (items) => items.reduce((sum, item) => sum + item.size, 0);
const sortBySize = (items) => [...items].sort((a, b) => b.size - a.size);

function formatSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(2)} ${"KMGT"[power - 1]}iB`;
}

const size = (bytes) =>
  html("span", { class: "size", "data-bytes": bytes, title: count(bytes, "byte") },
    formatSize(bytes));
const bar = (share) => html("div", { class: "bar", style: `width: ${100 * (share || 0)}%` });

/** Names differ anywhere, so they wrap, at their dots and slashes if they can. */
function wrap(text) {
  const shown = text.length > 2 * longestEnd
    ? `${text.slice(0, longestEnd)}…${text.slice(-longestEnd)}` : text;
  return shown.split(/(?<=[./])/).flatMap((part) => [part, html("wbr", {})]);
}
const textCell = (text) => html("td", { title: text }, ...wrap(text));

/**
 * A front end writes `layers.0 in /a/model.py:31:0`, or `Conv node /head/Conv in a.onnx:5:0`.
 * `path` has the names from the outermost submodule inwards.
 */
function parseLocation(location) {
  const [, owner = "", file] = location.match(/^(?:([^/].*?) in (?=.*:0$))?(.*)$/s);
  const node = owner.match(/^\S+ node (.*)$/s);
  const path = node ? node[1].split("/").slice(0, -1) : owner.split(".");
  return { path: path.filter(Boolean), separator: node ? "/" : ".", file: file.replace(/:0$/, "") };
}

const nameSubmodule = ({ path, separator }) => path.join(separator);

// The folders go, since the file's name and the line are what must stay in sight.
const place = (location) =>
  html("span", { class: "location", title: location.replace(/:0$/, "") },
    parseLocation(location).file.split("/").pop());

function quote(location) {
  const text = sources.get(location);
  return text ? html("code", { class: "source", title: text }, text) : "";
}

/** `columns` maps each heading to its class. */
function table(columns, body) {
  const headings = Object.entries(columns).map(([text, kind]) => html("th", { class: kind }, text));
  return html("table", {}, html("thead", {}, html("tr", {}, ...headings)), body);
}

/** Shows the largest items, and says what it leaves out. */
function cappedTable(columns, items, makeRow) {
  if (items.length === 0) return html("p", { class: "quiet" }, "None.");
  const sorted = sortBySize(items);
  const body = html("tbody", {});
  const omitted = html("p", { class: "omitted" });
  function show(rows) {
    const shown = body.children.length;
    body.append(...sorted.slice(shown, shown + rows).map((item) => makeRow(item, sorted[0])));
    const rest = sorted.slice(shown + rows);
    if (rest.length === 0) omitted.replaceChildren();
    else
      omitted.replaceChildren(`Not shown: ${formatNumber(rest.length)} more, `,
        size(sumSizes(rest)), " in all. ", button("Show more", () => show(moreRows)));
  }
  show(firstRows);
  return html("div", {}, table(columns, body), omitted);
}

/** The most bytes that are live at once, and the first step at which they are. */
function findPeak(buffers) {
  const changes = new Map();
  for (const { lower, upper, size } of buffers) {
    changes.set(lower, (changes.get(lower) ?? 0) + size);
    changes.set(upper, (changes.get(upper) ?? 0) - size);
  }
  let [live, peak] = [0, { bytes: 0, step: 0 }];
  for (const [step, change] of [...changes].sort(([a], [b]) => a - b)) {
    live += change;
    if (live > peak.bytes) peak = { bytes: live, step };
  }
  return peak;
}

/** The multiples in [from, to] of the smallest power of two that gives at most `most`. */
function ticks(from, to, most) {
  const gap = 2 ** Math.max(0, Math.ceil(Math.log2((to - from) / most)));
  const values = [];
  for (let value = Math.ceil(from / gap) * gap; value <= to; value += gap) values.push(value);
  return values;
}

/** Moves the range [from, to], of at least 1, to lie inside [0, limit]. */
function fitRange([from, to], limit) {
  const length = Math.min(Math.max(to - from, 1), limit);
  const start = Math.min(Math.max(from, 0), limit - length);
  return [start, start + length];
}

/** The arena as time by offset. Buffers are drawn once; zooming only changes a view box. */
class Chart {
  static margin = { left: 80, right: 10, top: 18, bottom: 24 };

  constructor(entry) {
    this.entry = entry;
    // Loops and branches take steps too.
    this.allSteps = entry.buffers.reduce(
      (steps, buffer) => Math.max(steps, buffer.upper), entry.dispatches + 2);
    this.allBytes = Math.max(entry.arena_bytes, 1) * 1.03;
    // Browsers draw in single precision, so offsets are scaled down.
    this.unitsPerByte = 1000 / this.allBytes;
    this.steps = [0, this.allSteps];
    this.bytes = [0, this.allBytes];
    this.peakStep = findPeak(entry.buffers).step;
    this.atPeak = sortBySize(entry.buffers.filter((buffer) => this.isAtPeak(buffer)));
    this.shapes = new Map(entry.buffers.map((buffer) => [buffer, this.makeShape(buffer)]));

    this.axes = svg("g", {});
    this.plot = svg("svg", { preserveAspectRatio: "none" });
    for (const shape of this.shapes.values()) this.plot.append(shape);
    this.overlay = svg("g", {});
    this.node = svg("svg",
      { class: "chart", role: "img", "aria-label": "Buffers by step and offset" },
      this.axes, this.plot, this.overlay);
    this.node.onpointerdown = (event) => this.selectArea(event);
    this.node.onpointerleave = () => this.describe(this.pinned ?? this.atPeak[0]);
    this.detail = html("div", { class: "detail" });
    this.describe(this.atPeak[0]);
    addEventListener("resize", () => this.draw());
  }

  isAtPeak(buffer) {
    return buffer.lower <= this.peakStep && this.peakStep < buffer.upper;
  }

  makeShape(buffer) {
    const shape = svg("rect", {
      class: this.isAtPeak(buffer) ? "buffer at-peak" : "buffer",
      x: buffer.lower,
      width: buffer.upper - buffer.lower,
      y: -(buffer.offset + buffer.size) * this.unitsPerByte,
      height: buffer.size * this.unitsPerByte,
    });
    shape.onpointerenter = () => this.describe(buffer);
    shape.onclick = () => this.pin(buffer);
    return shape;
  }

  pin(buffer) {
    this.shapes.get(this.pinned)?.classList.remove("pinned");
    this.pinned = buffer === this.pinned ? undefined : buffer;
    this.shapes.get(this.pinned)?.classList.add("pinned");
    this.describe(buffer);
  }

  describe(buffer) {
    if (!buffer) return;
    const aliases = buffer.aliases.length ? `Also holds ${buffer.aliases.join(", ")}` : "";
    this.detail.replaceChildren(
      html("p", {}, html("b", {}, buffer.name), " · ", size(buffer.size),
        ` at offset ${formatNumber(buffer.offset)}`,
        ` · steps ${buffer.lower} to ${buffer.upper - 1} · `,
        html("span", { class: "location" }, buffer.location.replace(/:0$/, ""))),
      quote(buffer.location),
      html("p", { class: "quiet" }, aliases));
  }

  show(steps, bytes = this.bytes) {
    this.steps = fitRange(steps, this.allSteps);
    this.bytes = fitRange(bytes, this.allBytes);
    this.draw();
  }

  makeButtons() {
    const stretch = (before, after) => () => {
      const [from, to] = this.steps;
      this.show([from + before * (to - from), to + after * (to - from)]);
    };
    return [
      button("Zoom in", stretch(0.25, -0.25)),
      button("Zoom out", stretch(-0.5, 0.5)),
      button("Earlier", stretch(-0.5, -0.5)),
      button("Later", stretch(0.5, 0.5)),
      button("Peak", () => this.show([this.peakStep - 10, this.peakStep + 11], [0, Infinity])),
      button("All", () => this.show([0, Infinity], [0, Infinity])),
    ];
  }

  /** Zooms to the area that a drag covers. A flat drag keeps the offsets. */
  selectArea(start) {
    if (start.button !== 0) return;
    const origin = this.node.getBoundingClientRect();
    const areaTo = (event) => ({
      x: Math.min(start.clientX, event.clientX) - origin.left,
      y: Math.min(start.clientY, event.clientY) - origin.top,
      width: Math.abs(event.clientX - start.clientX),
      height: Math.abs(event.clientY - start.clientY),
    });
    const selection = this.overlay.appendChild(svg("rect", { class: "selection" }));
    const drag = new AbortController();
    const listen = (type, action) => addEventListener(type, action, { signal: drag.signal });
    drag.signal.onabort = () => selection.remove();
    listen("pointermove", (event) => fill(selection, areaTo(event), []));
    listen("pointercancel", () => drag.abort());
    listen("pointerup", (event) => {
      drag.abort();
      const { x, y, width, height } = areaTo(event);
      if (width < 6) return;
      const stepAt = (x) => this.steps[0] + (x - this.left) / this.pixelsPerStep;
      const byteAt = (y) => this.bytes[0] + (this.bottom - y) / this.pixelsPerByte;
      this.show([stepAt(x), stepAt(x + width)],
        height < 12 ? this.bytes : [byteAt(y + height), byteAt(y)]);
    });
  }

  x(step) {
    return this.left + (step - this.steps[0]) * this.pixelsPerStep;
  }

  y(byte) {
    return this.bottom - (byte - this.bytes[0]) * this.pixelsPerByte;
  }

  rule(kind, byte) {
    const y = this.y(byte);
    return svg("line", { class: kind, x1: this.left, x2: this.right, y1: y, y2: y });
  }

  draw() {
    const { margin } = Chart;
    const { width, height } = this.node.getBoundingClientRect();
    [this.left, this.top] = [margin.left, margin.top];
    this.right = Math.max(width - margin.right, this.left + 1);
    this.bottom = height - margin.bottom;
    const [steps, bytes] = [this.steps, this.bytes].map(([from, to]) => to - from);
    this.pixelsPerStep = (this.right - this.left) / steps;
    this.pixelsPerByte = (this.bottom - this.top) / bytes;
    const unit = this.unitsPerByte;
    fill(this.plot, {
      x: this.left,
      y: this.top,
      width: this.right - this.left,
      height: this.bottom - this.top,
      viewBox: [this.steps[0], -this.bytes[1] * unit, steps, bytes * unit].join(" "),
    }, []);
    this.axes.replaceChildren(...this.makeAxes());
    this.overlay.replaceChildren(...this.makeMarks(), ...this.makeNames());
  }

  *makeAxes() {
    for (const byte of ticks(...this.bytes, 8)) {
      yield this.rule("grid", byte);
      yield svg("text", { x: this.left - 8, y: this.y(byte) + 4, "text-anchor": "end" },
        formatSize(byte).replace(".00", ""));
    }
    const y = this.bottom + 16;
    yield svg("text", { x: this.left - 8, y, "text-anchor": "end" }, "step");
    const [first, last] = this.steps.map((edge) => edge - 0.5);
    for (const step of ticks(first, last, (this.right - this.left) / 60))
      yield svg("text", { x: this.x(step + 0.5), y, "text-anchor": "middle" }, `${step}`);
  }

  *makeMarks() {
    const bound = this.entry.lower_bound_bytes;
    if (this.bytes[0] <= bound && bound <= this.bytes[1]) yield this.rule("bound", bound);
    const x = this.x(this.peakStep + 0.5);
    if (x < this.left || x > this.right) return;
    yield svg("line", { class: "peak-step", x1: x, x2: x, y1: this.top - 2, y2: this.bottom });
    yield svg("text", { x, y: this.top - 6, "text-anchor": "middle" }, "peak");
  }

  /** For the buffers that have room for theirs, or for its end. */
  *makeNames() {
    for (const buffer of this.entry.buffers) {
      const left = Math.max(this.x(buffer.lower), this.left);
      const right = Math.min(this.x(buffer.upper), this.right);
      const top = Math.max(this.y(buffer.offset + buffer.size), this.top);
      const bottom = Math.min(this.y(buffer.offset), this.bottom);
      const room = Math.floor((right - left - 8) / 6.5);
      if (bottom - top < 14 || room < Math.min(buffer.name.length, 12)) continue;
      yield svg("text", { class: "name", x: left + 4, y: (top + bottom) / 2 + 4 },
        room < buffer.name.length ? `…${buffer.name.slice(1 - room)}` : buffer.name);
    }
  }
}

function makePeakTable(chart) {
  const live = chart.atPeak;
  const makeRow = (buffer) =>
    Object.assign(
      html("tr", {}, textCell(buffer.name), html("td", { class: "number" }, size(buffer.size)),
        html("td", {}, place(buffer.location), quote(buffer.location))),
      { onclick: () => chart.pin(buffer) });
  return html("div", { class: "peak" },
    html("h3", {}, `Live at the peak: ${count(live.length, "tensor")} at step ${chart.peakStep}`),
    cappedTable({ Tensor: "", Size: "number", Source: "" }, live, makeRow));
}

function makeBaselineTable(entry, baselines) {
  const ours = { name: `snug (${details.planner})`, arena_bytes: entry.arena_bytes };
  const plans = [ours, ...baselines];
  const largest = Math.max(...plans.map((plan) => plan.arena_bytes));
  const makeRow = (plan) =>
    html("tr", { class: plan === ours ? "ours" : "" }, textCell(plan.name),
      html("td", {}, bar(plan.arena_bytes / largest)),
      html("td", { class: "number" }, size(plan.arena_bytes)),
      html("td", { class: "ratio" }, `${(plan.arena_bytes / entry.arena_bytes || 1).toFixed(2)}×`));
  return html("div", { class: "baselines" },
    html("h3", {}, "The same buffers under other planners"),
    table({ Planner: "label", "": "", Arena: "number", Ratio: "ratio" },
      html("tbody", {}, ...plans.map(makeRow))));
}

function judge(entry) {
  const excess = entry.arena_bytes - entry.lower_bound_bytes;
  if (excess === 0) return "optimal";
  const percent = (100 * excess / entry.lower_bound_bytes).toFixed(1);
  return `${percent}% above the bound${entry.optimal ? ", and optimal" : ""}`;
}

function describeSize({ name, lower, upper, from_data }) {
  // The arithmetic that uses such a size bounds it.
  if (lower < 0) return `${name} (from data)`;
  const range = `${name} = ${formatNumber(lower)} to ${formatNumber(upper)}`;
  return from_data ? `${range} (from data)` : range;
}

const makeSizes = (sizes) =>
  html("p", { class: "run-time-sizes quiet" },
    `Planned for the bounds of: ${sizes.map(describeSize).join(" · ")}`);

function makeEntry(chart, index) {
  const { entry } = chart;
  return html("section", { class: "entry" },
    html("h2", {}, `@${entry.name}`),
    html("p", { class: "summary quiet" },
      "Arena ", size(entry.arena_bytes), ` (${judge(entry)})`,
      " · lower bound ", size(entry.lower_bound_bytes),
      " · without reuse ", size(entry.no_reuse_bytes),
      ` · ${count(entry.dispatches, "dispatch", "dispatches")}`,
      ` · ${count(entry.buffers.length, "buffer")}`),
    ...(entry.sizes ? [makeSizes(entry.sizes)] : []),
    html("div", { class: "toolbar" },
      html("span", { class: "key" }, "buffer"),
      html("span", { class: "key at-peak" }, "live at the peak"),
      html("span", { class: "key bound" }, "lower bound"),
      html("span", { class: "hint quiet" }, "Point or click for details; drag to zoom"), ...chart.makeButtons()),
    chart.node, chart.detail,
    html("div", { class: "columns" },
      makePeakTable(chart), makeBaselineTable(entry, details.baselines[index])));
}

function makeConstants() {
  const makeRow = (constant, largest) =>
    html("tr", {}, textCell(constant.name),
      html("td", { class: "number" }, size(constant.size)),
      html("td", {}, bar(constant.size / largest.size)),
      html("td", {}, (constant.shared ? "shared; " : "") +
        (constant.streamed ? "streamed; " : "") + constant.folding),
      html("td", {}, place(constant.location)));
  return html("section", { class: "constants" },
    html("h2", {}, "Constants by size"),
    cappedTable({ Constant: "third", Size: "number", "": "number", Folding: "", Source: "" },
      report.constants, makeRow));
}

function makeBudget() {
  const makeRow = (step) =>
    html("tr", {}, html("td", {}, step.kind), textCell(step.description),
      html("td", { class: "number" }, formatNumber(step.count)),
      html("td", { class: "number" }, `${(100 * step.estimated_cost).toFixed(1)}%`),
      html("td", {}, ...wrap(nameSubmodule(parseLocation(step.location))), " ",
        place(step.location)));
  const columns =
    { Step: "short", What: "", Count: "number", "Added time": "number", Source: "third" };
  return html("section", { class: "budget" }, html("h2", {}, "Steps to fit the budget"),
    table(columns, html("tbody", {}, ...report.budget_steps.map(makeRow))));
}

function makeCompression({ format, weights }) {
  const makeRow = (weight) =>
    html("tr", {}, textCell(weight.name),
      html("td", { class: "number" }, size(weight.original_bytes)),
      html("td", { class: "number" }, size(weight.stored_bytes)),
      textCell(weight.kept ? `kept: ${weight.kept}` : weight.relative_rms_error.toExponential(1)),
      html("td", {}, place(weight.location)));
  const columns =
    { Weight: "third", Before: "number", After: "number", "Relative RMS error": "", Source: "" };
  const sized = weights.map((weight) => ({ ...weight, size: weight.original_bytes }));
  return html("section", { class: "compression" }, html("h2", {}, `Compression to ${format}`),
    cappedTable(columns, sized, makeRow));
}

function makeStateCompression({ format, states }) {
  const makeRow = (state) =>
    html("tr", {}, textCell(state.name),
      html("td", { class: "number" }, size(state.original_bytes)),
      html("td", { class: "number" }, size(state.stored_bytes)),
      textCell(state.kept ? `kept: ${state.kept}` : format),
      html("td", {}, place(state.location)));
  const columns = { State: "third", Before: "number", After: "number", "Held as": "", Source: "" };
  const sized = states.map((state) => ({ ...state, size: state.original_bytes }));
  return html("section", { class: "state-compression" },
    html("h2", {}, `State compressed to ${format}`), cappedTable(columns, sized, makeRow));
}

/** A submodule, with the constants and the buffers of all that it contains. */
class Submodule {
  constructor(name, depth) {
    Object.assign(this, { name, depth, resident: 0, streamed: 0 });
    this.children = new Map();
    this.buffersByEntry = report.entries.map(() => []);
  }

  /** This one and those below it, down to the one that `location` names. */
  *descend(location) {
    const { path, separator } = parseLocation(location);
    let module = this;
    yield module;
    for (const [depth, part] of path.entries()) {
      if (!module.children.has(part))
        module.children.set(part,
          new Submodule(nameSubmodule({ path: path.slice(0, depth + 1), separator }), depth + 1));
      yield (module = module.children.get(part));
    }
  }

  listChildren() {
    return [...this.children.values()].sort((a, b) => compareNames(a.name, b.name));
  }

  get weightBytes() {
    return this.resident + this.streamed;
  }

  get arenaBytes() {
    return Math.max(0, ...this.buffersByEntry.map((buffers) => findPeak(buffers).bytes));
  }
}

function groupBySubmodule() {
  const root = new Submodule("All", 0);
  for (const [index, entry] of report.entries.entries())
    for (const buffer of entry.buffers)
      for (const module of root.descend(buffer.location)) module.buffersByEntry[index].push(buffer);
  for (const constant of report.constants.filter(({ shared }) => !shared))
    for (const module of root.descend(constant.location))
      module[constant.streamed ? "streamed" : "resident"] += constant.size;
  return root;
}

/** A tree whose rows open on a click. It starts with the heaviest open, until it is long enough. */
function makeSubmodules(root) {
  const open = new Set();
  const listShown = (module) =>
    [module, ...(open.has(module) ? module.listChildren().flatMap(listShown) : [])];
  const findClosed = () => listShown(root)
    .filter((module) => module.children.size && !open.has(module))
    .sort((a, b) => b.weightBytes - a.weightBytes)[0];
  while (findClosed() && listShown(root).length < firstRows) open.add(findClosed());

  const body = html("tbody", {});
  const bytesCell = (bytes) => html("td", { class: "number" }, bytes ? size(bytes) : "");
  function makeRow(module) {
    const toggle = button(open.has(module) ? "−" : "+", () => {
      if (!open.delete(module)) open.add(module);
      draw();
    });
    toggle.disabled = module.children.size === 0;
    return html("tr", {},
      html("td", { style: `padding-left: ${6 + 14 * Math.min(module.depth, 12)}px` },
        toggle, html("span", { class: "submodule" }, ...wrap(module.name))),
      html("td", {}, module.weightBytes ? bar(module.weightBytes / root.weightBytes) : ""),
      bytesCell(module.resident), ...(report.streamed_bytes ? [bytesCell(module.streamed)] : []),
      bytesCell(module.arenaBytes));
  }
  const draw = () => body.replaceChildren(...listShown(root).map(makeRow));
  draw();
  const streamed = report.streamed_bytes ? { Streamed: "number" } : {};
  return html("section", { class: "submodules" }, html("h2", {}, "Bytes by submodule"),
    html("p", { class: "quiet" }, "A row includes those inside it. Its arena is the most of its " +
      "own tensors that are live at once, so that column does not add up."),
    table({ Submodule: "", "": "label", Constants: "number", ...streamed, Arena: "number" }, body));
}

const makeFigure = (label, bytes, meaning) =>
  html("div", { class: "figure" }, html("dt", {}, label),
    html("dd", {}, size(bytes), html("span", { class: "quiet" }, meaning)));

const charts = report.entries.map((entry) => new Chart(entry));
const streamedCount = report.constants.filter(({ streamed }) => streamed).length;
const model = groupBySubmodule();
document.title = `${details.model} · snug memory report`;
document.querySelector("main").replaceChildren(
  html("h1", {}, details.model),
  html("p", { class: "quiet" }, `Memory planned by snug for the target ${details.target}`),
  html("dl", { class: "figures" },
    makeFigure("Device memory", report.device_bytes, "the most that is ever held"),
    makeFigure("Constants", report.constant_bytes, count(report.constants.length - streamedCount, "tensor")),
    ...(report.spilled_bytes ? [makeFigure("Spilled", report.spilled_bytes, "in host memory, or in a file")] : []),
    ...(report.streamed_bytes ? [makeFigure("Streamed", report.streamed_bytes,
      `${count(streamedCount, "tensor")}, read from the file`)] : []),
    makeFigure("Arena", report.arena_bytes, "inputs, results and scratch"),
    makeFigure("State", report.state_bytes, "kept between calls")),
  ...charts.map(makeEntry),
  ...(model.children.size ? [makeSubmodules(model)] : []),
  ...(report.budget_steps.length ? [makeBudget()] : []),
  ...(report.compression ? [makeCompression(report.compression)] : []),
  ...(report.state_compression ? [makeStateCompression(report.state_compression)] : []),
  makeConstants());
for (const chart of charts) chart.draw();
