"""Headless Chromium, from PATH, and what tests ask of a page in it."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.requires import require

PHONE = {"width": 390, "height": 844}

expect.set_options(timeout=60_000)

_POOR_CONTRAST = """() => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  function luminance(layers) {
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const linear = [...canvas.getImageData(0, 0, 1, 1).data].map((it) => it / 255)
      .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4));
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
  }
  const behind = (node) => (node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : []);
  const hasText = (node) => [...node.childNodes].some((it) => it.nodeType === 3 && it.data.trim());
  return [...document.querySelectorAll("main *:not(title)")].filter(hasText).flatMap((node) => {
    const ink = getComputedStyle(node)[node instanceof SVGElement ? "fill" : "color"];
    const ratio = luminance([...behind(node), ink]) / luminance(behind(node));
    return Math.max(ratio, 1 / ratio) < 4.5 ? [node.textContent] : [];
  });
}"""


@contextmanager
def chromium():
    program = require("chromium", "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def tab(browser):
    """A page whose script must neither fail nor be blocked, and whose timers `refresh` can hurry."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        page.clock.install()
        yield page
        assert errors == []


def refresh(page):
    """Returns once the status page shows an answer that it asked for after this call."""
    for _ in range(2):  # The first may have been on its way.
        page.evaluate("document.getElementById('clock').textContent = 'old'")
        while page.locator("#clock").text_content() == "old":
            page.clock.fast_forward(2000)
            page.wait_for_timeout(30)


def poor_contrast(page):
    """The texts that fall short of 4.5 to 1."""
    return page.evaluate(_POOR_CONTRAST)


def marked(page, role):
    """The nodes and links that have this role on the first map."""
    marks = page.locator(".canvas").first.locator(f".{role}:is(.link, .dot)")
    return set(marks.evaluate_all("(marks) => marks.map((it) => it.dataset.ends ?? it.dataset.name)"))
