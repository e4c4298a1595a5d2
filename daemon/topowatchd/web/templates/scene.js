// One picture of a network. Names keep their size, and as many are written as there is room for.

const MOST_NAMED = 500; // With more nodes in sight than this, only the marked ones are drawn in full.
const MOST_LABELS = 150;
const MOST_BOLD = 24;
const MARKED_WEIGHT = 12; // A name would rather cross this many plain links than a marked one.
const ASIDE = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]];
const ruler = document.createElement("canvas").getContext("2d");

const line = ([x, y], [u, v]) => `M${x.toFixed(1)} ${y.toFixed(1)}L${u.toFixed(1)} ${v.toFixed(1)}`;
const between = ([x, y], [u, v], share) => [x + (u - x) * share, y + (v - y) * share];
const isLead = (roles) => ["cause", "route", "chosen"].some((role) => roles.includes(role));

// Each name takes the side of its dot where it covers the least. One that would hide another is left out.
function placeLabels(wanted, dots, wires, [width, height]) {
  const boxes = [];
  const covers = (box, [x, y], reach) => Math.abs(box.x - x) < box.half + reach && Math.abs(box.y - y) < 7 + reach;
  const samples = wires.flatMap(([a, b, weight]) =>
    [0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9].map((share) => [between(a, b, share), weight]));
  for (const label of wanted) {
    ruler.font = label.lead ? "bold 14px system-ui, sans-serif" : "12px system-ui, sans-serif";
    const half = ruler.measureText(label.text).width / 2 + 2;
    const choices = ASIDE.map(([across, down]) => {
      const gap = (label.radius + 3) / Math.hypot(across, down);
      const x = clamp(label.at[0] + across * (half + gap), half, width - half);
      const box = { ...label, half, x, y: clamp(label.at[1] + down * (8 + gap), 8, height - 8) };
      if (boxes.some((it) => Math.abs(it.x - x) < it.half + half && Math.abs(it.y - box.y) < 16)) return null;
      const hidden = dots.filter((dot) => covers(box, dot.at, 3)).length;
      // A name that touches another dot would seem to be that dot's.
      const near = dots.filter((dot) => dot.at !== label.at && covers(box, dot.at, dot.radius + 9)).length;
      const crossed = samples.reduce((sum, [at, weight]) => sum + weight * covers(box, at, 2), 0);
      if (!label.lead && (hidden || crossed >= MARKED_WEIGHT)) return null;
      return { ...box, cost: 30 * hidden + 6 * near + crossed + Math.abs(down) * (across ? 1 : 0.5) };
    });
    boxes.push(...choices.filter(Boolean).sort((a, b) => a.cost - b.cost).slice(0, 1));
  }
  return boxes;
}

// The names of the nodes that have any of these roles, or are on a link that has.
function namesWith(data, wanted) {
  const marked = [...data.nodes.map(([name, roles]) => [[name], roles]), ...data.links];
  return new Set(marked.filter(([, roles]) => wanted(roles)).flatMap(([ends]) => ends));
}

// Where in a layout the alarm or the chosen place lies.
const leadPoints = (data, layout) =>
  [...namesWith(data, isLead)].map((name) => layout.points[layout.number.get(name)]).filter(Boolean);

function ring(data, points, margin) {
  if (!points.length) return [];
  const [xs, ys] = [0, 1].map((axis) => points.map((it) => it[axis]));
  const [x, y] = [Math.min(...xs) - margin, Math.min(...ys) - margin];
  const box = { x, y, width: Math.max(...xs) + margin - x, height: Math.max(...ys) + margin - y, rx: margin };
  return [svg("rect", { class: namesWith(data, (it) => it.includes("cause")).size ? "ring cause" : "ring", ...box })];
}

// `spots` are the layout's points on a canvas of this `size`.
class Scene {
  constructor(data, layout, spots, size) {
    Object.assign(this, { data, layout, spots, size });
    const inSight = (node) => spots[node].every((at, axis) => at > 0 && at < size[axis]);
    this.seen = [...spots.keys()].filter(inSight);
    this.links = layout.links.filter((link) => link.some(inSight));
    this.crowded = this.seen.length > MOST_NAMED;
  }

  // Those of these marks that this layout has, each with its two spots.
  placed(marks) {
    const spotOf = (name) => this.spots[this.layout.number.get(name)];
    return marks.filter(([ends]) => ends.every(spotOf)).map(([ends, roles]) => ({ ends, roles, at: ends.map(spotOf) }));
  }

  // On the status page it leads to the place. The keyboard gets there by search, not through every dot.
  linked(name, ...shapes) {
    const title = svg("title", {}, name.replace("->", " – "));
    if (!this.data.address) return svg("g", {}, title, ...shapes);
    return svg("a", { href: this.data.address + encodeURIComponent(name), tabindex: -1 }, title, ...shapes);
  }

  wires() {
    const { spots } = this;
    const specks = this.crowded ? this.seen.map((it) => line(spots[it], spots[it])) : [];
    return [
      svg("path", { class: "wires", d: this.links.map(([a, b]) => line(spots[a], spots[b])).join("") }),
      svg("path", { class: "specks", d: specks.join("") }),
    ];
  }

  marks() {
    const links = this.placed(this.data.links).sort((a, b) => isLead(a.roles) - isLead(b.roles));
    const crosses = links.filter(({ roles }) => roles.includes("dead") || roles.includes("partly"));
    const arrows = this.placed(this.data.arrows).filter(({ at: [a, b] }) => Math.hypot(b[0] - a[0], b[1] - a[1]) > 24);
    return [
      ...links.map(({ ends, roles, at }) =>
        svg("path", { class: `link ${roles.join(" ")}`, d: line(...at), "data-ends": ends.join("–") })),
      ...arrows.map(({ roles, at: [a, b] }) => {
        const turn = (Math.atan2(b[1] - a[1], b[0] - a[0]) * 180) / Math.PI;
        const transform = `translate(${between(a, b, 0.55)}) rotate(${turn})`;
        return svg("path", { class: `arrow ${roles}`, d: "M7 0L-6 7V-7z", transform });
      }),
      ...crosses.flatMap(({ at }) => ["halo", "cross"].map((layer) =>
        svg("path", { class: layer, d: `M${between(...at, 0.5)}m-6 -6l12 12m0 -12l-12 12` }))),
    ];
  }

  targets() {
    if (this.data.noun !== "router" || this.crowded || this.links.length > 4 * MOST_NAMED) return [];
    return this.links.map((link) => this.linked(
      link.map((node) => this.layout.names[node]).join("->"),
      svg("path", { class: "target", d: line(...link.map((node) => this.spots[node])) }),
    ));
  }

  nodes() {
    const { data, layout, spots, crowded } = this;
    const roles = new Map(data.nodes);
    const causes = namesWith(data, (own) => own.includes("cause") || own.includes("chosen"));
    const [leads, notable] = [namesWith(data, isLead), namesWith(data, () => true)];
    const bold = leads.size <= MOST_BOLD;
    const nodes = this.seen.map((node) => {
      const name = layout.names[node];
      const radius = roles.has(name) && bold && !crowded ? 9 : notable.has(name) && !crowded ? 6 : 4;
      const rank = [causes, leads, notable].filter((it) => it.has(name)).length + layout.degrees[node] / 1e6;
      return { name, radius, rank, text: layout.labels[node], at: spots[node], lead: bold && leads.has(name) };
    }).filter(({ name }) => !crowded || causes.has(name) || (notable.has(name) && !leads.has(name)));
    nodes.sort((a, b) => b.rank - a.rank);
    const wires = [
      ...(this.links.length < MOST_NAMED ? this.links : []).map(([a, b]) => [spots[a], spots[b], 1]),
      ...this.placed(data.links.slice(0, MOST_NAMED)).map(({ at }) => [...at, MARKED_WEIGHT]),
    ];
    // Names would bury a spot this small, so one stands for all, outside the ring.
    const named = crowded ? nodes.slice(0, 1).map((it) => ({ ...it, radius: 18 })) : nodes.slice(0, MOST_LABELS);
    const placed = placeLabels(named, nodes, wires, this.size);
    const labels = new Map(placed.map((it) => [it.name, it]));
    return nodes.reverse().map(({ name, radius, lead, at: [cx, cy] }) => {
      const [label, classes] = [labels.get(name), ["dot", ...(roles.get(name) ?? []), lead ? "lead" : ""].join(" ")];
      return this.linked(
        name,
        svg("circle", { class: "target", cx, cy, r: 12 }),
        svg("circle", { class: classes, cx, cy, r: radius, "data-name": name }),
        label ? svg("text", { class: lead ? "lead" : null, x: label.x, y: label.y }, label.text) : "",
      );
    });
  }
}

