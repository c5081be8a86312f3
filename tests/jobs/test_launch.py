"""Job 4: a launch from a plan, with checkpoints, an absent approver, a restart and a rejection."""

import re

import pytest

from cordbot.sandbox.script import Script, approval, call, goal_of, spawn, wait_for
from tests.jobs import material
from tests.jobs.acting import (
    HOUR,
    AtLength,
    agents_rest,
    an_hour_passes,
    filled,
    ids_in,
    requests_of,
    results_in,
)

PLAN = filled(
    """# Launch of the new checkout

## Prepare
- Write the release notes
- Run the load test, by @sre-lead
- Ready for the beta?, by @product, else @admin

## Beta
- Write the beta invitation
- Draft the terms
- Are the terms acceptable?, by @legal

## Launch
- Write the announcement
- Publish the announcement, by @requester

## Notes
A question is a checkpoint. One that names a second person goes to them after four hours.""",
    material.PLAN,
)


def plan(request):
    """Looks up whoever was not mentioned, and then lays out the phases."""
    ids = ids_in(request.text)
    if unknown := [
        name for name in re.findall(r"(?:by|else) @([\w-]+)", request.first_text) if name not in ids
    ]:
        return tuple(call("find_people", query=name) for name in unknown)
    calls, gate, phase = [], [], []
    for step, by, backup in re.findall(
        r"^- (.*?)(?:, by @([\w-]+))?(?:, else @(\S+))?$", request.first_text, re.M
    ):
        if step.endswith("?"):
            fallback = {"backup": [ids[backup]], "deadline": "PT4H"} if backup else {}
            calls.append(approval(step, label=step, blocked_by=phase, assignees=[ids[by]], **fallback))
            gate, phase = [step], []
        else:
            calls.append(spawn(step, label=step, blocked_by=gate, **({"assignee": ids[by]} if by else {})))
            phase = [*phase, step]
    return *calls, wait_for()


def root(request):
    if rejected := re.search(r'<result node="(#\d+)" status="rejected">', request.last_text):
        return call("stop", node=rejected[1], reason="The checkpoint was not passed.")
    if request.tool_results and request.tool_results[0].name == "stop":
        return f"The launch is off. {results_in(request.text)['Are the terms acceptable?']}"
    return plan


def work(request):
    return f"{goal_of(request)}: done, given {sorted(results_in(request.text).values())}."


SCRIPT = Script({"Carry out": [root] * 4}, default=work)


async def play(office, given_as):
    slack = office.slack
    office.eng.members.add((absent := slack.add_user("product")).id)
    await office.open(AtLength(SCRIPT))
    if given_as == "file":
        files = {"plan.md": PLAN.encode()}
        thread = await slack.say(office.requester, office.eng, "@cord Carry out this plan.", files=files)
    else:
        thread = await office.run(goal=f"Carry out this plan.\n{PLAN}")

    task = await office.reply(thread, "Run the load test", "Answer")
    await an_hour_passes(office)
    assert not office.replies(thread, "Ready for the beta?", "Approve")
    await office.fill(office.sre, task, "Answer", {"Your answer": "It holds 9,000 users."})
    checkpoint = await office.reply(thread, "Ready for the beta?", "Approve")
    assert checkpoint.pings == {absent.id}
    assert "It holds 9,000 users." in checkpoint.plain and "Write the release notes: done" in checkpoint.plain

    await agents_rest(office)
    await office.close()
    office.clock.advance(4 * HOUR)
    await office.open()
    assert (await office.reply(thread, "Moved to the backup")).pings == {office.admin.id}
    await an_hour_passes(office)
    assert not requests_of(office, ("Write the beta", "Draft"))
    await slack.click(office.admin, await office.reply(thread, "Ready for the beta?", "Approve"), "Approve")

    terms = await office.reply(thread, "Are the terms acceptable?", "Reject")
    await an_hour_passes(office)
    await office.fill(office.legal, terms, "Reject", {"Why?": "They breach the refund law."})

    final = await office.final(thread)
    answer, _, record = final.plain.partition("Decided")
    assert re.search("The launch is off.*They breach the refund law", answer)
    assert "Ready for the beta? → admin: Approved" in record
    assert re.search("Rejected.*Are the terms acceptable.*legal.*They breach the refund law", record)
    assert re.search("Stopped.*Write the announcement.*Publish the announcement", record, re.S)
    assert office.pings(thread) == ["sre-lead", "product", "admin", "legal", "requester"]
    assert not office.replies(thread, "Publish the announcement", "Answer")
    children = requests_of(office, ("Write", "Draft", "Run", "Publish"))
    assert sorted(map(goal_of, children)) == [
        "Draft the terms",
        "Write the beta invitation",
        "Write the release notes",
    ]
    assert "It holds 9,000 users." in results_in(children[-1].text)["Run the load test"]
    assert len(office.replies(thread, button="Details")) == (given_as == "file")


@pytest.mark.parametrize("given_as", ["file", "text"])
async def test_a_launch_outlasts_an_absence_and_a_restart_and_stops_at_legals_no(office, given_as):
    await play(office, given_as)
