"""`cordbot doctor --live` passes on a sound installation, and each of its checks can fail."""

import asyncio

import pytest
from typer.testing import CliRunner

from cordbot.interfaces.cli import app
from cordbot.interfaces.cli.live_doctor import examine_live
from cordbot.interfaces.slack import live_checks, samples
from cordbot.interfaces.slack.listeners import ROUTES
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Message, section
from cordbot.sandbox.model import Fault, Reply
from cordbot.sandbox.model.script import Page, Search
from cordbot.sandbox.script import Script, approval, call, spawn, wait_for

FOUND = Reply("It is there.", server=[Search("Block Kit", [Page("https://example.com/kit", "Block Kit")])])


def play(office, search=FOUND):
    plan = spawn("Search", tier="fast"), approval("Press Approve"), wait_for()
    done = call("complete", result="It works.", files=[live_checks.FILE])
    office.model.script = Script({live_checks.GOAL: [plan, done], "Search": search})


async def press(office):
    def asked():
        return [each for each in office.private(office.admin) if "Approve" in each.buttons]

    await office.slack.click(office.admin, (await office.model.until(asked, 60))[0], "Approve")


@pytest.fixture
def examine(office, monkeypatch):
    for name, value in office.env.items():
        monkeypatch.setenv(name, value)

    async def examine(user=office.admin, seconds=60):
        found = await examine_live(user and user.id, lambda _: None, seconds)
        return {each.subject: each.text for each in found if each.ok is False}

    return examine


async def test_a_sound_installation_passes_for_a_few_cents_and_its_report_has_no_secret(office, slack, model):
    play(office)
    slack.settings.scopes -= {"reactions:read"}
    done, _ = await asyncio.gather(
        asyncio.to_thread(
            CliRunner().invoke, app, ["doctor", "--live", "--admin", office.admin.id], env=office.env
        ),
        press(office),
    )
    marks = {
        line.split()[1]: line.split()[0]
        for line in done.stdout.splitlines()
        if line.startswith(("ok", "skip"))
    }
    assert done.exit_code == 0, done.stdout
    assert [marks[f"live.{each}"] for each in ("views", "run", "button", "file", "search", "cache")] == [
        "ok"
    ] * 6
    assert marks["reactions:read"] == "skip" and "about 5 cents" in done.stderr and model.dollars < 0.05
    assert not any(secret in done.stdout for secret in (slack.bot_token, slack.app_token, model.api_key))


async def test_a_refused_view_upload_and_search_and_a_lost_cache_each_fail(
    office, slack, model, examine, monkeypatch
):
    def too_long() -> Message:
        return Message("", [section("x" * 3_001)])

    too_long.__module__ = replies.__name__
    monkeypatch.setattr(replies, "too_long", too_long, raising=False)
    monkeypatch.setattr("cordbot.interfaces.cli.live_doctor.FILLER", "Too short to be cached.")
    monkeypatch.setattr(live_checks, "DELIVERY_SECONDS", 0.5)
    play(office, search=Reply("Nothing.", server=[Search("Block Kit", error="unavailable")]))
    slack.faults.fail("files.getUploadURLExternal", "file_uploads_disabled", times=100)
    failed, _ = await asyncio.gather(examine(), press(office))
    assert failed.keys() == {"live.views", "live.file", "live.search", "live.cache"}
    assert "replies.too_long (1 in all): invalid_message; /blocks/0/text" in failed["live.views"]


async def test_a_press_that_never_comes_fails_and_leaves_no_run_waiting(office, examine):
    play(office)
    failed = await examine(seconds=1.5)
    assert {"live.run", "live.button"} <= failed.keys()
    await office.open()
    assert await office.bot.services.runs.live() == []


async def test_only_an_admin_is_sent_the_run_and_a_model_that_refuses_fails_it(office, model, examine):
    assert "--admin" in (await examine(None))["live"]
    assert "one of Cord's admins" in (await examine(office.sre))["live"]
    assert model.requests == []
    model.script = lambda _: Fault.no_credit()
    assert "Add credit" in (await examine())["live.run"]


def test_every_kind_of_message_and_form_has_a_sample(monkeypatch):
    drawn = samples.samples("U0000000002", "D0000000002")
    assert {each.name for each in drawn} == samples.all_views().keys()
    forms = {name for routes in ROUTES for name in routes.forms}
    assert forms <= {each.payload.get("callback_id") for each in drawn}

    def new_view(unheard_of: complex) -> Message: ...

    new_view.__module__ = replies.__name__
    monkeypatch.setattr(replies, "new_view", new_view, raising=False)
    with pytest.raises(samples.NoSample, match="new_view"):
        samples.samples("U0000000002", "D0000000002")
