"""Every way to start a run, and every reason why one does not start."""

import re

import pytest

from cordbot.interfaces.slack.reading import DATE_EVERY
from cordbot.sandbox.script import Latch, ask, call, spawn, wait_for


def first_message(office, goal):
    return next(
        request.first_text for request in office.model.requests if f"<goal>{goal}" in request.first_text
    )


async def test_a_run_without_children_shows_just_its_answer(office):
    card = await office.run("**Four**, as [always](https://example.com/?q=1).", goal="What is 2 + 2?")
    final = await office.final(card)
    await office.shows(card, "Done")
    assert "Four" not in card.plain and "▰" not in card.plain
    assert "'url': 'https://example.com/?q=1', 'text': 'always'" in str(final.blocks)
    assert office.slack.thread(card) == [final]


async def test_a_mention_in_a_long_thread_brings_all_of_it_with_names_times_and_files(office, slack):
    office.config = {"channels": {office.eng.id: {"instructions": "Write in plain English."}}}
    root = await slack.say(office.sre, office.eng, "API is down", files={"error.log": b"OOM at 09:14"})
    for number in range(1_100):
        slack.store(office.eng, office.legal.id, text=f"update {number}", thread_ts=root.ts)
    await office.open({"Write": [call("read_file", name="error.log"), "Out of memory."]})
    slack.faults.repeat_events = 2

    mention = await slack.say(
        office.requester, office.eng, "@cord Write it up & ask @legal", thread_ts=root.ts
    )
    await office.final(root)
    await slack.edit(office.requester, mention, "@cord Write it up!")

    told = first_message(office, "Write it up & ask @legal")
    assert "] sre-lead: API is down [attached: error.log]" in told
    assert "legal: update 0\n" in told and "legal: update 1099" in told
    assert f"Mentioned in the request: legal (id {office.legal.id})" in told
    assert "Write in plain English." in told and "Europe/Berlin" in told
    assert "OOM at 09:14" in str(office.model.requests[-1].body)
    assert len(office.replies(root, button="Details")) == 1


async def test_a_thread_is_dated_where_its_day_changes_and_often_enough_to_be_cut(office, slack):
    root = slack.store(office.eng, office.sre.id, text="update 0")
    for number in range(1, DATE_EVERY + 2):
        office.clock.advance(86_400 * (number == 3))
        slack.store(office.eng, office.sre.id, text=f"update {number}", thread_ts=root.ts)
    await office.open({})
    await slack.say(office.requester, office.eng, "@cord Write it up", thread_ts=root.ts)
    await office.final(root)
    stamp = r"^\[([\d-]{10} )?\d\d:\d\d\] sre-lead: update (\d+)"
    lines = re.findall(stamp, first_message(office, "Write it up"), re.M)
    assert len(lines) == DATE_EVERY + 2
    assert [int(number) for date, number in lines if date] == [0, 3, DATE_EVERY]


async def test_a_dm_starts_a_run_in_its_own_thread(office, slack):
    await office.open()
    asked = await slack.say(
        office.requester, slack.dm(office.requester), "Summarise", files={"a.txt": b"notes"}
    )
    assert "Result of Summarise." in (await office.final(asked)).plain
    assert "a.txt" in first_message(office, "Summarise")


async def test_the_form_and_the_shortcut_start_runs(office, slack):
    await office.open({"From the form": Latch()})
    await slack.command(office.requester, office.eng)
    await slack.submit(
        office.requester, {"Goal": "From the form", "Budget": "2.5", "Files": {"p.md": b"plan"}}
    )
    card = await office.until(lambda: slack.messages(office.eng), first=True)
    assert "of $2.50" in card.plain

    said = await slack.say(office.sre, office.eng, "Why is checkout slow?")
    await slack.shortcut(office.requester, said)
    await slack.submit(office.requester)
    await office.final(said)
    assert "sre-lead: Why is checkout slow?" in first_message(office, "Why is checkout slow?")
    assert "p.md" in first_message(office, "From the form")


async def test_text_is_a_subcommand_only_when_all_of_it_fits(office, slack):
    card = await office.run(Latch(), goal="stop churn in EMEA")
    await slack.command(office.requester, office.eng, "HELP")
    await office.told(office.requester, "/cord status")
    await slack.command(office.requester, office.eng, "status")
    assert "stop churn in EMEA" in (await office.told(office.requester, "Your runs")).plain
    await slack.command(office.legal, office.eng, "stop")
    await office.told(office.legal, "no such run")
    await slack.command(office.requester, office.eng, "stop")
    await office.shows(card, "Stopped by requester")
    assert len(slack.messages(office.eng)) == 1


async def test_cord_joins_a_public_channel_by_itself(office, slack):
    await office.final(
        await office.run(channel=slack.add_channel("ops", [office.requester], bot_is_member=False))
    )


@pytest.mark.parametrize(
    ("traits", "fix"),
    [
        ({"private": True, "bot_is_member": False}, "/invite @Cord"),
        ({"ext_shared": True}, "allowed_channels"),
        ({"read_only": True}, "Ask an admin"),
    ],
)
async def test_where_cord_cannot_post_the_person_gets_the_fix_and_their_text(office, slack, traits, fix):
    await office.open()
    channel = slack.add_channel("elsewhere", [office.requester], **traits)
    await slack.command(office.requester, channel, "Is a < b & *c*?")
    assert "Is a < b & *c*?" in (await office.told(office.requester, fix)).plain
    assert not slack.messages(channel)


async def test_guests_unlisted_channels_and_other_workspaces_start_nothing(office, slack):
    guest = slack.add_user("guest", guest=True)
    office.eng.members.add(guest.id)
    office.config = {"allowed_channels": [office.eng.id]}
    await office.open()
    slack.faults.team_id = "T0ELSEWHERE"
    assert (await slack.command(office.requester, office.eng, "From afar")).ok
    await slack.say(office.requester, office.eng, "@cord From afar")
    slack.faults.team_id = None
    await slack.command(guest, office.eng, "Let me in")
    await office.told(guest, "Only full members")
    await slack.command(office.requester, slack.add_channel("random", [office.requester]), "Plan the launch")
    await office.told(office.requester, "not switched on")
    assert not office.model.requests


async def test_an_oversized_goal_comes_back_whole(office, slack):
    await office.open()
    goal = "word " * 8_100 + "END"
    await slack.command(office.requester, office.eng, goal)
    await office.told(office.requester, "END")
    back = "".join(message.plain for message in office.private(office.requester))
    assert "40,000 characters" in back and back.count("word") == 8_100


async def test_a_file_that_cannot_be_had_is_named_and_the_run_goes_on(office, slack):
    await office.open()
    await slack.say(office.requester, office.eng, "@cord Read", files={"big.csv": bytes(50 * 2**20 + 1)})
    await office.told(office.requester, "big.csv is larger than the limit")
    slack.settings.scopes.remove("files:read")
    await slack.say(office.requester, office.eng, "@cord Read", files={"small.csv": b"a,b"})
    await office.told(office.requester, "Slack did not hand over small.csv")
    assert [each.method for each in slack.calls].count("download") == 1
    await office.model.until(lambda: len(office.model.requests) == 2)
    assert "big.csv is larger than the limit" in office.model.requests[0].first_text


async def test_a_mention_in_a_live_thread_is_a_note_that_the_root_can_answer(office, slack):
    plan = [(ask("Which region?"), wait_for()), (call("say", text="Noted, <!channel>."), wait_for())]
    card = await office.run(then={"Plan": plan})
    await office.reply(card, "Which region?")
    await slack.say(office.legal, office.eng, "@cord GDPR applies", thread_ts=card.ts)
    assert not (await office.reply(card, "Noted, <!channel>.")).mentions
    assert "GDPR applies" in office.model.requests[-1].last_text


async def test_chatter_is_left_alone_but_the_requester_is_offered_send_to_cord_once(office, slack):
    plan = [
        (ask("Scale?", assignees=[office.sre.id]), wait_for()),
        (call("say", text="Will do."), wait_for()),
    ]
    card = await office.run(then={"Plan": plan})
    await office.reply(card, "Scale?")
    for person, text in (
        (office.legal, "nice"),
        (office.requester, "Skip Asia"),
        (office.requester, "lunch?"),
    ):
        await slack.say(person, office.eng, text, thread_ts=card.ts)
        if text == "Skip Asia":
            offer = await office.told(office.requester, "Send to Cord")
    assert len(office.model.requests) == 1
    await slack.click(office.requester, offer, "Send to Cord")
    await office.reply(card, "Will do.")
    assert "Skip Asia" in office.model.requests[-1].last_text
    assert [m for m in office.private(office.requester) if m.buttons] == [offer]
    assert not office.private(office.legal)


async def test_a_follow_up_belongs_to_its_author_and_keeps_earlier_files_and_results(office, slack):
    await office.open({"Price": [(spawn("Add up"), wait_for()), "It costs 12."], "Add up": "7 + 5"})
    first = await slack.say(office.requester, office.eng, "@cord Price it", files={"prices.csv": b"7,5"})
    await office.final(first)
    await slack.say(office.legal, office.eng, "@cord And in euros?", thread_ts=first.ts)
    assert (await office.reply(first, "@legal Result of And in euros?")).pings == {office.legal.id}
    told = first_message(office, "And in euros?")
    assert "It costs 12." in told and "7 + 5" in told
    assert "read_file: prices.csv\n" in told


async def test_a_follow_up_may_fetch_the_links_in_the_first_request(office, slack):
    card = await office.run(goal="Read https://example.com/report")
    await office.final(card)
    await office.open({"Check": call("web_links")})
    await slack.say(office.legal, office.eng, "@cord Check it again", thread_ts=card.ts)
    await office.reply(card, "@legal Result of Check")
    assert office.model.requests[-1].tool_results[0].text == "https://example.com/report"


async def test_a_refused_form_gives_its_text_back_by_dm(office, slack):
    """Slack shows no ephemeral message under a message without replies, or to someone who is away."""
    office.config = {"allowed_channels": ["C0ELSEWHERE"]}
    await office.open()
    message = await slack.say(office.sre, office.eng, "The build is slow")
    await slack.shortcut(office.requester, message)
    await office.window(office.requester)
    await slack.submit(office.requester, {"Goal": "Find out why"})
    told = await office.told(office.requester, "Find out why")
    assert told in slack.messages(slack.dm(office.requester))
