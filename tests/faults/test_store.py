"""The database's faults while the bot is serving."""

import resource
import sqlite3
import sys
from contextlib import closing

import pytest

from cordbot.sandbox.script import Latch, ask, goal_of, spawn, wait_for
from cordbot.store import sqlite
from tests.faults.crowd import stored_trees

SURE = ask("Sure?", "Yes", "No")


async def asking(office, work):
    office.model.script.by_goal = {"Plan": (spawn("Work"), SURE, wait_for()), "Work": work}
    await office.slack.command(office.requester, office.eng, "Plan")
    card = await office.until(lambda: office.slack.messages(office.eng), first=True)
    question = await office.reply(card, "Sure?", "Yes")
    await office.shows(card, "waiting on")
    await work.entered.wait()
    return card, question


async def everyone_is_told(office, work, question):
    slack = office.slack
    work.release()
    await slack.command(office.legal, office.eng, "A goal worth keeping")
    assert "A goal worth keeping" in (await office.told(office.legal, "cannot save")).plain
    await slack.click(office.requester, question, "No")
    await office.until(lambda: slack.modal(office.requester) or office.private(office.requester))
    mention = await slack.say(office.sre, office.eng, "@cord Later")
    await office.told(office.sre, "cannot save")
    return mention


async def nothing_was_lost(office, card, question, mention):
    await office.slack.until(lambda: office.finals(mention), 30)
    await office.slack.click(office.requester, question, "Yes")
    assert "requester: Yes" in (await office.slack.until(lambda: office.finals(card), 30))[0].plain
    assert sorted(map(goal_of, office.model.requests)) == ["Later", "Plan", "Plan", "Work"]
    assert len(office.slack.messages(office.eng)) == 2 and len(office.slack.thread(card)) == 3
    assert len(office.private(office.sre)) == 1


@pytest.mark.stores("sqlite")
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can limit a process that is running.")
async def test_a_full_disk_is_told_to_whoever_acts_and_then_loses_nothing(office, fleet):
    def room(size):
        """The log, too, is on that disk."""
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    process, work = await fleet.serve(), Latch()
    card, question = await asking(office, work)
    room(0)
    mention = await everyone_is_told(office, work, question)
    assert "cannot save" in office.slack.modal(office.requester).plain
    room(resource.RLIM_INFINITY)
    await nothing_was_lost(office, card, question, mention)


@pytest.mark.stores("sqlite")
async def test_a_lock_that_outlasts_slacks_patience_is_told_too(office, slack, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.2)
    await office.open()
    card, question = await asking(office, work := Latch())
    with closing(sqlite3.connect(tmp_path / "cord.db")) as another_program:
        another_program.execute("BEGIN IMMEDIATE")
        slack.settings.ack_timeout = slack.settings.trigger_lifetime = 0.1
        mention = await everyone_is_told(office, work, question)
        slack.settings.ack_timeout = slack.settings.trigger_lifetime = 3
    slack.calls[:] = [call for call in slack.calls if call.outcome != "expired_trigger_id"]
    await nothing_was_lost(office, card, question, mention)


async def test_the_old_buttons_work_on_a_backup_that_was_made_while_serving(office, fleet, slack, tmp_path):
    await office.open()
    card, question = await asking(office, work := Latch())
    await office.settled()
    assert await fleet.ended(await fleet.start("backup", tmp_path / "backup")) == 0
    old = question.snapshot()
    await slack.click(office.requester, question, "No")
    await office.shows(question, "*requester:* No")
    refused = await fleet.start("restore", tmp_path / "backup")
    assert await fleet.ended(refused) == 2, fleet.said(refused)

    await office.close()
    restore = await fleet.start("restore", tmp_path / "backup")
    assert await fleet.ended(restore) == 0, fleet.said(restore)
    work.release()
    await office.open()
    await slack.click(office.requester, old, "Yes")
    assert "requester: Yes" in (await office.final(card)).plain
    await office.shows(question, "*requester:* Yes")
    assert len(await stored_trees(office)) == 1
