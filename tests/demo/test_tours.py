"""Each of the demo's examples, played to its end against the real bot."""

import re

import pytest

from cordbot.interfaces.demo import running_demo
from cordbot.sandbox import tours
from cordbot.settings import Settings

GOALS = {tour.title: tour.goal for tour in tours.TOURS}
DAY = 24 * 3600


class Visit:
    def __init__(self, slack):
        self.slack, self.people = slack, {user.name: user for user in slack.users.values()}
        self.eng = next(channel for channel in slack.channels.values() if channel.name == "eng")

    async def start(self, title):
        await self.slack.command(self.people["requester"], self.eng, GOALS[title])

    async def reply(self, text):
        [card] = self.slack.messages(self.eng)
        await self.slack.say(self.people["requester"], self.eng, text.replace("@Cord", "@cord"), card.ts)

    async def message(self, text="", button=None):
        def latest():
            replies = (each for each in self.slack.messages(self.eng, replies=True)[::-1] if each.thread_ts)
            return next((m for m in replies if text in m.plain and button in (None, *m.buttons)), None)

        return await self.slack.until(latest, 30)

    async def press(self, name, button, form=None, under=""):
        await self.slack.click(self.people[name], await self.message(under, button), button)
        if form:
            await self.slack.submit(self.people[name], form)


@pytest.fixture
async def visit():
    async with running_demo(Settings(), 0, seconds_per_reply=0) as page:
        page.slack.settings.ack_timeout = page.slack.settings.trigger_lifetime = 30
        yield Visit(page.slack)
        assert not page.slack.refusals


async def test_the_launch_is_sent_back_revised_and_approved(visit):
    await visit.start("Launch behind a gate")
    await visit.press("designer", "Answer", {"Your answer": "It is in the brand folder."})
    await visit.press("legal", "Request changes", {"What should change?": "Promise notice."})
    await visit.press("legal", "Approve", under="60 days")
    await visit.message("designer: It is in the brand folder.\n")
    await visit.message("Ready to launch")


async def test_a_rejected_launch_stops(visit):
    await visit.start("Launch behind a gate")
    await visit.press("legal", "Reject", {"Why?": "Not this quarter."})
    await visit.message("This did not go ahead")
    assert "Ready to launch" not in visit.slack.dump()


async def test_two_reviewers_renew_the_contract(visit):
    await visit.start("Two of three approve")
    await visit.press("legal", "Approve")
    await visit.press("designer", "Approve")
    assert "designer: Approved" in (await visit.message("Renew for one year")).plain


async def test_an_unanswered_question_goes_to_the_backup_and_then_takes_its_default(visit):
    await visit.start("Backup on a deadline")
    await visit.message(button="Sunday 06:00")
    visit.slack.clock.advance(DAY)
    await visit.message("@admin", button="Sunday 06:00")
    visit.slack.clock.advance(DAY)
    assert "in time: Sunday 06:00" in (await visit.message("The upgrade has a window")).plain


async def test_the_poll_reports_whole_options(visit):
    await visit.start("Poll the channel")
    legal = visit.people["legal"]
    poll = await visit.message(button="Submit")
    for label in list(poll.controls[0].options)[1:3]:
        await visit.slack.tick(legal, poll, label)
    await visit.press("legal", "Submit")
    await visit.press("requester", "Close now")
    assert "; ".join(tours.FOCUS[1:3]) in (await visit.message("The poll is closed")).plain


async def test_a_note_is_answered_and_a_finished_run_takes_a_follow_up(visit):
    await visit.start("Ask in words")
    await visit.message(button="Answer")
    await visit.reply(GOALS["Send a note"])
    await visit.message("Noted.")
    await visit.press("designer", "Answer", {"Your answer": "Inviting a teammate."})
    assert "Inviting a teammate." in (await visit.message("Fix the step")).plain
    await visit.reply(GOALS["Follow up"])
    await visit.message("Name an owner")


async def test_the_wide_tree_finishes(visit):
    await visit.start("A wide tree")
    assert "deploy freeze" in (await visit.message("All six services")).plain


async def test_the_status_round_and_the_action_items_are_answered_by_typing(visit):
    slack, people = visit.slack, visit.people
    await visit.start("A status round")
    thread = (await visit.message(button="Answer")).thread_ts
    await slack.say(people["legal"], visit.eng, "what is dual write?", thread)
    await visit.message("both the old and the new database")
    for name in ("sre-lead", "legal", "designer", "admin"):
        await slack.say(people[name], visit.eng, f"All fine with {name}", thread)
    assert "admin: All fine with admin" in (await visit.message("Here is the week")).plain

    visit.eng = next(channel for channel in slack.channels.values() if channel.name == "incident")
    await visit.reply(GOALS["Thread to action items"])
    thread = (await visit.message("outage notice", "Don't know")).thread_ts
    await slack.say(people["designer"], visit.eng, "not me, ask @admin", thread)
    [offer] = await slack.until(
        lambda: [each for each in slack.ephemerals(people["designer"]) if "Hand to admin" in each.buttons]
    )
    await slack.click(people["designer"], offer, "Hand to admin")
    for name in ("sre-lead", "legal", "admin"):
        await slack.say(people[name], visit.eng, "yes", thread)
    final = await visit.message("Owner")
    assert re.search(r"error page for checkout\W+admin", final.plain)


async def test_the_questionnaire_comes_back_with_the_rows_confirmed_so_far(visit):
    slack, requester = visit.slack, visit.people["requester"]
    visit.eng = next(channel for channel in slack.channels.values() if channel.name == "security")
    await visit.reply(GOALS["Split a questionnaire"])
    await visit.press("legal", "Review my rows")
    await slack.submit(visit.people["legal"])
    await slack.click(requester, await visit.message(button="Close now"), "Close now")
    await visit.message("Not confirmed by legal, so left as they were: PRI-11 to PRI-30.")
