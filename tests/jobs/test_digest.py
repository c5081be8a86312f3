"""Job 5: a weekly digest that builds on the last one, and files one ticket through a real MCP server."""

import asyncio
import re

from cordbot.sandbox.script import Script, call
from tests.jobs.acting import AtLength, an_hour_passes
from tests.slack.times import go_to, settle

GOAL = "Write the weekly digest. File a ticket for whatever has had none for two weeks."


def look(_):
    return call("tracker__search", query="slow exports"), call("tracker__search", query="outages")


def act(request):
    if lingering := re.search(r"Digest 1\. No tickets match (.*?)\.", request.first_text):
        return call("tracker__create", title=f"Fix {lingering[1]}")
    return write


def write(request):
    last = re.search(r"Digest (\d+)\.", request.first_text)
    return f"Digest {int(last[1]) + 1 if last else 1}. {request.tool_results[0].text.splitlines()[0]}"


async def digest_on(office, monday, utc_hour):
    """The card of the run that begins at that hour, and not a minute before."""
    before = office.slack.messages(office.eng)
    await go_to(office, f"2027-{monday} {utc_hour - 1:02}:58", "UTC")
    assert office.slack.messages(office.eng) == before
    await go_to(office, f"2027-{monday} {utc_hour:02}:00", "UTC")
    return await office.until(lambda: office.slack.messages(office.eng)[len(before) :], first=True)


async def play(office, tracker):
    slack = office.slack
    office.config = {
        "mcp": {"tracker": tracker.config(approvers=[office.sre.id])},
        "channels": {office.eng.id: {"tools": ["tracker"]}},
    }
    await office.open(AtLength(Script({"Write the weekly digest": [look, act, write]})))
    await slack.command(office.requester, office.eng, f"schedule every monday at 09:00 Europe/Berlin: {GOAL}")
    await office.told(office.requester, "Scheduled.")

    winter = await digest_on(office, "03-22", utc_hour=8)
    assert "Digest 1. No tickets match slow exports." in (await office.final(winter)).plain

    summer = await digest_on(office, "03-29", utc_hour=7)
    question = (await office.reply(summer, '"title": "Fix slow exports"', "Approve")).snapshot()
    await an_hour_passes(office)
    await slack.click(office.requester, question, "Approve")
    await office.told(office.requester, "is for sre-lead")
    assert tracker.tickets == []
    await asyncio.gather(*(slack.click(office.sre, question, "Approve") for _ in range(2)))

    final = await office.final(summer)
    assert "Digest 2. Filed Fix slow exports." in final.plain and "sre-lead: Approved" in final.plain
    assert office.pings(summer) == ["sre-lead", "requester"]
    await settle(office)
    assert tracker.tickets == ["Fix slow exports"]
    assert slack.messages(office.eng) == [winter, summer]
    times = [
        re.search(r"local time is (.*)\.", each.text)[1] for each in office.model.requests if not each.turn
    ]
    assert times == ["Monday 2027-03-22T09:00+01:00", "Monday 2027-03-29T09:00+02:00"]


async def test_a_digest_keeps_its_hour_builds_on_the_last_and_files_one_ticket(office, tracker):
    await play(office, tracker)
