"""More is waiting than the courier looks at, and than a list shows."""

from cordbot.interfaces.slack.delivery.dispatcher import LEADING_RUNS
from cordbot.interfaces.slack.views.replies import MAX_THREADS
from cordbot.sandbox.script import ask, spawn, wait_for
from cordbot.store import outbox


async def start_unheard(office, count, plan, until):
    """Start runs whose messages all pile up, because Slack holds the channel's posts back."""
    office.settings["CORD_MAX_RUNS_PER_MINUTE"] = str(count + 1)
    await office.open({"Plan": [plan]})
    office.bot.api.pacer.hold(("channel", office.eng.id), 600)
    for number in range(count):
        await office.slack.command(office.requester, office.eng, f"Plan {number}")
    while sum(row.kind == until for row in await pending(office)) < count:
        pass


def pending(office):
    return office.database.read(lambda connection: outbox.pending(connection, office.eng.id))


async def test_in_a_backlog_of_many_runs_each_thread_keeps_its_order(office, slack):
    count = 2 * LEADING_RUNS + 1
    await start_unheard(office, count, (spawn("One"), spawn("Two"), wait_for()), until="final")
    office.clock.advance(600)
    await office.settled()
    cards = slack.messages(office.eng)
    assert len(cards) == count
    for card in cards:
        results, final = slack.thread(card)
        assert "#1 One" in results.plain and "#2 Two" in results.plain and office.finals(card) == [final]


async def test_runs_that_are_stuck_at_the_front_hold_up_none_behind_them(office, slack):
    slack.faults.fail(
        "chat.postMessage",
        500,
        10**6,
        when=lambda args: "asked:" in args["text"] and "Last" not in args["text"],
    )
    await start_unheard(office, LEADING_RUNS + 1, (ask("Go?"), wait_for()), until="question")
    await slack.command(office.requester, office.eng, "Plan Last")
    office.clock.advance(600)
    card = await office.until(lambda: slack.messages(office.eng), first=True, hurry=0.1)
    await office.reply(card, "Go?", "Answer", hurry=0.1)


async def test_status_links_to_the_first_threads_that_wait_and_counts_the_rest(office, slack):
    await start_unheard(office, MAX_THREADS + 2, (ask("Go?"), wait_for()), until="question")
    await slack.command(office.requester, office.eng, "status")
    status = await office.told(office.requester, "Waiting on you")
    assert f"thread {MAX_THREADS}" in status.plain and "and 2 more" in status.plain
