"""Schedules: how they are written, and that each due time gives one run."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from cordbot.clock import Clock
from cordbot.interfaces.slack.intake import schedule_phrases
from cordbot.sandbox.script import Latch, ask, in_turn, wait_for
from cordbot.store import runs
from tests.slack.office import Office
from tests.slack.times import at, go_to, settle

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture
def clock():
    return Clock(at("2027-03-19 15:00"))  # A Friday. The clocks change on 28 March and 31 October.


async def scheduled(office, when="every monday at 09:00", script=None, channel=None):
    await office.open(script or {})
    await office.slack.command(office.requester, channel or office.eng, f"schedule {when}: Write the digest")
    return await office.told(office.requester, "Scheduled.")


async def started(office):
    listed = await office.database.read(runs.newest)
    return [
        f"{datetime.fromtimestamp(run.created_at, BERLIN):%m-%d %H:%M}"[:-1] + "x" for run in reversed(listed)
    ]


async def finished(office):
    return await office.final(office.slack.messages(office.eng)[-1], hurry=0.05)


def understood(text):
    match = re.fullmatch(schedule_phrases.PATTERN, text, re.IGNORECASE | re.DOTALL)
    return match and f"{schedule_phrases.cadence_in(match, 'Asia/Tokyo')} | {match['goal']}"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("every monday at 09:00 Europe/Berlin: Go", "Every Monday at 09:00 Europe/Berlin | Go"),
        ("Weekdays 5:30pm: a: b\nc", "Every weekday at 17:30 Asia/Tokyo | a: b\nc"),
        ("mon-fri at 12am in new york time:Go", "Every weekday at 00:00 America/New_York | Go"),
        ("daily at 9: 10 things", "Every day at 09:00 Asia/Tokyo | 10 things"),
        ("every day at noon EST: Go", "Every day at 12:00 America/New_York | Go"),
        (
            "on Tuesdays, wed and Thursday at 8.15 (UTC): Go",
            "Every Tuesday, Wednesday and Thursday at 08:15 UTC | Go",
        ),
        ("weekly: Go", "Every Monday at 09:00 Asia/Tokyo | Go"),
        ("monthly on the 15th at 7am: Go", "Every month on day 15 at 07:00 Asia/Tokyo | Go"),
        (
            "the last day of every month europe/paris: Go",
            "Every month on the last day at 09:00 Europe/Paris | Go",
        ),
        ("the offsite", None),
        ("the offsite: Monday at 9", None),
        ("daily standups: find a slot", None),
        ("weekly 1:1s with the team", None),
        ("monday at 10:30 with Legal", None),
        ("Monday at 10: the review with Legal", None),
        ("every interview: Monday is best", None),
    ],
)
def test_text_is_a_schedule_only_if_all_of_it_fits(typed, meant):
    assert understood(f"schedule {typed}") == meant


async def test_a_weekly_digest_runs_once_across_both_clock_changes_and_after_downtime(office, model):
    office.requester.tz = "America/Chicago"
    briefs = []

    def digest(request):
        briefs.append(request.first_text)
        return f"Digest number {len(briefs)}."

    await scheduled(office, "every monday at 09:00 Europe/Berlin", {"Write the digest": digest})
    for monday in ("03-22", "03-29"):
        for time in ("08:00", "08:58", "09:00"):
            await go_to(office, f"2027-{monday} {time}")
        await finished(office)
        await go_to(office, f"2027-{monday} 10:30")
    for back in ("2027-04-05 14:00", "2027-10-25 12:00"):  # Down over one due time, and over many.
        await office.close()
        await go_to(office, back)
        await office.open()
        await settle(office)
        await finished(office)
    for time in ("08:00", "08:58", "09:00"):
        await go_to(office, f"2027-11-01 {time}")
    await finished(office)
    await go_to(office, "2027-11-07 23:00")

    assert await started(office) == [
        "03-22 09:0x",
        "03-29 09:0x",
        "04-05 14:0x",
        "10-25 12:0x",
        "11-01 09:0x",
    ]
    assert [re.findall(r"Digest number (\d)", brief) for brief in briefs] == [[], ["1"], ["2"], ["3"], ["4"]]


async def test_a_repeated_half_past_two_runs_once(office):
    await go_to(office, "2027-10-30 12:00")
    await scheduled(office, "daily at 02:30")
    for time in ("00:25", "00:31", "01:10", "01:31", "09:00"):
        await go_to(office, f"2027-10-31 {time}", "UTC")
    assert await started(office) == ["10-31 02:3x"]


async def test_an_open_run_is_wrapped_up_and_the_next_starts_afterwards_with_its_result(office, slack, model):
    last_words = Latch("Half a digest.")
    first_turn = in_turn((ask("Any news?"), wait_for()), lambda request: request.first_text[-900:])
    await scheduled(office, script={"Write the digest": [first_turn, last_words]})
    await go_to(office, "2027-03-22 09:00")
    card = slack.messages(office.eng)[-1]
    question = await office.reply(card, "Any news?")

    office.clock.advance(at("2027-03-29 09:00") - office.clock.now())
    await last_words.entered.wait()
    await office.shows(question, "next scheduled run is due", hurry=1)
    assert len(await started(office)) == 1
    last_words.release()
    await settle(office)

    assert len(await started(office)) == 2
    assert "Half a digest." in (await finished(office)).plain


async def test_it_pauses_and_tells_the_channel_when_its_owner_is_gone(office, slack):
    await scheduled(office)
    office.requester.deleted = True
    await go_to(office, "2027-03-22 09:00")
    await go_to(office, "2027-03-29 09:00")
    (said,) = slack.messages(office.eng)
    assert "account is deactivated" in said.plain
    await slack.click(office.sre, said, "Delete")
    await office.told(office.sre, "Only its owner or an admin")
    await slack.click(office.admin, said, "Delete")
    assert "Write the digest" in (await office.told(office.admin, "is deleted")).plain
    assert await started(office) == []


@pytest.mark.parametrize(
    ("whose", "trait", "why"),
    [
        ("eng", "archived", "archived"),
        ("eng", "ext_shared", "another organisation"),
        ("requester", "guest", "Only full members"),
    ],
)
async def test_access_is_checked_at_each_run_and_resuming_makes_nothing_up(office, slack, whose, trait, why):
    await scheduled(office)
    setattr(getattr(office, whose), trait, True)
    await go_to(office, "2027-03-22 09:00")
    said = await office.told(office.requester, "paused a schedule of yours")
    assert why in said.plain

    setattr(getattr(office, whose), trait, False)
    await slack.click(office.requester, said, "Resume")
    await office.told(office.requester, "Resumed.")
    await go_to(office, "2027-03-29 09:00")
    assert await started(office) == ["03-29 09:0x"]


async def test_it_pauses_when_its_channel_takes_no_posts(office):
    await scheduled(office)
    office.eng.read_only = True
    await go_to(office, "2027-03-22 09:00")
    await office.told(office.requester, "paused a schedule of yours", hurry=0.1)
    await go_to(office, "2027-03-29 09:00")
    assert len(await started(office)) == 1


async def test_what_cannot_be_understood_is_named_and_given_back(office, slack):
    await office.open()
    for when, why in [
        ("daily at 9 Europe/Berln", "Did you mean Europe/Berlin?"),
        ("daily at 25:00", "not a time of day"),
        ("every 2 weeks", "this one always works"),
    ]:
        await slack.command(office.requester, office.eng, f"schedule {when}: Compare A & B")
        assert "Compare A & B" in (await office.told(office.requester, why)).plain
    await slack.command(office.requester, office.eng, "schedule the offsite")
    await slack.click(office.requester, await office.told(office.requester, "the offsite"), "Run as a goal")
    await office.until(
        lambda: any("asked:* schedule the offsite" in m.plain for m in slack.messages(office.eng))
    )


async def test_the_form_makes_one_that_can_be_listed_paused_and_deleted(office, slack):
    me = office.requester
    await office.open()
    await slack.command(me, office.eng, "schedule")
    values = {"Goal": "Close the books", "Repeats": "Every month", "Day of the month": "31", "Time": "17:30"}
    await slack.submit(me, values | {"Time zone": "Mars"})
    assert "does not know the time zone" in slack.modal(me).errors["Time zone"]
    await slack.submit(me, {"Time zone": "lisbon"})
    made = await office.told(me, "Every month on the last day at 17:30 Europe/Lisbon")
    schedule_id = made.controls[0].element["value"]

    await slack.command(office.sre, office.eng, "schedule list")
    assert (await office.told(office.sre, "Close the books")).buttons == ["New schedule"]
    await slack.command(me, office.eng, f"schedule pause {schedule_id}")
    await office.told(me, "requester paused it")
    await go_to(office, "2027-04-01 09:00")
    assert await started(office) == []
    await slack.click(me, made, "Delete")
    await office.told(me, "is deleted")
    await slack.command(me, office.eng, "schedules")
    await office.told(me, "There are no schedules")


async def test_more_schedules_than_one_minute_allows_all_run(office, slack):
    office.settings["CORD_MAX_RUNS_PER_MINUTE"] = "1"
    await scheduled(office)
    await slack.command(office.requester, office.eng, "schedule mondays: Count the tickets")
    await go_to(office, "2027-03-22 09:00")
    assert len(await started(office)) == 2


@pytest.mark.stores("postgres")
async def test_two_processes_start_one_run(office, slack, model, database_url):
    await scheduled(office)
    other = Office(slack, model, database_url)
    await other.open()
    try:
        for monday in ("03-22", "03-29"):
            await go_to(office, f"2027-{monday} 09:00")
            await finished(office)
    finally:
        await other._stack.aclose()
    assert await started(office) == ["03-22 09:0x", "03-29 09:0x"]


async def test_a_missed_run_is_not_made_up_just_before_the_next_one(office):
    await scheduled(office, "daily at 9")
    await office.close()
    await go_to(office, "2027-03-21 08:50")
    await office.open()
    for time in ("09:00", "12:00"):
        await go_to(office, f"2027-03-21 {time}")
    assert await started(office) == ["03-21 09:0x"]


async def test_its_card_says_that_nobody_asked_just_now(office, slack):
    await scheduled(office)
    await go_to(office, "2027-03-22 09:00")
    await finished(office)
    (card,) = slack.messages(office.eng)
    assert "Scheduled by requester:* Write the digest" in card.plain and "asked" not in card.text


async def test_a_goal_that_opens_like_a_schedule_and_trails_off_in_spaces_is_acknowledged(office, slack):
    await office.open()
    assert (await slack.command(office.requester, office.eng, f"schedule every Monday{' ' * 39_000}lunch")).ok
    await office.told(office.requester, "Did you mean a schedule?")
