"""Checks on `modify`, and on when people may be pinged. It calls no rule's own code."""

from cordbot.tree.model import ROOT
from tests.rules.facts import OPEN, is_finished, is_gate, line, upstream


class Steering:
    def __init__(self, seen):
        self.seen = seen
        # The agents with an unread note or changed task, and those that have read one but not yet waited.
        self.unread, self.weighing = set(), set()
        self.pinged, self.agreed = set(), set()

    def delivered(self, agent):
        if agent in self.unread:
            self.unread.remove(agent)
            self.weighing.add(agent)

    def check(self, old, tree):
        new = tree.nodes
        for agents in (self.unread, self.weighing):
            agents -= {each for each in agents if _has_moved_on(old, new, each)}
        # An agent that waits may wake in the same command, so only the engine knows whether it slept.
        waited = {each for each in self.weighing if new[each].wait or new[each].status == "waiting"}
        self.weighing -= waited.difference(tree.run.weighing)
        for node in new.values():
            was = old.get(node.id)
            if node.decision and node.decision.purpose == "outreach":
                self._checked(new, was, node)
        for node in new.values():
            was = old.get(node.id)
            if node.awaits_people and not (was and was.started_at is not None and was.epoch == node.epoch):
                self._asked(tree, node)

    def _checked(self, new, was, asked):
        if (
            was
            and was.status in OPEN
            and [each.choices for each in asked.question.answers] == [("Ask them",)]
        ):
            self.seen["a crowd is agreed to"] += 1
            for node in (new[each] for each in asked.decision.covers):
                if node.status in OPEN:
                    assert node.goal in was.prompt, f"crowd: {node.ref} is not what was shown"
                    assert all(each.name in was.prompt for each in _reached(node)), "crowd: one was not shown"
                    self.agreed |= {each.id for each in _reached(node)}

    def _asked(self, tree, node):
        purpose = node.decision and node.decision.purpose
        above = set(line(tree.nodes, node.id))
        if purpose == "release":  # A held agent can read nothing until it is released.
            above -= {each for each in above if any(h.kind == "refusal" for h in tree[each].holds)}
        if purpose in (None, "release", "action"):
            assert not above & self.unread, f"note: {node.ref} was asked over unread news"
        if purpose is None:
            assert not above & self.weighing, f"note: {node.ref} was asked before its agent had acted"
            # People who were put on a question by a person, in an earlier round, are that person's choice.
            self.pinged |= {each.id for each in _reached(node)} if node.epoch == 0 else set()
            unnamed = self.pinged - self.agreed - {tree.run.requester.id}
            assert len(unnamed) <= 5, f"crowd: {node.ref} pinged {unnamed} unannounced"

    def may_hold_back(self, new, node):
        if not node.question or node.question.to_parent:
            return False
        if set(line(new, node.id)) & (self.unread | self.weighing):
            self.seen["a note holds back a question"] += 1
            return True
        checks = (each for each in new.values() if each.decision and each.decision.purpose == "outreach")
        return any(each.status == "waiting" for each in checks)

    def saw_response(self, old, new, accepted):
        for tool, target in accepted:
            was, node = old.get(target), new[target]
            told = node.news[len(was.news) :] if was and node.is_agent and tool in ("modify", "retry") else ()
            if node.status in ("running", "waiting") and any("changed your task" in n.text for n in told):
                self.unread.add(target)
        if [tool for tool, _ in accepted] == ["modify"] and accepted[0][1] in old:
            self._modified(old, new, accepted[0][1])

    def _modified(self, old, new, target):
        was, node = old[target], new[target]
        self.seen[f"modified: {was.status}"] += 1
        assert node.status in OPEN, f"modify: {node.ref} did not open"
        assert not (was.status == "stopped" and was.ended_by), "modify: it undid a Stop"
        assert {each for each in was.holds if each.kind == "person"} <= set(node.holds), "modify: a Pause"
        for gate in filter(is_gate, old.values()):
            if gate.refusal and gate.refusal.verdict == "reject":
                assert gate.id != target and new[gate.id].refusal, "modify: it undid a Reject"
            if (
                gate.status == "complete"
                and not gate.superseded
                and target in {gate.id, *upstream(old, gate)}
            ):
                shown = target == gate.id or (target in dict(gate.inputs) and was.status == "complete")
                assert not shown or new[gate.id].status == "blocked", f"modify: {gate.ref} still stands"
                self.seen["modify voids an approval"] += shown
        if was.is_agent and was.status in ("running", "waiting") and node.epoch == was.epoch:
            inside = [each for each in old.values() if each.parent == target and each.id > 0]
            for each in inside:
                held = {"holds": each.holds, "held_at": each.held_at}  # A standing refusal may hold it.
                assert vars(new[each.id]) | held == vars(each), f"modify: {each.ref} was lost"
            changed = (was.goal, was.prompt) != (node.goal, node.prompt)
            assert not (changed and was.turns) or target in self.unread, f"modify: {node.ref} was not told"
            asking = (each for each in new.values() if each.decision and each.parent == target)
            stale = [each for each in asking if each.decision.purpose == "action" and each.status in OPEN]
            assert not (changed and stale), "modify: a call for the old task still awaits approval"


def _reached(node):
    return (*node.question.assignees, *node.question.backup)


def _has_moved_on(old, new, agent):
    if agent == ROOT:
        return is_finished(new)
    return new[agent].status not in ("running", "waiting") or new[agent].epoch != old[agent].epoch
