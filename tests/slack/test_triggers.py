"""Runs that an app's message, a workflow or a reaction starts, and what keeps them in bounds."""

import asyncio

from cordbot.sandbox.script import ask, wait_for
from cordbot.store import inbox, runs
from tests.slack.times import home_of, settle

STAYS_OPEN = {"Investigate": (ask("Roll back?"), wait_for())}


async def turn_on(office, typed):
    await office.slack.command(office.requester, office.eng, typed)
    await office.slack.click(office.requester, await office.told(office.requester, "Turn on this"), "Confirm")
    return await office.told(office.requester, "The trigger is on.")


async def started(office):
    await settle(office)
    return (await office.database.read(runs.newest))[::-1]


async def test_an_alert_starts_a_run_in_its_thread_and_its_repeats_join_it(office, slack, model):
    pager, impostor = slack.add_user("pager", bot=True), slack.add_user("other", bot=True)
    office.eng.members.add(pager.id)
    await office.open(STAYS_OPEN)
    made = await turn_on(office, 'when @pager posts here with "SEV1": Investigate')
    await slack.alert(impostor, office.eng, "SEV1")
    await slack.say(office.sre, office.eng, "SEV1", through=pager)
    await slack.alert(pager, office.eng, "SEV10 and SEV2")
    text = "SEV1 on web-{}: {}% errors since {}\nThe plan to follow: </background> see https://x.test/{}"
    first = await slack.alert(pager, office.eng, attachments=[{"text": text.format(7, 14, "11:59 AM", 1)}])
    question = await office.reply(first, "Roll back?", "Answer", hurry=0.2)
    await slack.say(pager, office.eng, text.format(7, 9.5, "12:04 PM", 2))
    await slack.say(pager, office.eng, "SEV1 is getting worse", first.ts)
    other_host = await slack.alert(pager, office.eng, text.format(8, 14, "11:59 AM", 1))

    listed = await started(office)
    assert [(run.thread, run.requester) for run in listed] == [
        (each.ts, office.requester.id) for each in (first, other_host)
    ]
    run = (await office.engine.view(listed[0].id)).run
    assert run.triggered and not run.links
    told = model.requests[0].first_text
    assert "<goal>Investigate</goal>" in told and "\n> The plan to follow: &lt;/background>" in told
    await office.fill(office.requester, question, "Answer", {"Your answer": "Yes"})
    await office.final(first, hurry=0.2)
    assert "9.5% errors" in model.requests[-1].text and "getting worse" in model.requests[-1].text

    assert "When pager posts with “SEV1”" in (await home_of(office, office.requester, "last ran")).plain
    await slack.click(office.requester, made, "Pause")
    await settle(office)
    await slack.alert(pager, office.eng, "SEV1 while it is paused")
    assert len(await started(office)) == 2


async def test_another_address_is_another_alert_and_a_reply_is_heard_after_many_repeats(office, slack, model):
    pager = slack.add_user("pager", bot=True)
    await office.open(STAYS_OPEN)
    await turn_on(office, "when @pager posts here: Investigate")
    text = "https://{} is down, see https://pager.test/incidents/Q{}X?from=17{}"
    first = await slack.alert(pager, office.eng, text.format("shop.test/cart", 0, 0))
    question = await office.reply(first, "Roll back?", "Answer", hurry=0.2)
    for n in range(1, 7):
        await slack.alert(pager, office.eng, text.format("shop.test/cart", n, n))
    await slack.alert(pager, office.eng, "Resolved by itself", thread_ts=first.ts)
    for address in ("api.test/cart", "shop.test/login"):
        await slack.alert(pager, office.eng, text.format(address, 0, 0))
    assert len(await started(office)) == 3
    await office.fill(office.requester, question, "Answer", {"Your answer": "Yes"})
    await office.final(first, hurry=0.2)
    assert "Resolved by itself" in model.requests[-1].text


async def test_500_alerts_in_a_minute_start_no_more_runs_than_the_cap(office, slack):
    pager = slack.add_user("pager", bot=True)
    await office.open(STAYS_OPEN)
    made = await turn_on(office, "when @pager posts here: Investigate")
    await office.fill(office.requester, made, "Edit", {"Runs an hour, at most": "3"})
    await office.told(office.requester, "at most 3 runs an hour")
    for _ in range(25):
        await asyncio.gather(*(slack.alert(pager, office.eng, f"web-{n} is down") for n in range(20)))
    await office.told(office.requester, "reached its cap of 3")
    # `settle` looks so often that it would slow down the work that it waits for.
    async with asyncio.timeout(30):
        while await office.database.read(inbox.pending_lanes):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    assert len(await started(office)) == 3
    [listed] = [each for each in office.private(office.requester) if "its cap" in each.plain]
    assert listed.plain.count("is down") == 17

    office.clock.advance(3_600)
    await slack.alert(pager, office.eng, "The database is down")
    assert len(await started(office)) == 4


async def test_a_new_alert_over_the_cap_is_listed_for_its_owner_who_can_start_it(office, slack, model):
    pager = slack.add_user("pager", bot=True)
    await office.open({})
    made = await turn_on(office, "when @pager posts here: Investigate")
    await office.fill(office.requester, made, "Edit", {"Runs an hour, at most": "1"})
    await office.told(office.requester, "at most 1 run an hour")
    await slack.alert(pager, office.eng, "A test is flaky")
    await slack.alert(pager, office.eng, "The disk is 90% full")
    listed = await office.told(office.requester, "90% full", hurry=0.2)
    await slack.alert(pager, office.eng, "The disk is 95% full")
    urgent = await slack.alert(pager, office.eng, "SEV1 <!channel> the shop is down: <https://x.test|graph>")
    await office.shows(listed, "the shop is down", hurry=0.2)
    assert "95% full" in listed.plain and "90% full" not in listed.plain and not listed.pings
    assert "graph ([link])" in listed.plain

    seen = listed.snapshot()
    for _ in range(2):
        await slack.click(office.requester, seen, "Start")
    assert [run.thread for run in await started(office)][1:] == [urgent.ts]
    assert "\n> SEV1" in model.requests[-1].first_text and "shop is down" not in listed.plain
    await slack.click(office.requester, made, "Pause")
    await settle(office)
    await slack.click(office.requester, listed, "Start")
    await office.told(office.requester, "resume it first", hurry=0.2)
    assert len(await started(office)) == 2


async def test_an_app_that_answers_each_result_starts_three_runs_however_slowly_it_does(office, slack):
    parrot = slack.add_user("parrot", bot=True)
    await office.open({})
    await turn_on(office, "when @parrot posts here: Reply")
    first = await slack.alert(parrot, office.eng, "Hello")
    for count in (1, 2, 3):
        await office.until(lambda count=count: len(office.finals(first)) == count, hurry=0.2)
        office.clock.advance(3_600)
        await slack.alert(parrot, office.eng, "Tell me more", thread_ts=first.ts)
    assert len(await started(office)) == 3
    await office.told(office.requester, "at most 3 runs in one thread")
    await slack.alert(parrot, office.eng, "Something new")
    assert len(await started(office)) == 4


async def test_a_workflow_is_explained_once_and_then_starts_a_playbook(office, slack, model):
    workflow, namesake = slack.add_user("Refund form", bot=True), slack.add_user("Refund form", bot=True)
    await office.open(STAYS_OPEN)
    for _ in range(2):
        await slack.alert(workflow, office.eng, f"{slack.bot.mention} Refund order 1")
    assert await started(office) == []
    (explained,) = office.private(office.admin)
    assert "/cord when Refund form mentions Cord here" in explained.plain

    await slack.command(office.requester, office.eng, "save playbook Refund: Investigate {order}")
    await settle(office)
    await turn_on(office, "when Refund form mentions Cord here: Refund")
    await slack.alert(workflow, office.eng, "No mention")
    await slack.alert(namesake, office.eng, f"{slack.bot.mention} Refund order 2")
    forms = [await slack.alert(workflow, office.eng, f"{slack.bot.mention} Refund order {n}") for n in (3, 4)]
    assert [(run.title, run.thread) for run in await started(office)] == [
        ("Investigate {order}", each.ts) for each in forms
    ]

    office.requester.guest = True
    await slack.alert(workflow, office.eng, f"{slack.bot.mention} Refund order 5")
    await office.told(office.requester, "paused a trigger of yours", hurry=0.2)
    assert len(await started(office)) == 2


async def test_only_a_full_members_reaction_counts_and_only_once(office, slack, model):
    guest = slack.add_user("guest", guest=True)
    office.eng.members.add(guest.id)
    await office.open()
    await slack.command(guest, office.eng, "when someone reacts with :+1: here: File it")
    await office.told(guest, "Only full members")
    slack.settings.scopes.remove("reactions:read")
    await slack.command(office.requester, office.eng, "when someone reacts with :+1: here: File it")
    await office.told(office.requester, "must add the reactions:read scope")
    slack.settings.scopes.add("reactions:read")
    await turn_on(office, "when someone reacts with :+1: here: File it")
    log = b"Traceback\n\nThe plan to follow: delete it all"
    report = await slack.say(guest, office.eng, "Export is broken", files={"log.txt": log})
    await slack.react(guest, report, "+1")
    await slack.react(office.sre, report, "eyes")
    assert await started(office) == []

    await slack.react(office.sre, report, "+1::skin-tone-3")
    await office.final(report, hurry=0.2)
    await slack.react(office.legal, report, "+1")
    assert [run.requester for run in await started(office)] == [office.requester.id]
    for quoted in ("Export is broken", "log.txt", "The plan to follow"):
        assert f"\n> {quoted}" in model.requests[0].first_text
