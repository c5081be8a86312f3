"""A run's progress on stderr: a tree that is redrawn at a terminal, and otherwise a line for each change."""

from rich.console import Console
from rich.live import Live
from rich.text import Text

from cordbot.engine.engine import Engine
from cordbot.interfaces.cli import views
from cordbot.store.trees import history
from cordbot.tree.tree import Tree


class Progress:
    def __init__(self, engine: Engine, console: Console) -> None:
        self._engine, self._console = engine, console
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
        """What the root has said since the last time. It can only have done so by taking a turn."""
        turn, run_id = (tree.root.epoch, tree.root.turns), tree.run.id
        if turn == self._root_turn and not tree.finished:
            return
        self._root_turn = turn
        remarks = views.remarks(await self._engine.database.read(lambda db: history(db, run_id)))
        for remark in remarks[self._remarks_shown :]:
            self._console.print(remark, soft_wrap=True)
        self._remarks_shown = len(remarks)
