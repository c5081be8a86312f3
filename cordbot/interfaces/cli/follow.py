"""Follows a run: shows its progress, puts its questions one at a time, and prints its result."""

import asyncio
import shlex
import time
from contextlib import suppress
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from cordbot.api import POLL_SECONDS, OpenQuestion, RunHandle
from cordbot.errors import Refused
from cordbot.interfaces import keyboard
from cordbot.interfaces.cli import views
from cordbot.interfaces.cli.filling_in import TypedForm
from cordbot.interfaces.keyboard import goes_to_a_terminal
from cordbot.services.local import only_people_can_move
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import printable
from cordbot.tree.tree import Tree

INCOMPLETE = 1
# Drawing shares the event loop with the agents, so a larger tree is drawn less often.
DRAWING_SHARE = 0.03
MIN_PAUSE, MAX_PAUSE = 0.05, 0.5


async def follow(run: RunHandle[Any]) -> int:
    """Returns the exit status."""
    session = _Session(run)
    with run.on_change(session.wake.set):
        try:
            tree = await session.until_it_can_go_no_further()
        finally:
            session.progress.stop_redrawing()
    session.sum_up(tree)
    if result := as_text(tree.root.result):
        print(printable(result) if goes_to_a_terminal() else result, flush=True)
    return 0 if tree.root.status == "complete" else INCOMPLETE


class _Session:
    def __init__(self, run: RunHandle[Any]) -> None:
        self.run = run
        self.console = views.console(stderr=True)
        self.progress = _Progress(run, self.console)
        self.wake = asyncio.Event()
        self.asking: OpenQuestion | None = None
        self.form: TypedForm | None = None
        self.line: asyncio.Future[str] | None = None
        self.input_ended = False

    async def until_it_can_go_no_further(self) -> Tree:
        self.console.print(f"Run {self.run.id}", style="dim")
        while not (tree := await self.run.tree()).finished:
            if not self._is_being_typed:
                await self.progress.show_remarks(tree)
            if self.asking and not await self.asking.is_open():
                self._tell("That question no longer needs an answer.")
                self.asking = None
            waiting = [] if self.asking else await self.run.open_questions(limit=1)
            began = time.thread_time()
            if waiting:
                self._put_question(tree, waiting[0])
            if not self._is_being_typed:
                self.progress.show(tree, redraw=self.asking is None)
            pause = (time.thread_time() - began) / DRAWING_SHARE
            if self.line and self.line.done():
                await self._take_line(tree, self.line.result())
            elif self.input_ended and only_people_can_move(tree):
                break
            else:
                await self._rest(min(max(pause, MIN_PAUSE), MAX_PAUSE))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.wake.wait(), POLL_SECONDS)
                self.wake.clear()
        await self.progress.show_remarks(tree)
        return tree

    def sum_up(self, tree: Tree) -> None:
        self.console.print(views.tree_view(tree) if self.console.is_terminal else views.summary(tree))
        self.console.print(*views.record_lines(tree), sep="\n")
        for node in tree.subtree(tree.root):
            for name in node.files:
                export = f"cordbot export {self.run.id} --file {shlex.quote(name)} > FILE"
                self._tell(f"A file was made. To save it: {export}")
        if not tree.finished:
            resume = f"cordbot run --resume {self.run.id}"
            self._tell(f"Input ended before a question was answered. Go on with `{resume}`.")

    @property
    def _is_being_typed(self) -> bool:
        """Says whether somebody is typing an answer, which anything printed would break into."""
        return self.asking is not None and keyboard.is_live()

    def _tell(self, words: str) -> None:
        self.console.print(Text(printable(words), style="yellow"), soft_wrap=True)

    async def _rest(self, seconds: float) -> None:
        """A line of input ends the rest, so that piped answers do not wait for the drawing."""
        await (asyncio.wait([self.line], timeout=seconds) if self.line else asyncio.sleep(seconds))

    def _put_question(self, tree: Tree, question: OpenQuestion) -> None:
        self.asking = question
        self.progress.show(tree, redraw=False)
        # What was typed before a question appeared is no answer to it.
        keyboard.discard_typed_ahead()
        if keyboard.is_live() and self.line and self.line.done():
            self.line = None
        self.console.print(views.question_view(tree, tree.asked(self.asking.node_id), self.asking.assignee))
        self.form = TypedForm(self.asking) if self.asking.fields else None
        self._prompt_field()
        self._listen()

    def _prompt_field(self) -> None:
        if self.form:
            self.console.print(Text(printable(self.form.prompt())), soft_wrap=True)

    def _listen(self) -> None:
        if self.line is None and not self.input_ended:
            self.line = keyboard.read_line()
            self.line.add_done_callback(lambda _: self.wake.set())

    async def _take_line(self, tree: Tree, line: str) -> None:
        self.line, self.input_ended = None, not line
        if not line or self.asking is None:
            return
        if tree.asked(self.asking.node_id).decision and line.strip() == "1" and not keyboard.is_live():
            # Its first option spends money or releases work, and this line may be meant for another question.
            self._tell("A piped number cannot decide this. Give the option's words.")
            self.input_ended = True
            return
        try:
            if self.form:
                if await self.form.take(line):
                    self.asking = None
                    return
            elif line.strip():
                await self.asking.answer(line)
                self.asking = None
                return
        except Refused as refusal:
            self._tell(str(refusal))
        self._prompt_field()
        self._listen()


class _Progress:
    """Shows a run on stderr: as a redrawn tree at a terminal, and otherwise as a line for each change."""

    def __init__(self, run: RunHandle[Any], console: Console) -> None:
        self._run, self._console = run, console
        self._live = Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False)
        self._states: dict[int, str] = {}
        self._root_turn: tuple[int, int] | None = None
        self._remarks_shown = 0

    def stop_redrawing(self) -> None:
        self._live.stop()

    def show(self, tree: Tree, redraw: bool) -> None:
        changed = [node for node in tree.nodes.values() if self._states.get(node.id) != node.state]
        self._states |= {node.id: node.state for node in changed}
        if redraw and self._console.is_terminal:
            self._live.start()
            self._live.update(views.tree_view(tree, height=self._console.height - 2), refresh=True)
            return
        self.stop_redrawing()
        news = [views.node_line(node) for node in changed if not node.decision and node.state != "blocked"]
        if news:
            self._console.print(Text("\n").join(news), soft_wrap=True)

    async def show_remarks(self, tree: Tree) -> None:
        """Prints what the root has said since the last call. It can only have spoken by taking a turn."""
        turn = (tree.root.epoch, tree.root.turns)
        if turn == self._root_turn and not tree.finished:
            return
        self._root_turn = turn
        remarks = views.remarks(await self._run.events())
        for remark in remarks[self._remarks_shown :]:
            self._console.print(remark, soft_wrap=True)
        self._remarks_shown = len(remarks)
