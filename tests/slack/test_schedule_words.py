"""Schedules in free words: a scripted fast tier gives the rule, and a person confirms it."""

import json
import re

import pytest

from cordbot.clock import Clock
from cordbot.sandbox import schedule_demo
from cordbot.sandbox.script import Script, call, goal_of
from cordbot.store import runs, schedules
from tests.slack.times import at, go_to, settle

WORKING_DAYS = ["mon", "tue", "wed", "thu", "fri"]
# Each phrase has its rule in words, and its next times. The demo's script knows those without a third entry.
PHRASES = {
    "every other Friday at 4pm": (
        "Every 2 weeks on Friday at 16:00",
        "26 Mar 16:00, 9 Apr 16:00, 23 Apr 16:00",
    ),
    "first Monday of the month": ("month on the 1st Monday", "5 Apr 09:00, 3 May 09:00, 7 Jun 09:00"),
    "quarterly": ("January, April, July and October on day 1", "1 Apr 09:00, 1 Jul 09:00, 1 Oct 09:00"),
    "every 2 hours": ("every 2 hours from 00:00 to 22:00", "19 Mar 18:00, 19 Mar 20:00, 19 Mar 22:00"),
    "tomorrow at 9am": ("Once, on Sat 20 March 2027 at 09:00", "20 Mar 09:00"),
    "every Monday at 9am until June": ("until Mon 31 May 2027", "22 Mar 09:00, 29 Mar 09:00, 5 Apr 09:00"),
    "last working day, 5pm CT": (
        "the last weekday at 17:00 America/Chicago",
        "31 Mar 17:00, 30 Apr 17:00, 31 May 17:00",
        {"weekdays": WORKING_DAYS, "positions": [-1], "times": ["17:00"], "zone": "CT"},
    ),
    "the 15th and 30th, every 11 months": (
        "Every 11 months on day 15 and day 30",
        "30 Mar 09:00, 15 Feb 09:00, 29 Feb 09:00",
        {"days_of_month": [15, 30], "every": 11},
    ),
}
DOUBTS = {
    "biweekly at teatime": ("Twice a week?", {"meaning": "question", "question": "Twice a week?"}),
    "fortnightly, IST": ("Asia/Kolkata or Europe/Dublin", {"zone": "IST"}),
    "every minute": ("15 minutes apart", {"every_minutes": 1}),
    "every 7 hours": ("From what time to what time", {"every_minutes": 420}),
    "yesterday": ("would never run", {"once_on": "2027-03-18"}),
    "in month 13": ("from 1 to 12", {"months": [13]}),
}


@pytest.fixture
def clock():
    return Clock(at("2027-03-19 17:00"))  # A Friday.


def reading(request):
    if goal_of(request):
        return "Done."
    when = json.loads(request.first_text)["text"].removeprefix("schedule ").partition(": ")[0]
    fields = (PHRASES | DOUBTS)[when][-1]
    if isinstance(fields, str):
        return schedule_demo.read(request)
    return call("ScheduleRule", **{"meaning": "schedule", "goal": "Sum up"} | fields)


async def reply_to(office, when):
    shown = len(office.private(office.requester))
    await office.slack.command(office.requester, office.eng, f"schedule {when}: Sum up")
    return (await office.until(lambda: office.private(office.requester)[shown:], hurry=0.2))[0]


async def stored(office):
    await settle(office)
    return await office.database.read(lambda db: schedules.in_channel(db, office.eng.id))


async def test_each_phrase_shows_its_rule_and_times_or_a_question_and_saves_nothing(office):
    await office.open({"": reading})
    for when, (rule, times, *_) in PHRASES.items():
        shown = await reply_to(office, when)
        assert rule in shown.plain and shown.buttons == ["Confirm", "Run as a goal"]
        assert ", ".join(map(" ".join, re.findall(r"• \w+ (\d+ \w+) \d+, (\S+)", shown.plain))) == times
    for when, (question, _) in DOUBTS.items():
        shown = await reply_to(office, when)
        assert question in shown.plain and f"{when}: Sum up" in shown.plain and "Confirm" not in shown.buttons
    assert await stored(office) == []


async def test_a_cron_line_is_read_exactly_and_without_the_model(office):
    await office.open()
    for when, meaning in {
        "30 8 * * 1-5": "Every weekday at 08:30 Europe/Berlin",
        "`0 9 * * 0,7` UTC": "Every Sunday at 09:00 UTC",
        "cron */15 9-10 * * FRI-SUN": "Friday, Saturday and Sunday, every 15 minutes from 09:00 to 10:45",
        "0 0 1,15 */6 *": "Every January and July on day 1 and day 15 at 00:00",
        "0 9 31 feb-may *": "Every March and May on the last day",
        "0 9 13 * 5": "It cannot do both",
        "0 9 */2 * *": "February can lack day 31",
        "0 9 30 2 *": "would never run",
        "0 24 * * *": "“24” is not a cron line's hour",
        "*/0 9 * * *": "is not a cron line's minute",
        "* * * * *": "15 minutes apart",
    }.items():
        assert meaning in (await reply_to(office, when)).plain
    assert not office.model.requests


async def test_a_one_off_is_confirmed_once_runs_once_and_then_leaves_the_list(office, slack):
    await office.open({"": reading})
    proposal = await reply_to(office, "tomorrow at 9am")
    for _ in range(2):
        await slack.click(office.requester, proposal, "Confirm")
    await office.told(office.requester, "already exists")
    for day in ("03-20", "03-21"):
        await go_to(office, f"2027-{day} 09:00")
    (ended,) = await stored(office)
    assert ended.next_at is None and ended.last_ran_at
    await go_to(office, "2027-04-04 09:00")
    assert await stored(office) == [] and len(await office.database.read(runs.newest)) == 1


async def test_every_two_hours_runs_each_time(office, slack):
    await office.open({"": reading})
    await slack.click(office.requester, await reply_to(office, "every 2 hours"), "Confirm")
    for hour in (18, 20):
        await go_to(office, f"2027-03-19 {hour}:00")
    assert len(await office.database.read(runs.newest)) == 2


async def test_an_agent_proposes_in_a_thread_and_the_member_who_confirms_owns_it(office, slack):
    guest = slack.add_user("guest", guest=True)
    office.eng.members.add(guest.id)
    await office.open(
        Script({"every Monday": call("propose_schedule", when="every Monday", goal="Count bugs")})
    )
    root = await slack.say(office.sre, office.eng, "We have 14 open bugs.")
    await slack.say(office.requester, office.eng, "@cord every Monday, do this", root.ts)
    proposal = await office.reply(root, "Every Monday at 09:00", "Confirm", hurry=0.2)
    await slack.click(guest, proposal, "Confirm")
    await office.told(guest, "Only full members")
    assert await stored(office) == []
    await slack.click(office.sre, proposal, "Confirm")
    assert [(each.owner, each.goal) for each in await stored(office)] == [(office.sre.id, "Count bugs")]
