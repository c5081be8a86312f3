"""The root's answer while it is being written, and what the card says of calls under way."""

from cordbot.sandbox.model import Fault, Page, Reply, Search
from cordbot.sandbox.script import ask, call, complete, spawn, wait_for
from cordbot.tree.quiet_runs import NOTHING_TO_REPORT

DRAFT = "Draft, still being written"
ANSWER = "The launch is on Friday. " * 20


def half_of(text):
    return Fault.stall(Reply(text))


async def drafts_gone(office, *cards):
    await office.until(lambda: not any(office.replies(card, DRAFT) for card in cards), hurry=0.05)


async def test_a_draft_grows_with_nothing_live_in_it_and_gives_way_to_the_final(office, slack, clock):
    risky = f"See [this](https://example.com/a?secret=1), https://example.com/b, <@{office.sre.id}> <!here>. "
    card = await office.run(Reply(risky * 20 + "The end.", delay=1_000, deltas=400, thinking=False))
    await office.model.until(lambda: office.model.open_streams)
    clock.advance(100)
    draft = await office.reply(card, DRAFT)
    first = draft.snapshot()
    clock.advance(400)
    await office.until(lambda: len(draft.plain) > len(first.plain))
    for shown in (first, draft):
        assert "example.com/b" in shown.plain and "The end." not in shown.plain
        assert not any(f"'type': '{live}'" in str(shown.blocks) for live in ("link", "user", "broadcast"))
    assert office.pings(card) == []

    final = await office.final(card, hurry=100)
    await drafts_gone(office, card)
    assert office.replies(card) == [final] and "The end." in final.plain
    assert office.pings(card) == ["requester"]


async def test_a_draft_that_is_not_the_final_is_removed(office, slack, clock):
    narration = Reply(ANSWER, calls=(ask("Which Friday?"), wait_for()), delay=1_000, thinking=False)
    script = {
        "Stopped": half_of(ANSWER),
        "Completing": Fault.stall(Reply(calls=[complete(ANSWER)])),
        "Asking": narration,
    }
    await office.open(script)
    stopped, completing, asking = cards = [await office.run(goal=goal) for goal in script]
    await office.model.until(lambda: office.model.open_streams == 3)
    clock.advance(150)
    for card in cards:
        assert "The launch" in (await office.reply(card, DRAFT)).plain

    slack.faults.fail("chat.delete", 500)
    for card in (stopped, completing):
        await slack.click(office.requester, card, "Stop")
    await office.model.until(lambda: office.model.open_streams == 1)
    await office.reply(asking, "Which Friday?", hurry=50)
    await drafts_gone(office, *cards)


async def test_a_draft_leaves_a_channel_that_becomes_shared(office, slack, clock):
    card = await office.run(Reply(ANSWER + "Secret. " * 20, delay=10_000, thinking=False))
    await office.model.until(lambda: office.model.open_streams)
    clock.advance(1_000)
    draft = await office.reply(card, DRAFT)
    office.eng.ext_shared = True
    clock.advance(8_000)
    await drafts_gone(office, card)
    assert "Secret" not in draft.plain
    await office.told(office.requester, "run `", hurry=100)
    await office.until(lambda: not any(DRAFT in each.plain for each in office.private(office.requester)))


async def test_the_card_tells_of_a_search_and_no_step_or_quiet_run_shows_a_draft(office, slack):
    search = Fault.stall(Reply(server=[Search("prices", [Page("https://example.com", "Prices")])]))
    script = {"Check": half_of(NOTHING_TO_REPORT), "Find": search, "Write": half_of(ANSWER)}
    await office.open(script | {"Plan": (spawn("Find prices"), spawn("Write"), wait_for())})
    await slack.command(office.requester, office.eng, "schedule daily at 9: Check the backups")
    made = await office.told(office.requester, "Scheduled.")
    quietly = {"Posting": ["Stay silent when there is nothing to report"]}
    await office.fill(office.requester, made, "Edit", quietly)
    await office.until(lambda: office.model.open_streams, hurry=3_600)

    card = await office.run()
    await office.shows(card, "Find prices  _🔎 Searching_")
    await office.settled()
    assert slack.messages(office.eng, replies=True) == [card]


async def test_a_draft_waits_for_a_question_and_the_card_tells_of_reading(office, slack):
    def is_question(arguments):
        return "question" in str(arguments["metadata"])

    stuck = slack.faults.fail("chat.postMessage", 500, times=1_000, when=is_question)
    await office.open({"Read": call("read_slack", link=office.eng.id), "Write": half_of(ANSWER)})
    asking = await office.run(ask("Which Friday?"), wait_for(), then=office.model.script.by_goal)
    await office.model.until(lambda: stuck.times < 1_000)
    writing = await office.run(goal="Write")
    slack.faults.fail("conversations.history", "hang")
    await office.shows(await office.run(goal="Read"), "📖 Reading")

    async def has_draft():
        return any(row.kind == "draft" for row in await office.bot.services.outbox.pending(office.eng.id))

    while not await has_draft():
        assert not office.replies(writing)
    stuck.times = 0
    draft = await office.reply(writing, DRAFT, hurry=0.05)
    assert office.replies(asking, "Which Friday?")[0].ts < draft.ts
