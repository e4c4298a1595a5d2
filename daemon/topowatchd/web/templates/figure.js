// What maps and charts share. The server gives each its data in an attribute, and the element draws itself.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value != null) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const DRAG_PIXELS = 5;

function button(text, label, action) {
  const node = html("button", { type: "button", "aria-label": label }, text);
  node.addEventListener("click", action);
  return node;
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text; // An untouched text stays selected.
}

// A subclass has `build`, which runs once, `load`, which runs for new data, and `draw`.
class Figure extends HTMLElement {
  static observedAttributes = ["data"];

  connectedCallback() {
    if (this.built) return;
    this.built = true;
    this.build();
    this.attributeChangedCallback();
    new ResizeObserver(() => this.draw()).observe(this);
  }

  attributeChangedCallback() {
    if (!this.built) return;
    this.data = JSON.parse(this.getAttribute("data"));
    this.load();
    this.draw();
  }

  onKeys(node, actions) {
    node.addEventListener("keydown", (event) => {
      if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key](event);
    });
  }
}

