"""Every command that the manual and the help show, typed exactly as it is written there."""

import re
from pathlib import Path

from cordbot.store import runs
from tests.slack.times import settle

ROOT = Path(__file__).parents[2]
RUN, FORM = object(), object()
OUTCOMES = {
    "/cord": FORM,
    "/cord schedule": FORM,
    "/cord your goal": RUN,
    "/cord stop churn in EMEA": RUN,
    "/cord Renew the monitoring contract. Two of @reviewers must approve.": RUN,
    "/cord Should we move our API to GraphQL? Ask @someone about our scale.": RUN,
    "@Cord your goal": RUN,
    "@Cord your note": RUN,
    "@Cord": "Give Cord a goal",
    "/cord away": "Cord reminds you",
    "/cord away until 30 March, ask @someone": "picking them from",
    "/cord back": "not marked as away",
    "/cord hours 8-16 Mon-Thu": "08:00–16:00 on Mon, Tue, Wed, Thu",
    "/cord help": "Give Cord a goal",
    "/cord status": "runs",
    "/cord stop": "no such run to stop",
    "/cord pause": "no such run to pause",
    "/cord resume": "no such run to resume",
    "/cord schedules": "schedules",
    "/cord playbooks": "playbooks",
    "/cord settings": "Settings for",
    "/cord spend": "Your spend",
    "/cord spend 2027-03": "March 2027",
    "/cord schedule 30 8 * * 1-5 UTC: …": "08:30",
    "/cord connect": "No tool here takes a sign-in",
    "/cord memory": "no notes here",
    "/cord remember a fact": "a fact",
    "/cord search words": "words",
    "/cord schedule every Monday at 09:00 Europe/Berlin: Sum up last week": "Monday at 09:00 Europe/Berlin",
    "/cord schedule every Monday at 9: your goal": "Monday at 09:00",
    "/cord schedule every other Friday at 4pm: Write the sprint report": "Did you mean a schedule?",
    "@Cord do this every Monday": RUN,
    '/cord when @app posts here with "SEV1": your goal': "Turn on this trigger?",
    '/cord when @PagerDuty posts here with "SEV1": Find the cause': "Turn on this trigger?",
    "/cord when Access request mentions Cord here: Vendor check": "Turn on this trigger?",
    "/cord when someone reacts with :ticket: here: File a ticket for this": "Turn on this trigger?",
    "/cord save playbook Vendor check: Compare {vendor} with what we use now": "asks for vendor",
    "/cord save playbook Name: a goal with {blanks}": "asks for blanks",
}


def commands_in(text):
    found = re.findall(r"`((?:/cord|@Cord)\b[^`\n]*)`|^(/cord .*)$", text, re.MULTILINE)
    return {inline or on_a_line for inline, on_a_line in found}


async def test_each_does_what_is_said_of_it(office, slack):
    person = office.requester
    slack.add_group("reviewers", [office.sre, office.legal])
    for app in ("app", "PagerDuty", "Access request"):
        await slack.alert(slack.add_user(app, bot=True), office.eng, "Hello")
    await office.open()
    await slack.command(person, office.eng, "help")
    texts = [(ROOT / name).read_text() for name in ("README.md", "docs/slack.md", "docs/schedules.md")]
    shown = commands_in("\n".join([*texts, (await office.told(person, "Give Cord a goal")).plain]))
    assert "/cord status" in shown

    for typed in sorted(shown):
        started, told = len(await office.database.read(runs.newest)), len(office.private(person))
        if typed.startswith("/cord"):
            await slack.command(person, office.eng, typed.removeprefix("/cord").strip())
        else:
            await slack.say(person, office.eng, typed.replace("@Cord", slack.bot.mention))
        await settle(office)
        newest = await office.database.read(runs.newest)
        assert len(newest) - started == (OUTCOMES[typed] is RUN), typed
        if OUTCOMES[typed] is RUN:
            await office.final(office.eng.history[newest[0].thread], hurry=0.1)
        elif OUTCOMES[typed] is FORM:
            await office.window(person, "Goal")
            await slack.close_modal(person)
        else:
            assert OUTCOMES[typed] in office.private(person)[told].plain, typed
