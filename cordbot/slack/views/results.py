"""What a run says in its thread: results as they come, the root's replies, and the final."""

from collections.abc import Sequence
from itertools import accumulate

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
from cordbot.slack.views.text import Links, escape, excerpt, headline, line, link, packed, pieces, split
from cordbot.tree.model import Node
from cordbot.tree.record import duration, record_of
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
    if isinstance(node.result, list) and node.result:
        return "\n".join(f"- {as_text(item)}" for item in node.result)
    return "\n\n".join(filter(None, (node.reason, as_text(node.result))))


def result_block(tree: Tree, node: Node, most: int, links: Links = "live") -> Block:
    opening, cut = excerpt(outcome(node), most, links)
    lost_links = links != "live" and "://" in outcome(node)
    full = button("Full result", "result", Ref.to(tree, node)) if cut or lost_links else None
    return section(f"{words.icon(node)} *{words.titled(node)}*\n{opening}", full)


def results(tree: Tree, nodes: Sequence[Node]) -> Message:
    blocks = [
        context(f"{words.icon(node)} {words.titled(node)}", "the answer follows")
        if tree.finished and node.result and node.result == tree.root.result
        else result_block(tree, node, 400 if len(nodes) <= 3 else 200)
        for node in nodes
    ]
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
        blocks = sections([f"{lead} {escape(root.reason)}", *texts])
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
    record = record_of(tree)
    lists = {"Sources": [f"{source.title}: {source.url}" for source in record.sources]} | record.sections()
    parts = [
        f"## {heading}\n\n" + "\n".join(f"- {e}" for e in entries)
        for heading, entries in lists.items()
        if entries
    ]
    return "\n\n".join([_answer(tree), *parts]) + "\n"


def _answer(tree: Tree) -> str:
    return as_text(tree.root.result) or tree.root.reason or "This run has ended."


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
    whole = {heading: [escape(entry) for entry in entries] for heading, entries in headed.items()}
    lengths = [len(entry) for entries in whole.values() for entry in entries]
    if sum(lengths) + 3 * len(lengths) > LONGEST_RECORD or max(lengths, default=0) > 1_000:
        whole = {
            heading: [line(entry, 170) for entry in entries[:3]]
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
