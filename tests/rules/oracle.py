"""The protocol's rules as checks on the tree before and after each command. It calls no rule's own code."""

import re
from collections import defaultdict

from cordbot.tree.model import ROOT
from tests.rules import money
from tests.rules.facts import (
    BEGUN,
    OPEN,
    budget_and_limits,
    is_cleared,
    is_finished,
    is_gate,
    line,
    no_dead_end,
    upstream,
)
from tests.rules.steering import Steering


class Oracle:
    def __init__(self, seen):
        self.seen = seen
        self.verdicts = defaultdict(dict)  # (gate, epoch) -> person -> their latest word
        self.behind = defaultdict(set)  # node -> the unapproved gates that it has depended on
        self.bound = {}  # refused gate -> the agents that it binds
        self.held = set()  # (node, gate), until the gate's people release the node as it then reads
        self.owed = defaultdict(list)  # agent -> patterns that its unread news must match
        self.stopped, self.paused = set(), set()
        self.wrapping_up = False
        self.steering = Steering(seen)

    def check(self, old, tree, jobs, by_person):
        new = tree.nodes
        current = [node for node in new.values() if node.id >= 0 and not node.superseded]
        started = [node for node in current if _has_started(old.get(node.id), node)]
        ended = [node for node in new.values() if node.id >= 0 and _has_ended(old.get(node.id), node)]
        if by_person:
            money.cut_calls_cost_what_they_streamed(old, tree, self.seen)
        if tree.run.wrapping_up and not self.wrapping_up:
            money.wrap_up_keeps_answers(old, tree, self.seen)
        money.work_under_way_goes_first(old, new)
        self._track_refusals(old, new, ended, by_person)
        self._approvals(new, current, started)
        self.steering.check(old, tree)
        self._readiness(new, current)
        self._news(old, tree, started, ended)
        self._peoples_controls(old, tree, started, ended, by_person)
        no_dead_end(tree, jobs)
        budget_and_limits(tree, current)

    def saw_response(self, old, new, agent, accepted):
        """Called before the tree settles, with the calls that were not refused and the nodes they named."""
        for node in new.values():
            was = old.get(node.id)
            if was is None:
                assert node.id < 0 or node.parent == agent, f"authority: #{agent} made {node.ref}"
            elif node.id >= 0 and agent not in line(new, node.id):
                mine = {"news": was.news} if node.id == new[agent].parent else {}
                assert vars(node) | mine == vars(was), f"authority: #{agent} changed {node.ref}"
        self.steering.saw_response(old, new, accepted)
        for gate, bound in self.bound.items():
            # An agent above a bound one cannot start work in its place either.
            if tops := {each for each in bound if agent in line(new, each)}:
                self._expect_holds(old, new, tops, gate, accepted)

    def _expect_holds(self, old, new, tops, gate, accepted):
        said = old[gate].refusal and old[gate].refusal.verdict == "changes" and not old[gate].superseded
        shown = upstream(old, old[gate]) | upstream(new, new[gate]) if said else set()
        named = {name: {target for tool, target in accepted if tool == name} for name, _ in accepted}
        targets = named.get("retry", set()) | named.get("modify", set())
        revising = any(shown.intersection(line(new, target)) for target in targets)
        for node in new.values():
            was = old.get(node.id)
            if node.id in self.bound[gate] or node.kind == "ask" or node.status not in OPEN:
                continue
            if tops.isdisjoint(line(new, node.id)):
                continue
            if was and revising:
                self.held.discard((node.id, gate))
            elif (
                was is None
                or was.status not in OPEN
                or (was.epoch, _text(was), was.blocked_by) != (node.epoch, _text(node), node.blocked_by)
                or node.id in named.get("resume", ())
                or upstream(new, node) & named.get("skip", set())
            ):
                self.held.add((node.id, gate))

    def _track_refusals(self, old, new, ended, by_person):
        for gate in filter(is_gate, new.values()):
            was = old.get(gate.id)
            stopped = gate in ended and gate.status == "stopped" and not (by_person and gate.superseded)
            if gate.status == "rejected" and gate in ended:
                self.seen["a gate is refused"] += 1
            if (gate.status == "rejected" and gate in ended) or stopped:
                self.bound.setdefault(gate.id, {gate.parent})
            elif gate.status == "complete" and self.bound.pop(gate.id, None):
                self.seen["a refused gate is approved"] += 1
            self.seen["an approval is voided"] += bool(was and was.status == "complete" != gate.status)
        for node in sorted(ended, key=lambda node: -node.depth):
            for gate, bound in self.bound.items():
                if node.id in bound:
                    assert node.status != "complete", f"refusal: {node.ref} completed despite #{gate}"
                    bound.update({node.parent} - {None})
                    self.seen["a refusal climbs"] += node.id != ROOT
        for asked in new.values():
            if asked.decision and asked.decision.purpose == "release":
                self.seen["work is held"] += asked.id not in old
                if asked.status == "complete" and _has_ended(old.get(asked.id), asked):
                    self._decided(new, asked)
        self.held = {
            (node, gate) for node, gate in self.held if gate in self.bound and new[node].status in OPEN
        }

    def _decided(self, new, asked):
        gate, released = asked.decision.subject, asked.question.answers[-1].choices == ("Release",)
        self.seen["work is released" if released else "work is kept stopped"] += 1
        if released:
            listed = asked.prompt.split("\n\n")
            self.held -= {(node, gate) for node, _ in self.held if _text(new[node]) in listed}
            if new[gate].superseded:
                self.bound.pop(gate, None)

    def _approvals(self, new, current, started):
        gates = [node for node in current if is_gate(node)]
        for gate in gates:
            assert gate.status != "skipped", f"approval: {gate.ref} was skipped"
            if gate.status == "complete":
                words, asked = self.verdicts[gate.id, gate.epoch], gate.question
                needed = len(asked.assignees) if asked.quorum == "all" else asked.quorum
                assert set(words.values()) == {"approve"} and len(words) >= needed, f"approval: {gate.ref}"
        unapproved = {gate.id: set(line(new, gate.id)) for gate in gates if gate.status != "complete"}
        for node in current:
            above = upstream(new, node)
            self.behind[node.id] &= unapproved.keys()
            if node.status == "blocked":
                self.behind[node.id] |= {gate for gate, inside in unapproved.items() if inside & above}
        for node in started:
            assert not self.behind[node.id], f"approval: {node.ref} passed {self.behind[node.id]}"
            assert all(held != node.id for held, _ in self.held), f"refusal: {node.ref} was not held"

    def _readiness(self, new, current):
        for node in current:
            ready = all(is_cleared(new, each) for each in node.blocked_by)
            if node.status in BEGUN:
                assert ready, f"readiness: {node.ref} started early"
                given = dict(node.inputs)
                assert given.keys() >= set(node.blocked_by), f"readiness: {node.ref} lacks an input"
                for source, epoch in node.inputs:
                    stands = new[source].epoch == epoch and new[source].status in ("complete", "skipped")
                    assert stands, f"redo: {node.ref} rests on an old result of #{source}"
            elif node.status == "blocked" and not (node.holds or node.redone_inputs):
                waits = any(new[each].redone_inputs for each in upstream(new, node))
                waits = waits or self.steering.may_hold_back(new, node)
                assert waits or not ready, f"readiness: {node.ref} should have started"
            if node.status in OPEN and node.parent is not None:
                going = not is_finished(new) if node.parent == ROOT else new[node.parent].status in OPEN
                assert going, f"two phases: {node.ref} outlives its parent"

    def _news(self, old, tree, started, ended):
        new = tree.nodes
        for node in new.values():
            if node.id in old and old[node.id].epoch != node.epoch:
                self.owed[node.id] = [each for each in self.owed[node.id] if each.startswith("note")]
                self.seen["a redo cascades"] += node.previous.reason.startswith("Its input")
        for node in ended:
            by_person = node.status == "stopped" and node.ended_by and not tree.run.wrapping_up
            if (
                node.id != ROOT
                and not node.superseded
                and (by_person or node.status in ("failed", "rejected"))
            ):
                self.owed[node.parent].append(node.ref)
        for node in started:
            if node.question and node.question.to_parent:
                self.owed[line(new, node.id)[2]].append(node.ref)
                self.seen["a parent is asked"] += 1
        for agent in tree.agents(each for each, patterns in self.owed.items() if patterns):
            patterns, unread = self.owed[agent.id], " ".join(news.text for news in agent.news)
            if patterns and agent.status in ("complete", "rejected") and not agent.superseded:
                assert "wrapped up before" in str(agent.result), f"news: {agent.ref} ended with {patterns}"
            if agent.status not in OPEN and (agent.id != ROOT or is_finished(new)):
                patterns.clear()
            for pattern in patterns:
                assert re.search(rf"{pattern}\b", unread), f"news: {agent.ref} was not told of {pattern}"
                excused = agent.holds or any(call.status == "unapproved" for call in agent.calls)
                assert agent.status != "waiting" or excused, f"news: {agent.ref} sleeps on {pattern}"

    def _peoples_controls(self, old, tree, started, ended, by_person):
        new = tree.nodes
        wrapped_up_at_once = new[ROOT] in ended and "wrapped up before" in str(new[ROOT].result)
        if tree.run.wrapping_up > self.wrapping_up or wrapped_up_at_once:
            self.paused.clear()
        if is_finished(new):
            self.paused.discard(ROOT)
        self.wrapping_up = tree.run.wrapping_up
        for each in [each for each in self.paused if new[each].superseded]:
            self.paused.remove(each)
            if not by_person and new[each].status != "complete":
                self.paused.add(next(above for above in line(new, each) if not new[above].superseded))
        for node in started:
            assert self.paused.isdisjoint(line(new, node.id)), f"pause: {node.ref} started"
        if by_person:
            self.stopped = {each for each in self.stopped if new[each].status == "stopped"}
            self.stopped |= {node.id for node in ended if node.status == "stopped" and node.ended_by}
        for each in self.stopped:
            assert new[each].status == "stopped", f"stop: an agent undid the stop of #{each}"


def _text(node):
    return f"{node.ref} {node.goal}: {node.prompt}"


def _has_started(was, node):
    """An agent was given a job, or people were given a question or a task."""
    if node.question is None:
        return node.ticket is not None and (was is None or was.ticket != node.ticket)
    return node.status == "waiting" and (was is None or was.status == "blocked" or was.epoch != node.epoch)


def _has_ended(was, node):
    def outcome(of):
        return of and (of.status, of.epoch, of.result)

    return node.status not in OPEN and outcome(was) != outcome(node)
