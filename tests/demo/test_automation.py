"""The demo's schedule and trigger, tried as a visitor would."""

from cordbot.sandbox.page.acts import Send, perform
from tests.demo.test_tours import visit as visit


async def test_a_schedule_and_a_trigger_are_confirmed_and_an_alert_is_investigated(visit):
    slack, me = visit.slack, visit.people["requester"]
    for title, rule, done in (
        ("Schedule in words", "Every 2 weeks on Friday at 16:00", "Scheduled."),
        ("Start on an alert", "When monitor posts with “SEV1”", "The trigger is on."),
    ):
        await visit.start(title)
        await slack.click(me, await shown_to(slack, me, rule), "Confirm")
        await shown_to(slack, me, done)
    await perform(slack, me, Send(act="send", channel=visit.eng.id, text="/alert SEV1: it is down"), set())
    await visit.press("sre-lead", "Approve")
    await visit.message("The rollback is approved")


async def shown_to(slack, user, text):
    return await slack.until(lambda: next((m for m in slack.ephemerals(user) if text in m.plain), None), 30)
