// A network that can be zoomed and moved.

const MARGIN = [44, 24];
const wholeMaps = new Map();

function indexed(layout) {
  const degrees = layout.names.map(() => 0);
  for (const end of layout.links.flat()) degrees[end]++;
  return { ...layout, degrees, number: new Map(layout.names.map((name, number) => [name, number])) };
}

// A report holds the whole map. The status page fetches it, once.
function wholeMap(address) {
  const held = document.getElementById("whole-map");
  if (!wholeMaps.has(address)) {
    const loading = held ? Promise.resolve(JSON.parse(held.textContent)) : fetch(address).then((it) => it.json());
    wholeMaps.set(address, loading.then(indexed));
    loading.catch(() => wholeMaps.delete(address));
  }
  return wholeMaps.get(address);
}

class NetworkMap extends Figure {
  view = { scale: 1, x: 0.5, y: 0.5 };
  pointers = new Map();

  build() {
    const label = "Map. Arrow keys move it, plus and minus zoom, and zero resets it.";
    this.canvas = svg("svg", { class: "canvas", tabindex: 0, role: "group", "aria-label": label });
    this.inset = svg("svg", { class: "inset", viewBox: "-6 -6 132 84", role: "img", "aria-label": "The whole network" });
    this.caption = html("span", { class: "faint" });
    this.switch = button("", null, () => this.show(!this.showsWhole));
    const zooms = [
      button("+", "Zoom in on the map", () => this.zoom(2)),
      button("−", "Zoom out of the map", () => this.zoom(1 / 2)),
      button("Reset", "Reset the map", () => this.show(this.showsWhole)),
    ];
    const buttons = html("span", { class: "buttons" }, this.switch, ...zooms);
    this.append(this.canvas, html("div", { class: "tools" }, this.inset, this.caption, buttons));
    this.onKeys(this.canvas, {
      ArrowLeft: () => this.move(60, 0),
      ArrowRight: () => this.move(-60, 0),
      ArrowUp: () => this.move(0, 60),
      ArrowDown: () => this.move(0, -60),
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(1 / 2),
      0: () => this.show(this.showsWhole),
    });
    this.followPointers();
  }

  followPointers() {
    const { canvas, pointers } = this;
    const spot = (event) => {
      const box = canvas.getBoundingClientRect();
      return [event.clientX - box.left, event.clientY - box.top];
    };
    canvas.addEventListener("pointerdown", (event) => {
      pointers.set(event.pointerId, spot(event));
      this.dragged = false;
    });
    canvas.addEventListener("pointermove", (event) => {
      const was = pointers.get(event.pointerId);
      const now = spot(event);
      if (!was || !event.buttons) return;
      if (!this.dragged && Math.hypot(now[0] - was[0], now[1] - was[1]) < DRAG_PIXELS) return;
      this.dragged = true;
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, now);
      const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      const gap = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      if (other) this.zoom(gap(now) / gap(was), other);
      else this.move(now[0] - was[0], now[1] - was[1]);
    });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => pointers.delete(event.pointerId));
    canvas.addEventListener("dragstart", (event) => event.preventDefault());
    canvas.addEventListener("click", (event) => {
      if (this.dragged) event.preventDefault();
      else if (this.crowded && !event.target.closest("a")) this.zoom(3, spot(event));
    });
    // The wheel scrolls the page until the map has been chosen.
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && document.activeElement !== canvas) return;
      event.preventDefault();
      this.zoom(2 ** clamp(-event.deltaY / 200, -1, 1), spot(event));
    }, { passive: false });
  }

  load() {
    const { drawn, whole, startWhole } = this.data;
    this.drawn = drawn && indexed(drawn);
    this.showsWhole = Boolean(whole) && (!drawn || (this.showsWhole ?? startWhole));
    if (!whole) this.whole = null;
    else {
      const loaded = (layout) => {
        if (this.data.whole !== whole || this.whole === layout) return;
        this.whole = layout;
        this.draw();
      };
      wholeMap(whole).then(loaded, () => setTimeout(() => this.isConnected && this.load(), 3000));
    }
  }

  get layout() {
    return this.showsWhole ? this.whole : this.drawn;
  }

  // The size of the unit square on screen, in pixels.
  get extent() {
    return [this.canvas.clientWidth, this.canvas.clientHeight].map((it, axis) => (it - 2 * MARGIN[axis]) * this.view.scale);
  }

  show(whole) {
    this.showsWhole = whole;
    this.look(1, 0.5, 0.5);
  }

  look(scale, x, y) {
    this.view = scale === 1 ? { scale, x: 0.5, y: 0.5 } : { scale, x: clamp(x, 0, 1), y: clamp(y, 0, 1) };
    this.draw();
  }

  move(right, down) {
    const [width, height] = this.extent;
    this.look(this.view.scale, this.view.x - right / width, this.view.y - down / height);
  }

  // About a spot on screen. Without one, the first step goes toward what is marked.
  zoom(factor, spot) {
    if (!this.layout) return;
    const scale = clamp(this.view.scale * factor, 1, 4 + 2 * Math.sqrt(this.layout.names.length));
    const [lead] = leadPoints(this.data, this.layout);
    if (!spot && lead && this.view.scale === 1) return this.look(scale, ...lead);
    const [width, height] = this.extent;
    const [right, down] = spot ? [spot[0] - this.canvas.clientWidth / 2, spot[1] - this.canvas.clientHeight / 2] : [0, 0];
    const pull = 1 - this.view.scale / scale;
    this.look(scale, this.view.x + (pull * right) / width, this.view.y + (pull * down) / height);
  }

  draw() {
    const { layout, canvas, view } = this;
    const size = [canvas.clientWidth, canvas.clientHeight];
    if (layout && size[0]) {
      const [width, height] = this.extent;
      const project = ([x, y]) => [size[0] / 2 + (x - view.x) * width, size[1] / 2 + (y - view.y) * height];
      const scene = new Scene(this.data, layout, layout.points.map(project), size);
      this.crowded = scene.crowded;
      const around = scene.crowded ? ring(this.data, leadPoints(this.data, layout).map(project), 14) : [];
      canvas.replaceChildren(...scene.wires(), ...around, ...scene.marks(), ...scene.targets(), ...scene.nodes());
    } else canvas.replaceChildren();
    canvas.classList.toggle("zoomed", view.scale > 1);
    canvas.classList.toggle("crowded", Boolean(this.crowded));
    this.drawTools();
  }

  drawTools() {
    const { data, whole, view, showsWhole } = this;
    const all = `${data.count.toLocaleString("en")} ${data.noun}s`;
    const part = !showsWhole && data.drawn.names.length < data.count;
    const what = part ? `Around ${data.subject}: ${data.drawn.names.length} of ${all}${whole ? ", ringed in the small map" : ""}.` : `All ${all}.`;
    const hint = this.crowded ? " Click to zoom in." : data.address ? " Click one for its values." : "";
    setText(this.caption, showsWhole && !whole ? "Drawing the network…" : what + hint);
    setText(this.switch, showsWhole ? `Around ${data.subject}` : "Whole network");
    this.switch.hidden = !data.drawn || !data.whole;
    this.inset.classList.toggle("hidden", !data.whole || (showsWhole && view.scale === 1));
    if (!whole) return;
    const small = ([x, y]) => [120 * x, 72 * y];
    const strokes = whole.links.length < 4 * MOST_NAMED ? whole.links : whole.points.map((_, node) => [node, node]);
    whole.specks ??= strokes.map((ends) => line(...ends.map((node) => small(whole.points[node])))).join("");
    const [x, y] = small([view.x - 0.5 / view.scale, view.y - 0.5 / view.scale]);
    const frame = showsWhole ? [svg("rect", { class: "frame", x, y, width: 120 / view.scale, height: 72 / view.scale })] : [];
    const around = ring(data, leadPoints(data, whole).map(small), 4);
    this.inset.replaceChildren(svg("path", { class: "specks", d: whole.specks }), ...around, ...frame);
  }
}

customElements.define("tw-map", NetworkMap);

