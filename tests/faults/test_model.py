"""The model's faults as people in Slack meet them, from our own fake and from llmock."""

import pytest

from cordbot.sandbox.model import Fault, Reply
from cordbot.sandbox.script import Latch, Script, in_turn, spawn, wait_for
from tests.faults.crowd import stored_trees

PLAN = {"goal": "Child", "prompt": "Be brief."}


@pytest.mark.parametrize("fault", [Fault(529), Fault(401), Fault.no_credit()], ids=["529", "key", "credit"])
async def test_an_outage_is_one_message_a_run_and_ends_by_itself(office, slack, model, fault):
    wide = (*(spawn(f"Part {n}") for n in range(5)), wait_for())
    down, straggler = Latch(fault), Latch()
    cards = [await office.run(*wide, then={"Part": down, "Part 0": straggler}) for _ in range(2)]
    await model.until(lambda: model.open_streams == 10)
    down.release()
    await model.until(lambda: model.open_streams == 2)
    # A reply that began before the outage and ends during it is no sign that the model is well.
    await model.until(lambda: model.request_count > 12 or all(office.replies(c, "on hold") for c in cards))
    straggler.release()
    for card in cards:
        await office.reply(card, "on hold", "Retry", hurry=0.2)
    tried, end = model.request_count, office.clock.now() + 600
    await office.until(lambda: office.clock.now() > end and model.request_count > tried, hurry=10)
    assert [len(office.replies(card, "on hold")) for card in cards] == [1, 1]

    model.script = Script()
    for card in cards:
        await office.final(card, hurry=5)
        assert office.pings(card) == ["requester", "requester"]
    assert {node.status for tree in await stored_trees(office) for node in tree.nodes.values()} == {
        "complete"
    }


async def test_a_refusal_is_explained_and_can_be_retried(office, slack):
    card = await office.run(in_turn(Reply(stop_reason="refusal"), "Here it is."))
    await slack.click(office.requester, await office.reply(card, "declined", "Retry"), "Retry")
    assert "Here it is." in (await office.final(card)).plain


@pytest.fixture
def second_fake(llmock, office):
    office.settings["ANTHROPIC_BASE_URL"] = llmock.base_url("anthropic")
    return llmock.tool_mode("off")


@pytest.mark.parametrize("fault", ["disconnect", "truncate", "corrupt"])
async def test_a_call_in_a_stream_that_llmock_breaks_is_never_run(office, second_fake, fault):
    getattr(second_fake.call_tool("spawn", PLAN), fault)(after_chunks=3)
    second_fake.reply("All done.")
    assert "All done." in (await office.final(await office.run())).plain
    [tree] = await stored_trees(office)
    assert len(tree.nodes) == 1 and len(second_fake.requests) == 2
    second_fake.assert_resilient()


async def test_llmock_finds_no_fault_with_how_errors_are_retried(office, second_fake):
    second_fake.rate_limit(retry_after=1).fail(529).fail(500).call_tool("spawn", PLAN)
    await office.final(await office.run())
    [tree] = await stored_trees(office)
    assert [(node.goal, node.status) for node in tree.nodes.values()][1:] == [("Child", "complete")]
    second_fake.assert_resilient()


async def test_a_key_that_llmock_refuses_is_not_tried_again_until_someone_asks(office, slack, second_fake):
    second_fake.fail(401)
    card = await office.run()
    held = await office.reply(card, "on hold", "Retry")
    assert len(second_fake.requests) == 1
    await slack.click(office.requester, held, "Retry")
    await office.final(card)
