"""Job 1, the demo's, with texts of real length and a person who takes an hour."""

from cordbot.sandbox import rest_or_graphql_demo
from tests.jobs.acting import AtLength, an_hour_passes, requests_of, results_in


async def play(office):
    await office.open(AtLength(rest_or_graphql_demo.script(), answer_from="Recommend"))
    card = await office.run(goal=rest_or_graphql_demo.GOAL)
    question = await office.reply(card, rest_or_graphql_demo.QUESTION, "10K-100K")
    await an_hour_passes(office)
    assert requests_of(office, "Research") and not requests_of(office, "Compare")
    await office.slack.click(office.sre, question, "10K-100K")

    assert "Peak concurrent users: 10K-100K" in (await office.final(card)).plain
    [recommending] = requests_of(office, "Recommend")
    assert len(results_in(recommending.text)) == 4
    assert len(office.model.requests) == 5


async def test_a_decision_is_one_call_an_agent_and_rests_on_the_persons_answer(office):
    await play(office)
