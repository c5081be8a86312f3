"""People, groups and channels keep their name and their id, wherever they are written."""

import pytest

from cordbot.sandbox.script import call


async def opening(office, hurry=0):
    return (await office.until(lambda: office.model.requests, hurry=hurry))[0].first_text


@pytest.mark.parametrize("written", ["<#{id}|support>", "<#{id}|>", "<#{id}>"])
async def test_a_mentioned_channel_shows_its_name_and_is_read_by_name_or_id(office, slack, written):
    support = slack.add_channel("support", [office.sre], bot_is_member=False)
    slack.store(support, office.sre.id, text="Login is broken")
    reads = tuple(call("read_slack", link=each) for each in ("#support", "support", support.id))
    await office.open({"Sum up": [reads]})
    asked = await slack.say(office.requester, office.eng, f"@cord Sum up {written.format(id=support.id)}")
    await office.final(asked)
    assert "Sum up #support" in office.replies(asked, button="Details")[0].plain
    assert f"#support (id {support.id})" in await opening(office)
    assert ["Login is broken" in each.text for each in office.model.requests[1].tool_results] == [True] * 3


async def test_only_public_channels_are_found_by_name_or_named_to_others(office, slack):
    board = slack.add_channel("board", [office.requester], private=True)
    slack.store(slack.add_channel("ops"), office.sre.id, text="Disk is full")
    reads = tuple(call("read_slack", link=each) for each in ("#ops", "#board", "#none"))
    await office.open({"Sum up": [reads]})
    await office.final(await slack.say(office.requester, office.eng, f"@cord Sum up <#{board.id}|>"))
    public, private, missing = office.model.requests[1].tool_results
    assert "Disk is full" in public.text and private.is_error and private.text == missing.text
    assert "Sum up #private-channel" in await opening(office)


async def test_names_typed_in_a_form_get_their_ids_unless_they_fit_several(office, slack):
    ana, _, _, _ = (slack.add_user(name) for name in ("Ana Silva", "Ana", "sam", "sam"))
    group = slack.add_group("reviewers", [office.sre])
    await office.open()
    await slack.command(office.requester, office.eng)
    goal = "Ask @Ana Silva, @sam and @reviewers about #eng & #1. Mail x@legal.example <!here>"
    await slack.submit(office.requester, {"Goal": goal})
    told = await opening(office)
    assert f"request: Ana Silva (id {ana.id}), reviewers (id {group.id}), #eng (id {office.eng.id})\n" in told
    assert "Ask @Ana Silva, @sam and @reviewers about #eng & #1. Mail x@legal.example" in told


async def test_the_shortcuts_form_shows_a_name_and_keeps_whose_it_is(office, slack):
    _, meant = slack.add_user("sam"), slack.add_user("sam")
    await office.open()
    await slack.shortcut(office.requester, await slack.say(office.sre, office.eng, f"Ask {meant.mention}"))
    form = await office.window(office.requester)
    assert form.controls[0].element["initial_value"] == "Ask @sam"
    await slack.submit(office.requester)
    assert f"Mentioned in the request: sam (id {meant.id})" in await opening(office)


async def test_a_playbook_keeps_whom_it_means_through_an_edit_and_a_rename(office, slack):
    me, _, meant = office.requester, slack.add_user("sam"), slack.add_user("sam")
    await office.open()
    await slack.command(me, office.eng, f"save playbook Check: Ask {meant.mention} about #eng")
    saved = await office.told(me, "Ask @sam about #eng")
    await office.fill(me, saved, "Edit", {"Plan": "Then ask @legal"})
    meant.name = "Samuel"
    office.clock.advance(3_600)
    await slack.command(me, office.eng, "playbooks")
    await office.fill(me, await office.told(me, "Your playbooks"), "Run", {})
    told = await opening(office)
    assert "<goal>Ask @Samuel about #eng</goal>" in told and "Then ask @legal" in told
    assert f"Samuel (id {meant.id}), #eng (id {office.eng.id}), legal (id {office.legal.id})" in told


@pytest.mark.parametrize("how", ["typed", "form"])
async def test_a_schedule_keeps_ids(office, slack, how):
    await office.open()
    goal = "Sum up #eng for @legal"
    if how == "typed":
        await slack.command(office.requester, office.eng, f"schedule every day at 9am: {goal}")
    else:
        await slack.command(office.requester, office.eng, "schedule")
        await office.window(office.requester)
        await slack.submit(office.requester, {"Goal": goal, "Repeats": "Every day", "Time": "09:00"})
    await office.told(office.requester, goal)
    told = await opening(office, hurry=3_600)
    assert f"request: legal (id {office.legal.id}), #eng (id {office.eng.id})" in told
