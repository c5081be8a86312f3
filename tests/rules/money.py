"""Checks on what cut calls are charged, who gets short money, and what Wrap up keeps."""

import pytest

from cordbot.tree.model import ROOT
from tests.rules.facts import OPEN, line


def _agents(nodes):
    return [node for node in nodes.values() if node.is_agent]


def cut_calls_cost_what_they_streamed(old, tree, seen):
    """For a person's command, which can end a call only by cutting it."""
    for was in _agents(old):
        node = tree[was.id]
        is_cut = bool(was.reserved) and not node.reserved
        assert node.cost - was.cost == pytest.approx(was.streamed * is_cut), f"money: {node.ref}'s charge"
        assert not is_cut or (node.cost_is_estimate and tree.run.cost_is_estimate), "money: unmarked estimate"
        seen["a streaming call is cut"] += is_cut and was.streamed > 0


def work_under_way_goes_first(old, new):
    waiting = [node for node in _agents(old) if node.blocked_reason == "budget" and node.turns]
    for was in _agents(old):
        # One with `budget_needed` was promised its money before the others ran short.
        begins = not (was.turns or was.reserved or was.budget_needed) and new[was.id].reserved
        assert not (begins and waiting), f"money: {was.ref} began while {waiting[0].ref} waited"


def wrap_up_keeps_answers(old, tree, seen):
    root = tree.root
    told = "\n".join([*(news.text for news in root.news), str(root.result)])
    for was in old.values():
        if was.id > 0 and was.status in OPEN and was.question and was.question.answers:
            node = tree[was.id]
            assert all(each.by.name in str(node.result) for each in was.question.answers), "wrap up: lost"
            is_summed_up = any(tree[above].status == "complete" for above in line(old, was.id)[1:-1])
            is_due = node.parent == ROOT and not node.reported
            assert is_due or is_summed_up or node.result in told, f"wrap up: {node.ref} is not passed on"
            seen["a wrap up keeps answers"] += 1
