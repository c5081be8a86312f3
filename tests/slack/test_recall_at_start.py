"""A run's first recall goes on beside the rest of its start, and never rests on an old answer from Slack."""

import pytest

from cordbot.interfaces.slack.people import SMALL_CHANNEL
from cordbot.sandbox.script import goal_of
from cordbot.services.memory import AHEAD_SECONDS
from cordbot.store import runs
from tests.slack.test_memory import command, marks, past


@pytest.fixture
async def sales(office, slack):
    """Returns another public channel, in which somebody has said how many seats were sold."""
    await office.open({})
    channel = slack.add_channel("sales", [office.sre])
    await past(office, channel, "SALES")
    slack.calls.clear()
    return channel


def asked(slack, method, **about):
    return [each for each in slack.calls if each.method == method and about.items() <= each.args.items()]


async def hold_up_a_start(office, slack, sales, send):
    """Returns once Slack has been asked all that recalling `sales` takes, with the run not yet started."""
    slack.faults.fail(
        "conversations.members", "hang", when=lambda args: int(args["limit"]) == SMALL_CHANNEL + 1
    )
    await send()
    await office.until(
        lambda: (
            any(each.outcome == "hang" for each in slack.calls)
            and asked(slack, "conversations.info", channel=sales.id)
            and asked(slack, "users.info", user=office.legal.id)
        )
    )
    assert len(await office.database.read(runs.newest)) == 1


def requests(office):
    return [each for each in office.model.requests if goal_of(each).startswith("Seats")]


async def recalled(office):
    [request, *_] = await office.model.until(lambda: requests(office))
    return marks(request.first_text)


@pytest.mark.parametrize("way", ["command", "mention", "naming somebody"])
async def test_slack_is_asked_once_and_before_the_run_starts(office, slack, sales, way):
    me, eng = office.requester, office.eng
    send = {
        "command": lambda: slack.command(me, eng, "Seats sold & returned "),
        "mention": lambda: slack.say(me, eng, "@cord Seats sold"),
        "naming somebody": lambda: slack.command(me, eng, "Seats sold by @sre-lead"),
    }
    await command(office, me, eng, "status")
    await hold_up_a_start(office, slack, sales, send[way])
    office.clock.advance(-30)  # However slow this machine is, the answers are still new.
    slack.end_hangs()
    assert await recalled(office) == {"SALES"}
    assert len(asked(slack, "conversations.info", channel=sales.id)) == 1


@pytest.mark.parametrize("change", ["the source goes private", "a guest joins", "a member becomes a guest"])
async def test_a_run_that_is_slow_to_start_asks_again(office, slack, sales, change):
    await hold_up_a_start(
        office, slack, sales, lambda: slack.command(office.requester, office.eng, "Seats sold")
    )
    if change == "the source goes private":
        sales.private = True
    elif change == "a guest joins":
        office.eng.members.add(slack.add_user("guest", guest=True).id)
    else:
        office.legal.guest = True
    office.clock.advance(AHEAD_SECONDS)
    slack.end_hangs()
    assert await recalled(office) == set()


async def test_one_request_never_gets_the_answers_that_were_given_for_another(office, slack, sales):
    send = lambda: slack.command(office.requester, office.eng, "Seats sold")  # noqa: E731
    await hold_up_a_start(office, slack, sales, send)
    office.clock.advance(-30)
    sales.private = True
    await send()
    assert await recalled(office) == set()


async def test_the_card_does_not_wait_for_a_look_up_that_then_fails_closed(office, slack, sales):
    for answer in ("hang", 500):  # The HTTP client tries once more when its connection is cut.
        slack.faults.fail("conversations.info", answer, when=lambda args: args["channel"] == sales.id)
    await office.run(goal="Seats sold")
    await office.until(lambda: asked(slack, "conversations.info", channel=sales.id))
    assert not requests(office)
    slack.end_hangs()
    assert await recalled(office) == set()


async def test_slack_is_not_asked_for_a_subcommand_a_guest_or_a_channel_without_memory(office, slack):
    me, guest = office.requester, slack.add_user("guest", guest=True)
    lobby, sales = slack.add_channel("lobby", [me, guest]), slack.add_channel("sales", [office.sre])
    office.config = {"channels": {office.eng.id: {"memory": False}}}
    await office.open({})
    await past(office, sales, "SALES")
    slack.calls.clear()
    for _ in range(2):  # The second time, Cord knows who they are.
        await command(office, me, lobby, "remember Seats sold")
        await command(office, guest, lobby, "Seats sold")
    await office.final(await office.run(goal="Seats sold"), hurry=0.05)
    assert not asked(slack, "conversations.info", channel=sales.id)
