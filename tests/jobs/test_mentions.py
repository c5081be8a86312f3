"""A large run does not wear people out."""

from cordbot.agent.retries import ATTEMPTS
from cordbot.sandbox.model import Fault
from cordbot.sandbox.script import approval, ask, call, in_turn, spawn, wait_for


async def test_in_a_run_of_forty_nodes_people_are_mentioned_only_when_it_is_their_turn(office, slack):
    everyone = " ".join(user.mention for user in (office.requester, office.sre, office.legal, office.admin))
    plan = (
        *(spawn(f"Region {n}", label=f"r{n}") for n in range(6)),
        spawn("Doomed", label="doomed"),
        ask("How many servers?", "Few", "Many", assignees=[office.sre.id], blocked_by=["r0"], label="size"),
        approval("Roll it out?", assignees=[office.legal.id], blocked_by=["size"]),
        wait_for(),
    )
    script = {
        # The root deals with its child's failure, but its own is for the requester to decide.
        "Plan": [
            plan,
            (call("skip", node="doomed"), wait_for()),
            in_turn(*[Fault(529)] * ATTEMPTS, f"All done, {everyone}."),
        ],
        "Region": (*(spawn(f"Site {n} for {everyone}") for n in range(5)), wait_for()),
        "Site": f"Ready. Tell {everyone} and <!channel>.",
        "Doomed": Fault(400),
    }
    card = await office.run(then=script)
    turns = (office.sre, "Many"), (office.legal, "Approve"), (office.requester, "Retry")
    asked = []
    for person, button in turns:
        asked.append(await office.reply(card, button=button, hurry=0.1))
        await slack.click(person, asked[-1], button)
    final = await office.final(card, hurry=0.1)
    await office.settled()

    assert "39 steps" in final.plain
    assert "All done" in final.plain and not office.replies(card, "Ready. Tell")
    assert [message for message in (card, *slack.thread(card)) if message.pings] == [*asked, final]
    assert office.pings(card) == ["sre-lead", "legal", "requester", "requester"]
    assert not any(
        office.private(user) for user in (office.requester, office.sre, office.legal, office.admin)
    )
