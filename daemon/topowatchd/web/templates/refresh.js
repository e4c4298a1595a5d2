// Swaps in a fresh copy of the page, and says so when there is none: an old page must not look healthy.
const INTERVAL_MS = 2000;
const PATIENCE_MS = 10000;

async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const main = fresh.querySelector("main");
    if (!main) throw new Error(`status ${response.status}`);
    document.title = fresh.title;
    document.body.classList.remove("unreachable");
    // Someone who is copying a node's name keeps the selection.
    const copying = !getSelection().isCollapsed;
    document.body.classList.toggle("paused", copying);
    if (!copying) {
      const focused = document.activeElement.getAttribute("href");
      document.querySelector("main").replaceWith(main);
      [...document.links].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
    }
  } catch {
    document.title = "Unreachable · topowatch";
    document.body.classList.add("unreachable");
  }
  setTimeout(refresh, INTERVAL_MS);
}

setTimeout(refresh, INTERVAL_MS);
