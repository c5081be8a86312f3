"""Each stated limit refuses, in a process whose memory and CPU time are capped."""

import resource
import sys

import pytest

from cordbot.sandbox.script import Latch, goal_of, spawn, wait_for
from tests.documents import samples
from tests.faults.crowd import stored_trees

CAPS = {resource.RLIMIT_DATA: 400 * 2**20, resource.RLIMIT_CPU: 20}
MB = 2**20

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the caps.")


@pytest.fixture(autouse=True)
async def capped(fleet):
    process = await fleet.serve(limits=CAPS)
    yield
    assert process.is_alive() and "MemoryError" not in fleet.said(process)


async def test_a_goal_over_40000_characters_is_refused(office, slack, model):
    await slack.command(office.requester, office.eng, "x" * 40_001)
    await office.told(office.requester, "A goal can have 40,000 characters")
    assert not model.requests and not await stored_trees(office)


async def test_a_file_over_50_mb_is_refused_unread_or_else_as_it_arrives(office, slack):
    await slack.say(office.sre, office.eng, "@cord Read", files={"big.txt": bytes(50 * MB + 1)})
    await office.told(office.sre, "big.txt is larger than the limit of 50 MB")
    assert "download" not in [call.method for call in slack.calls]

    file = slack.add_file(office.legal, "sly.txt", b"small")
    events = slack.events_for(
        slack.store(office.eng, office.legal.id, text=slack.bot.mention + " Read", files=[file])
    )
    file.content = bytes(CAPS[resource.RLIMIT_DATA])
    await slack.announce(events)
    await office.told(office.legal, "sly.txt is larger than the limit of 50 MB")
    trees = await stored_trees(office)
    assert [tree.run.files for tree in trees] == [(), ()]
    assert all("is larger than the limit of 50 MB" in tree.root.prompt for tree in trees)


async def test_an_archive_that_unpacks_to_more_than_the_memory_is_refused(office, slack):
    bomb = samples.archive("word/document.xml", *[bytes(MB)] * 420)
    await slack.say(office.requester, office.eng, "@cord Read", files={"bomb.docx": bomb})
    await office.told(office.requester, "bomb.docx unpacks to more")


async def test_a_run_stops_growing_at_200_nodes(office, slack, model):
    plan = tuple(spawn(f"Part {n}", blocked_by=["#1"] * (n > 0)) for n in range(260))
    model.script.by_goal = {"Plan": [plan, again := Latch()], "Part": Latch()}
    await slack.command(office.requester, office.eng, "Plan")
    await model.until(again.entered.is_set)
    assert "limit of 200 nodes" in [each for each in model.requests if goal_of(each) == "Plan"][-1].last_text
    [tree] = await stored_trees(office)
    assert len(tree.nodes) == 1 + 200


async def test_an_agent_that_delegates_without_end_is_stopped_at_5_levels(office, slack, model):
    model.script.by_goal = {"Delegate": (spawn("Delegate"), wait_for())}
    await slack.command(office.requester, office.eng, "Delegate")
    await office.final(await office.until(lambda: slack.messages(office.eng), first=True))
    [tree] = await stored_trees(office)
    assert [node.depth for node in tree.nodes.values()] == [0, 1, 2, 3, 4, 5]
    assert any("limit of 5 levels" in each.last_text for each in model.requests)


async def test_a_person_can_start_10_runs_a_minute(office, slack):
    for number in range(13):
        await slack.command(office.requester, office.eng, f"Goal {number}")
    await office.until(lambda: len(office.private(office.requester)) == 3)
    assert all("10 runs a minute" in each.plain for each in office.private(office.requester))
    assert len(await stored_trees(office)) == 10
