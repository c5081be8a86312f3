"""A run as a state file, a decision log or a diagram."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from cordbot.tree.final_record import record_of
from cordbot.tree.model import ROOT, Event, Node
from cordbot.tree.questions import spoken, visible_answers
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import dollars, duration, one_line, printable
from cordbot.tree.tree import Tree

_FILLS = {
    "complete": "#d3f2dc",
    "rejected": "#fbd9d9",
    "failed": "#fbd9d9",
    "waiting": "#fdf1c7",
    "running": "#d6e9fb",
}
_LOGGED = ("answered", "reassigned", "away", "redone", "paused", "resumed", "noted", "funded")


def as_json(tree: Tree, _: Sequence[Event]) -> str:
    return json.dumps(state_of(tree), indent=2)


def state_of(tree: Tree) -> dict[str, Any]:
    nodes = sorted(tree.nodes.values(), key=lambda node: abs(node.id))
    return {
        "id": tree.run.id,
        "goal": tree.root.goal,
        "status": tree.root.state,
        "result": tree.root.result,
        "cost": round(tree.run.spent, 6),
        "costIsEstimate": tree.run.cost_is_estimate,
        "budget": tree.run.budget,
        "nodes": {node.ref: _node_state(node) for node in nodes if node.decision is None},
        "decisions": [_node_state(node) for node in nodes if node.decision],
        "nextId": tree.next_id,
    }


def as_markdown(tree: Tree, events: Sequence[Event]) -> str:
    run, record = tree.run, record_of(tree)
    lines = [
        f"# {_plain(one_line(tree.root.goal, 120))}",
        f"Asked by {_plain(run.requester.name)} on {_when(run.created_at)}. Status: {tree.root.state}. "
        f"Time: {duration(record.seconds)}. Cost: {dollars(run.spent, run.cost_is_estimate)}. "
        f"Run: `{run.id}`.",
        *(["## Request", _quote(tree.root.goal)] if one_line(tree.root.goal, 120) != tree.root.goal else []),
        "## Answer",
        _quote(as_text(tree.root.result) or "There is none yet."),
    ]
    sections = record.sections() | {
        "Sources": [f"{source.title}: {source.url}" for source in record.sources],
        "Timeline": [_timeline_entry(event) for event in events if _is_worth_logging(event)],
    }
    for heading, entries in sections.items():
        if entries:
            lines += [f"## {heading}", "\n".join(f"- {_plain(entry)}" for entry in entries)]
    work = [node for node in tree.subtree(tree.root)[1:] if node.kind != "ask" and node.result is not None]
    if work:
        lines.append("## Work")
    for node in work:
        lines += [f"### {_plain(f'{node.ref} {one_line(node.goal, 120)}')}", _quote(as_text(node.result))]
    return printable("\n\n".join(lines))


def as_mermaid(tree: Tree, _: Sequence[Event]) -> str:
    lines = ["flowchart TD"]
    for node in tree.subtree(tree.root):
        words = f"{node.ref} {one_line(node.goal, 60)} ({node.state})"
        label = re.sub(r"[^\w .,?()/-]", lambda match: f"#{ord(match[0])};", printable(words))
        shape = f'{{{{"{label}"}}}}' if node.question else f'["{label}"]'
        fill = f":::{node.state}" if node.state in _FILLS else ""
        lines.append(f"    n{node.id}{shape}{fill}")
        lines += [f"    n{blocker} --> n{node.id}" for blocker in node.blocked_by]
        if node.id != ROOT and not node.blocked_by:
            lines.append(f"    n{node.parent} -.-> n{node.id}")
    return "\n".join(
        [*lines, *(f"    classDef {state} fill:{fill},color:#111" for state, fill in _FILLS.items())]
    )


FORMATS: dict[str, Callable[[Tree, Sequence[Event]], str]] = {
    "json": as_json,
    "md": as_markdown,
    "mermaid": as_mermaid,
}


def _node_state(node: Node) -> dict[str, Any]:
    state = {
        "type": node.kind,
        "goal": node.goal,
        "status": node.state,
        "parent": None if node.parent is None else f"#{node.parent}",
        "blockedBy": [f"#{blocker}" for blocker in node.blocked_by],
        "result": node.result,
        "label": node.label,
        "prompt": node.prompt,
        "reason": node.reason,
        "epoch": node.epoch,
        "inputs": [{"node": f"#{source}", "epoch": epoch} for source, epoch in node.inputs],
        "superseded": node.superseded,
        "cost": round(node.cost, 6),
        "costIsEstimate": node.cost_is_estimate,
        "files": node.files,
        "sources": [vars(source) for source in node.sources],
    }
    if node.question is None:
        return state
    answers = [
        {"by": answer.by.id, "name": answer.by.name, "verdict": answer.verdict, "answer": spoken(answer)}
        for answer in visible_answers(node)
    ]
    return state | {
        "question": node.goal,
        "kind": node.question.kind,
        "options": node.question.options,
        "assignees": [person.id for person in node.question.assignees],
        "answers": answers,
    }


def _is_worth_logging(event: Event) -> bool:
    return event.kind in _LOGGED or (
        event.kind == "ended" and event.text == "stopped" and event.by is not None
    )


def _timeline_entry(event: Event) -> str:
    who = f", {event.by.name}" if event.by else ""
    what = f"#{event.node}" if event.node >= ROOT else "Cord's question"
    words = f": {event.text}" if event.text else ""
    return f"{_when(event.at)}{who}: {what} {event.kind}{words}"


def _when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&])", r"\\\1", " ".join(text.split()))


def _quote(markdown: str) -> str:
    """Keeps its formatting, but cannot pose as part of the log, run HTML or load an image."""
    if _has_html_or_image(markdown):
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", markdown)), default=0))
        markdown = f"{fence}text\n{markdown}\n{fence}"
    return "\n".join(f"> {line}".rstrip() for line in markdown.splitlines())


def _has_html_or_image(markdown: str) -> bool:
    if "<" not in markdown and "![" not in markdown:  # Parsing is most of a long log's time.
        return False
    from markdown_it import MarkdownIt

    tokens = (each for token in MarkdownIt().parse(markdown) for each in (token, *(token.children or ())))
    # An image by reference is plain text here, until another result in the log defines its address.
    return any(
        token.type in ("html_block", "html_inline", "image")
        or (token.type == "text" and "![" in token.content)
        for token in tokens
    )
