"""A run's nodes in memory: how they are indexed, found, changed and changed back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar, Unpack, overload

from cordbot.errors import Refused
from cordbot.tree.changeable_fields import (
    AgentChange,
    AnyQuestionChange,
    NodeChange,
    QuestionChange,
    RunChange,
)
from cordbot.tree.model import (
    ROOT,
    AgentNode,
    AnyQuestion,
    DecisionNode,
    Event,
    EventKind,
    Hold,
    Job,
    Node,
    Person,
    QuestionNode,
    Run,
)

# Dicts used as ordered sets, so that the same commands always give the same tree.
Ids = dict[int, None]

_LINKS = frozenset({"superseded", "blocked_by", "redone_inputs", "inputs"})
# The fields that say which sets a node is in, and those that say only whether it is in them.
_KEYS = _LINKS | {"refusal", "holds"}
_ACTIVITY = frozenset({"status", "ticket", "blocked_reason", "budget_needed", "turns", "due_at", "wake_at"})


class Index:
    """Sets of nodes kept up to date, so that a command's cost does not depend on the tree's size."""

    def __init__(self) -> None:
        # Agents that have a job.
        self.working: Ids = {}
        # Open nodes that can move on without any agent acting on them.
        self.alive: Ids = {}
        # Agents that have a `blocked_reason`.
        self.stalled: Ids = {}
        # Agents that were let go because their call fits, and have yet to reserve its cost.
        self.promised: Ids = {}
        # Agents that have had a turn and want money for the next, whether they are working or set aside.
        self.under_way: Ids = {}
        # Approvals whose refusal stands.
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
        _overwrite(node, fields)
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
            _mark(self.stalled, node, present and node.blocked_reason is not None)
            _mark(self.promised, node, is_working and node.budget_needed > 0)
            wants_money = is_working or node.blocked_reason == "budget"
            _mark(self.under_way, node, is_open and node.turns > 0 and wants_money)
        _mark(self.refused, node, present and node.refusal is not None)
        _mark(self.alive, node, is_open and _moves_without_an_agent_acting(node))
        for agent in node.refusal.binds if node.refusal else ():
            _mark(self._binding[agent], node, present)
        for hold in node.holds:
            _mark(self._holding[hold], node, is_open)


def _overwrite(record: Node | Run, fields: Mapping[str, object]) -> None:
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


N = TypeVar("N", bound=Node)


@dataclass
class Changes:
    """What a command did, for the engine to save and act on."""

    nodes: Ids = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    cancelled: list[Job] = field(default_factory=list)
    # These pass with their call, so they are shown to people but are no events in the run's history.
    activity_changed: bool = False
    draft_changed: bool = False
    # The questions whose messages must stop showing an earlier answer.
    offers_withdrawn: list[int] = field(default_factory=list)


class Tree(Index):
    root: AgentNode

    def __init__(self, run: Run, nodes: Iterable[Node] = (), now: float = 0) -> None:
        super().__init__()
        self.run = run
        self.now = now
        self.nodes: dict[int, Node] = {}
        self.changes = Changes()
        self.unsettled: Ids = {}
        self.next_id = 0
        self.next_decision_id = -1
        # For each node, how many of its blockers were last seen cleared. Only a hint of where to look.
        self.cleared: dict[int, int] = {}
        self._behind: dict[int, set[int]] = {}
        self._undo: list[Callable[[], object]] = []
        for node in nodes:
            self.load(node)

    def __getitem__(self, node_id: int) -> Node:
        return self.nodes[node_id]

    @property
    def finished(self) -> bool:
        """A failed root has not finished: its requester still chooses between Retry and Stop."""
        return not self.root.is_open and self.root.status != "failed"

    def each(self, ids: Iterable[int]) -> list[Node]:
        return [self.nodes[node_id] for node_id in ids]

    def agent(self, node_id: int) -> AgentNode:
        return self._of_type(AgentNode, node_id)

    def asked(self, node_id: int) -> AnyQuestion:
        node = self.nodes[node_id]
        return node if node.decision else self._of_type(QuestionNode, node_id)

    def agents(self, ids: Iterable[int]) -> list[AgentNode]:
        return [self.agent(node_id) for node_id in ids]

    def questions(self, ids: Iterable[int]) -> list[QuestionNode]:
        return [self._of_type(QuestionNode, node_id) for node_id in ids]

    def children(self, node: Node) -> list[Node]:
        """Current children in order of creation: neither superseded ones nor the engine's decisions."""
        return self.each(sorted(self._children[node.id]))

    def open_children(self, node: Node) -> Ids:
        return self._open_children[node.id]

    def complete_children(self, node: Node) -> Ids:
        return self._complete_children[node.id]

    def users(self, node: Node) -> list[Node]:
        """The nodes that started with this one as an input."""
        return self.each(sorted(self._users[node.id]))

    def refusals_binding(self, agent: Node) -> list[QuestionNode]:
        """The approvals whose refusal binds this agent."""
        return self.questions(sorted(self._binding[agent.id]))

    def under_hold(self, hold: Hold) -> Ids:
        """The open nodes under this hold."""
        return self._holding[hold]

    def deciding(self, agent: Node | None = None) -> list[DecisionNode]:
        """The open decisions on an agent's outside calls or, with no agent, those on anything else."""
        return [self._of_type(DecisionNode, each) for each in self._deciding[agent.id if agent else None]]

    def labelled(self, parent: Node, label: str) -> Node | None:
        return next(iter(self.each(self._labels[parent.id, label])), None)

    def dependents(self, node: Node) -> list[Node]:
        return self.each(sorted(self._dependents[node.id]))

    def ancestors(self, node: Node) -> list[AgentNode]:
        """From the parent up to the root."""
        return [] if node.parent is None else [self.agent(node.parent), *self.ancestors(self[node.parent])]

    def subtree(self, node: Node) -> list[Node]:
        """The node, then its descendants, each before its own children."""
        return [node, *(below for child in self.children(node) for below in self.subtree(child))]

    def reach(self, start: Iterable[Node], step: Callable[[Node], Iterable[Node]]) -> list[Node]:
        """`start` and all that `step` leads to from there. Iterative, because chains can be long."""
        found = {node.id: node for node in start}
        queue = list(found.values())
        for node in queue:
            for following in step(node):
                if following.id not in found:
                    found[following.id] = following
                    queue.append(following)
        return queue

    def upstream(self, node: Node) -> list[Node]:
        return self.reach(self.each(node.blocked_by), lambda blocker: self.each(blocker.blocked_by))

    def downstream(self, nodes: Iterable[Node]) -> list[Node]:
        """The nodes themselves and everything that waits on them."""
        return self.reach(nodes, self.dependents)

    def is_behind(self, node: Node, gate: Node) -> bool:
        """Whether the node waits on the gate, directly or through others."""
        if gate.id not in self._behind:
            self._behind[gate.id] = {each.id for each in self.downstream([gate])}
        return node.id in self._behind[gate.id]

    def load(self, node: Node) -> None:
        """Take in a stored node, in place of an older copy."""
        if node.id in self.nodes:
            self._index(self.nodes[node.id], present=False)
        self._behind.clear()
        self._insert(node)

    def add(self, node: N) -> N:
        counters = self.next_id, self.next_decision_id

        def remove() -> None:
            self._index(self.nodes.pop(node.id), present=False)
            self.next_id, self.next_decision_id = counters
            self.changes.nodes.pop(node.id, None)
            self.unsettled.pop(node.id, None)
            self._behind.clear()

        self._insert(node)
        for behind in self._behind.values():
            if not behind.isdisjoint(node.blockers):
                behind.add(node.id)
        self._undo.append(remove)
        self.changes.nodes[node.id] = self.unsettled[node.id] = None
        return node

    @overload
    def change(self, node: AgentNode, **fields: Unpack[AgentChange]) -> None: ...
    @overload
    def change(self, node: QuestionNode, **fields: Unpack[QuestionChange]) -> None: ...
    @overload
    def change(self, node: AnyQuestion, **fields: Unpack[AnyQuestionChange]) -> None: ...
    @overload
    def change(self, node: Node, **fields: Unpack[NodeChange]) -> None: ...
    def change(self, node: Node, **fields: object) -> None:
        """The only way to change a node: the change is indexed, saved, and undone if it is refused."""
        before = {name: getattr(node, name) for name in fields}
        self._undo.append(lambda: self._assign(node, before))
        self._assign(node, fields)
        self.changes.nodes[node.id] = self.unsettled[node.id] = None

    def change_run(self, **fields: Unpack[RunChange]) -> None:
        before = {name: getattr(self.run, name) for name in fields}
        self._undo.append(lambda: _overwrite(self.run, before))
        _overwrite(self.run, fields)

    def record(self, kind: EventKind, node: Node, text: str = "", by: Person | None = None) -> None:
        self.changes.events.append(Event(kind, node.id, node.epoch, self.now, text, by))
        self._undo.append(self.changes.events.pop)

    def issue_job(self, node: AgentNode) -> None:
        ticket = self.run.tickets + 1
        self.change_run(tickets=ticket)
        self.change(node, ticket=ticket)
        self.changes.jobs.append(Job(self.run.id, node.id, ticket))
        self._undo.append(self.changes.jobs.pop)

    def cancel_job(self, node: AgentNode) -> None:
        if node.ticket is not None:
            self.changes.cancelled.append(Job(self.run.id, node.id, node.ticket))
            self._undo.append(self.changes.cancelled.pop)
            self.change(node, ticket=None)

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Take back everything done inside if it is refused."""
        mark = len(self._undo)
        try:
            yield
        except Refused:
            while len(self._undo) > mark:
                self._undo.pop()()
            raise

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        self._undo.clear()
        return changes

    def _of_type(self, expected: type[N], node_id: int) -> N:
        node = self.nodes[node_id]
        if not isinstance(node, expected):
            raise TypeError(f"{node.ref} of run {self.run.id} is no {expected.__name__}")
        return node

    def _insert(self, node: Node) -> None:
        self.nodes[node.id] = node
        if node.id == ROOT:
            self.root = self.agent(ROOT)
        self.next_id = max(self.next_id, node.id + 1)
        self.next_decision_id = min(self.next_decision_id, node.id - 1)
        self._index(node, present=True)

    def _assign(self, node: Node, fields: dict[str, object]) -> None:
        self._update(node, fields)
        if not _LINKS.isdisjoint(fields):
            self._behind.clear()


def given_to(tree: Tree, node: Node) -> list[Node]:
    """Its inputs, in order. A question brings the results it was shown with."""

    def inputs(of: Node) -> list[Node]:
        return tree.each(source for source, _ in of.inputs)

    given = tree.reach(inputs(node), lambda source: inputs(source) if source.kind == "ask" else ())
    return sorted(given, key=lambda source: source.id)
