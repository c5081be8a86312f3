"""A run played one command at a time, with the test in the place of the models and the people."""

import asyncio
from contextlib import contextmanager
from copy import copy
from itertools import count

from cordbot.engine.caps import Policy
from cordbot.engine.engine import Engine
from cordbot.engine.starting import NewRun, start
from cordbot.store import trees
from cordbot.store.opening import open_database
from cordbot.tree import answering, steps, turn
from cordbot.tree.create import CannotBeAsked
from cordbot.tree.model import (
    ROOT,
    AgentNode,
    Answer,
    Job,
    Limits,
    Person,
    Run,
)
from cordbot.tree.settle import fire_timers, settle
from cordbot.tree.tree import Index, Tree

REQUESTER, LEGAL, FINANCE, STRANGER = (Person(name, name) for name in ("req", "legal", "finance", "stranger"))
ADMIN = Person("admin", "admin", admin=True)
PEOPLE = (REQUESTER, LEGAL, FINANCE, STRANGER, ADMIN)
CROWD = tuple(Person(f"p{number}", f"p{number}") for number in range(8))
START = 1_800_000_000.0
AROUND = turn.TurnContext(
    people={person.id: (person,) for person in PEOPLE}
    | {"crowd": CROWD[:6], "crew": CROWD[5:]}
    | {"board": (LEGAL, FINANCE), "gone": CannotBeAsked("They left.")},
    outside={"search": turn.OutsideTool(), "publish": turn.OutsideTool((LEGAL,))},
)
_call_ids = count()


def respond(tree, agent, *calls, text="Done."):
    """Apply a response of `(tool, fields)` pairs. Returns the calls with their outputs."""
    tree.change(agent, calls=())
    requested = [turn.Requested.parse(f"call{next(_call_ids)}", name, fields) for name, fields in calls]
    turn.apply(tree, agent, text, requested, AROUND)
    return agent.calls


def deliver(tree, agent):
    """What sending an agent its next message does to the tree."""
    if agent.wait or agent.news:
        for child in tree.children(agent):
            if not (child.is_open or child.reported):
                tree.change(child, reported=True)
        tree.change(agent, news=(), wait=None)
    tree.change(agent, calls=())


def copied(tree):
    return Tree(copy(tree.run), map(copy, tree.nodes.values()), tree.now)


def contents(tree):
    """The records and every index, in a form that can be compared."""

    def members(index):
        return {key: ids and set(ids) for key, ids in index.items() if ids != {}}

    indexes = {name: members(getattr(tree, name)) for name in vars(Index())}
    return tree.run, tree.nodes, tree.next_id, tree.next_decision_id, indexes


class Table:
    """The tree in memory alone."""

    def __init__(self, budget=100.0, **limits):
        self.time = START
        self.tree = self.begin(budget, Limits(**limits))

    def begin(self, budget, limits):
        tree = Tree(Run("run", "tests", REQUESTER, budget, START, limits), now=START)
        tree.add(AgentNode(ROOT, "goal", "Root"))
        settle(tree)
        self.jobs = tree.take_changes().jobs
        return tree

    def do(self, rule, *arguments):
        self.tree.now = self.time
        with self.tree.atomic():
            result = rule(self.tree, *arguments)
        settle(self.tree)
        self.jobs += self.tree.take_changes().jobs
        return result

    def reloaded(self):
        return copied(self.tree)

    def __getitem__(self, name):
        """A node by its id or label."""
        if isinstance(name, int):
            return self.tree[name]
        return next(node for node in reversed(self.tree.nodes.values()) if node.label == name)

    def reply(self, name, *calls, text="Done."):
        """One whole step of an agent that has a job."""

        def step(tree):
            agent = steps.claim(tree, Job(tree.run.id, self[name].id, self[name].ticket or -1))
            assert agent, f"{name} has no job"
            deliver(tree, agent)
            return respond(tree, agent, *calls, text=text)

        return self.do(step)

    def answer(self, name, by, verdict="answer", *choices, text="", changing=False):
        given = Answer(by, verdict, choices, text)
        return self.do(answering.answer, self[name].id, self[name].epoch, given, changing)

    def decisions(self, purpose):
        asked = self.tree.each(self.tree.open_decisions)
        return [node for node in asked if node.decision.purpose == purpose]

    def decide(self, purpose, choice, by=REQUESTER):
        (asked,) = self.decisions(purpose)
        self.answer(asked.id, by, "answer", choice)

    def wait(self, seconds):
        self.time += seconds
        self.do(fire_timers)


class StoredTable(Table):
    """The same through the engine and a database."""

    def __init__(self, loop, database, *arguments, **limits):
        self.loop, self.database, self.jobs = loop, database, []
        super().__init__(*arguments, **limits)

    def now(self):
        return self.time

    def dispatch(self, transaction, jobs, cancelled):
        transaction.on_commit.append(lambda: self.jobs.extend(jobs))

    def begin(self, budget, limits):
        # Every example starts its run at the same instant, in the same database.
        policy = Policy(limits, budget, budget, budget, runs_per_minute=1_000_000)
        self.engine = Engine(self.database, self, self, policy)
        self.run_id = self.loop.run(start(self.engine, NewRun("Root", "tests", REQUESTER)))
        return self._engines_own()

    def do(self, rule, *arguments):
        try:
            return self.loop.run(self.engine.change(self.run_id, rule, *arguments))
        finally:
            self.tree = self._engines_own()

    def reloaded(self):
        rows = self.loop.run(self.database.read(lambda connection: trees.newer(connection, self.run_id, 0)))
        return rows.onto(None).tree

    def _engines_own(self):
        return self.loop.run(self.engine.change(self.run_id, lambda tree: tree))


@contextmanager
def stored_tables(url):
    with asyncio.Runner() as loop:
        database = loop.run(open_database(url))
        try:
            yield lambda *arguments, **limits: StoredTable(loop, database, *arguments, **limits)
        finally:
            loop.run(database.close())
