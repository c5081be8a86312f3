from cordbot.agent.tools.recall import EMPTY, NOTHING, UNCHECKED
from cordbot.sandbox.script import Latch, call
from tests.slack.test_memory import past


async def test_matches_that_slack_is_too_busy_to_clear_are_not_reported_as_none(office, slack):
    await office.open({"Look": [latch := Latch(call("recall", query="seats sold")), "Done."]})
    await past(office, sales := slack.add_channel("sales", [office.sre]), "SALES")
    await office.run(goal="Look it up")
    slack.faults.fail(
        "conversations.info", 429, retry_after=30, when=lambda args: args["channel"] == sales.id
    )
    latch.release()
    [result] = await office.model.until(
        lambda: office.model.requests[-1:] and office.model.requests[-1].tool_results
    )
    assert result.text.startswith(UNCHECKED)


async def test_an_empty_recall_says_whether_other_words_could_find_anything(office):
    await office.open({"Look": [call("recall", query="zebras"), "Done."]})
    for expected in (EMPTY, NOTHING):
        await office.final(await office.run(goal="Look it up"), hurry=0.1)
        assert office.model.requests[-1].tool_results[0].text.startswith(expected)
