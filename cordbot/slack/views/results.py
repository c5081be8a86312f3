"""What a run says in its thread: results as they come, the root's replies, and the final."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from cordbot.slack.views import words
from cordbot.slack.views.blocks import (
    Block,
    Message,
    Ref,
    actions,
    button,
    context,
    divider,
    section,
    sections,
)
from cordbot.slack.views.text import Links, bold, escape, excerpt, headline, line, link, packed, pieces, split
from cordbot.tree.model import Node
from cordbot.tree.record import duration, record_of, why_ended
from cordbot.tree.results import as_text
from cordbot.tree.tree import Tree

RESULTS_PER_MESSAGE = 12
REPORT_NAME = "report.md"
LONGEST_ANSWER = 5_000
LONGEST_RECORD = 4_000
MOST_SOURCES = 8
SECTIONS_PER_MESSAGE = 4


def outcome(node: Node) -> str:
    """In Markdown."""
    result = "" if node.result is None else _in_words(node.result)
    return "\n\n".join(filter(None, (why_ended(node), result)))


def _in_words(value: Any, indent: str = "") -> str:
    """Structured data as nested lists, since JSON is not for people."""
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
        return f"{name}: " * bool(name) + _in_words(item, indent)
    if isinstance(item, dict) and not name:
        # A record in a list is headed by its first field.
        first, *rest = item.items()
        return "\n".join([_item(*first, indent), *(_in_words(dict([each]), indent) for each in rest)])
    return f"{name or 'List'}:\n{_in_words(item, indent)}"


def result_blocks(tree: Tree, node: Node, most: int, links: Links = "live") -> list[Block]:
    return [_heading(tree, node), *sections([excerpt(outcome(node), most, links)[0]])]


def _heading(tree: Tree, node: Node) -> Block:
    """A button narrows all the text of its section, so it sits beside the title alone."""
    full = button("Full result", "result", Ref.to(tree, node))
    return section(f"{words.icon(node)} {bold(words.titled(node))}", full)


def results(tree: Tree, nodes: Sequence[Node]) -> Message:
    blocks: list[Block] = []
    for node in nodes:
        blocks += [divider()] * bool(blocks)
        if tree.finished and node.result and node.result == tree.root.result:
            blocks.append(_heading(tree, node))  # The final says it all next.
        else:
            blocks += result_blocks(tree, node, 400 if len(nodes) <= 3 else 200)
    return Message(words.series([f"{words.icon(node)} {words.titled(node)}" for node in nodes], 3), blocks)


def in_parts(markdown: str) -> list[Message]:
    """Text of any length, as consecutive messages."""
    texts = pieces(markdown)
    groups = [texts[at : at + SECTIONS_PER_MESSAGE] for at in range(0, len(texts), SECTIONS_PER_MESSAGE)]
    return [
        Message(
            headline(markdown, 200),
            sections(group) + [context(f"Part {number} of {len(groups)}")] * (len(groups) > 1),
        )
        for number, group in enumerate(groups, start=1)
    ]


def final(tree: Tree) -> Message:
    root, answer, called = tree.root, _answer(tree), words.mention(tree.run.requester)
    lead = f"{'🏁' if root.status == 'complete' else words.icon(root)} {called}"
    texts = _answer_texts(tree) or [excerpt(answer, 1_500)[0]]
    on_its_own_line = texts[0].startswith(("```", ">", "•", "1."))
    if root.status == "rejected":
        blocks = sections([f"{lead} {line(root.reason, 2_000, 'live')}", *texts])
    else:
        blocks = sections([lead + ("\n" if on_its_own_line else " ") + texts[0], *texts[1:]])
    if needs_report(tree):
        blocks.append(context("This is the short version. The full report is in this thread."))
        blocks.append(actions(button("Full result", "result", Ref.to(tree, root))))
    if footnotes := _footnotes(tree)[0]:
        blocks += [divider(), *map(context, packed(footnotes))]
    record = record_of(tree)
    count = len(tree.subtree(root)) - 1
    size = f"{count} step{'s' * (count != 1)}" if count else ""
    blocks.append(
        context(size, duration(record.seconds), words.money(tree.run.spent), f"run `{tree.run.id}`")
    )
    return Message(f"{lead} {headline(answer, 300)}", blocks)


def needs_report(tree: Tree) -> bool:
    return not _answer_texts(tree) or _footnotes(tree)[1]


def report(tree: Tree) -> str:
    """All that the final has to say, in Markdown."""
    record, root = record_of(tree), tree.root
    lists = {"Sources": [f"{source.title}: {source.url}" for source in record.sources]} | record.sections()
    parts = [
        f"## {heading}\n\n" + "\n".join(f"- {e}" for e in entries)
        for heading, entries in lists.items()
        if entries
    ]
    why = [root.reason] if root.reason and root.result else []
    return "\n\n".join([*why, _answer(tree), *parts]) + "\n"


def _answer(tree: Tree) -> str:
    root, by = tree.root, tree.root.ended_by
    who = "You" if by and by.id == tree.run.requester.id else by and by.name
    reason = root.reason.replace(f"{by.name} stopped it.", f"{who} stopped this run.") if by else root.reason
    return as_text(root.result) or reason or "This run has ended."


def _answer_texts(tree: Tree) -> list[str]:
    """Empty if the answer is too long for a message."""
    answer = _answer(tree)
    texts = pieces(answer) if len(answer) <= LONGEST_ANSWER else []
    if not texts or sum(map(len, texts)) > 1.4 * LONGEST_ANSWER:
        return []
    # The first shares its section with the mention.
    return texts if len(texts[0]) < 2_800 else [*split(texts[0], 2_000), *texts[1:]]


def _footnotes(tree: Tree) -> tuple[list[str], bool]:
    """Sources and the record as lines, and whether any had to be shortened."""
    record = record_of(tree)
    sources = [link(each.url, each.title[:80]) or line(each.url, 200) for each in record.sources]
    shown = sum(length <= 1_200 for length in accumulate(map(len, sources[:MOST_SOURCES])))
    lines = [f"*Sources:* {words.series(sources, shown, ' · ')}"] if sources else []
    shortened = shown < len(sources)
    headed = record.sections()
    whole = {heading: [escape(entry, "live") for entry in entries] for heading, entries in headed.items()}
    lengths = [len(entry) for entries in whole.values() for entry in entries]
    if sum(lengths) + 3 * len(lengths) > LONGEST_RECORD or max(lengths, default=0) > 1_000:
        whole = {
            heading: [line(entry, 170, "live") for entry in entries[:3]]
            + [f"and {len(entries) - 3} more"] * (len(entries) > 3)
            for heading, entries in headed.items()
        }
        shortened = True
    for heading, entries in whole.items():
        lines += (
            [f"*{heading}:* {entries[0]}"]
            if len(entries) == 1
            else [f"*{heading}*", *(f"• {e}" for e in entries)]
        )
    return lines, shortened
