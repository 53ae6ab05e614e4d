"""Someone at the review page: with a laptop's keys, or with a finger on a phone."""

import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

SCREENS = {"laptop": (1366, 768), "phone": (360, 740)}
_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}
_COUNT_TONES = """window.tones = 0;
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (...given) { tones += 1; start.apply(this, given) }"""
expect.set_options(timeout=20_000)


class Operator:
    def __init__(self, browser, screen, address):
        self.screen, self.errors, self.asked = screen, [], []
        size = dict(zip(("width", "height"), SCREENS[screen], strict=True))
        self.page = browser.new_context(viewport=size, has_touch=screen == "phone").new_page()
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("request", lambda request: self.asked.append(request.url))
        self.page.add_init_script(_COUNT_TONES)
        self.page.goto(address)

    def do(self, key, button):
        """Presses the key, or taps the button that does the same."""
        if self.screen == "laptop":
            self.page.keyboard.press(key)
        else:
            self.page.get_by_role("button", name=button).last.tap()

    def view(self, name):
        if self.screen == "phone":
            self.page.tap(f"nav [data-tab={name}]")

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def at(self, number):
        """Waits for a contact."""
        self.sees("#card h3", f"#{number} ")
        self.page.wait_for_timeout(350)  # no verdict is taken sooner
        return self

    def audit(self, state):
        """Checks WCAG AA and the width. It saves a picture if SCREENSHOTS names a folder."""
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{state}_{self.screen}.png"))
        found = Axe().run(self.page, options=_AA)
        assert not found.violations_count, found.generate_report()
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
