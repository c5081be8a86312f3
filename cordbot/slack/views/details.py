"""The windows for reading: a node's details, a full result, and all of a question."""

import json
from collections.abc import Sequence

from cordbot.slack.views import options, words
from cordbot.slack.views.blocks import (
    Block,
    Ref,
    actions,
    button,
    context,
    divider,
    literal,
    modal,
    option,
    plain,
    section,
    sections,
)
from cordbot.slack.views.results import outcome, report
from cordbot.slack.views.text import bold, escape, excerpt, line, link, packed, pieces, split
from cordbot.tree.inputs import given_to
from cordbot.tree.model import ROOT, Node
from cordbot.tree.questions import spoken, visible_answers
from cordbot.tree.record import duration
from cordbot.tree.tree import Tree

BLOCKS_PER_PAGE = 25
# Slack takes a view of 250 kB.
BYTES_PER_PAGE = 200_000
OPTIONS_PER_GROUP = 100
# A section still holds this many characters if each line gets a quotation's mark.
QUOTED = 900


def details(tree: Tree, node: Node) -> Block:
    ref = Ref.to(tree, node)
    took = duration((node.ended_at or tree.now) - node.started_at) if node.started_at is not None else ""
    cost = tree.run.spent if node.id == ROOT else node.cost
    worker = words.names(node.question.assignees) if node.question else words.money(cost)
    blocks = [
        actions(_node_menu(tree, node), block_id=ref),
        section(f"{words.icon(node)} *{node.ref}* {excerpt(node.goal, 2_000)[0]}"),
        context(
            _kind(node),
            words.state(node.state),
            took,
            worker,
            f"attempt {node.epoch + 1}" if node.epoch else "",
        ),
    ]
    inputs = given_to(tree, node) or tree.each(node.blocked_by)
    parts = {
        "Background" if node.id == ROOT else "Prompt": node.prompt.strip() and excerpt(node.prompt, 2_400)[0],
        "Inputs": words.steps(inputs, 20),
        "Steps": words.series(
            [f"{words.icon(each)} {words.titled(each, 80)}" for each in tree.children(node)], 25, "\n"
        ),
        "Answers": node.is_open and next(iter(_answers(node)), ""),
        "Result": outcome(node) and excerpt(outcome(node), 2_400)[0],
        "Files": words.series([line(name, 100) for name in node.files], 5),
    }
    blocks += sections(f"*{heading}*\n{text}" for heading, text in parts.items() if text)
    controls = [button("Read all", "read", ref)]
    if not (node.is_open or node.superseded):
        controls.append(button("Redo", "redo", ref))
    return modal("Details", [*blocks, actions(*controls)])


def full_result(tree: Tree, node: Node, page: int) -> Block:
    text = report(tree) if node.id == ROOT and tree.finished else outcome(node)
    heading = section(f"{words.icon(node)} {bold(words.titled(node, 300))}")
    body = sections(pieces(text or "It has no result just now."))
    body += _origins(node) if node.id != ROOT else []
    return _paged("Full result", [heading, *body], "result", Ref.to(tree, node), page)


def everything(tree: Tree, node: Node, page: int) -> Block:
    """What a node was asked, was given and gave, with nothing left out."""
    ref, blocks = Ref.to(tree, node), sections(pieces(node.goal))
    is_call = bool(node.decision and node.decision.call_id)
    blocks += literal(node.prompt) if is_call else sections(pieces(node.prompt))
    if node.question and node.question.options:
        blocks += options.numbered(node.question.options)
    for source in given_to(tree, node):
        blocks += [divider(), section(bold(words.titled(source))), *sections(pieces(outcome(source)))]
    if answers := _answers(node):
        blocks += [divider(), *sections(answers)]
    elif result := outcome(node):
        blocks += [divider(), section("*Result*"), *sections(pieces(result))]
    return _paged("Read all", [*blocks, *_origins(node)], "read", ref, page)


def review(tree: Tree, node: Node, page: int) -> Block:
    """An outside call's arguments and nothing else of the run, with Approve after the last of them."""
    ref = Ref.to(tree, node)
    approve = [actions(button("Approve", "approve", ref, "primary"))] * node.is_open
    return _paged("Review", [*literal(node.prompt), *approve], "review", ref, page)


def message_window(text: str) -> Block:
    return modal("Cord", sections(split(escape(text))))


def _kind(node: Node) -> str:
    if node.question:
        return {"approval": "Approval", "task": "A person's task"}.get(node.question.kind, "Question")
    return {"goal": "The whole run", "fork": "Agent (fork)"}.get(node.kind, "Agent (spawn)")


def _answers(node: Node) -> list[str]:
    """Quoted, so that no line of one person's answer can pass for another person's."""
    said = (
        f"*{words.name(answer.by)}:*\n> " + "\n> ".join(part.splitlines())
        for answer in visible_answers(node)
        for part in split(escape(spoken(answer), "live"), QUOTED)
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
        node.id: option(f"{words.icon(node)} {node.ref} {node.goal}", node.id)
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


def _paged(title: str, blocks: Sequence[Block], action: str, ref: Ref, page: int) -> Block:
    pages: list[list[Block]] = [[]]
    room = BYTES_PER_PAGE
    for block in blocks:
        size = len(json.dumps(block))
        if size > room or len(pages[-1]) == BLOCKS_PER_PAGE:
            pages.append([])
            room = BYTES_PER_PAGE
        pages[-1].append(block)
        room -= size
    last = len(pages) - 1
    page = max(0, min(page, last))
    shown = pages[page]
    turns = [
        button(label, f"{action}:{to}", Ref(ref.run, ref.node, ref.epoch, str(to)))
        for label, to in (("Previous page", page - 1), ("Next page", page + 1))
        if 0 <= to <= last
    ]
    return modal(
        title, [*shown, context(f"Page {page + 1} of {last + 1}"), actions(*turns)] if turns else shown
    )
