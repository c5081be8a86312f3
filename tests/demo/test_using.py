"""What people do in the demo beside typing: pasting, forwarding, editing, following links and clicking."""

from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from cordbot.interfaces.demo import running_demo
from cordbot.settings import Settings
from tests.demo.browser import DESKTOP, PHONE, browsing


@asynccontextmanager
async def visiting(size=DESKTOP):
    async with running_demo(Settings(), 0, seconds_per_reply=0) as shown:
        shown.slack.settings.ack_timeout = shown.slack.settings.trigger_lifetime = 30
        async with browsing(shown.slack.url, size) as page:
            await page.sees("Scripted model", page.channel)
            yield shown.slack, page
        assert not shown.slack.refusals


async def paste(page, text, html=""):
    await page.tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await page.tab.evaluate(
        """([text, html]) => navigator.clipboard.write([new ClipboardItem({
          "text/plain": new Blob([text], { type: "text/plain" }),
          "text/html": new Blob([html], { type: "text/html" }),
        })])""",
        [text, html],
    )
    await page.channel.get_by_role("textbox").press("ControlOrMeta+v")


async def final_shows(page, *texts):
    for text in texts:
        await page.sees(text, page.thread.get_by_role("article").last.locator("pre"))


async def test_cells_pasted_from_a_spreadsheet_reach_the_agent_and_indented_code_stays_text():
    async with visiting() as (_, page):
        await paste(page, "\tif a:\n\treturn")
        await expect(page.channel.get_by_role("textbox")).to_have_value("\tif a:\n\treturn")
        await paste(
            page, 'Vendor\tSeats\r\n"Acme\nR&D"\t1,200\r\nGlobex\t\r\n', "<table><tr><td>Vendor</table>"
        )
        await page.send("@Cord Deal with this.")
        await expect(page.channel.get_by_role("cell")).to_contain_text(["Acme R&D", "1,200", "Globex", ""])
        await page.open_thread()
        await final_shows(page, "| Vendor | Seats |", "R&D | 1,200 |", "| Globex | |")


async def test_a_table_that_is_too_large_is_refused_and_stays_in_the_composer():
    async with visiting() as (_, page):
        await paste(page, "a\tb\n" * 101)
        await page.send("@Cord Deal with this.")
        await page.sees("Attach a larger one as a file", page.channel.get_by_role("alert"))
        await expect(page.channel.get_by_label("Pasted table")).to_be_visible()


async def test_a_forward_brings_its_words_and_file_and_links_to_the_original():
    async with visiting() as (_, page):
        await page.choose("vendors")
        await page.on_message("Forward", "Acme sent", page.channel)
        await page.dialog.get_by_role("combobox").select_option("#eng")
        await page.submit({"Message": "@Cord Deal with this."})
        await page.open_thread()
        await final_shows(
            page, "Forwarded from @legal in #vendors", "reply by Friday", "30 days' written notice"
        )
        await page.channel.get_by_role("link", name="View message").click()
        await page.sees("#vendors", page.thread.locator(".pane-header"))


async def test_each_examples_agent_shows_what_it_was_given():
    examples = {
        "Paste a table": ["| Initech | 1,500 | $57,000 |"],
        "Forward a file": ["reply by Friday", "renews on 1 March"],
        "Ask under an alert": ["Checkout error rate 14%", "threshold is 2%", "Host: web-7"],
    }
    async with visiting() as (_, page):
        for example, given in examples.items():
            await page.choose(example)
            await final_shows(page, *given)


async def test_an_edit_reaches_the_live_run():
    async with visiting() as (_, page):
        await page.choose("Edit a request")
        await page.sees("Which month suits")
        await page.on_message("Edit", "We are 12", page.channel)
        typed = await page.dialog.get_by_role("textbox").input_value()
        await page.submit({"Message": typed.replace("12", "40")})
        await page.sees("We are 40 people; ask @admin", page.thread.locator("pre"))
        await page.sees("(edited)", page.channel)


async def test_a_link_opens_its_thread_for_the_same_person_and_in_a_tab_of_its_own():
    async with visiting(PHONE) as (_, page):
        await page.choose("leadership")
        await page.send("/cord Book the offsite.")
        await page.sees("waiting on admin", page.channel)
        await page.become("admin")
        await page.choose("App Home")
        link = page.channel.get_by_role("link", name="Book the offsite")
        address = await link.get_attribute("href")
        await link.click()
        await page.click("June")
        await page.sees("admin: June")
        await page.tab.goto(address)
        await page.sees("The offsite has a month")
        await expect(page.person("requester")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize(
    ("button", "outcome"), [("Stop", "stopped this run"), ("Close now", "poll is closed")]
)
async def test_a_confirmed_button_works_though_its_message_was_edited_meanwhile(button, outcome):
    async with visiting() as (slack, page):
        await page.choose("Poll the channel")
        await page.sees("Close now")
        await page.click(button)
        eng = next(each for each in slack.channels.values() if each.name == "eng")
        [message] = (each for each in slack.messages(eng, replies=True) if button in each.buttons)
        [poll] = (each for each in slack.messages(eng, replies=True) if "Submit" in each.buttons)
        voter, edits = next(each for each in slack.users.values() if each.name == "legal"), message.edits
        await slack.tick(voter, poll, next(iter(poll.controls[0].options)))
        await slack.click(voter, poll, "Submit")
        await slack.until(lambda: message.edits > edits)
        await page.submit()
        await page.sees(outcome)
