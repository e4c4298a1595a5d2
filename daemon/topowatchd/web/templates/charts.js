// Small charts on one time axis, with one readout and one zoom for all.

const PLOT = { height: 76, top: 7, axis: 18, gutter: 78 };
const PREFIXED = ["bit/s", "B/s", "bps", "pps", "B", "W"];
const STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 172800, 604800, 2419200, 31449600];
const SPIKE = 3; // A value that would stretch the scale by this factor goes off it.

// As a summary writes it.
function amount(value, unit, digits = 3) {
  if (value == null) return "no value";
  value = Number(value.toPrecision(digits));
  const prefixed = value && (PREFIXED.includes(unit) || (!unit && Math.abs(value) >= 1e6));
  const step = prefixed ? clamp(Math.floor(Math.log10(Math.abs(value)) / 3), 0, 5) : 0;
  const number = (value / 1000 ** step).toLocaleString("en", { maximumSignificantDigits: digits });
  return `${number}${unit && unit !== "%" ? " " : ""}${["", "k", "M", "G", "T", "P"][step]}${unit}`;
}

const stamp = (time) => new Date(time * 1000).toISOString().replace("T", " ").replace(/(\.000)?Z/, "");

// The scale fits the bulk of the values, inside each shaded span and outside, so that a short incident stays on it.
function scaleOf(row, values, shaded, full) {
  const groups = [true, false].map((inside) =>
    values.filter((value, at) => value != null && shaded[at] === inside).sort((a, b) => a - b)).filter((it) => it.length);
  if (!groups.length) return null;
  const bounds = (share) => [
    Math.min(...groups.map((it) => it[Math.floor(share * it.length)]), row.usual?.[0] ?? Infinity),
    Math.max(...groups.map((it) => it.at(-1 - Math.floor(share * it.length))), row.usual?.[2] ?? -Infinity),
  ];
  const [least, most] = bounds(0);
  if (row.top) return { low: 0, high: full ? Math.max(most, row.top) : row.top, least, most, spiky: most > row.top };
  const [low, high] = bounds(0.04);
  const bulk = high - low;
  const [below, above] = [low - least, most - high].map((beyond) => bulk > 0 && beyond > SPIKE * bulk);
  return {
    low: below && !full ? low - bulk / 4 : least,
    high: above && !full ? high + bulk / 4 : most,
    least, most, spiky: below || above,
  };
}

class Charts extends Figure {
  range = null; // The times to which it is zoomed.
  cursor = null; // The time that is read out.
  rows = [];

  build() {
    const label = "Charts. Left and right arrows read values, plus and minus zoom, and zero resets them.";
    this.grid = html("div", { class: "plots", tabindex: 0, role: "group", "aria-label": label });
    this.readout = html("span", { class: "faint readout" });
    this.fullScale = button("Full scale", null, () => {
      this.full = !this.full;
      this.draw();
    });
    const zooms = [
      button("+", "Zoom in on the charts", () => this.zoom(2)),
      button("−", "Zoom out of the charts", () => this.zoom(1 / 2)),
      button("Reset", "Reset the charts", () => this.zoom(0)),
    ];
    this.append(html("div", { class: "spread" }, this.readout, html("span", { class: "buttons" }, this.fullScale, ...zooms)), this.grid);
    this.onKeys(this.grid, {
      ArrowLeft: (event) => this.step(event.shiftKey ? -10 : -1),
      ArrowRight: (event) => this.step(event.shiftKey ? 10 : 1),
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(1 / 2),
      0: () => this.zoom(0),
    });
  }

  load() {
    const key = JSON.stringify(this.data.rows.map((row) => [row.label, row.address]));
    if (key === this.key) return;
    this.key = key;
    this.rows = this.data.rows.map((row) => {
      const name = html(row.address ? "a" : "span", { href: row.address, class: "name" }, row.label);
      const parts = { value: html("span", { class: "value" }), plot: svg("svg", { height: PLOT.height + PLOT.axis }) };
      this.followPointer(parts.plot);
      return { ...parts, node: html("figure", {}, html("figcaption", { class: "spread" }, name, parts.value), parts.plot) };
    });
    this.grid.replaceChildren(...this.rows.map((row) => row.node));
  }

  // Pointing reads a value, and dragging across zooms.
  followPointer(plot) {
    const timeAt = (event) => {
      const box = plot.getBoundingClientRect();
      const [start, stop] = this.span;
      return start + clamp((event.clientX - box.left - PLOT.gutter) / (box.width - PLOT.gutter), 0, 1) * (stop - start);
    };
    plot.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      this.drag = { time: timeAt(event), x: event.clientX };
      plot.setPointerCapture(event.pointerId);
      this.point(timeAt(event));
    });
    plot.addEventListener("pointermove", (event) => this.point(timeAt(event)));
    plot.addEventListener("pointerup", (event) => {
      const { drag } = this;
      this.drag = null;
      if (drag && Math.abs(event.clientX - drag.x) > 2 * DRAG_PIXELS) this.look(...[drag.time, timeAt(event)].sort((a, b) => a - b));
      else this.point(this.cursor);
    });
    plot.addEventListener("pointercancel", () => this.point((this.drag = null)));
    plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.point(null));
  }

  get span() {
    const { times } = this.data;
    const first = times[0];
    const last = Math.max(times.at(-1), first + 1e-3);
    return this.range && this.range[1] > first ? this.range : [first, last];
  }

  nearest(time) {
    const { times } = this.data;
    return times.reduce((best, it, at) => (Math.abs(it - time) < Math.abs(times[best] - time) ? at : best), 0);
  }

  look(start, stop) {
    const { times } = this.data;
    const whole = times.at(-1) - times[0];
    const width = Math.max(stop - start, (6 * whole) / times.length);
    const first = clamp((start + stop - width) / 2, times[0], times.at(-1) - width);
    this.range = width < whole ? [first, first + width] : null;
    this.draw();
  }

  // Toward the readout, or else the start of the last incident.
  zoom(factor) {
    if (!factor) this.cursor = null;
    const [start, stop] = this.span;
    const centre = this.cursor ?? (this.range ? (start + stop) / 2 : this.data.spans.at(-1)?.[0] ?? stop);
    const half = Math.min((stop - start) / factor / 2, 1e12);
    this.look(centre - half, centre + half);
  }

  step(ticks) {
    const { times } = this.data;
    const [start, stop] = this.span;
    this.cursor = times[clamp(this.nearest(this.cursor ?? clamp(this.data.readAt ?? Infinity, start, stop)) + ticks, 0, times.length - 1)];
    const beyond = this.cursor - clamp(this.cursor, start, stop);
    this.look(start + beyond, stop + beyond);
  }

  point(time) {
    this.cursor = time;
    const { times, rows } = this.data;
    const at = this.nearest(time ?? clamp(this.data.readAt ?? Infinity, ...this.span));
    setText(this.readout, `Values at ${stamp(times[at])} · drag to zoom`);
    this.rows.forEach(({ value, cursor, x, digits }, number) => {
      const row = rows[number];
      const text = (it) => amount(it, row.unit, digits);
      const against = row.threshold?.[at] ? ` of ${text(row.threshold[at])}` : row.usual ? `, usually ${text(row.usual[1])}` : "";
      setText(value, text(row.values[at]) + against);
      const [left, right] = [this.drag?.time ?? times[at], times[at]].map(x ?? (() => 0)).sort((a, b) => a - b);
      if (cursor) fill(cursor, { x: left, width: time == null ? 0 : Math.max(right - left, 1.5) }, []);
    });
  }

  draw() {
    const scales = this.rows.map((parts, number) => this.drawRow(parts, this.data.rows[number]));
    this.fullScale.hidden = !scales.some((scale) => scale?.spiky);
    this.fullScale.setAttribute("aria-pressed", Boolean(this.full));
    this.point(this.cursor);
  }

  drawRow(parts, row) {
    const { times, period, thinned } = this.data;
    const width = parts.plot.clientWidth;
    if (!width) return null;
    const [start, stop] = this.span;
    const x = (parts.x = (time) => PLOT.gutter + ((time - start) / (stop - start)) * (width - PLOT.gutter));
    const spans = (row.spans ?? this.data.spans).map(([from, to]) => [from, to ?? Infinity]);
    const seen = [...times.keys()].filter((at) => (times[at + 1] ?? Infinity) > start && (times[at - 1] ?? -Infinity) < stop);
    const shaded = seen.map((at) => spans.some(([from, to]) => from <= times[at] && times[at] <= to));
    const scale = scaleOf(row, seen.map((at) => row.values[at]), shaded, this.full);
    const shapes = spans.filter(([from, to]) => to >= start && from <= stop).map(([from, to]) => {
      const left = clamp(x(from), PLOT.gutter, width - 3);
      return svg("rect", { class: "span", x: left, width: Math.max(Math.min(x(to), width) - left, 3), height: PLOT.height });
    });
    if (scale) {
      const { low, high } = scale;
      const y = (value) => PLOT.top + (PLOT.height - 2 * PLOT.top) * (high > low ? clamp((high - value) / (high - low), -0.1, 1.1) : 0.5);
      const joined = (at) => !period || times[at] - times[at - 1] < 1.5 * period || (thinned && times[at] > thinned[0] && times[at - 1] < thinned[1]);
      // A line breaks where a value is missing, and a value that stands alone becomes a dot.
      const path = (values) => seen.filter((at) => values[at] != null).map((at) => {
        const goesOn = at > seen[0] && values[at - 1] != null && joined(at);
        return `${goesOn ? "L" : "M"}${x(times[at]).toFixed(1)} ${y(values[at]).toFixed(1)}${goesOn ? "" : "h0"}`;
      }).join("");
      parts.digits = high > low ? clamp(Math.ceil(Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low))) + 2, 3, 7) : 3;
      const text = (value) => amount(value, row.unit, parts.digits);
      if (row.usual) shapes.push(svg("rect", { class: "usual", y: y(row.usual[2]), width, height: Math.max(y(row.usual[0]) - y(row.usual[2]), 2) }));
      if (row.threshold) shapes.push(svg("path", { class: "threshold", d: path(row.threshold) }));
      shapes.push(svg("path", { class: "line", d: path(row.values) }));
      shapes.push(svg("rect", { class: "gutter", width: PLOT.gutter, height: PLOT.height }));
      for (const value of new Set([low, high])) {
        const label = text(value).replace(/ (errors|discards)/, "");
        const fit = label.length > 11 ? { textLength: PLOT.gutter - 6, lengthAdjust: "spacingAndGlyphs" } : {};
        shapes.push(svg("text", { class: "scale", x: PLOT.gutter - 5, y: y(value) + 4, ...fit }, label));
      }
      const beyond = (y, words) => shapes.push(svg("text", { class: "beyond", x: PLOT.gutter + 4, y }, words));
      if (scale.most > high) beyond(11, `▲ off the scale: ${amount(scale.most, row.unit)}`);
      if (scale.least < low) beyond(PLOT.height - 3, `▼ off the scale: ${amount(scale.least, row.unit)}`);
    }
    const step = STEPS.find((it) => x(start + it) - x(start) > 76) ?? stop - start;
    for (let time = Math.ceil(start / step) * step; time <= stop; time += step) {
      const label = stamp(time).slice(...(step >= 86400 || time % 86400 === 0 ? [0, 10] : [11, step < 60 ? 19 : 16]));
      shapes.push(svg("path", { class: "tick", d: `M${x(time)} ${PLOT.height}v4` }));
      if (Math.min(x(time), width - x(time)) > 3.6 * label.length) shapes.push(svg("text", { class: "time", x: x(time), y: PLOT.height + 15 }, label));
    }
    parts.cursor = svg("rect", { class: "cursor", height: PLOT.height });
    parts.plot.replaceChildren(svg("path", { class: "tick", d: `M${PLOT.gutter} ${PLOT.height}H${width}` }), ...shapes, parts.cursor);
    return scale;
  }
}

customElements.define("tw-charts", Charts);

