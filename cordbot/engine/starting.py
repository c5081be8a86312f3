"""Starting a run, and adding files to one."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cordbot.engine.engine import Command, Engine
from cordbot.errors import Refused, TooFast
from cordbot.records import AnyFile, File, check_size, named_apart
from cordbot.store import files, runs, spending, trees
from cordbot.store.database import Transaction
from cordbot.tree.model import ROOT, AgentNode, ApiRequest, Person, Place, Returns, Run
from cordbot.tree.tool_fields import MAX_GOAL
from cordbot.tree.tree import Tree


@dataclass(frozen=True)
class NewRun:
    goal: str
    owner: str
    requester: Person
    # This is the same for every delivery of one request, so that it starts one run.
    origin: str | None = None
    place: Place | None = None
    # What only the root is given besides the goal: the thread it came from, a plan, last week's result.
    background: str = ""
    files: tuple[File, ...] = ()
    mentioned: tuple[Person, ...] = ()
    # URLs that people wrote in the background. Agents may fetch these, and none that a model wrote.
    links: tuple[str, ...] = ()
    timezone: str = "UTC"
    # These come after the channel's own.
    instructions: str = ""
    budget: float | None = None
    # The JSON Schema that the final result must fit. Without one, the result is text.
    result_schema: dict[str, Any] | None = None
    api: ApiRequest | None = None


def check_goal(goal: str) -> None:
    if not goal.strip():
        raise Refused("The goal is empty. Say what you want done.")
    if len(goal) > MAX_GOAL:
        raise Refused(
            f"A goal can have {MAX_GOAL:,} characters; this one has {len(goal):,}. Attach it as a file."
        )


async def start(engine: Engine, new: NewRun, also: Callable[[Command], object] | None = None) -> str:
    """Returns the run's id. `also` runs in the same transaction, unless the run had already been started."""
    async with files.staged(engine.database, new.files):
        return await engine.database.write(lambda transaction: start_within(engine, transaction, new, also))


def start_within(
    engine: Engine, transaction: Transaction, new: NewRun, also: Callable[[Command], object] | None = None
) -> str:
    check_goal(new.goal)
    connection, policy, now = transaction.connection, engine.policy, engine.clock.now()
    engine.database.lock(transaction, f"start:{new.requester.id}")
    if new.origin and (earlier := runs.with_origin(connection, new.origin)):
        return earlier
    if runs.started_by(connection, new.requester.id, now - 60) >= policy.runs_per_minute:
        raise TooFast(f"You can start {policy.runs_per_minute} runs a minute. Try again shortly.")
    channel = engine.channel_settings(connection, new.place.channel if new.place else None)
    run = Run(
        id=secrets.token_hex(6),
        owner=new.owner,
        requester=new.requester,
        budget=new.budget or channel.budget or policy.run_budget,
        created_at=now,
        limits=policy.limits,
        place=new.place,
        timezone=new.timezone,
        instructions="\n\n".join(filter(None, (channel.instructions, new.instructions))),
        mentioned=new.mentioned,
        links=new.links,
        api=new.api,
    )
    tree = Tree(run, now=now)
    returns: Returns = "text" if new.result_schema is None else "structured"
    tree.add(
        AgentNode(
            ROOT, "goal", new.goal.strip(), prompt=new.background, returns=returns, schema=new.result_schema
        )
    )
    trees.create(connection, tree, new.origin)
    spending.remember_name(connection, new.requester.id, new.requester.name)

    def fill(command: Command) -> None:
        for file in new.files:
            add_file(command, file)
        if also:
            also(command)

    engine.apply(transaction, trees.VersionedTree(tree, 0), fill)
    return run.id


def add_file(command: Command, file: AnyFile) -> str:
    """Store the file under a name that is unique in the run, and return that name."""
    check_size(file.name, file.size)
    run = command.tree.run
    [file] = named_apart([file], run.files)
    files.add(command.connection, run.id, file)
    command.tree.change_run(files=(*run.files, file.name))
    return file.name
