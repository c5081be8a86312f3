"""Random agents and people against the rules. For a long run: RULES_RUNS=5000 pytest -s tests/rules."""

import os
from collections import Counter

import pytest
from hypothesis import Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.rules.openings import OPENINGS
from tests.rules.table import Table, contents, stored_tables
from tests.rules.world import World

LONG_RUN = int(os.environ.get("RULES_RUNS", 0))
RANDOM = st.randoms(use_true_random=True)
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
    seen = Counter()

    class Run(RuleBasedStateMachine):
        world = None

        @initialize(
            budget=st.sampled_from((100.0, 3.0, 1.0)),
            nodes=st.sampled_from((20, 14)),
            turns=st.sampled_from((30, 8)),
            opening=st.sampled_from((*[None] * 8, *OPENINGS)),
        )
        def begin(self, budget, nodes, turns, opening):
            self.world = World(new_table(budget, nodes=nodes, depth=3, turns=turns), seen)
            if opening:
                opening(self.world)

        # Hypothesis leaves some rules out of each run, so agents work in every one of them.
        @rule(random=RANDOM)
        def people_answer(self, random):
            self.agents_work(random)
            self.world.answer(random)

        @rule(random=RANDOM)
        def people_step_in(self, random):
            self.people_answer(random)
            self.world.control(random)

        @rule(random=RANDOM, seconds=st.sampled_from((1, 100, 700, 90_000)))
        def time_passes(self, random, seconds):
            self.people_answer(random)
            self.world.pass_time(seconds)

        @invariant()
        def a_reloaded_tree_is_the_same(self):
            assert contents(self.world.table.reloaded()) == contents(self.world.tree), "reload: it differs"

        def agents_work(self, random):
            for _ in range(random.randint(1, 8)):
                if self.world.live_jobs() or random.random() < 0.1:
                    self.world.work(random)

        def teardown(self):
            if self.world:
                try:
                    self.world.finish()
                finally:
                    note("\n".join(self.world.log))

    options = settings(
        max_examples=runs,
        stateful_step_count=40,
        derandomize=not LONG_RUN,
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(Run, settings=options)
    print(*(f"{times:8} {what}" for what, times in sorted(seen.items())), sep="\n")
    return seen


def test_no_agent_or_person_can_break_a_rule():
    seen = play(Table, LONG_RUN or 100)
    for opening in OPENINGS:  # A short run does not draw them all.
        opening(World(Table(), seen))
    assert [what for what in WORTH_REACHING if not seen[what]] == []


@pytest.mark.parametrize("opening", OPENINGS)
def test_the_rules_hold_from_each_rare_position(opening):
    world = World(Table(), Counter())
    opening(world)
    world.finish()
    assert world.tree.finished


def test_the_rules_hold_through_the_engine_and_its_store(database_url):
    with stored_tables(database_url) as new_table:
        assert play(new_table, LONG_RUN // 25 or 3)["a gate is refused"]
