"""App Home: an overview of four lists, and each list in full, a page at a time."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from cordbot.slack.views import words
from cordbot.slack.views.blocks import Block, Ref, actions, button, context, divider, plain, section
from cordbot.store.runs import Summary

MOST_BLOCKS = 100
# Slack takes a view of 250 kB.
MOST_BYTES = 200_000
# A heading, a line on what is left out, and buttons.
FRAME = 4
_HEADINGS = {
    "waiting": "Waiting on me",
    "runs": "My runs",
    "schedules": "Schedules",
    "playbooks": "Playbooks",
}
_EMPTY = {
    "waiting": "Nothing is waiting on you. Questions for you appear here, and you can answer them here.",
    "runs": "Give Cord a goal with *New run*, `/cord your goal` or a mention. It splits up the work, "
    "asks people what only they know, and reports back.",
    "schedules": "A schedule reruns a goal and builds on its last result. "
    "Try `/cord schedule every Monday at 9: Sum up last week`.",
    "playbooks": "A playbook is a goal or plan that you use again, with {blanks} to fill in. "
    "Write one, or press *Save as playbook* on a finished run.",
}


@dataclass(frozen=True)
class Listing:
    """Some of a list's items, each as its blocks."""

    items: list[list[Block]]
    total: int


def overview(listings: dict[str, Listing], may_start: bool) -> list[Block]:
    new = (
        button("New run", "new_run", "home", "primary"),
        *(button(f"New {thing}", f"new_{thing}", "home") for thing in ("schedule", "playbook")),
    )
    top = [actions(*new)] if may_start else []
    rest = [
        block for part, each in listings.items() if part != "waiting" for block in _opening(part, each, [])
    ]
    return [*top, *_opening("waiting", listings["waiting"], [*top, *rest]), *rest]


def part_in_full(part: str, listing: Listing, start: int) -> list[Block]:
    blocks, count = _fitted(part, listing.items, [])
    end, back = start + count, button("‹ Overview", "home:overview", ":0")
    turns = [button("First page", "home:first", f"{part}:0")] * (start > 0)
    turns += [button("Next page", "home:next", f"{part}:{end}")] * (end < listing.total)
    position = f"{start + 1:,} to {end:,} of {listing.total:,}" if count else _EMPTY[part]
    return [
        actions(back),
        _heading(part, listing),
        *blocks,
        context(position),
        *[actions(*turns)] * bool(turns),
    ]


def run_row(run: Summary, url: str) -> list[Block]:
    return [section(words.listed_run(run, url), button("Details", "details", Ref(run.id)))]


def _opening(part: str, listing: Listing, beside: Sequence[Block]) -> list[Block]:
    blocks, count = _fitted(part, listing.items, beside)
    if not listing.total:
        blocks = [context(_EMPTY[part])]
    elif count < listing.total:
        everything = button(f"Show all {listing.total:,}", "home", f"{part}:0")
        blocks.append(section(f"_{listing.total - count:,} more not shown here._", everything))
    return [*[divider()] * (part != "waiting"), _heading(part, listing), *blocks]


def _fitted(part: str, items: Sequence[list[Block]], beside: Sequence[Block]) -> tuple[list[Block], int]:
    """As many whole items as there is room for, and their number."""
    blocks: list[Block] = []
    for count, item in enumerate(items):
        longer = [*blocks, *[divider()] * (part == "waiting" and count > 0), *item]
        if len(longer) + len(beside) + FRAME > MOST_BLOCKS or len(json.dumps([longer, beside])) > MOST_BYTES:
            return blocks, count
        blocks = longer
    return blocks, len(items)


def _heading(part: str, listing: Listing) -> Block:
    return {"type": "header", "text": plain(_HEADINGS[part] + f" ({listing.total:,})" * (listing.total > 0))}
