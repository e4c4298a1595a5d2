"""Takes docs/images/status-page.png from a run of the demo."""

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

IMAGE = Path(__file__).parents[1] / "docs/images/status-page.png"
DEMO = [sys.executable, "-m", "topowatchd", "demo", "--listen", "127.0.0.1:0"]

with subprocess.Popen(DEMO, stdout=subprocess.PIPE, text=True) as demo, sync_playwright() as playwright:
    try:
        address = next(demo.stdout).split()[-1]
        verdicts = (line for line in demo.stdout if "  found " in line or "  missed " in line)
        print(next(verdicts), next(verdicts), sep="", end="")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800}, color_scheme="dark")
        page.goto(address)
        page.locator("#alarms tr", has_text="path").get_by_role("link").last.click()
        page.wait_for_timeout(3000)
        page.screenshot(path=IMAGE, full_page=True)
    finally:
        demo.terminate()
