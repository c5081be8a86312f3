"""Follows a run: shows its progress, puts its questions one at a time, and prints its result."""

import asyncio
import shlex
import time
from dataclasses import dataclass

from rich.text import Text

from cordbot.engine.engine import Engine
from cordbot.errors import Refused
from cordbot.interfaces import keyboard
from cordbot.interfaces.cli import views
from cordbot.interfaces.cli.progress import Progress
from cordbot.interfaces.keyboard import goes_to_a_terminal
from cordbot.services import typed_answers
from cordbot.tree import answering
from cordbot.tree.model import Node, Person
from cordbot.tree.results import as_text
from cordbot.tree.text import printable
from cordbot.tree.tree import Tree

INCOMPLETE = 1
# Drawing shares the event loop with the agents, so a larger tree is drawn less often.
DRAWING_SHARE = 0.03
LEAST_PAUSE, MAX_PAUSE = 0.05, 0.5
# The elapsed time moves on by itself, and on SQLite no signal tells of another process's `cordbot delete`.
LOOK_SECONDS = 1


@dataclass(frozen=True)
class _Asking:
    node: Node
    person: Person

    def is_for(self, node: Node, person: Person) -> bool:
        return (node.id, node.epoch, person) == (self.node.id, self.node.epoch, self.person)


async def follow(engine: Engine, run_id: str) -> int:
    """Returns the exit status."""
    session = _Session(engine, run_id)
    with engine.database.listening("runs", lambda _: session.wake.set()):
        try:
            tree = await session.until_it_can_go_no_further()
        finally:
            session.progress.stop_redrawing()
    session.sum_up(tree)
    if result := as_text(tree.root.result):
        print(printable(result) if goes_to_a_terminal() else result, flush=True)
    return 0 if tree.root.status == "complete" else INCOMPLETE


class _Session:
    def __init__(self, engine: Engine, run_id: str) -> None:
        self.engine, self.run_id = engine, run_id
        self.console = views.console(stderr=True)
        self.progress = Progress(engine, self.console)
        self.wake = asyncio.Event()
        self.asking: _Asking | None = None
        self.line: asyncio.Future[str] | None = None
        self.input_ended = False

    async def until_it_can_go_no_further(self) -> Tree:
        self.console.print(f"Run {self.run_id}", style="dim")
        while not (tree := await self.engine.view(self.run_id)).finished:
            if not self._is_being_typed:
                await self.progress.show_remarks(tree)
            began = time.thread_time()
            self._put_next_question(tree)
            if not self._is_being_typed:
                self.progress.show(tree, redraw=self.asking is None)
            pause = (time.thread_time() - began) / DRAWING_SHARE
            if self.line and self.line.done():
                await self._take_line(self.line.result())
            elif self.input_ended and _only_people_can_move(tree):
                break
            else:
                await asyncio.sleep(min(max(pause, LEAST_PAUSE), MAX_PAUSE))
                await self.engine.clock.wait(self.wake, self.engine.clock.now() + LOOK_SECONDS)
        await self.progress.show_remarks(tree)
        return tree

    def sum_up(self, tree: Tree) -> None:
        self.console.print(views.tree_view(tree) if self.console.is_terminal else views.summary(tree))
        self.console.print(*views.record_lines(tree), sep="\n")
        for node in tree.subtree(tree.root):
            for name in node.files:
                export = f"cordbot export {self.run_id} --file {shlex.quote(name)} > FILE"
                self._tell(f"A file was made. To save it: {export}")
        if not tree.finished:
            resume = f"cordbot run --resume {self.run_id}"
            self._tell(f"Input ended before a question was answered. Go on with `{resume}`.")

    @property
    def _is_being_typed(self) -> bool:
        """Then anything printed would break into the answer."""
        return self.asking is not None and keyboard.is_live()

    def _tell(self, words: str) -> None:
        self.console.print(Text(printable(words), style="yellow"), soft_wrap=True)

    def _put_next_question(self, tree: Tree) -> None:
        owed = typed_answers.owed(tree)
        if self.asking and not any(self.asking.is_for(*each) for each in owed):
            self._tell("That question no longer needs an answer.")
            self.asking = None
        if self.asking or not owed:
            return
        self.asking = _Asking(*owed[0])
        self.progress.show(tree, redraw=False)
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

    async def _take_line(self, line: str) -> None:
        self.line, self.input_ended = None, not line
        if not line or self.asking is None:
            return
        node, person = self.asking.node, self.asking.person
        if node.decision and line.strip() == "1" and not keyboard.is_live():
            # Its first option spends money or releases work, and this line may be meant for another question.
            self._tell("A piped number cannot decide this. Give the option's words.")
            self.input_ended = True
            return
        try:
            if line.strip():
                await self.engine.change(
                    self.run_id,
                    answering.answer,
                    node.id,
                    node.epoch,
                    typed_answers.parse(node, line, person),
                )
                self.asking = None
                return
        except Refused as refusal:
            self._tell(str(refusal))
        self._listen()


def _only_people_can_move(tree: Tree) -> bool:
    """A deadline may be days away, so it is left to fire when the run is resumed."""
    alive = tree.each(tree.alive)
    asked = any(node.awaits_people for node in alive)
    return asked and not any(node.ticket or node.status == "running" for node in alive)
