"""Text that nearly is a command starts no run, and goals that only begin like one stay goals."""

import pytest

from cordbot.errors import Refused
from cordbot.interfaces.slack.intake import subcommands
from cordbot.interfaces.slack.views import replies
from cordbot.sandbox.model import Reply
from cordbot.sandbox.script import ask, call, goal_of, wait_for
from cordbot.store import runs, schedules
from tests.slack.times import settle

SLIPS = {
    "/cord status": "stauts | staus | Status? | list | ls | list my runs | show status"
    " | `status` | /cord status",
    "/cord help": "--help | -h | hlep | help me | help! | what can you do? | --verbose",
    "/cord settings": "setings | config",
    "/cord stop": "cancel | stop all | stpo | Stop. | cancel my run | abort | stop it please | stop 3fa85f",
    "/cord pause": "puase | pause all | pause this run",
    "/cord resume": "unpause | resmue",
    "/cord schedules": "schedule edit 1a2b3c4d | cancel schedule 1a2b3c4d | shedules | show my schedules"
    " | delete schedule | unschedule | schedule delete ID | list scheduels",
    "/cord playbooks": "run playbook Brief | playbook Vendor check Datadog | save playbook Brief | playbok"
    " | run the Vendor check playbook | delete playbook Brief | create playbook Brief: Sum up {topic}",
    "/cord away": "awya | vacation | awya until 30 March",
    "/cord back": "bakc",
    "/cord hours": "horus | my hours | huors 9-5",
    "/cord connect": "conect | conect github | login",
    "/cord search": "serach postgres",
    "/cord remember": "remeber that we use Postgres",
    "Open the schedule form": "schedule every Monday at 9am to sum up last week"
    " | schedule at 9am every Monday: Go | schedule first Monday of the month: Go"
    " | schedule tomorrow at 9am: Go | schedule every other Friday at 4pm: Go | schedule quarterly: Go"
    " | schedule every 2 hours: Go | schedule every Monday at 9am until June: Go"
    " | schedule every Monday until June: Go | shedule daily at 9: Go | schedule: every Monday, sum up"
    " | schedule sum up last week every Friday | schedule a daily digest of the tickets"
    " | every Monday at 9: Go | remind me every Friday to file expenses | schedule twice a week: Go"
    " | schedule evry Monday at 9: Go | daily at 9: Go | edit schedule 1a2b3c4d to 10am"
    " | schedule tomorrow at 9am sum up | set up a schedule every Monday: Go"
    " | schedule in 2 hours: Go | schedule every Monday at 9 - Go | schedule Mondays sum up the week"
    " | schedule on March 3 at 10:30 CET: Go | schedule every Friday evening: Go"
    " | every Monday morning | every Monday, sum up last week | each Friday afternoon post a recap",
}
HALF_REMEMBERED = {
    "/cord away until": "away next week | away for 2 weeks | away 30 March | awya Friday | ooo next week"
    " | I'm back | vacation until Friday | I'm on holiday until 3 May | out of office until Friday",
    "/cord hours 8-16": "set hours 9-5 | my hours are 9-5 | hours 9 | hours: 9-17 | hours from 9 to 5",
    "/cord spend 2027-03": "spend March | spend today | spend last week",
    "/cord settings": "settings quiet on",
}
GOALS = """stop churn in EMEA
Away day agenda
Out of office policy for Germany
Holiday campaign ideas
Spend less on AWS
Hours of the Berlin shop
Connector audit
Stop all the spam signups
stop ads
cancel the Datadog contract
Cancel my subscription
pause hiring in Q3: what would it save?
resume screening for the SRE role
status of the Acme renewal
Status page vendors compared
list our top ten customers
list states
help me write a launch post
Help Legal with the NDA
schedule the offsite
Schedule the quarterly business review with Acme
schedule daily standups: find a slot
schedule weekly 1:1s with the team
schedule monday at 10:30 with Legal
schedule every interview: Monday is best
Schedule a call with Acme tomorrow at 9am
Scheduled jobs fail every night, find out why
Create a schedule for the on-call rota
Every Monday we lose customers. Why?
Playbook for incident response
Write a playbook for outages
Update the sales playbook with the new prices
run a pricing survey
save money on AWS
delete stale feature flags
Hi, can you compare Datadog and Grafana?
Thanks! Now do the same for Q3
test the checkout flow
start the Q3 plan
end of year report
What is our churn?
Do it again for 2027
Plan
Job 0
What is 2 + 2?
Do it again
Is it good?
Is this ok
Every Monday we lose customers, find out why
Every night the backup fails
Test this
Post
結論をまとめて""".splitlines()


async def started(office):
    await settle(office)
    return await office.database.read(runs.newest)


async def reply_to(office, typed, user=None):
    user = user or office.requester
    await office.open()
    before = len(office.slack.ephemerals(user))
    await office.slack.command(user, office.eng, typed)
    await settle(office)
    replies = office.slack.ephemerals(user)[before:]
    assert replies, typed
    return replies[0]


@pytest.mark.parametrize("button", SLIPS)
async def test_a_slip_is_offered_its_command_in_private(office, slack, button):
    for typed in SLIPS[button].split(" | "):
        offer = await reply_to(office, typed)
        assert {button, "Run as a goal"} <= set(offer.buttons), typed
        assert "time zone" not in offer.plain
    assert await started(office) == slack.messages(office.eng) == []


async def test_a_half_remembered_command_is_shown_how_it_goes(office):
    for usage, texts in HALF_REMEMBERED.items():
        for typed in texts.split(" | "):
            offer = await reply_to(office, typed)
            assert usage in offer.plain and offer.buttons == ["Run as a goal"], typed
    await office.slack.click(office.requester, await reply_to(office, "huors 8-16"), "/cord hours")
    await office.told(office.requester, "08:00–16:00")
    assert await started(office) == []


async def test_a_goal_that_begins_like_a_command_stays_a_goal(office, slack):
    office.settings["CORD_MAX_RUNS_PER_MINUTE"] = "100"
    await office.open(
        lambda request: "Done." if goal_of(request) else Reply(calls=[call("ScheduleRule", meaning="goal")])
    )
    for goal in GOALS:
        await slack.command(office.requester, office.eng, goal)
    titles = {run.title for run in await started(office)}
    assert set(GOALS) - titles == set()


async def test_each_offer_runs_its_own_text_once_however_often_it_is_pressed(office, slack):
    for typed in ("cancel", "list"):
        offer = await reply_to(office, typed)
        for _ in range(2):
            await slack.click(office.requester, offer, "Run as a goal")
    assert sorted(run.title for run in await started(office)) == ["cancel", "list"]


async def test_a_suggested_command_is_carried_out(office, slack):
    card = await office.run(ask("Go?"), wait_for())
    await slack.click(office.requester, await reply_to(office, "cancel"), "/cord stop")
    await office.shows(card, "Stopped by", hurry=0.1)


async def test_pause_and_resume_are_commands(office, slack):
    card = await office.run(ask("Go?"), wait_for())
    await office.reply(card, "Go?")
    assert "no such run to resume" in (await reply_to(office, "resume")).plain
    assert "Paused" in (await reply_to(office, "pause")).plain
    assert "Resume" in card.buttons
    assert "Resumed" in (await reply_to(office, "Resume")).plain
    assert "Pause" in card.buttons

    other = await office.run(ask("And this?"), wait_for(), goal="Plan the party")
    await office.reply(other, "And this?")
    await slack.click(office.requester, await reply_to(office, "pause"), "Pause")
    await office.shows(other, "Paused", hurry=0.1)


async def test_a_greeting_or_a_thanks_starts_nothing_and_pings_nobody(office, slack):
    me, card = office.requester, await office.run()
    await office.final(card)
    await settle(office)
    pings = office.pings(card)
    for text in ("hi", "Good morning!", "Hey Cord :wave:", "こんにちは"):
        await slack.say(me, slack.dm(me), text)
    for text in ("thanks!", "Thank you so much 🙏", ":+1:", "ok, great work"):
        await slack.say(me, office.eng, f"@cord {text}", card.ts)
    assert len(await started(office)) == 1
    assert [each.buttons for each in slack.ephemerals(me)] == [["Run as a goal"]] * 8
    assert office.pings(card) == pings


async def test_a_playbook_that_is_named_is_offered(office, slack):
    await reply_to(office, 'save playbook Vendor check: Weigh {2027 budget}, {Q1/Q2}, a{2,3} and {"n": 1}')
    assert "this playbook?" in (await reply_to(office, "run Vendor check")).plain
    offer = await reply_to(office, "playbook vendor check Datadog")
    await office.fill(office.requester, offer, "Run", {"2027 budget": "$5M", "Q1/q2": "Q2"})
    assert [run.title for run in await started(office)] == ['Weigh $5M, Q2, a{2,3} and {"n": 1}']


async def test_a_schedule_is_deleted_with_its_words_in_either_order(office):
    made = await reply_to(office, "schedule daily: Go")
    assert (
        "is deleted" in (await reply_to(office, f"delete schedule {made.controls[0].element['value']}")).plain
    )


async def test_a_phrase_that_is_not_understood_opens_the_form_with_its_goal(office, slack):
    offer = await reply_to(office, "schedule at 9:30 every Monday: Compare A & B")
    await office.fill(office.requester, offer, "Open the schedule form", {})
    assert "Compare A & B" in (await office.told(office.requester, "Scheduled.")).plain


async def test_times_and_zones_are_read_as_they_are_meant(office):
    for typed, meant in {
        "9am CT": "09:00 America/Chicago",
        "9am CST": "09:00 America/Chicago",
        "9am BST": "09:00 Europe/London",
        "9am UTC+2": "09:00 UTC+2",
        "9am GMT-05:00": "09:00 UTC-5",
        "9am my time": "09:00 Europe/Berlin",
        "9 in the morning": "09:00 Europe/Berlin",
        "4 in the afternoon PT": "16:00 America/Los_Angeles",
        "04:00": "04:00 Europe/Berlin",
    }.items():
        assert (
            f"Friday at {meant}"
            in (await reply_to(office, f"schedule every Friday at {typed}: Go {typed}")).plain
        )
    assert "Monday at 09:00" in (await reply_to(office, "schedule every Monday morning: Go")).plain
    stored = await office.database.read(lambda connection: schedules.listed(connection, office.requester.id))
    assert {each.next_at % 86_400 / 3_600 for each in stored if "Etc" in each.cadence.zone} == {7, 14}


async def test_an_abbreviation_of_ones_own_zone_means_that_zone(office):
    office.requester.tz = "Asia/Shanghai"
    assert "Asia/Shanghai" in (await reply_to(office, "schedule daily at 9am CST: Go")).plain


@pytest.mark.parametrize(
    ("typed", "pressed", "meant"),
    [
        ("4", ["16:00", "04:00"], (16, 0, "Europe/Berlin")),
        ("5:30 ET", ["05:30"], (5, 30, "America/New_York")),
        ("9am IST", ["Europe/Dublin", "Asia/Kolkata"], (9, 0, "Europe/Dublin")),
        ("9am UTC+5:30", ["Asia/Kolkata"], (9, 0, "Asia/Kolkata")),
    ],
)
async def test_a_doubtful_time_or_zone_is_asked_about_and_makes_one_schedule(
    office, slack, typed, pressed, meant
):
    question = await reply_to(office, f"schedule every Friday at {typed}: Go")
    for label in pressed:
        await slack.click(office.requester, question, label)
    await settle(office)
    (made,) = await office.database.read(lambda connection: schedules.listed(connection, office.requester.id))
    assert (made.cadence.hour, made.cadence.minute, made.cadence.zone) == meant


async def test_in_a_live_thread_cancel_is_offered_as_stop_or_as_a_note(office, slack):
    me, card = office.requester, await office.run(ask("Go?"), wait_for())
    await office.reply(card, "Go?")
    await slack.say(me, office.eng, "@cord cancel", card.ts)
    offer = await office.told(me, "Did you mean")
    assert offer.buttons == ["/cord stop", "Send as a note"]
    await slack.click(me, offer, "Send as a note")
    await office.told(me, "Passed on")


@pytest.mark.parametrize("typed", ["find cheaper hosting", "find nothing"])
async def test_a_command_that_takes_free_text_keeps_the_button(office, slack, monkeypatch, typed):
    async def find(task, match):
        if match[1] == "nothing":
            raise Refused("No run fits.")
        await task.finish(replies.brief("One run fits."))

    added = subcommands.Subcommand(r"find (.+)", "", find, free_text=True)
    monkeypatch.setattr(subcommands, "SUBCOMMANDS", [*subcommands.SUBCOMMANDS, added])
    reply = await reply_to(office, typed)
    assert "run fits" in reply.plain
    await slack.click(office.requester, reply, "Run as a goal")
    assert [run.title for run in await started(office)] == [typed]
