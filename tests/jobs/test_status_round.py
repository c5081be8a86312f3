"""A status round in which people only type, one asks back, one is away and one is late."""

import re

from cordbot.sandbox import teamwork_demo
from cordbot.sandbox.script import Script, ask, wait_for
from tests.jobs.acting import HOUR, agents_rest, ids_in, requests_of
from tests.slack.test_away import leave

GOAL = "Collect this week's status from @sre-lead, @legal, @designer, @data and @contractor."


def plan(request):
    team = [each for name, each in ids_in(request.first_text).items() if f"@{name}" in GOAL]
    return ask(teamwork_demo.STATUS_QUESTION, assignees=team, quorum="all", deadline="PT6H"), wait_for()


def root(request):
    if "Still open" in request.last_text:
        return wait_for()
    [heard] = re.findall(r"<result .*?\n\n(.*?)</result>", request.text, re.S)
    late = re.findall(r'<note from="(\w+)".*?comes late: (.*?)</note>', request.text)
    return "\n\n".join(
        ["The week:", *heard.splitlines(), *(f"Since then, {who}: {said}" for who, said in late)]
    )


async def test_a_status_round_needs_no_button(office, slack):
    designer, data = slack.add_user("designer"), slack.add_user("data")
    guest = slack.add_user("contractor", guest=True)
    office.eng.members |= {designer.id, data.id, guest.id}
    script = Script({"Collect": [plan]}, default=root)
    await office.open(lambda request: Script(default=teamwork_demo.fast_tier(request) or script)(request))
    await leave(office, designer, office.admin)
    card = await office.run(goal=GOAL)
    question = await office.reply(card, "admin stands in for designer", "Answer", hurry=0.1)

    async def types(user, text):
        await slack.say(user, office.eng, text, card.ts)

    await types(office.sre, "Moved the orders table.")
    await types(office.sre, "Also, the replica lags by 40 s.")
    await types(guest, "@cord what do you mean by dual write?")
    explained = await office.reply(card, "both the old and the new database", hurry=0.1)
    assert explained.pings == {guest.id} and "Answer" in question.buttons
    await types(guest, "Then no. I finished the export job.")
    await types(office.legal, "on it, after lunch")
    await types(office.admin, "@cord The error page is in review.")
    await office.told(office.admin, "counts as your answer", hurry=0.1)
    await office.shows(question, "3 of 5 answers", hurry=0.1)
    await agents_rest(office)

    office.clock.advance(6 * HOUR)
    first = await office.final(card, hurry=0.1)
    for said in ("orders table", "lags by 40 s", "export job", "in review", "legal (unconfirmed): on it"):
        assert said in first.plain
    assert re.findall(r"(?i)no answer from:? ([\w, -]+)", first.plain)[0].strip() == "data"
    assert "what do you mean" not in first.plain

    await types(data, "Sorry! The backfill is half done.")
    await office.told(data, "late answer", hurry=0.1)
    second = await office.reply(card, "Since then, data: Sorry! The backfill is half done.", hurry=0.1)
    assert "no answer from" not in second.plain
    assert designer.id not in {each for message in slack.thread(card) for each in message.pings}
    assert len(requests_of(office, "Collect")) <= 4  # No typed reply woke the root while it waited.
