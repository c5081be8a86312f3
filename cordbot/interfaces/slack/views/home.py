"""Draws App Home: an overview of four lists, and each list in full, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Ref,
    actions,
    button,
    context,
    divider,
    fits_a_view,
    plain,
    section,
)
from cordbot.records import RunSummary

# This stands in for a heading, a line on what is left out, and buttons, while a list is fitted.
_FRAME = [divider()] * 4
_HEADINGS = {
    "waiting": "Waiting on me",
    "runs": "My runs",
    "schedules": "Schedules and triggers",
    "playbooks": "Playbooks",
}
_EMPTY = {
    "waiting": "Nothing is waiting on you. Questions for you appear here, and you can answer them here.",
    "runs": "Give Cord a goal with *New run*, `/cord your goal` or a mention. It splits up the work, "
    "asks people what only they know, and reports back.",
    "schedules": "A schedule reruns a goal and builds on its last result. "
    "Try `/cord schedule every Monday at 9: Sum up last week`. A trigger starts one on an alert, "
    "a workflow or a reaction: `/cord when @app posts here: your goal`.",
    "playbooks": "A playbook is a goal or plan that you use again, with {blanks} to fill in. "
    "Write one, or press *Save as playbook* on a finished run.",
}


@dataclass(frozen=True)
class Listing:
    """Holds some of a list's items, each as its blocks."""

    items: list[list[Block]]
    total: int


def overview(listings: dict[str, Listing], may_start: bool, below: Sequence[Block] = ()) -> list[Block]:
    new = (
        button("New run", "new_run", "home", "primary"),
        *(button(f"New {thing}", f"new_{thing}", "home") for thing in ("schedule", "playbook")),
        button("Search", "search", "home"),
    )
    top = [actions(*new)] if may_start else []
    rest = []
    for part, listing in listings.items():
        if part != "waiting":
            rest += [divider(), *_opening(part, listing, [])]
    rest += below
    return [*top, *_opening("waiting", listings["waiting"], [*top, *rest]), *rest]


def part_in_full(part: str, listing: Listing, start: int) -> list[Block]:
    items, count = _fitted(part, listing.items, [])
    end = start + count
    position = f"{start + 1:,} to {end:,} of {listing.total:,}" if count else _EMPTY[part]
    back = button("‹ Overview", "home:overview", ":0")
    blocks = [actions(back), _heading(part, listing), *items, context(position)]
    turns = []
    if start > 0:
        turns.append(button("First page", "home:first", f"{part}:0"))
    if end < listing.total:
        turns.append(button("Next page", "home:next", f"{part}:{end}"))
    return [*blocks, actions(*turns)] if turns else blocks


def run_row(run: RunSummary, url: str) -> list[Block]:
    return [section(words.listed_run(run, url), button("Details", "details", Ref(run.id)))]


def _opening(part: str, listing: Listing, beside: Sequence[Block]) -> list[Block]:
    blocks, count = _fitted(part, listing.items, beside)
    if not listing.total:
        blocks = [context(_EMPTY[part])]
    elif count < listing.total:
        everything = button(f"Show all {listing.total:,}", "home", f"{part}:0")
        blocks.append(section(f"_{listing.total - count:,} more not shown here._", everything))
    return [_heading(part, listing), *blocks]


def _fitted(part: str, items: Sequence[list[Block]], beside: Sequence[Block]) -> tuple[list[Block], int]:
    """Returns as many whole items as there is room for, and their number."""
    blocks: list[Block] = []
    for count, item in enumerate(items):
        longer = [*blocks, divider(), *item] if part == "waiting" and blocks else [*blocks, *item]
        if not fits_a_view([*longer, *beside, *_FRAME]):
            return blocks, count
        blocks = longer
    return blocks, len(items)


def _heading(part: str, listing: Listing) -> Block:
    title = f"{_HEADINGS[part]} ({listing.total:,})" if listing.total else _HEADINGS[part]
    return {"type": "header", "text": plain(title)}
