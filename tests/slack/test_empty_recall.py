from cordbot.agent.tools.recall import EMPTY, NOTHING
from cordbot.sandbox.script import call


async def test_an_empty_recall_says_whether_other_words_could_find_anything(office):
    await office.open({"Look": [call("recall", query="zebras"), "Done."]})
    for expected in (EMPTY, NOTHING):
        await office.final(await office.run(goal="Look it up"), hurry=0.1)
        assert office.model.requests[-1].tool_results[0].text.startswith(expected)
