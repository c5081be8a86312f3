"""Positions that random play seldom reaches. The oracle watches them, and random play goes on from there."""

from copy import copy

from cordbot.tree import controls
from cordbot.tree.model import ROOT, Answer
from tests.rules.calls import WAIT, approval, change, spawn
from tests.rules.table import FINANCE, LEGAL, REQUESTER

BOARD = {"question": "How many?", "kind": "text", "label": "poll", "assignees": ["board"], "quorum": "all"}


def two_changes_await_one_approval(world):
    work = spawn("draft", blocked_by=["poll"]), approval("gate", blocked_by=["draft"])
    world.reply(ROOT, ("ask", BOARD), *work, WAIT)
    for person in (LEGAL, FINANCE):
        world.say("poll", person)
    world.reply("draft")
    world.say("gate", LEGAL, "approve")
    for person in (LEGAL, FINANCE):
        world.say("poll", person, text="Two", changing=True)
    world.give(copy(world.table.decisions("redo")[-1]), 0, Answer(REQUESTER, choices=("Redo",)))


def a_rejection_becomes_an_approval(world):
    world.reply(ROOT, approval("gate"), spawn("send", blocked_by=["gate"]), WAIT)
    world.say("gate", LEGAL, "reject")
    world.reply(ROOT, change("stop", "send"))
    world.say("gate", LEGAL, "approve", changing=True)


def a_stopped_part_is_retried_with_its_parent(world):
    world.reply(ROOT, spawn("lead"), WAIT)
    world.reply("lead", spawn("mailing"), WAIT)
    world.command(controls.stop, REQUESTER, world.table["mailing"].id)
    world.reply("lead")
    world.reply(ROOT, change("retry", "lead"))
    world.reply(ROOT, change("stop", "lead"))
    world.reply(ROOT, change("retry", "lead"), WAIT)


def a_vote_is_changed_after_it_is_shown(world):
    world.reply(ROOT, ("ask", BOARD | {"visibility": "after_close"}), WAIT)
    for person in (LEGAL, FINANCE):
        world.say("poll", person)
    world.say("poll", LEGAL, text="Two", changing=True)


def a_note_corrects_work_as_it_finishes(world):
    world.reply(ROOT, spawn("price"), approval("gate", blocked_by=["price"]), WAIT)
    world.note(REQUESTER)
    world.reply("price")
    world.reply(ROOT, ("read_tree", {}))
    world.reply(ROOT, change("modify", "price", prompt="It is $12."), WAIT)
    world.reply("price")
    world.say("gate", LEGAL, "approve")
    world.reply(ROOT, change("modify", "price", prompt="It is $13."), WAIT)


def a_crowd_is_asked_a_few_at_a_time(world):
    for name in ("crew", "crowd"):
        world.reply(ROOT, ("ask", BOARD | {"label": name, "assignees": [name], "quorum": 1}))
    world.reply(ROOT, change("modify", "crowd", goal="How few?"), WAIT)


def held_work_is_reworded_from_above_before_anyone_is_asked(world):
    world.reply(ROOT, spawn("lead"), WAIT)
    world.reply("lead", approval("gate"), WAIT)
    world.say("gate", LEGAL, "reject")
    world.note(REQUESTER)
    world.reply("lead", spawn("copy"), WAIT)
    world.reply(ROOT, change("modify", world.table["copy"].ref, prompt="Apologise."), WAIT)


def held_work_is_reworded_by_an_agent_that_was_not_refused(world):
    world.reply(ROOT, spawn("lead"), approval("gate"), WAIT)
    world.reply("lead", spawn("copy"), spawn("survey"), ("wait_for", {"until": "any"}))
    world.reply("copy")
    world.say("gate", LEGAL, "reject")
    world.reply(ROOT, change("retry", world.table["copy"].ref, prompt="Apologise."), WAIT)
    world.reply("lead", change("modify", "copy", prompt="Send it anyway."), WAIT)


OPENINGS = (
    held_work_is_reworded_from_above_before_anyone_is_asked,
    held_work_is_reworded_by_an_agent_that_was_not_refused,
    a_note_corrects_work_as_it_finishes,
    a_crowd_is_asked_a_few_at_a_time,
    two_changes_await_one_approval,
    a_rejection_becomes_an_approval,
    a_stopped_part_is_retried_with_its_parent,
    a_vote_is_changed_after_it_is_shown,
)
