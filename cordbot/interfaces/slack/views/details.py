"""Draws the windows for reading: a node's details, a full result, and all of a question."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from cordbot.interfaces.slack.views import finals, options, words
from cordbot.interfaces.slack.views.blocks import (
    LABEL,
    Block,
    Ref,
    actions,
    as_typed,
    button,
    context,
    divider,
    fits_a_view,
    literal,
    modal,
    option,
    plain,
    section,
    sections,
)
from cordbot.interfaces.slack.views.excerpts import excerpt, passages, whole
from cordbot.interfaces.slack.views.results import outcome
from cordbot.interfaces.slack.views.rich_text import Paragraph, drawn, flat, text
from cordbot.interfaces.slack.views.splitting import packed, split
from cordbot.interfaces.slack.views.text import bold, escape, line, link
from cordbot.tree.model import ROOT, Node
from cordbot.tree.questions import spoken, visible_answers
from cordbot.tree.redo import is_inside_stopped_work
from cordbot.tree.text import duration
from cordbot.tree.tree import Tree, given_to

MAX_STEPS = 25
OPTIONS_PER_GROUP = 100
# A section still holds this many characters if each line gets a quotation's mark.
MAX_QUOTED_LENGTH = 900
# An item is a block, or Markdown that has yet to be drawn.
PageItem = Block | str
# A page of this many characters fits a view even if each takes the most bytes that one can in JSON.
MAX_PAGE_LENGTH = 18_000
MAX_BYTES_PER_CHARACTER = 12
# The shortest content counts as this many characters, which limits the blocks on a page.
MIN_ITEM_LENGTH = 400


def details(tree: Tree, node: Node) -> Block:
    ref = Ref.to(tree, node)
    controls = [button("Read all", "read", ref)]
    if not (node.is_open or node.superseded or is_inside_stopped_work(tree, node)):
        controls.append(button("Redo", "redo", ref))
    blocks = [
        actions(_node_menu(tree, node), block_id=ref),
        *drawn(excerpt(node.goal, 2_000)[0], [text(f"{words.icon(node)} "), text(node.ref, "bold")]),
        context(*_facts(tree, node)),
        *_summaries(tree, node),
        actions(*controls),
    ]
    return modal("Details", blocks)


def full_result(tree: Tree, node: Node, page: int) -> Block:
    result = finals.report(tree) if node.id == ROOT and tree.finished else outcome(node)
    heading = section(f"{words.icon(node)} {bold(words.titled(node, 300))}")
    contents: list[PageItem] = [heading, result or "It has no result just now."]
    if node.id != ROOT:
        contents += _origins(node)
    return _paged("Full result", contents, "result", Ref.to(tree, node), page)


def everything(tree: Tree, node: Node, page: int) -> Block:
    """Shows a node's goal, inputs and result, with nothing left out."""
    contents: list[PageItem] = [node.goal]
    contents += literal(node.prompt) if node.decision and node.decision.call_id else [node.prompt]
    if node.question and node.question.options:
        contents += options.numbered(node.question.options)
    for source in given_to(tree, node):
        contents += [divider(), section(bold(words.titled(source))), outcome(source)]
    if answers := _answers(node):
        contents += [divider(), *sections(answers)]
    elif result := outcome(node):
        contents += [divider(), section("*Result*"), result]
    return _paged("Read all", [*contents, *_origins(node)], "read", Ref.to(tree, node), page)


def review(tree: Tree, node: Node, page: int) -> Block:
    """Shows an outside call's arguments and nothing else of the run, with Approve after the last of them."""
    ref, blocks = Ref.to(tree, node), literal(node.prompt)
    if node.is_open:
        blocks.append(actions(button("Approve", "approve", ref, "primary")))
    return _paged("Review", blocks, "review", ref, page)


def message_window(said: str) -> Block:
    return modal("Cord", sections(split(escape(said))))


def _facts(tree: Tree, node: Node) -> list[str]:
    took = duration((node.ended_at or tree.now) - node.started_at) if node.started_at is not None else ""
    cost = words.spent(tree.run) if node.id == ROOT else words.money(node.cost, node.cost_is_estimate)
    worker = words.names(node.question.assignees) if node.question else cost
    attempt = f"attempt {node.epoch + 1}" if node.epoch else ""
    return [_kind(node), words.state_of(node), took, worker, attempt]


def _summaries(tree: Tree, node: Node) -> list[Block]:
    def opening(heading: str, markdown: str) -> list[Block]:
        title = Paragraph([text(heading, "bold")])
        return drawn([title, *excerpt(markdown, 2_400)[0]]) if markdown.strip() else []

    def listed(heading: str, mrkdwn: str) -> list[Block]:
        return sections([f"*{heading}*\n{mrkdwn}"] if mrkdwn else [])

    children = tree.children(node)
    steps = [f"{words.icon(each)} {words.titled(each, 80)}" for each in children[:MAX_STEPS]]
    return [
        *opening("Background" if node.id == ROOT else "Prompt", node.prompt),
        *listed("Inputs", words.steps(given_to(tree, node) or tree.each(node.blocked_by), 20)),
        *listed("Steps", words.series(steps, MAX_STEPS, "\n", len(children))),
        *listed("Answers", next(iter(_answers(node)), "") if node.is_open else ""),
        *opening("Result", outcome(node)),
        *listed("Files", words.series([line(name, 100) for name in node.files], 5)),
    ]


def _kind(node: Node) -> str:
    if node.question:
        return {"approval": "Approval", "task": "A person's task"}.get(node.question.kind, "Question")
    return {"goal": "The whole run", "fork": "Agent (fork)"}.get(node.kind, "Agent (spawn)")


def _answers(node: Node) -> list[str]:
    """Quotes each answer, so that no line of it can pass for another person's."""
    said = (
        f"*{words.name(answer.by)}:*\n> " + "\n> ".join(part.splitlines())
        for answer in visible_answers(node)
        for part in split(escape(spoken(answer), "live"), MAX_QUOTED_LENGTH)
    )
    return packed(said)


def _origins(node: Node) -> list[Block]:
    lists = {
        "Files": [escape(name) for name in node.files],
        "Sources": [link(each.url, each.title[:200]) or escape(each.url, "live") for each in node.sources],
    }
    return [
        block
        for heading, entries in lists.items()
        if entries
        for block in sections(split("\n• ".join([f"*{heading}*", *entries])))
    ]


def _node_menu(tree: Tree, chosen: Node) -> Block:
    entries = {
        node.id: option(f"{words.icon(node)} {node.ref} {words.title(node, LABEL)}", node.id)
        for node in tree.subtree(tree.root)
    }
    listed = list(entries.values())
    groups = [
        {"label": plain(f"Steps from {at}"), "options": listed[at : at + OPTIONS_PER_GROUP]}
        for at in range(0, len(listed), OPTIONS_PER_GROUP)
    ]
    menu: Block = {"type": "static_select", "action_id": "node", "placeholder": plain("Pick a step")}
    menu |= {"options": listed} if len(groups) == 1 else {"option_groups": groups}
    return menu | ({"initial_option": entries[chosen.id]} if chosen.id in entries else {})


def _paged(title: str, contents: Sequence[PageItem], action: str, ref: Ref, page: int) -> Block:
    """Draws one page of a window of any length. `action` names the listener that turns the pages."""
    pages = _pages(contents)
    last = len(pages) - 1
    page = max(0, min(page, last))
    blocks = _drawn(pages[page], lambda markdown: drawn(flat(whole(markdown))))
    turns = [
        button(label, f"{action}:{to}", replace(ref, extra=str(to)))
        for label, to in (("Previous page", page - 1), ("Next page", page + 1))
        if 0 <= to <= last
    ]
    footer = [context(f"Page {page + 1} of {last + 1}"), actions(*turns)] if turns else []
    if not fits_a_view([*blocks, *footer]):
        blocks = _drawn(pages[page], as_typed)  # Some Markdown takes many times its size as blocks.
    return modal(title, [*blocks, *footer])


def _pages(contents: Sequence[PageItem]) -> list[list[PageItem]]:
    pages: list[list[PageItem]] = [[]]
    room = MAX_PAGE_LENGTH
    for content in contents:
        for part in passages(content) if isinstance(content, str) else [content]:
            if (size := _size(part)) > room:
                follows_its_title = isinstance(part, str) and not isinstance(pages[-1][-1], str)
                pages.append([pages[-1].pop()] if follows_its_title else [])
                room = MAX_PAGE_LENGTH - sum(map(_size, pages[-1]))
            pages[-1].append(part)
            room -= size
    return pages


def _size(part: PageItem) -> int:
    return max(
        MIN_ITEM_LENGTH,
        len(part) if isinstance(part, str) else len(json.dumps(part)) // MAX_BYTES_PER_CHARACTER,
    )


def _drawn(page: Sequence[PageItem], draw: Callable[[str], list[Block]]) -> list[Block]:
    return [block for part in page for block in (draw(part) if isinstance(part, str) else [part])]
