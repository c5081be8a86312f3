"""Drives the demo's page in the system's Chromium, for tests and screenshots.

    async with demo() as url, browsing(url) as page:
        await page.send("/cord Should we move to GraphQL?")
        await page.open_thread()
        await page.become("sre-lead")
        await page.click("1K-10K")
        await page.screenshot("answered.png")

For a `FakeSlack` of your own, make `cordbot.sandbox.page.Page(slack, about)` before entering it.
"""

import asyncio
import os
import re
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from tests.processes import started

DESKTOP, PHONE = (1280, 800), (390, 780)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
PATIENCE_MS = 30_000

expect.set_options(timeout=PATIENCE_MS)


def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)("Browser tests need Chromium on PATH.")


@asynccontextmanager
async def demo(env=None):
    """Runs `cordbot demo`, and gives its URL."""
    async with started("demo", "--no-open", env=env or {}, stderr=None) as process:
        line = await asyncio.wait_for(process.stdout.readline(), 60)
        assert b"http" in line, "cordbot demo did not start"
        try:
            yield line.decode().split()[-1]
        finally:
            process.terminate()
            await asyncio.wait_for(process.wait(), 30)


@asynccontextmanager
async def browsing(url, size=DESKTOP, scale=1):
    """Fails at the end if the page threw an error or broke its content security policy."""
    path = chromium()
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=OFFLINE)
        tab = await browser.new_page(
            viewport={"width": size[0], "height": size[1]}, device_scale_factor=scale
        )
        tab.set_default_timeout(PATIENCE_MS)
        errors = []
        tab.on("pageerror", lambda error: errors.append(error.stack))
        tab.on("console", lambda line: errors.append(line.text) if "Security Policy" in line.text else None)
        try:
            await tab.goto(url)
            yield DemoPage(tab)
        finally:
            await browser.close()
            assert not errors


class DemoPage:
    """`tab` is Playwright's page; `channel`, `thread` and `dialog` are locators."""

    def __init__(self, tab):
        self.tab = tab
        self.channel = tab.get_by_role("main")
        self.thread = tab.get_by_role("complementary", name="Thread")
        self.dialog = tab.get_by_role("dialog").last

    def person(self, name):
        return self.tab.get_by_role("group", name="You are").get_by_role("button", name=name)

    async def become(self, name):
        await self.person(name).click()
        await expect(self.person(name)).to_have_attribute("aria-pressed", "true")

    async def choose(self, name):
        """A channel, "Cord", "App Home" or an example, from the sidebar."""
        await self.tab.locator(".sidebar").wait_for(state="attached")
        if await (menu := self.tab.get_by_role("button", name="Menu")).count():
            await menu.click()
        await self.tab.get_by_role("navigation").get_by_role("button", name=name).first.click()

    async def send(self, text, where=None, files=()):
        composer = (where or self.channel).locator(".composer")
        if files:
            await composer.get_by_label("Attach files").set_input_files(files)
        await composer.get_by_role("textbox").fill(text)
        await composer.get_by_role("button", name="Send").click()

    async def open_thread(self, nth=-1):
        await self.channel.get_by_role("button", name=re.compile(r"\d+ repl")).nth(nth).click()

    async def click(self, label, where=None):
        """The last button with this label, in the thread unless told where."""
        await (where or self.thread).get_by_role("button", name=label, exact=True).last.click()

    async def on_message(self, action, text, where=None):
        """Use the menu of the last message that shows this text."""
        message = (where or self.thread).get_by_role("article").filter(has_text=text).last
        await message.hover()
        await self.click(action, message)

    async def submit(self, values=None):
        """Fill in the open form by label, and send it."""
        for label, text in (values or {}).items():
            await self.dialog.get_by_role("textbox", name=label).first.fill(text)
        await self.dialog.locator("footer .primary, footer .danger").click()

    async def advance(self, step):
        """`step` is "+1 hour", "+1 day" or "+1 week"."""
        await self.click(step, self.tab)

    async def sees(self, text, where=None):
        await expect(where or self.thread).to_contain_text(text)

    async def resize(self, size):
        await self.tab.set_viewport_size({"width": size[0], "height": size[1]})

    async def screenshot(self, path):
        await self.tab.mouse.move(0, 0)
        await self.tab.evaluate("document.activeElement.blur()")
        await self.tab.screenshot(path=path)
