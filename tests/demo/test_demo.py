"""`cordbot demo` as its users run it."""

import socket

import aiohttp
from playwright.async_api import expect

from cordbot.interfaces.demo import running_demo
from cordbot.sandbox import rest_or_graphql_demo
from cordbot.sandbox.slack import FakeSlack
from cordbot.settings import Settings
from tests.demo.browser import browsing, demo
from tests.processes import cordbot


async def test_the_decision_runs_from_the_command_to_the_final_in_a_browser():
    async with demo() as url, browsing(url) as page:
        await page.sees("Scripted model", page.channel)
        await page.send(f"/cord {rest_or_graphql_demo.GOAL}")
        await page.open_thread()
        await expect(page.thread.get_by_role("button", name="1K-10K")).to_be_visible()

        await page.become("legal")
        await page.click(">100K")
        await page.sees("sre-lead", page.thread.locator(".ephemeral"))

        await page.become("sre-lead")
        await expect(page.thread.locator(".ephemeral")).to_have_count(0)
        await page.click("1K-10K")

        await page.become("requester")
        final = page.thread.get_by_role("article").last
        await page.sees("Stay on REST", final)
        await page.sees("Peak concurrent users: 1K-10K", final)
        await expect(final.locator(".mention.mine").first).to_have_text("@requester")


async def test_the_shortcut_windows_confirmations_invites_deleting_and_the_clock_all_work():
    async with running_demo(Settings(), 0, seconds_per_reply=0) as shown, browsing(shown.slack.url) as page:
        shown.slack.settings.ack_timeout = shown.slack.settings.trigger_lifetime = 30
        await page.choose("leadership")
        await page.send("Schedule the database upgrade. <b>Soon</b>")
        await page.on_message("Run with Cord", "Soon", page.channel)
        await page.submit()
        await page.open_thread()
        await page.sees("asked: Schedule the database upgrade. <b>Soon</b>")
        await page.sees("sre-lead cannot see this conversation")
        await page.send("/invite @sre-lead")
        await page.click("I've invited them")
        await page.sees("sre-lead can see this conversation now")

        await page.click("Details")
        await page.dialog.get_by_role("combobox").select_option("1")
        await page.sees("Question  ·  waiting", page.dialog)
        await page.click("Read all", page.dialog)
        await page.sees("3. Tuesday 23:00", page.dialog)
        await page.click("Go back", page.dialog)
        await page.click("Dismiss", page.tab.get_by_role("dialog", name="Details"))

        await page.become("admin")
        await page.on_message("Delete message", "Tuesday 23:00")
        await page.submit()
        await page.sees("Tuesday 23:00", page.thread.get_by_role("article").last)
        await page.advance("+1 day")
        await page.sees("Moved to the backup")
        await page.click("Close now")
        await page.click("Cancel", page.dialog)
        await page.click("Stop")
        await page.submit()
        await page.sees("admin stopped this run")


async def test_a_key_in_dotenv_is_used_but_not_the_users_slack_config_or_database(model, tmp_path):
    (tmp_path / "cord.toml").write_text('allowed_channels = ["C0ELSEWHERE"]')
    async with FakeSlack() as theirs:
        own = model.env() | theirs.env() | {"CORD_DATABASE_URL": f"sqlite:///{tmp_path}/own.db"}
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in own.items()))
        (scratch := tmp_path / "scratch").mkdir()
        async with demo({"TMPDIR": str(scratch)}) as url, aiohttp.ClientSession(url) as http:
            screen = await (await http.get("/page/requester/screen")).json()
            assert screen["notice"].startswith("Claude is answering")
            send = {"act": "send", "channel": screen["channels"][0]["id"], "text": "/cord Count the stars"}
            await http.post("/page/requester/act", json=send)
            await model.until(lambda: any("Count the stars" in each.text for each in model.requests))
            assert list(scratch.glob("*/cord.db"))
        assert not theirs.calls
    assert not list(tmp_path.rglob("*.db"))


async def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        finished = await cordbot("demo", "--no-open", "--port", port, env={})
    assert finished.status == 2
    assert f"Cannot listen on port {port}" in finished.err
