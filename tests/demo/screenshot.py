"""Retakes the README's picture: `python -m tests.demo.screenshot`, with no ANTHROPIC_API_KEY set."""

import asyncio
from pathlib import Path

from tests.demo.browser import browsing, demo

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "demo.png"


async def main():
    async with demo() as url, browsing(url, (1440, 680), scale=1.4) as page:
        await page.sees("Scripted model", page.channel)
        await page.choose("Make a decision")
        await page.sees("saves round trips")
        await page.sees("2 of 5", page.channel)
        await page.click("Dismiss", page.channel)
        await page.become("sre-lead")
        question = page.thread.get_by_role("article").filter(has_text="10K-100K")
        await question.evaluate("question => question.scrollIntoView(false)")
        await page.screenshot(PICTURE)


if __name__ == "__main__":
    asyncio.run(main())
