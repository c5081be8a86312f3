"""Draws a run's last message, and the report that goes with it when it cannot say everything."""

import re
from dataclasses import replace
from itertools import accumulate
from typing import cast

from cordbot.interfaces.slack.views import memory, words
from cordbot.interfaces.slack.views.blocks import Message, Ref, actions, button, context, divider, section
from cordbot.interfaces.slack.views.excerpts import excerpt, headline, open_fence, whole
from cordbot.interfaces.slack.views.results import TABLES_PER_MESSAGE
from cordbot.interfaces.slack.views.rich_text import Part, drawn, mention, notification, portions, text
from cordbot.interfaces.slack.views.splitting import packed
from cordbot.interfaces.slack.views.text import NO_LINKS, escape, line, link
from cordbot.tree.final_record import Record, record_of
from cordbot.tree.model import QuestionNode, Source
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import duration
from cordbot.tree.tree import N, Tree

REPORT_NAME = "report.md"
MAX_ANSWER_LENGTH = 5_000
# The answer may take this much as rich text, which leaves the message room for the record.
MAX_ANSWER_SIZE = 6_500
MAX_RECORD_LENGTH = 4_000
MAX_ENTRY_LENGTH = 1_000
MAX_SOURCES = 8
ROOM_FOR_SOURCES = 1_200
# A record that is too long shows this many entries under each heading.
FIRST_FEW = 3
# In code and in a power, `**` begins no bold text.
_NOT_BOLD = re.compile(r"`[^`]*`?|\d\*\*\d|\w \*\* ")


def message(tree: Tree) -> Message:
    root, answer, record = tree.root, _answer(tree), record_of(tree)
    lead = [
        text(f"{'🏁' if root.status == 'complete' else words.icon(root)} "),
        mention(tree.run.requester.id),
    ]
    all_of_it = _whole(answer)
    shown = all_of_it or excerpt(answer, 1_500)[0]
    if root.status == "rejected":
        blocks = [section(f"{notification(lead)} {line(root.reason, 1_000, 'live')}"), *drawn(shown)]
    else:
        blocks = drawn(shown, lead)
    footnotes, shortened = _footnotes(record, memory.citations(tree))
    if not all_of_it:
        blocks.append(context("This is the short version. The full report is in this thread."))
        blocks.append(actions(button("Full result", "result", Ref.to(tree, root))))
    if footnotes:
        blocks += [divider(), *map(context, packed(footnotes))]
    if shortened and all_of_it:
        blocks.append(actions(button("Full record", "result", Ref.to(tree, root))))
    blocks += memory.proposed(tree.run)
    count = len(tree.subtree(root)) - 1
    size = words.counted(count, "step") if count else ""
    blocks.append(context(size, duration(record.seconds), words.spent(tree.run), f"run `{tree.run.id}`"))
    return Message(f"{notification(lead)} {headline(answer, 300)}", blocks)


def draft(markdown: str) -> Message:
    """Draws an answer that is still being written. No address is a link, since any may be unfinished."""
    label = "✍️ Draft, still being written"
    so_far = markdown.rstrip("* \n")
    last_line = so_far.rpartition("\n")[2]
    is_in_bold = not open_fence(so_far) and _NOT_BOLD.sub("", last_line).count("**") % 2
    gap = "\n" if last_line.lstrip().startswith(("```", "~~~")) else " "
    shown = excerpt(f"{so_far}{'**' * is_in_bold}{gap}…", MAX_ANSWER_SIZE, NO_LINKS)[0]
    return Message(label, [context(f"{label}. It may change, so wait for the final answer."), *drawn(shown)])


def replaced(answer: str, why: str) -> Message:
    """Draws what a final answer becomes once a person has opened its run again."""
    lead = "↩️ *This answer no longer stands.*"
    was = [context("It said:"), *drawn(excerpt(answer, 1_500, NO_LINKS)[0])] if answer.strip() else []
    return Message(
        lead, [section(f"{lead} {line(why, 500)}"), *was, context("↩️ Replaced. Do not act on it.")]
    )


def needs_report(tree: Tree) -> bool:
    return not _whole(_answer(tree))


def report(tree: Tree) -> str:
    """Returns all that the final answer has to say, in Markdown."""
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
    root, reason = tree.root, tree.root.reason
    if by := root.ended_by:
        who = "You" if by.id == tree.run.requester.id else by.name
        reason = reason.replace(f"{by.name} stopped it.", f"{who} stopped this run.")
    return as_text(root.result) or reason or "This run has ended."


def _whole(answer: str) -> list[Part]:
    """Returns nothing if the answer is too long for a message."""
    if len(answer) > MAX_ANSWER_LENGTH:
        return []
    parts, has_more = next(portions(whole(answer), MAX_ANSWER_SIZE, TABLES_PER_MESSAGE))
    return [] if has_more else parts


def _footnotes(record: Record, linked: dict[str, str]) -> tuple[list[str], bool]:
    """Returns the sources and the record as lines, and whether any had to be shortened.

    `linked` has the entries that are already drawn, by their plain text.
    """
    sources, headed = _first_sources(record.sources), _without_markup(record).sections()
    lines = []
    if record.sources:
        lines.append(f"*Sources:* {words.series(sources, len(sources), ' · ', len(record.sources))}")
    fits = _fits([entry for entries in headed.values() for entry in entries])
    for heading, entries in headed.items():
        shown = (
            [linked.get(entry) or escape(entry, "live") for entry in entries]
            if fits
            else _first_few(entries, linked)
        )
        if len(shown) == 1:
            lines.append(f"*{heading}:* {shown[0]}")
        else:
            lines += [f"*{heading}*", *(f"• {entry}" for entry in shown)]
    return lines, len(sources) < len(record.sources) or not fits


def _without_markup(record: Record) -> Record:
    """Goals are Markdown. What people answered is not, and stays as they typed it."""

    def plain(nodes: list[N]) -> list[N]:
        titles = ((node, words.title(node, 150)) for node in nodes)
        return [node if title == node.title else _retitled(node, title) for node, title in titles]

    return replace(
        record,
        changed=plain(record.changed),
        decided=plain(record.decided),
        unanswered=plain(record.unanswered),
        assumed=plain(record.assumed),
        rejected=plain(record.rejected),
        skipped=plain(record.skipped),
        failed=plain(record.failed),
        stopped=plain(record.stopped),
    )


def _retitled(node: N, title: str) -> N:
    if not (node.question and node.question.title):
        return replace(node, goal=title)
    asked = cast(QuestionNode, node)
    return cast(N, replace(asked, question=replace(asked.question, title=title)))


def _first_sources(sources: list[Source]) -> list[str]:
    links = [link(each.url, each.title[:80]) or line(each.url, 200) for each in sources[:MAX_SOURCES]]
    return links[: sum(length <= ROOM_FOR_SOURCES for length in accumulate(map(len, links)))]


def _fits(entries: list[str]) -> bool:
    lengths = [len(escape(entry, "live")) for entry in entries]
    return (
        sum(lengths) + 3 * len(lengths) <= MAX_RECORD_LENGTH and max(lengths, default=0) <= MAX_ENTRY_LENGTH
    )


def _first_few(entries: list[str], linked: dict[str, str]) -> list[str]:
    shown = [linked.get(entry) or line(entry, 170, "live") for entry in entries[:FIRST_FEW]]
    return [*shown, f"and {len(entries) - FIRST_FEW} more"] if len(entries) > FIRST_FEW else shown
