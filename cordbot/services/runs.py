"""Starting, finding, reading and steering runs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar

from cordbot.agent.tools.documents.describe_files import background
from cordbot.engine.engine import Command, Engine
from cordbot.engine.starting import NewRun, add_file, check_goal, start_within
from cordbot.errors import NoSuchRun, Refused, StoreError
from cordbot.records import AnyFile, File, RunSummary, named_apart
from cordbot.services.access import Access, Actor, check_full_member
from cordbot.services.operator_reads import Archive
from cordbot.services.transactions import NO_RECEIPT, Receipt, commit
from cordbot.services.workspace import Member
from cordbot.settings import Config
from cordbot.store import files, runs
from cordbot.store.database import Transaction
from cordbot.tree import controls
from cordbot.tree.model import ROOT, Answer, ApiRequest, Node, Person, Place
from cordbot.tree.recall import without_citations
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import links_in
from cordbot.tree.tree import Tree

T = TypeVar("T")
Control = Literal["stop", "pause", "resume"]
MAX_BACKGROUND_LENGTH = 120_000
MAX_EARLIER_RUNS = 5
_CONTROLS: dict[Control, Callable[[Tree, Person], None]] = {
    "stop": controls.stop,
    "pause": controls.pause,
    "resume": controls.resume,
}


@dataclass(frozen=True)
class NodeRef:
    """A node of a run, as it stood when somebody saw it."""

    run: str
    node: int = ROOT
    epoch: int = 0


@dataclass
class Attachments:
    """The files that come with a goal, a note or an answer."""

    files: list[AnyFile] = field(default_factory=list)
    # A sentence about each thing that could not be fetched or read, for both the agent and the person.
    gaps: list[str] = field(default_factory=list)
    # Whether any of it comes from another channel.
    read_elsewhere: bool = False

    def add_to(self, command: Command) -> tuple[str, ...]:
        """Returns the names that the files have in the run."""
        if self.read_elsewhere:
            command.tree.change_run(read_elsewhere=True)
        return tuple(add_file(command, file) for file in self.files)

    def joined_to(self, answer: Answer, command: Command) -> Answer:
        """Adds the files to the run, and returns the answer with their names and any gaps."""
        gaps = " ".join(self.gaps)
        if gaps and not (self.files or answer.text or answer.choices):
            raise Refused(gaps)  # Nothing is left of the answer, so the question stays open.
        text = f"{answer.text}\n[{gaps}]".strip() if gaps else answer.text
        return replace(answer, text=text, files=self.add_to(command))


@dataclass(frozen=True)
class Note:
    """What somebody tells a live run's root."""

    text: str
    attached: Attachments = field(default_factory=Attachments)
    # If it corrects the request, this is the goal as it now reads, with those whom it mentions.
    new_goal: str | None = None
    mentioned: tuple[Person, ...] = ()
    # The thread's messages that came before it, which it may refer to.
    thread: str = ""

    def deliver(self, by: Person, command: Command) -> None:
        names = ", ".join(self.attached.add_to(command))
        lines = (self.text, names and f"Attached: {names}", *self.attached.gaps)
        controls.note(command.tree, by, "\n".join(filter(None, lines)), self.thread)
        if self.new_goal is not None:
            controls.restate_goal(command.tree, self.new_goal, self.mentioned)


@dataclass(kw_only=True)
class Draft(Attachments):
    """A run that may be started, while its material is gathered. `Runs.draft` makes one."""

    requester: Member
    goal: str
    place: Place | None
    budget: float | None = None
    result_schema: dict[str, Any] | None = None
    api: ApiRequest | None = None
    mentioned: list[Person] = field(default_factory=list)
    # The links that people wrote, which agents may therefore fetch.
    links: list[str] = field(default_factory=list)
    # The root is told what came with the request, and then what went before it.
    background: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    # When the run that this one follows up began. It has brought along the files from before then.
    inherits_until: float = 0

    def take(self, attached: Attachments) -> list[AnyFile]:
        """Returns the files under the names that they will have in the run."""
        self.gaps += attached.gaps
        self.read_elsewhere |= attached.read_elsewhere
        return [self._keep(file) for file in attached.files]

    async def attach(self, attached: Attachments) -> None:
        """Takes the files and describes them to the root. One that no agent can read becomes a gap."""
        described = await background(self.take(attached))
        self.background.append(described.text)
        self.gaps += described.problems

    def section(self, heading: str, text: str, file_name: str) -> str:
        """Returns a part of the background. Text that is too long for one is kept whole in a file."""
        if len(text) > MAX_BACKGROUND_LENGTH:
            whole = self._keep(File(file_name, "text/plain", text.encode()))
            text = f"[This is only the end. All of it is in {whole.name}.]\n{text[-MAX_BACKGROUND_LENGTH:]}"
        return f"{heading}\n{text}"

    def start_within(
        self,
        engine: Engine,
        transaction: Transaction,
        owner: str,
        origin: str | None,
        triggered: bool = False,
    ) -> str:
        """Returns the run's id. Its files should have been staged."""
        new = NewRun(
            goal=self.goal,
            owner=owner,
            requester=self.requester.person,
            origin=origin,
            place=self.place,
            background="\n\n".join(filter(None, [*self.background, *self.context, *self.gaps])),
            mentioned=tuple(dict.fromkeys(self.mentioned)),
            links=tuple(dict.fromkeys(self.links)),
            timezone=self.requester.timezone,
            budget=self.budget,
            result_schema=self.result_schema,
            api=self.api,
        )

        def furnish(command: Command) -> None:
            self.add_to(command)
            command.tree.change_run(notices=tuple(self.gaps), triggered=triggered, recurring=triggered)

        return start_within(engine, transaction, new, furnish)

    def _keep(self, file: AnyFile) -> AnyFile:
        namesakes = (each for each in self.files if each.name == file.name)
        if not any(files.digest_of(each) == files.digest_of(file) for each in namesakes):
            [file] = named_apart([file], [each.name for each in self.files])
            self.files.append(file)
        return file


@dataclass(frozen=True)
class Runs:
    engine: Engine
    access: Access
    config: Config
    # The interface whose runs these are. To it, no other run exists.
    owner: str

    async def default_budget(self, channel: str | None) -> float:
        """Without a channel, or while the database is down, it is that of most conversations."""
        settings = self.config.defaults
        if channel:
            with suppress(StoreError):
                settings = await self.engine.read_channel_settings(channel)
        return settings.budget or self.engine.policy.run_budget

    async def is_quiet_in(self, channel: str) -> bool:
        return (await self.engine.read_channel_settings(channel)).quiet

    async def draft(
        self, by: Member, goal: str, place: Place | None = None, follow_up: bool = False
    ) -> Draft:
        """Checks that they may start it. A follow-up gets the work and files of its thread's earlier runs."""
        check_full_member(by)
        check_goal(goal)
        draft = Draft(requester=by, goal=goal, place=place)
        if place:
            await self.access.check_may_start(by, place.channel)
            if follow_up and (earlier := await self.in_thread(place.channel, place.thread)):
                await self._inherit(draft, earlier)
        return draft

    async def start(self, draft: Draft, origin: str | None = None, receipt: Receipt[str] = NO_RECEIPT) -> str:
        """Returns the run's id. Requests with the same `origin` start one run."""
        start = partial(draft.start_within, self.engine, owner=self.owner, origin=origin)
        async with files.staged(self.engine.database, draft.files):
            return await commit(self.engine.database, start, receipt)

    async def _inherit(self, draft: Draft, earlier: Sequence[RunSummary]) -> None:
        # The newest run holds the files of those before it. They keep their names, which its results mention.
        newest = await self.view(earlier[0].id)
        draft.files += await self.engine.database.read(
            lambda db: files.refs(db, newest.run.id, newest.run.files)
        )
        draft.inherits_until = earlier[0].created_at
        accounts: list[str] = []
        for summary in reversed(earlier[:MAX_EARLIER_RUNS]):
            tree = await self.view(summary.id)
            accounts += map(without_citations, _account_of(tree))
            draft.read_elsewhere |= tree.run.read_elsewhere
            draft.links += (*tree.run.links, *links_in(tree.root.goal))
        heading = "This follows up on Cord's earlier work in the thread:"
        draft.context.append(draft.section(heading, "\n\n".join(accounts), "earlier-work.txt"))

    async def view(self, run_id: str) -> Tree:
        """Returns the run for the interface's own use. Use `read` before showing it to a person."""
        return self._own(await self.engine.view(run_id))

    async def read(self, by: Actor, ref: NodeRef) -> tuple[Tree, Node]:
        """Returns the run and the node, if this person may read the whole run."""
        tree = await self.view(ref.run)
        await self.access.check_may_read(by, tree.run)
        return tree, node_of(tree, ref)

    async def file(self, by: Actor, run_id: str, name: str) -> File:
        await self.read(by, NodeRef(run_id))
        return await Archive(self.engine.database).file(run_id, name)

    def watching(self, on_change: Callable[[str], object]) -> AbstractContextManager[None]:
        """Calls `on_change` with the id of each run that changes, until the block ends."""
        return self.engine.database.listening("runs", on_change)

    async def live(self) -> list[RunSummary]:
        """Returns everyone's unfinished runs. Like every list here, it has the newest first."""
        return await self.engine.database.read(partial(runs.live, owner=self.owner))

    async def live_of(self, person: str) -> list[RunSummary]:
        return await self.engine.database.read(partial(runs.live_of, owner=self.owner, person=person))

    async def ended_of(self, person: str, limit: int) -> list[RunSummary]:
        return await self.engine.database.read(lambda db: runs.ended_of(db, self.owner, person, limit))

    async def page_of(self, person: str, start: int, size: int) -> list[RunSummary]:
        """Returns one page of this person's runs, with the live ones first."""
        return await self.engine.database.read(lambda db: runs.of_person(db, self.owner, person, start, size))

    async def count_of(self, person: str) -> int:
        return await self.engine.database.read(lambda db: runs.count_of_person(db, self.owner, person))

    async def in_thread(self, channel: str | None, thread: str | None) -> list[RunSummary]:
        if not (channel and thread):
            return []
        return await self.engine.database.read(lambda db: runs.in_thread(db, channel, thread))

    async def started_by(self, origins: Sequence[str]) -> list[str]:
        """Returns the ids of the runs that these requests started."""
        started = await self.engine.database.read(lambda db: [runs.with_origin(db, each) for each in origins])
        return [*filter(None, started)]

    async def steerable(
        self, by: Actor, control: Control, run_id: str | None = None, thread: str | None = None
    ) -> list[RunSummary]:
        """Returns the runs that they can mean: the named one, the thread's, or their own in the channel."""
        if run_id:
            meant = await self.engine.database.read(lambda db: runs.with_id(db, self.owner, run_id))
        elif thread:
            meant = await self.in_thread(by.seen_in, thread)
        else:
            meant = [run for run in await self.live_of(by.member.id) if run.channel == by.seen_in]
        return [
            run
            for run in meant
            if not run.finished and (control == "stop" or (run.status == "paused") == (control == "resume"))
            if await self.access.may_read(by.member, (await self.view(run.id)).run, by.seen_in)
        ]

    async def steer(
        self, by: Actor, run_id: str, control: Control, receipt: Receipt[None] = NO_RECEIPT
    ) -> None:
        run = (await self.view(run_id)).run
        if by.member.id != run.requester.id:  # They can stop spending even where they can no longer read.
            await self.access.check_may_read(by, run)
        await self.change(run_id, lambda command: _CONTROLS[control](command.tree, by.person), receipt)

    async def redoable(self, by: Actor, ref: NodeRef) -> tuple[Tree, Node]:
        tree, _ = await self.read(by, ref)
        return tree, controls.redoable(tree, by.person, ref.node, ref.epoch)

    async def redo(self, by: Actor, ref: NodeRef, reason: str = "") -> str:
        """Returns what the person must be told."""
        _, node = await self.read(by, ref)
        held_up = await self.engine.change(
            ref.run, controls.redo_node, by.person, ref.node, ref.epoch, reason
        )
        return held_up or f"{node.ref} is being redone."

    async def note(self, by: Actor, run_id: str, note: Note, receipt: Receipt[None] = NO_RECEIPT) -> None:
        await self._tell(by, {run_id: note}, receipt)

    async def correct(
        self, by: Actor, edits: Mapping[str, Note], receipt: Receipt[None] = NO_RECEIPT
    ) -> None:
        """Tells each of these runs, by id, how its request or an earlier note to it now reads."""

        def explained(note: Note) -> Note:
            what = "earlier note" if note.new_goal is None else "request"
            return replace(note, text=f"Correction: I edited my {what}. It now reads:\n{note.text}")

        await self._tell(by, {run_id: explained(note) for run_id, note in edits.items()}, receipt)

    async def _tell(self, by: Actor, notes: Mapping[str, Note], receipt: Receipt[None]) -> None:
        check_full_member(by.member)
        for run_id in notes:
            await self.read(by, NodeRef(run_id))

        def tell(transaction: Transaction) -> None:
            for run_id, note in notes.items():
                self.engine.command_within(transaction, run_id, partial(note.deliver, by.person))

        attached = [file for note in notes.values() for file in note.attached.files]
        async with files.staged(self.engine.database, attached):
            await commit(self.engine.database, tell, receipt)

    async def mark_read_elsewhere(self, run_id: str) -> None:
        """Records that the run has read another channel, which closes it to guests."""
        await self.change(run_id, Attachments(read_elsewhere=True).add_to)

    async def change(self, run_id: str, work: Callable[[Command], T], receipt: Receipt[T] = NO_RECEIPT) -> T:
        """Runs one command in one transaction, for a service that has made its own checks."""

        def if_own(command: Command) -> T:
            self._own(command.tree)
            return work(command)

        change = partial(self.engine.command_within, run_id=run_id, work=if_own)
        return await commit(self.engine.database, change, receipt)

    def _own(self, tree: Tree) -> Tree:
        if tree.run.owner != self.owner:
            raise NoSuchRun(tree.run.id)
        return tree


def node_of(tree: Tree, ref: NodeRef) -> Node:
    if ref.node not in tree.nodes:
        raise Refused(f"There is no node #{ref.node}.")
    return tree[ref.node]


def _draft_in(node: Node) -> str:
    return f"Draft: {node.prompt}\n" if node.kind == "ask" and node.prompt else ""


def _account_of(tree: Tree) -> list[str]:
    steps = (node for node in tree.subtree(tree.root)[1:] if not node.is_open)
    questions = [node.question for node in tree.subtree(tree.root) if node.question]
    people = (
        tree.run.requester,
        *tree.run.mentioned,
        *(each for asked in questions for each in asked.assignees),
        *(answer.by for asked in questions if not asked.to_parent for answer in asked.answers),
    )
    names = ", ".join(dict.fromkeys(f"{each.name} (id {each.id})" for each in people))
    return [
        f"{tree.run.requester.name} asked: {tree.root.goal}\nNamed or asked in that run: {names}",
        *(
            f"Step: {node.goal} ({node.status})\n{_draft_in(node)}{as_text(node.result) or node.reason}"
            for node in steps
        ),
        f"Final answer ({tree.root.state}):\n{as_text(tree.root.result) or tree.root.reason}",
    ]
