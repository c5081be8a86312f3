"""Checks that people's changes are never lost, and that the record and the thread are told of them."""

from collections import defaultdict

from cordbot.tree import redo
from cordbot.tree.final_record import record_of
from tests.rules.facts import OPEN, is_finished, is_gate, line, upstream


class Truth:
    def __init__(self, seen):
        self.seen = seen
        self.stopped_inside = defaultdict(set)  # node -> what people stopped in its attempts
        self.unreleased = set()  # the nodes whose new attempt could repeat such work

    def check(self, old, tree, events, by_person, redone):
        """`redone` is the node that a person's Redo named, if one has just taken effect."""
        new = tree.nodes
        self._no_change_is_lost(old, new)
        self._stops_outlive_attempts(old, new, redone)
        if by_person:
            self._approving_frees_what_was_abandoned(old, new)
        self._what_is_replaced_is_withdrawn(old, new, events)
        self._shown_votes_stay(old, new)
        if is_finished(new):
            _the_record_is_whole(tree)

    def _no_change_is_lost(self, old, new):
        def requests(nodes):
            asked = (node for node in nodes.values() if node.decision and node.status in OPEN)
            return {node.id: node.decision for node in asked if node.decision.answer}

        pending = requests(new)
        for each, wish in requests(old).items():
            was, subject = old[wish.subject], new[wish.subject]
            now = subject.question.answer_of(wish.by.id)
            if each in pending:
                stale = subject.question.answers != was.question.answers
                assert not stale, f"change: {subject.ref} changed without {wish.by.name}'s new answer"
                continue
            if subject.epoch == was.epoch and subject.question.answers != was.question.answers:
                assert now != was.question.answer_of(wish.by.id), f"change: {wish.by.name}'s was dropped"
            others = [other for other in pending.values() if other.subject == wish.subject]
            if others and now == was.question.answer_of(wish.by.id) and not new[each].question.answers:
                own = [node for node in new.values() if node.id not in old and node.decision]
                replaced = any(node.decision.by == wish.by for node in own) or "keeps" in new[each].reason
                assert replaced, f"change: another request cancelled {wish.by.name}'s"
            self.seen["a waiting change is made with another"] += bool(
                new[each].status == "complete" and not new[each].question.answers
            )

    def _stops_outlive_attempts(self, old, new, redone):
        for node in old.values():
            if node.id > 0 and node.status == "stopped" and node.ended_by and new[node.id].superseded:
                for above in line(old, node.id)[1:] if not node.superseded else ():
                    self.stopped_inside[above].add(node.id)
        if redone is not None:
            undone = set(self.stopped_inside[redone])
            for parts in self.stopped_inside.values():
                parts -= undone
            self.unreleased.discard(redone)
        for node in new.values():
            was = old.get(node.id)
            if was and node.epoch != was.epoch and node.id and self.stopped_inside[node.id]:
                self.unreleased.add(node.id)
                self.seen["stopped work could be repeated"] += 1
            released = node.decision and [each.choices for each in node.question.answers] == [("Release",)]
            if released and was.status in OPEN and node.decision.purpose != "release":
                self.unreleased.discard(node.decision.subject)
        for each in self.unreleased:
            assert new[each].ticket is None, f"stop: #{each} could repeat what a person stopped"

    def _approving_frees_what_was_abandoned(self, old, new):
        for gate in filter(is_gate, old.values()):
            if gate.status != "rejected" or new[gate.id].status == "rejected" or new[gate.id].superseded:
                continue
            for node in old.values():
                given_up = node.status in ("stopped", "skipped") and not (node.ended_by or node.superseded)
                if given_up and gate.id in upstream(old, node) and node.ended_at >= gate.ended_at:
                    assert new[node.id].status in OPEN, f"change: {node.ref} stays {node.status}"
                    self.seen["abandoned work opens again"] += 1

    def _what_is_replaced_is_withdrawn(self, old, new, events):
        withdrawn = {(each.node, each.epoch): each.text for each in events if each.kind == "withdrawn"}
        for was in (node for node in old.values() if node.id >= 0 and not node.superseded):
            node, key = new[was.id], (was.id, was.epoch)
            gone = node.superseded or node.epoch != was.epoch
            if was.question and was.started_at is not None and (gone or node.goal != was.goal):
                assert withdrawn.get(key) == was.goal, f"thread: {was.ref} is not kept as it was asked"
            had_result = is_finished(old) if was.id == 0 else was.status in ("complete", "rejected")
            if had_result and not was.question and (gone or node.status in OPEN):
                assert key in withdrawn, f"thread: the old result of {was.ref} stands unmarked"
                self.seen["a final is replaced"] += was.id == 0

    def _shown_votes_stay(self, old, new):
        for was in old.values():
            shown = was.question and was.question.hidden and was.status == "complete" and not is_gate(was)
            if shown and new[was.id].epoch == was.epoch:
                assert new[was.id].question.answers == was.question.answers, f"poll: {was.ref} was changed"

    def check_warning(self, old, new, node_id):
        """A person's Redo touches no step that its form did not name."""
        node = old[node_id]
        lists = redo.resting_on, redo.discarded_with, redo.abandoned_behind
        named = {node_id, *(each.id for listed in lists for each in listed(old, node))}
        for was in old.nodes.values():
            if (was.epoch, was.superseded) != (new[was.id].epoch, new[was.id].superseded):
                assert was.id in named, f"redo: nobody was warned that {was.ref} would be lost"


def _the_record_is_whole(tree):
    record = record_of(tree)
    listed = " ".join(entry for entries in record.sections().values() for entry in entries)
    for node in tree.subtree(tree.root)[1:]:
        asked = node.question
        # Written answers are left out, unless somebody's is missing.
        is_written = asked and not (asked.options or is_gate(node)) and node.status == "complete"
        has_enough = is_written and asked.useful_answers and (asked.quorum == 1 or not asked.silent)
        has_enough = has_enough or (
            is_written and asked.quorum != "all" and asked.useful_answers[asked.quorum - 1 :]
        )
        if asked and not (asked.to_parent or has_enough):
            assert f"{node.ref} " in listed, f"record: {node.ref} is missing"
        if node in record.decided:
            assert node.question.useful_answers, f"record: nobody decided {node.ref}"
    if tree.root.state == "rejected":
        refused = [node for node in tree.nodes.values() if is_gate(node) and node.refusal]
        asked = any(node.started_at is not None or node.refusal.verdict != "stopped" for node in refused)
        assert asked, "record: the run reads as not approved, though nobody was asked"
