"""Random agents and people against the rules.

For a long run: RULES_RUNS=5000 pytest -s tests/rules. A failure gives the RULES_SEED that replays it.
"""

import os
import secrets
from collections import Counter
from random import Random

import pytest

from tests.rules.openings import OPENINGS
from tests.rules.table import Table, contents, stored_tables
from tests.rules.world import World

LONG_RUN = int(os.environ.get("RULES_RUNS", 0))
REPLAY = os.environ.get("RULES_SEED")
ROUNDS = 40
WORTH_REACHING = (
    *("a gate is refused", "a refused gate is approved", "a refusal climbs", "an approval is voided"),
    *("work is held", "work is released", "work is kept stopped", "a redo cascades", "an answer is changed"),
    *("a parent is asked", "an outside action runs", "money runs short", "news comes in mid-call"),
    "a final is replaced",
    "a streaming call is cut",
    *(f"modified: {status}" for status in ("blocked", "running", "waiting", "complete")),
    *("a note holds back a question", "modify voids an approval", "a crowd is agreed to"),
    *(f"decided: {purpose}" for purpose in ("failure", "budget", "outage", "redo", "action", "outreach")),
)
pytestmark = pytest.mark.timeout(0 if LONG_RUN else 120)


def play(new_table, runs):
    """A short run always plays the same seeds, and a long one new seeds."""
    seen = Counter()
    first = int(REPLAY) if REPLAY else secrets.randbelow(10**9) if LONG_RUN else 0
    for seed in range(first, first + (1 if REPLAY else runs)):
        random = Random(seed)
        limits = {"nodes": random.choice((20, 14)), "depth": 3, "turns": random.choice((30, 8))}
        world = World(new_table(random.choice((100.0, 3.0, 1.0)), **limits), seen)
        try:
            play_one(world, random)
        except BaseException as failure:  # A run that hangs until its timeout needs its seed too.
            print(*world.log, sep="\n")
            failure.add_note(f"To replay it, run this test with RULES_SEED={seed}.")
            raise
    print(*(f"{times:8} {what}" for what, times in sorted(seen.items())), sep="\n")
    return seen


def play_one(world, random):
    if opening := random.choice((*[None] * 10, *OPENINGS)):
        opening(world)
    # A run with no controls or no deadlines gets further than one with both.
    stepping_in, waiting = random.choices((0, 0.3, 0.6), k=2)
    for _ in range(ROUNDS):
        for _ in range(random.randint(1, 8)):
            if world.live_jobs() or random.random() < 0.1:
                world.work(random)
        world.answer(random)
        if random.random() < stepping_in:
            world.control(random)
        if random.random() < waiting:
            world.pass_time(random.choice((1, 100, 700, 90_000)))
        assert contents(world.table.reloaded()) == contents(world.tree), "reload: it differs"
    world.finish()


def test_no_agent_or_person_can_break_a_rule():
    seen = play(Table, LONG_RUN or 100)
    for opening in OPENINGS:  # A short run does not draw them all.
        opening(World(Table(), seen))
    assert REPLAY or [what for what in WORTH_REACHING if not seen[what]] == []


@pytest.mark.parametrize("opening", OPENINGS)
def test_the_rules_hold_from_each_rare_position(opening):
    world = World(Table(), Counter())
    opening(world)
    world.finish()
    assert world.tree.finished


def test_the_rules_hold_through_the_engine_and_its_store(database_url):
    with stored_tables(database_url) as new_table:
        assert play(new_table, LONG_RUN // 25 or 3)["a gate is refused"] or REPLAY
