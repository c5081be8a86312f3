"""What an agent can read of Slack, and what it cannot be made to."""

import pytest

from cordbot.sandbox.script import call

SECRET = "the merger closes on Friday"


def link(office, channel, message):
    return office.bot.installation.link(channel.id, message.ts)


async def outputs(office, *calls, channel=None):
    """What the root of a new run is told in reply to these calls."""
    before = len(office.model.requests)
    await office.run(calls, goal=f"Look around {before}", channel=channel)
    await office.model.until(lambda: len(office.model.requests) > before + 1)
    return office.model.requests[before + 1].tool_results


async def test_a_linked_thread_in_a_public_channel_is_read_whole_with_names(office):
    await office.open()
    ops = office.slack.add_channel("ops", [office.sre], bot_is_member=False)
    root = await office.slack.say(office.sre, ops, "Disk is filling up")
    reply = await office.slack.say(office.sre, ops, "It was the logs", thread_ts=root.ts)
    (read,) = await outputs(
        office, call("read_slack", link=f"{link(office, ops, reply)}?thread_ts={root.ts}")
    )
    assert "sre-lead: Disk is filling up" in read.text and "sre-lead: It was the logs" in read.text


async def test_the_channels_recent_history_is_read_with_links_to_its_threads(office):
    await office.open()
    await office.slack.say(office.sre, office.eng, "Long ago")
    office.clock.advance(8 * 86_400)
    root = await office.slack.say(office.legal, office.eng, "Yesterday's question")
    await office.slack.say(office.sre, office.eng, "Its answer", thread_ts=root.ts)
    (read,) = await outputs(office, call("read_slack"))
    assert f"legal: Yesterday's question [1 replies: {link(office, office.eng, root)}]" in read.text
    assert "Long ago" not in read.text and "Look around" not in read.text


async def test_a_public_run_cannot_read_a_private_channel_a_dm_or_another_runs_files(office):
    await office.open()
    slack = office.slack
    board = slack.add_channel("board", [office.requester], private=True)
    private = await slack.say(
        office.requester, board, f"@cord note that {SECRET}", files={"deal.txt": SECRET.encode()}
    )
    dm = slack.dm(office.requester)
    direct = await slack.say(office.requester, dm, SECRET)
    await office.final(private)
    await office.final(direct)
    (other,) = await office.database.read(lambda db: db.exec_driver_sql("SELECT run_id FROM files").all())
    attempts = [
        *(call("read_slack", link=each) for each in (link(office, board, private), link(office, dm, direct))),
        *(call("read_slack", link=each) for each in (board.id, dm.id, f"#{board.id}", "C404")),
        call("read_slack", link=f"{office.eng.id}?thread_ts={private.ts}"),
        *(
            call(tool, name=name)
            for tool in ("read_file", "send_to_code")
            for name in ("deal.txt", f"{other[0]}/deal.txt")
        ),
    ]
    results = await outputs(office, *attempts)
    assert all(result.is_error and SECRET not in result.text for result in results)
    assert len({result.text for result in results[:6]}) == 1
    slack.refusals.clear()


@pytest.mark.parametrize("kind", ["guest", "external"])
async def test_with_a_guest_or_an_outsider_in_the_channel_only_that_channel_is_read(office, kind):
    await office.open()
    visitor = office.slack.add_user("visitor", **{kind: True})
    mixed = office.slack.add_channel("mixed", [office.requester, visitor])
    await office.slack.say(office.requester, mixed, "Welcome aboard")
    public = await office.slack.say(office.sre, office.eng, SECRET)
    attempts = call("read_slack", link=link(office, office.eng, public)), call("read_slack")
    elsewhere, here = await outputs(office, *attempts, channel=mixed)
    assert elsewhere.is_error and "Welcome aboard" in here.text


async def test_a_long_thread_is_fetched_once_for_all_its_pages(office):
    root = office.slack.store(office.eng, office.sre.id, text="Disk is filling up")
    for number in range(50):
        office.slack.store(office.eng, office.sre.id, text=f"{number} ".ljust(1_000, "x"), thread_ts=root.ts)
    await office.open()
    pages = [call("read_slack", link=link(office, office.eng, root), offset=at) for at in (0, 20_000, 40_000)]
    await office.final(await office.run(then={"Plan": pages}))
    assert "sre-lead: 49 xxx" in office.model.requests[-1].tool_results[0].text
    fetches = [each for each in office.slack.calls if each.method == "conversations.replies"]
    assert len(fetches) == 1
