"""Headless Chromium, from PATH."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.requires import require


@contextmanager
def chromium():
    program = require("chromium", "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()
