"""Runs and questions through their services, with no chat platform."""

from dataclasses import replace

import pytest

from cordbot.errors import NoSuchRun, Refused
from cordbot.records import File
from cordbot.sandbox.script import Script, ask, complete, wait_for
from cordbot.services.access import Actor
from cordbot.services.container import build_services
from cordbot.services.runs import Attachments, NodeRef, Note
from cordbot.services.workspace import Member
from cordbot.tree.model import Answer
from tests.protocol.team import OWNER, Run

REQUESTER, STRANGER = Actor(Member("requester", "requester")), Actor(Member("stranger", "stranger"))


async def services_of(team, **settings):
    await team.boot(**settings)
    team.model.script = Script({"Root": [(ask("Ship it?"), wait_for()), complete("Shipped.")]})
    return build_services(team.engine, None, team.config, OWNER)  # A run with no channel needs no workspace.


async def start(runs, *files):
    draft = await runs.draft(REQUESTER.member, "Root")
    await draft.attach(Attachments([*files]))
    return await runs.start(draft)


async def test_the_limit_on_runs_a_minute_holds_without_a_channel(team, clock):
    runs = (await services_of(team, max_runs_per_minute=1)).runs
    await start(runs)
    with pytest.raises(Refused, match="runs a minute"):
        await start(runs)
    clock.advance(61)
    await start(runs)
    assert await runs.count_of("requester") == 2


async def test_a_question_is_answered_only_by_whom_it_asks(team):
    services = await services_of(team)
    run = Run(team, await start(services.runs))
    node = await run.question("Ship it?")
    ref, given = NodeRef(run.id, node.id, node.epoch), Answer(REQUESTER.person, text="Yes")
    with pytest.raises(Refused, match="cannot see"):
        await services.questions.answer(STRANGER, ref, given)
    await services.questions.answer(REQUESTER, ref, given)
    assert (await run.finished()).root.result == "Shipped."


async def test_a_run_without_a_channel_is_closed_to_other_people_and_interfaces(team):
    runs = (await services_of(team)).runs
    run_id = await start(runs, File("plan.txt", "text/plain", b"Step one"))
    assert (await runs.file(REQUESTER, run_id, "plan.txt")).data == b"Step one"
    for call in (
        runs.file(STRANGER, run_id, "plan.txt"),
        runs.note(STRANGER, run_id, Note("Hurry")),
        runs.steer(STRANGER, run_id, "stop"),
    ):
        with pytest.raises(Refused, match="cannot see"):
            await call
    with pytest.raises(NoSuchRun):
        await replace(runs, owner="another").steer(REQUESTER, run_id, "stop")
    await runs.steer(REQUESTER, run_id, "stop")
    assert (await runs.view(run_id)).root.status == "stopped"
