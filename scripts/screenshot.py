"""Takes docs/images/status-page.png from a run of the demo: its cut, while the loss and the flood are open too."""

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from topowatchd.demo.script import BACKBONE

IMAGE = Path(__file__).parents[1] / "docs/images/status-page.png"
DEMO = [sys.executable, "-m", "topowatchd", "demo", "--listen", "127.0.0.1:0"]
WIDTH, CHARTS_SHOWN = 1280, 4

with subprocess.Popen(DEMO, stdout=subprocess.PIPE, text=True) as demo, sync_playwright() as playwright:
    try:
        address = next(demo.stdout).split()[-1]
        verdicts = (line for line in demo.stdout if "  found " in line or "  missed " in line)
        for _ in BACKBONE.opening:
            print(next(verdicts), end="")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1400}, color_scheme="dark")
        page.goto(f"{address}?stream={BACKBONE.stream}")
        page.locator("#alarms").get_by_role("link", name="Link down").click()
        page.wait_for_timeout(2500)
        last = page.locator(".incident .plots figure").nth(CHARTS_SHOWN - 1).bounding_box()
        page.screenshot(path=IMAGE, clip={"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 4})
    finally:
        demo.terminate()
