"""What a token's run can read, and when a question stops offering an earlier answer."""

import pytest

from cordbot.sandbox.script import ask, call, wait_for
from cordbot.services.api_tokens import ApiTokens
from cordbot.services.deletion import retention
from cordbot.tree import answering
from cordbot.tree.model import Answer, Person, Place
from tests.slack.test_access import run_of
from tests.slack.test_http_api import program  # noqa: F401
from tests.slack.test_memory import marks, past


async def results(office, count):
    def found():
        return next((r.tool_results for r in office.model.requests if len(r.tool_results) == count), None)

    return [each.text for each in await office.until(found, hurry=0.05)]


async def test_a_tokens_run_reads_only_the_tokens_channels(office, slack, program):  # noqa: F811
    me = office.requester
    sales, ops = (slack.add_channel(name, [office.sre, me]) for name in ("sales", "ops"))
    look = (call("recall", query="seats sold"), *(call("read_slack", link=each.id) for each in (sales, ops)))
    await office.open({"Seats": [look, "Done."]})
    for channel in (sales, ops):
        await past(office, channel, channel.name.upper())
        await slack.say(office.sre, channel, f"SAID-{channel.name}")
    program.token = await ApiTokens(office.database).create("ci", me.id, [office.eng.id, ops.id], 0)
    await program.start(goal="Seats sold")
    recalled, in_sales, in_ops = await results(office, 3)
    assert marks(office.model.requests[-1].first_text) == marks(recalled) == marks(in_ops) == {"OPS"}
    assert "only in its own channels" in in_sales


async def test_a_tokens_run_cannot_read_the_dm_that_it_moved_to(office, slack, program):  # noqa: F811
    me = office.requester
    look = call("read_slack"), call("read_slack", link=slack.dm(me).id), call("read_slack", days=1)
    await office.open({"Deploy": [(ask("Go?", assignees=[me.id]), wait_for()), look, "Done."]})
    await program.sign_in()
    run_id = (await program.start(goal="Deploy")).rpartition("/")[2]
    await office.until(
        lambda: any("Go?" in m.plain for m in slack.messages(office.eng, replies=True)), hurry=1
    )
    await office.engine.change(
        run_id, lambda tree: tree.change_run(place=Place(slack.dm(me).id), moved_from=tree.run.places)
    )
    await office.engine.change(run_id, answering.answer, 1, 0, Answer(Person(me.id, me.name), text="Yes"))
    assert all("only in its own channels" in each for each in await results(office, 3))


@pytest.mark.parametrize("since", ["gone private", "expired"])
async def test_an_answer_that_is_out_of_reach_is_no_longer_offered(office, slack, since):
    sre, sales = office.sre, slack.add_channel("sales", [office.sre])
    await office.open({})
    await past(office, sales, "48000")
    first, later = (ask(text, assignees=[sre.id], remembered="m1") for text in ("Seats now?", "And later?"))
    steps = [(first, wait_for()), (later, wait_for()), "Done."]
    card = await office.run(goal="Seats sold", then={"Seats": steps})
    question = await office.reply(card, "Seats now?", "Still right", hurry=0.05)
    if since == "expired":
        await retention(office.engine, 1)(office.clock.now() + 2 * 86_400)
        await slack.click(sre, question, "Still right")
        await office.told(sre, "no longer offers", hurry=0.05)
        return
    sales.private = True
    await office.engine.change(run_of(card), answering.answer, 1, 0, Answer(Person(sre.id, "sre"), text="9"))
    question = await office.reply(card, "And later?", "Answer", hurry=0.05)
    assert "48000" not in question.plain and "Still right" not in question.buttons
