"""Twice the nodes may take twice the work and no more. Work is counted in lines run, not in time."""

import sys
from pathlib import Path

import pytest

import cordbot.tree
from cordbot.tree import budget, controls, lifecycle, steps
from cordbot.tree.model import ROOT
from tests.rules.calls import WAIT, approval, change, spawn
from tests.rules.table import LEGAL, REQUESTER, Table

PLENTY = budget.CapRoom(1e9, 1e9)


def fan_out(size, tool="spawn"):
    parts = [(tool, spawn(f"n{each}")[1]) for each in range(size)]
    return [*parts, spawn("join", blocked_by=[f"n{each}" for each in range(size)])]


def forks(size):
    return fan_out(size, "fork")


def chain(size):
    return [spawn("n0"), *(spawn(f"n{each}", blocked_by=[f"n{each - 1}"]) for each in range(1, size))]


def work_all(table, newest_first=False):
    while table.jobs:
        job = table.jobs.pop(-1 if newest_first else 0)
        if job.node != ROOT and table[job.node].ticket == job.ticket:
            table.reply(job.node)


def in_order(table, plan):
    table.reply(ROOT, *plan, WAIT)
    work_all(table)


def in_reverse(table, plan):
    table.reply(ROOT, *plan, WAIT)
    work_all(table, newest_first=True)


def held_then_released(table, plan):
    table.reply(ROOT, approval("gate"), spawn("other"), WAIT)
    table.answer("gate", LEGAL, "reject")
    table.reply(ROOT, *plan, WAIT)
    for _ in plan:
        table.do(lambda tree: None)
    table.decide("release", "Release", LEGAL)
    work_all(table)


def behind_a_refused_gate(table, plan):
    table.reply(ROOT, approval("gate"), WAIT)
    table.answer("gate", LEGAL, "reject")
    table.reply(ROOT, *((tool, {"blocked_by": ["gate"]} | fields) for tool, fields in plan))
    table.answer("gate", LEGAL, "approve", changing=True)
    work_all(table)


def on_a_tight_budget(table, plan):
    table.do(lambda tree: tree.change_run(budget=4))
    table.reply(ROOT, *plan, WAIT)
    calling = []
    while table.jobs or calling:
        if not table.jobs:
            node = calling.pop(0)
            table.do(lifecycle.charge, node, 0)
            table.reply(node.id)
        elif (node := table[table.jobs.pop(0).node]).id and table.do(budget.reserve, node, 1, PLENTY):
            calling.append(node)


def each_retried(table, plan):
    in_order(table, plan)
    table.reply(ROOT, *(change("retry", fields["label"]) for _, fields in plan), WAIT)
    work_all(table)


def each_skipped(table, plan):
    table.reply(ROOT, *plan, *(change("skip", fields["label"]) for _, fields in plan), WAIT)


def each_acting_outside(table, plan):
    table.reply(ROOT, *plan, WAIT)
    for node in table.tree.each(table.tree.working):
        table.reply(node.id, ("publish", {}))
    table.do(controls.stop, REQUESTER)


def each_an_approval_then_stopped(table, plan):
    table.reply(ROOT, *(approval(each["label"], blocked_by=each.get("blocked_by")) for _, each in plan), WAIT)
    table.do(controls.stop, REQUESTER)


def each_failing(table, plan):
    table.reply(ROOT, *plan, WAIT)
    for node in table.tree.each(table.tree.working):
        table.do(steps.give_up, node, "Broken.")
    table.reply(ROOT, WAIT)
    table.do(controls.stop, REQUESTER)


STORIES = (
    *(in_order, in_reverse, held_then_released, behind_a_refused_gate, on_a_tight_budget),
    *(each_retried, each_skipped, each_acting_outside, each_an_approval_then_stopped, each_failing),
)


def lines_run(story, plan):
    table, lines, package = Table(nodes=10_000), 0, str(Path(cordbot.tree.__file__).parent)

    def count(frame, event, _):
        nonlocal lines
        lines += 1
        return count if frame.f_code.co_filename.startswith(package) else None

    earlier = sys.gettrace()
    sys.settrace(count)
    try:
        story(table, plan)
    finally:
        sys.settrace(earlier)
    assert len(table.tree.nodes) > len(plan) and not table.tree.open_children(table[ROOT])
    return lines


@pytest.mark.parametrize(
    ("story", "shape"),
    [*((story, shape) for story in STORIES for shape in (fan_out, chain)), (in_order, forks)],
)
def test_work_grows_in_step_with_the_tree(story, shape):
    lines_run(story, shape(2))  # Validators are built on first use.
    small, medium, large = (lines_run(story, shape(size)) for size in (20, 40, 80))
    assert large - medium <= 2.02 * (medium - small)
