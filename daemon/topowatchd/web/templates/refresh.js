// Keeps the status page fresh by changing only what differs, so that focus, selection, scroll and zoom all stay.
// When there is no fresh copy it says so: an old page must not look healthy.

const INTERVAL_MS = 2000;
const PATIENCE_MS = 10000;
const IDLE_MS = 5 * 60000;
const live = document.querySelector("main[data-chosen]");
let lastUsed = Date.now();
let pressed = false;

function counterpart(fresh, candidate) {
  if (fresh.nodeType !== Node.ELEMENT_NODE) return candidate?.nodeType === fresh.nodeType ? candidate : null;
  for (; candidate; candidate = candidate.nextSibling) {
    const alike = candidate.nodeName === fresh.nodeName && candidate.id === fresh.id;
    if (alike && (fresh.id || candidate.classList[0] === fresh.classList[0])) return candidate;
  }
  return null;
}

function morph(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  // What is being read stays through a restart, dimmed, until the daemon has it again.
  const keeps = fresh.hasAttribute("data-pending") && shown.querySelector("article, #stream");
  if (keeps) return shown.setAttribute("data-stale", "");
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  if (shown instanceof Figure) return;
  let next = shown.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = counterpart(child, next);
    if (!match) {
      shown.insertBefore(child, next);
      continue;
    }
    // Moving the match would lose its state, so what stands before it gives way.
    while (next !== match) next = giveWay(next, fresh);
    next = match.nextSibling;
    morph(match, child);
  }
  while (next) next = giveWay(next, null);
}

// Returns the node after it. One that `fresh` still has is put at the end, to be matched there.
function giveWay(node, fresh) {
  const after = node.nextSibling;
  if (node.id && [...(fresh?.children ?? [])].some((child) => child.id === node.id)) node.parentNode.append(node);
  else node.remove();
  return after;
}

// An address that names no alarm follows the most urgent one, but not away from what somebody is reading.
function addressToShow() {
  const query = new URLSearchParams(location.search);
  const follows = !["alarm", "place", "find", "page"].some((key) => query.has(key));
  const showsOpenAlarm = live.dataset.open && !live.querySelector("[data-stale]");
  if (follows && (showsOpenAlarm || Date.now() - lastUsed < IDLE_MS)) {
    for (const [key, value] of new URLSearchParams(live.dataset.chosen)) query.set(key, value);
  }
  return `?${query}`;
}

async function refresh() {
  try {
    const response = await fetch(addressToShow(), { signal: AbortSignal.timeout(PATIENCE_MS) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const main = fresh.querySelector("main[data-chosen]");
    if (!main) throw new Error(`status ${response.status}`);
    // Nothing moves between the press of a click and its release.
    for (let waited = 0; pressed && waited < INTERVAL_MS; waited += 50) await new Promise((go) => setTimeout(go, 50));
    if (main.querySelector("[data-pending]")) Object.assign(main.dataset, live.dataset);
    const focused = document.activeElement;
    document.title = fresh.title;
    document.body.classList.remove("unreachable");
    morph(live, main);
    if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  } catch {
    document.title = "Unreachable · topowatch";
    document.body.classList.add("unreachable");
  }
  setTimeout(refresh, INTERVAL_MS);
}

if (live) {
  for (const use of ["pointerdown", "pointermove", "keydown", "wheel"]) {
    addEventListener(use, () => (lastUsed = Date.now()), { passive: true });
  }
  addEventListener("pointerdown", () => (pressed = true));
  for (const end of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(end, () => (pressed = false));
  setTimeout(refresh, INTERVAL_MS);
}
