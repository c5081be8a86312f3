"""Sets of nodes kept up to date, so that a command's cost does not depend on the tree's size."""

from collections import defaultdict
from collections.abc import Mapping

from cordbot.tree.model import Hold, Node, Run

# Dicts used as ordered sets, so that the same commands always give the same tree.
Ids = dict[int, None]

LINKS = frozenset({"superseded", "blocked_by", "redone_inputs", "inputs"})
# The fields that say which sets a node is in, and those that say only whether it is in them.
_KEYS = LINKS | {"refusal", "holds"}
_ACTIVITY = frozenset({"status", "ticket", "blocked_reason", "budget_needed", "turns", "due_at", "wake_at"})


class Index:
    def __init__(self) -> None:
        self.working: Ids = {}
        self.alive: Ids = {}
        self.lacking: Ids = {}
        # Agents that were let go because their call fits, and have yet to reserve its cost.
        self.promised: Ids = {}
        # Agents that have had a turn and want money for the next, whether they are working or set aside.
        self.under_way: Ids = {}
        self.refused: Ids = {}
        self.open_decisions: Ids = {}
        self._children: defaultdict[int | None, Ids] = defaultdict(dict)
        self._open_children: defaultdict[int | None, Ids] = defaultdict(dict)
        self._complete_children: defaultdict[int | None, Ids] = defaultdict(dict)
        self._dependents: defaultdict[int, Ids] = defaultdict(dict)
        self._users: defaultdict[int, Ids] = defaultdict(dict)
        self._labels: defaultdict[tuple[int | None, str], Ids] = defaultdict(dict)
        self._binding: defaultdict[int, Ids] = defaultdict(dict)
        self._holding: defaultdict[Hold, Ids] = defaultdict(dict)
        self._deciding: defaultdict[int | None, Ids] = defaultdict(dict)

    def _index(self, node: Node, present: bool) -> None:
        listed = present and not node.superseded and node.decision is None
        _mark(self._children[node.parent], node, listed)
        if node.label:
            _mark(self._labels[node.parent, node.label], node, listed)
        for blocker in node.blockers:
            _mark(self._dependents[blocker], node, listed)
        for source, _ in node.inputs:
            _mark(self._users[source], node, listed)
        self._index_activity(node, present)

    def _update(self, node: Node, fields: dict[str, object]) -> None:
        moves = not _KEYS.isdisjoint(fields)
        if moves:
            self._index(node, present=False)
        overwrite(node, fields)
        if moves:
            self._index(node, present=True)
        elif not _ACTIVITY.isdisjoint(fields):
            self._index_activity(node, present=True)

    def _index_activity(self, node: Node, present: bool) -> None:
        is_open = present and node.is_open
        if node.decision:
            _mark(self.open_decisions, node, is_open)
            _mark(self._deciding[node.parent if node.decision.call_id else None], node, is_open)
        else:
            _mark(self._open_children[node.parent], node, is_open)
            is_complete = present and node.status == "complete" and not node.superseded
            _mark(self._complete_children[node.parent], node, is_complete)
        if node.is_agent:
            is_working = present and node.ticket is not None
            _mark(self.working, node, is_working)
            _mark(self.lacking, node, present and node.blocked_reason is not None)
            _mark(self.promised, node, is_working and node.budget_needed > 0)
            wants_money = is_working or node.blocked_reason == "budget"
            _mark(self.under_way, node, is_open and node.turns > 0 and wants_money)
        _mark(self.refused, node, present and node.refusal is not None)
        _mark(self.alive, node, is_open and _moves_without_an_agent_acting(node))
        for agent in node.refusal.binds if node.refusal else ():
            _mark(self._binding[agent], node, present)
        for hold in node.holds:
            _mark(self._holding[hold], node, is_open)


def overwrite(record: Node | Run, fields: Mapping[str, object]) -> None:
    """Write to a frozen record. Only `Tree` does, with fields that mypy has checked."""
    for name, value in fields.items():
        object.__setattr__(record, name, value)


def _mark(ids: Ids, node: Node, member: bool) -> None:
    if member:
        ids[node.id] = None
    else:
        ids.pop(node.id, None)


def _moves_without_an_agent_acting(node: Node) -> bool:
    return (
        (node.is_agent and node.ticket is not None)
        or node.awaits_people
        or node.timer is not None
        or any(hold.kind == "person" for hold in node.holds)
    )
