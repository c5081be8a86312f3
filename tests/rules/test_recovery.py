"""Failures, pauses and wrapping up, where they meet."""

import pytest

from cordbot.errors import Refused
from cordbot.tree import budget, controls, steps
from cordbot.tree.model import ROOT
from tests.rules.calls import WAIT, change, gated, spawn
from tests.rules.table import REQUESTER, Table, respond


def fail(table, name):
    table.do(steps.give_up, table[name], "Overloaded.", True)


def test_the_children_of_a_failed_root_can_still_repair_their_own_work():
    table = Table()
    table.reply(ROOT, spawn("lead"))
    table.reply("lead", spawn("part"), WAIT)
    fail(table, ROOT)
    fail(table, "part")
    table.reply("lead", change("retry", "part"))
    assert (table["part"].status, table[ROOT].status) == ("running", "failed")


def test_a_resumed_root_does_not_wait_for_a_decision_that_closed_when_it_failed():
    table = Table()
    table.reply(ROOT, ("search", {}), ("publish", {}))
    fail(table, ROOT)
    table.decide("failure", "Retry")
    assert [(call.status, call.is_error) for call in table[ROOT].calls] == [
        ("pending", False),
        ("done", True),
    ]


def test_a_new_attempt_keeps_peoples_notes_but_not_news_of_the_old_one():
    table = Table()
    table.reply(ROOT, spawn("part"), WAIT)
    fail(table, "part")
    table.do(controls.note, REQUESTER, "Be brief.")
    table.do(steps.give_up, table[ROOT], "Invalid.")
    table.decide("failure", "Retry")
    note, children_stand = table[ROOT].news
    assert note.text == "Be brief." and "earlier attempt stand" in children_stand.text


def test_retrying_an_ancestor_does_not_undo_a_persons_pause():
    table = Table()
    table.reply(ROOT, spawn("lead"))
    table.reply("lead", spawn("part"), WAIT)
    table.do(controls.pause, REQUESTER, table["part"].id)
    table.reply(ROOT, change("stop", "lead"), change("retry", "lead"))
    assert table["lead"].state == "paused"
    table.do(controls.resume, REQUESTER, table["lead"].id)
    assert table["lead"].state == "running"


def test_an_agents_pause_ends_when_the_node_fails():
    table = Table()
    table.reply(ROOT, spawn("part"))
    table.reply(ROOT, change("pause", "part"))
    fail(table, "part")
    table.reply(ROOT, change("retry", "part"))
    assert table["part"].state == "running"


def test_a_response_saved_during_a_pause_leaves_the_deadline_frozen():
    table = Table()
    table.reply(ROOT, spawn("lead", deadline="PT100S"), WAIT)
    table.do(controls.pause, REQUESTER)
    table.wait(500)
    table.do(respond, table["lead"], ("wait_for", {"deadline": "PT50S"}))
    table.wait(500)
    table.do(controls.resume, REQUESTER)
    assert (table["lead"].due_at - table.time, table["lead"].wake_at - table.time) == (100, 50)


@pytest.mark.parametrize("deadline", ["P9999999D", "9999-12-31T23:59:59-12:00"])
def test_a_deadline_that_no_calendar_can_show_is_refused(deadline):
    calls = Table().reply(ROOT, spawn("part", deadline=deadline), ("wait_for", {"deadline": deadline}))
    assert all("too far off" in call.output for call in calls)


def test_nothing_is_redone_while_a_run_wraps_up():
    table = Table()
    table.reply(ROOT, spawn("part"), WAIT)
    table.do(controls.wrap_up, "Time is up.")
    with pytest.raises(Refused, match="being wrapped up"):
        table.do(controls.redo_node, REQUESTER, table["part"].id, 0)


def test_wrap_up_gives_a_final_answer_after_the_root_has_failed():
    table = Table(budget=1)
    table.reply(ROOT, spawn("part"), WAIT)
    table.do(budget.reserve, table["part"], 5, budget.CapRoom(10, 10))
    fail(table, ROOT)
    table.decide("budget", "Wrap up")
    assert table.tree.finished and "Missing:\n- #1 part" in table[ROOT].result


def test_a_root_that_is_stuck_while_wrapping_up_still_ends_the_run():
    table = Table()
    table.do(controls.wrap_up, "Time is up.")
    for _ in range(3):
        table.reply(ROOT, text="")
    assert table.tree.finished


def test_a_request_to_redo_closes_when_the_run_is_stopped():
    table = gated("approve")
    table.do(controls.redo_node, REQUESTER, table["draft"].id, 0)
    assert table.decisions("redo")
    table.do(controls.stop, REQUESTER)
    assert not table.tree.open_decisions


def test_a_large_run_budget_does_not_use_up_a_small_daily_one():
    table = Table(budget=50)
    assert table.do(budget.reserve, table[ROOT], 0.2, budget.CapRoom(0.5, 0.5))


def test_a_dead_end_wakes_the_lowest_agent_that_can_free_it():
    table = Table()
    table.reply(ROOT, spawn("lead"))
    table.reply("lead", spawn("part"), WAIT)
    table.reply(ROOT, change("pause", table["part"].ref), WAIT)
    table.do(steps.claim, next(job for job in table.jobs if job.node == table["part"].id))
    assert (table[ROOT].status, table["lead"].status) == ("waiting", "running")
    assert "#2 is paused" in table["lead"].news[0].text


@pytest.mark.parametrize("tool", ["retry", "skip"])
def test_an_agent_cannot_undo_a_persons_stop(tool):
    table = Table()
    table.reply(ROOT, spawn("part"), WAIT)
    table.do(controls.stop, REQUESTER, table["part"].id)
    (call,) = table.reply(ROOT, change(tool, "part"))
    assert call.is_error and table["part"].status == "stopped"


@pytest.mark.parametrize("revision", [{}, {"prompt": "Be shorter."}])
def test_retrying_an_ancestor_that_a_redo_opened_again_succeeds_and_keeps_its_children(revision):
    table = Table()
    table.reply(ROOT, spawn("lead"), WAIT)
    table.reply("lead", spawn("part"), WAIT)
    table.reply("part")
    table.reply("lead")
    calls = table.reply(ROOT, change("retry", "#2"), change("retry", "lead", **revision), WAIT)
    assert not any(call.is_error for call in calls)
    assert (table["lead"].epoch, table["part"].superseded) == (0, False)
    assert table["lead"].prompt == revision.get("prompt", "Do it.")


@pytest.mark.parametrize("by_a_person", [False, True])
def test_a_persons_stop_outlives_an_agents_retry_but_not_a_persons_redo(by_a_person):
    table = Table()
    table.reply(ROOT, spawn("lead"), WAIT)
    table.reply("lead", spawn("mailing"), WAIT)
    table.do(controls.stop, REQUESTER, table["mailing"].id)
    table.reply("lead")
    if by_a_person:
        table.do(controls.redo_node, REQUESTER, table["lead"].id, 0)
    else:
        table.reply(ROOT, change("retry", "lead"), WAIT)
    assert any("mailing Do not start" in news.text for news in table["lead"].news) != by_a_person
