"""Takes out of a run whatever it was given from a run that has been deleted, or a person who is forgotten."""

import re
from collections.abc import Collection

from cordbot.tree import lifecycle, recall
from cordbot.tree.model import AgentNode, News
from cordbot.tree.tree import Tree

_RESTARTED = (
    "Something that this run built on was deleted, and your conversation was erased with it. "
    "Any children of yours stand: build on them, and do not create them again."
)
# A memory that is too long for a message is kept in a file with such a name.
_RECALLED_FILE = re.compile(r"recall( \(\d+\))*\.txt")
_ACTED = " You had already called a tool that changes something outside. Check before you repeat it."


def erase_inherited(tree: Tree, files: Collection[str]) -> None:
    """Any agent may have read the background or these files, so each starts a new conversation."""
    tree.change(tree.root, prompt="")
    tree.change_run(links=())
    start_afresh(tree, files)


def erase_recalled(tree: Tree, deleted_run: str) -> None:
    recall.erase(tree, lambda recalled: recalled.source_run == deleted_run)
    start_afresh(tree, set(filter(_RECALLED_FILE.fullmatch, tree.run.files)))


def start_afresh(tree: Tree, files: Collection[str]) -> None:
    tree.change_run(files=tuple(name for name in tree.run.files if name not in files))
    for node in list(tree.nodes.values()):
        if not set(node.files).isdisjoint(files):
            tree.change(node, files=tuple(name for name in node.files if name not in files))
        if node.is_agent and (node.conversation or node.briefing):
            _restart(tree, node)


def _restart(tree: Tree, agent: AgentNode) -> None:
    due_at, wake_at = agent.due_at, agent.wake_at
    was_calling = any(call.status != "done" for call in agent.calls)
    lifecycle.halt(tree, agent)
    unread = (news for news in agent.news if news not in agent.notes)
    notice = News(_RESTARTED + (_ACTED if agent.acted_outside else ""), wakes=was_calling)
    tree.change(agent, news=(*agent.notes, *unread, notice), due_at=due_at, wake_at=wake_at)
    tree.change(agent, conversation=None, briefing=None, calls=())
    for child in tree.children(agent):
        tree.change(child, reported=False)
