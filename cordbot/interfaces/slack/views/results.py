"""Draws what a run says in its thread: results as they come, and the root's replies."""

from collections.abc import Collection, Sequence
from typing import Any

from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import Block, Message, Ref, button, context, divider, section
from cordbot.interfaces.slack.views.excerpts import excerpt, headline, whole
from cordbot.interfaces.slack.views.rich_text import drawn, portions
from cordbot.interfaces.slack.views.text import Links, bold, line
from cordbot.tree.final_record import why_ended, why_redone
from cordbot.tree.model import Node
from cordbot.tree.result_validation import as_text
from cordbot.tree.tree import Tree

RESULTS_PER_MESSAGE = 12
# These stay within what Slack takes in one message: of text, of text in tables, and of blocks.
TEXT_PER_MESSAGE = 9_600
TABLES_PER_MESSAGE = 10


def outcome(node: Node) -> str:
    """Returns the result in Markdown."""
    result = "" if node.result is None else _in_words(node.result)
    return "\n\n".join(filter(None, (why_ended(node), result)))


def _in_words(value: Any, indent: str = "") -> str:
    """Writes structured data as nested lists, since JSON is not for people."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if value is None or value in ([], {}):
        return "(none)"
    if not isinstance(value, list | dict):
        return as_text(value).replace("\n", f"\n{indent}")
    named = value.items() if isinstance(value, dict) else (("", item) for item in value)
    return "\n".join(f"{indent}- {_item(name, item, indent + '  ')}" for name, item in named)


def _item(name: str, item: Any, indent: str) -> str:
    if not (item and isinstance(item, list | dict)):
        said = _in_words(item, indent)
        return f"{name}: {said}" if name else said
    if isinstance(item, dict) and not name:
        # A record in a list is headed by its first field.
        first, *rest = item.items()
        return "\n".join([_item(*first, indent), *(_in_words(dict([each]), indent) for each in rest)])
    return f"{name or 'List'}:\n{_in_words(item, indent)}"


def result_blocks(tree: Tree, node: Node, most: int, links: Links = "live") -> list[Block]:
    return [_heading(tree, node), *drawn(excerpt(outcome(node), most, links)[0])]


def replaced_result(node: Node) -> Block:
    return context(f"↩️ {words.titled(node)}", "This result no longer stands.")


def _heading(tree: Tree, node: Node) -> Block:
    """A button narrows all the text of its section, so it sits beside the title alone."""
    full = button("Full result", "result", Ref.to(tree, node))
    return section(f"{words.icon(node)} {bold(words.titled(node))}", full)


def results(tree: Tree, nodes: Sequence[Node], replaced: Collection[int] | None = None) -> Message:
    """With `replaced`, the message is being edited, and the results of those nodes no longer stand."""
    links: Links = "live" if replaced is None else words.peoples_links(tree, *nodes)
    blocks: list[Block] = []
    for node in nodes:
        if blocks:
            blocks.append(divider())
        if replaced and node.id in replaced:
            blocks.append(replaced_result(node))
            continue
        if replaced is None and tree.finished and node.result and node.result == tree.root.result:
            blocks.append(_heading(tree, node))  # The final says it all next.
        else:
            blocks += result_blocks(tree, node, 400 if len(nodes) <= 3 else 200, links)
        if why := why_redone(tree, node):
            blocks.append(context(f"↩️ {line(why, 200)}"))
    return Message(words.series([f"{words.icon(node)} {words.titled(node)}" for node in nodes], 3), blocks)


def in_parts(markdown: str) -> list[Message]:
    """Draws text of any length as consecutive messages."""
    groups = [drawn(lot) for lot, _ in portions(whole(markdown), TEXT_PER_MESSAGE, TABLES_PER_MESSAGE)]
    notification = headline(markdown, 200)
    if len(groups) == 1:
        return [Message(notification, groups[0])]
    return [
        Message(notification, [*group, context(f"Part {number} of {len(groups)}")])
        for number, group in enumerate(groups, start=1)
    ]
