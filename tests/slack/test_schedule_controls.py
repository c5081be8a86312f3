"""Editing, running, skipping and handing over a schedule, and runs that stay silent."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cordbot.clock import Clock
from cordbot.sandbox.script import ask, in_turn, wait_for
from cordbot.store import runs
from cordbot.tree.quiet_runs import NOTHING_TO_REPORT
from tests.slack.times import at, go_to, home_of, settle


@pytest.fixture
def clock():
    return Clock(at("2027-03-19 15:00"))  # A Friday.


async def scheduled(office, script):
    await office.open(script)
    await office.slack.command(office.requester, office.eng, "schedule daily at 9: Check the backups")
    return await office.told(office.requester, "Scheduled.")


async def test_run_now_skip_and_edit_keep_its_last_result(office, slack, model):
    me, made = office.requester, await scheduled(office, {"Check the backups": "Two failed."})
    await slack.click(me, made, "Run now")
    await office.final(await office.until(lambda: slack.messages(office.eng), first=True), hurry=0.2)
    for _ in range(2):
        await slack.click(me, made, "Skip next")
    await office.told(me, "already started or been skipped")
    assert "2027-03-21 08:00" in str((await office.told(me, "Skipped.")).blocks)

    await office.fill(me, made, "Edit", {"Goal": "Check the restores", "When": "every Monday at 10"})
    await slack.click(me, await office.told(me, "Change it to this?"), "Confirm")
    await office.told(me, "Saved.")
    await go_to(office, "2027-03-22 09:30")
    assert len(await office.database.read(runs.newest)) == 1
    await go_to(office, "2027-03-22 10:00")
    await office.until(lambda: len(model.requests) == 2)
    assert "Check the restores" in model.requests[1].first_text
    assert "Two failed." in model.requests[1].first_text


async def test_a_new_owner_must_accept_and_an_admin_can_take_it_over(office, slack):
    me, made = office.requester, await scheduled(office, {})
    await office.fill(me, made, "Edit", {"Owner": slack.add_user("guest", guest=True)})
    await office.told(me, "must be a full member")
    await office.fill(me, made, "Edit", {"Owner": office.sre})
    outdated = await office.told(office.sre, "asks you to take over")
    await office.fill(me, made, "Edit", {"Goal": "Check the backups twice", "Owner": office.sre})
    offer = await office.told(office.sre, "backups twice", hurry=0.2)
    await slack.click(office.sre, outdated, "Take it over")
    await office.told(office.sre, "no longer stands", hurry=0.2)
    await go_to(office, "2027-03-20 09:00")
    await slack.click(office.sre, offer, "Take it over")
    await office.told(me, "sre-lead has taken over")
    await go_to(office, "2027-03-21 09:00")
    assert [run.requester for run in await office.database.read(runs.newest)] == [office.sre.id, me.id]

    await slack.command(office.admin, office.eng, "schedules")
    await office.fill(
        office.admin, await office.told(office.admin, "backups"), "Edit", {"Owner": office.admin}
    )
    await office.told(office.sre, "admin has taken over", hurry=0.2)
    await slack.click(office.sre, offer, "Take it over")
    await settle(office)
    assert sum("no longer stands" in each.plain for each in office.private(office.sre)) == 2


async def test_a_quiet_schedule_posts_only_a_finding_or_a_question(office, slack, model):
    turns = in_turn("Two failed.", NOTHING_TO_REPORT, (ask("Restore them?"), wait_for()))
    me, made = office.requester, await scheduled(office, {"Check the backups": turns})
    await office.fill(me, made, "Edit", {"Posting": ["Stay silent when there is nothing to report"]})
    await go_to(office, "2027-03-20 09:00")
    await office.final(await office.until(lambda: slack.messages(office.eng), first=True), hurry=0.2)
    await go_to(office, "2027-03-21 09:00")
    while not (await office.database.read(runs.newest))[0].finished:
        await settle(office)
    assert "2027-03-21 08:0" in str((await home_of(office, me, "last ran")).blocks)
    assert len(slack.messages(office.eng)) == 1

    await go_to(office, "2027-03-22 09:00")
    await office.reply(
        await office.until(lambda: slack.messages(office.eng)[1:], first=True), "Restore them?", hurry=0.2
    )
    assert "Two failed." in model.requests[2].first_text


@pytest.mark.stores("sqlite")
async def test_a_schedule_from_the_first_release_keeps_its_times(office, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "faults" / "samples" / "0001.sqlite", tmp_path / "cord.db")
    cadence = '{"days": [], "day_of_month": 30, "hour": 9, "minute": 0, "zone": "Europe/Berlin"}'
    due = at("2027-03-30 09:00")
    with closing(sqlite3.connect(tmp_path / "cord.db")) as old, old:
        old.execute(
            "INSERT INTO schedules VALUES "
            "('0123abcd', ?, ?, 'Sum up', '', '[]', ?, 0, ?, ?, '', NULL, NULL, NULL)",
            (office.requester.id, office.eng.id, cadence, due, due),
        )
    await office.open()
    stored = await office.bot.services.schedules.with_id("0123abcd")
    assert (stored.next_at, stored.wake_at, stored.quiet, stored.condition) == (due, due, False, None)
    assert stored.cadence.next_after(due) == at("2027-04-30 09:00")
