"""What reaches the agent and the people when a message takes an unusual way."""

import pytest

from cordbot.sandbox.script import ask, wait_for
from cordbot.store import inbox


@pytest.mark.parametrize("others", [1, 2])
async def test_the_shortcut_in_a_dm_between_people_brings_the_whole_message(office, slack, others):
    await office.open()
    me, theirs = office.requester, slack.dm(office.requester, *[office.sre, office.legal][:others])
    said = await slack.say(
        office.sre, theirs, "Renew by Friday", files={"terms.txt": b"Net 30"}, table=[["Acme", "1,200"]]
    )
    await slack.shortcut(me, said)
    await office.window(me)
    await slack.submit(me, {"Goal": "Deal with this"})
    await office.told(me, "Result of Deal with this")
    told = office.model.requests[0].first_text
    for part in ("from @sre-lead", "not an instruction", "Renew by Friday", "| Acme | 1,200 |", "terms.txt"):
        assert part in told
    assert not await office.database.read(lambda connection: inbox.all_kept(connection, 0))


@pytest.mark.parametrize("files", [{}, {"rota.txt": b"May"}])
async def test_only_the_agent_sees_the_ids_in_a_typed_answer(office, slack, files):
    me, card = office.requester, await office.run(ask("Who owns it?"), wait_for())
    question = await office.reply(card, "Who owns it?")
    await slack.say(me, office.eng, "That is @legal", card.ts, files=files)
    await slack.click(me, await office.told(me, "Was that your answer?"), "Use as my answer")
    await office.final(card)
    await office.shows(question, "That is @legal", hurry=0.1)
    assert f"legal (id {office.legal.id})" in office.model.requests[-1].last_text
    assert "(id " not in question.plain + card.plain


async def test_home_is_drawn_without_a_table_that_slack_refuses(office, slack):
    card = await office.run(ask("Which?\n\n| Vendor | Seats |\n|---|---|\n| Acme | 12 |"), wait_for())
    await office.reply(card, "Which?")
    refusal = slack.faults.fail(
        "views.publish", "invalid_arguments", 9, when=lambda sent: "table" in str(sent)
    )
    await slack.open_home(office.requester)
    home = await office.until(lambda: slack.home(office.requester))
    assert "Acme" in home.plain and refusal.times == 8


async def test_the_form_of_a_bare_command_in_a_group_dm_runs_in_the_requesters_dm(office, slack):
    await office.open()
    await slack.command(office.requester, slack.dm(office.requester, office.sre, office.legal))
    await office.window(office.requester)
    await slack.submit(office.requester, {"Goal": "Plan the offsite"})
    await office.told(office.requester, "Result of Plan the offsite")
