"""Follows a run: shows its progress, puts its questions one at a time, and prints its result."""

import asyncio
import shlex
import sys
from dataclasses import dataclass

from rich.live import Live
from rich.text import Text

from cordbot.engine.engine import Engine
from cordbot.terminal import keyboard, replies, views
from cordbot.tree import answering
from cordbot.tree.model import Node, Person, Refused
from cordbot.tree.results import as_text
from cordbot.tree.tree import Tree

INCOMPLETE = 1
REDRAW_SECONDS = 0.05


@dataclass(frozen=True)
class _Asking:
    node: Node
    person: Person

    def still_applies(self, tree: Tree) -> bool:
        now = tree[self.node.id]
        return now.epoch == self.node.epoch and self.person in owing(tree, now)


async def follow(engine: Engine, run_id: str) -> int:
    """Returns the exit status."""
    session = _Session(engine, run_id)
    with engine.database.listening("runs", lambda _: session.wake.set()):
        try:
            tree = await session.until_it_can_go_no_further()
        except asyncio.CancelledError:
            session.live.stop()
            session.say(f"Interrupted. Nothing is lost: go on with `cordbot run --resume {run_id}`.")
            raise
        finally:
            session.live.stop()
    session.console.print(views.tree_view(tree) if session.console.is_terminal else views.summary(tree))
    session.console.print(*views.record_lines(tree), sep="\n", end="\n")
    for name in (name for node in tree.subtree(tree.root) for name in node.files):
        session.say(f"A file was made. To save it: cordbot export {run_id} --file {shlex.quote(name)} > FILE")
    if not tree.finished:
        session.say(
            f"Input ended before a question was answered. Go on with `cordbot run --resume {run_id}`."
        )
    if result := as_text(tree.root.result):
        print(views.printable(result) if sys.stdout.isatty() else result)
    return 0 if tree.root.status == "complete" else INCOMPLETE


class _Session:
    def __init__(self, engine: Engine, run_id: str) -> None:
        self.engine, self.run_id = engine, run_id
        self.console = views.console(stderr=True)
        self.live = Live(console=self.console, transient=True, auto_refresh=False, redirect_stdout=False)
        self.wake = asyncio.Event()
        self.asking: _Asking | None = None
        self.line: asyncio.Future[str | None] | None = None
        self.input_ended = False
        self.states: dict[int, str] = {}

    def say(self, words: str) -> None:
        self.console.print(Text(views.printable(words), style="yellow"))

    async def until_it_can_go_no_further(self) -> Tree:
        self.console.print(f"Run {self.run_id}", style="dim")
        while not (tree := await self.engine.view(self.run_id)).finished:
            self._put_next_question(tree)
            # A line of progress would break into what is being typed.
            if not (self.asking and keyboard.is_live()):
                self._show_progress(tree)
            if self.line and self.line.done():
                await self._take_line(self.line.result())
                continue
            if self.input_ended and _only_people_can_move(tree):
                break
            await self.engine.clock.wait(
                self.wake, self.engine.clock.now() + 1 if self.live.is_started else None
            )
            await asyncio.sleep(REDRAW_SECONDS)
        return tree

    def _put_next_question(self, tree: Tree) -> None:
        if self.asking and not self.asking.still_applies(tree):
            self.say("That question no longer needs an answer.")
            self.asking = None
        if self.asking:
            return
        waiting = sorted(tree.each(tree.alive), key=lambda node: (node.started_at or 0, abs(node.id)))
        self.asking = next((_Asking(node, person) for node in waiting for person in owing(tree, node)), None)
        if self.asking:
            self.live.stop()  # A redraw would wipe what is being typed.
            self._show_progress(tree)
            # What was typed before a question appeared is no answer to it.
            keyboard.discard_typed_ahead()
            if keyboard.is_live() and self.line and self.line.done():
                self.line = None
            self.console.print(views.question_view(tree, self.asking.node, self.asking.person))
            self._listen()

    def _listen(self) -> None:
        if self.line is None and not self.input_ended:
            self.line = keyboard.read_line()
            self.line.add_done_callback(lambda _: self.wake.set())

    def _show_progress(self, tree: Tree) -> None:
        changed = [node for node in tree.nodes.values() if self.states.get(node.id) != node.state]
        self.states |= {node.id: node.state for node in changed}
        if self.console.is_terminal and self.asking is None:
            self.live.start()
            self.live.update(views.tree_view(tree, height=self.console.height - 2), refresh=True)
            return
        for node in changed:
            if node.decision is None and node.state != "blocked":
                self.console.print(views.node_line(node), soft_wrap=True)

    async def _take_line(self, line: str | None) -> None:
        self.line, self.input_ended = None, line is None
        if line is None or self.asking is None:
            return
        node, person = self.asking.node, self.asking.person
        if node.decision and line.strip() == "1" and not keyboard.is_live():
            # Its first option spends money or releases work, and this line may be meant for another question.
            self.say("A piped number cannot decide this. Give the option's words.")
            self.input_ended = True
            return
        try:
            if line.strip():
                await self.engine.change(
                    self.run_id, answering.answer, node.id, node.epoch, replies.parse(node, line, person)
                )
                self.asking = None
                return
        except Refused as refusal:
            self.say(str(refusal))
        self._listen()


def owing(tree: Tree, node: Node) -> tuple[Person, ...]:
    if not (node.question and node.awaits_people):
        return ()
    open_to_all = node.question.anyone and not node.question.answers
    return node.question.missing or ((tree.run.requester,) if open_to_all else ())


def _only_people_can_move(tree: Tree) -> bool:
    """A deadline may be days away, so it is left to fire when the run is resumed."""
    asked = any(node.awaits_people for node in tree.each(tree.alive))
    return asked and not any(node.ticket or node.status == "running" for node in tree.each(tree.alive))
