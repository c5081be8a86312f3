"""Job 2: a post-mortem, from a long incident thread with a log and a screenshot."""

import base64
import io
import re

from PIL import Image

from cordbot.sandbox.script import Script, approval, ask, call, fork, spawn, wait_for
from tests.jobs import material
from tests.jobs.acting import AtLength, an_hour_passes, ids_in, requests_of, results_in

GOAL = "Write the post-mortem. Have each responder confirm their part, and get @admin to approve it."
CAUSE = "FATAL the connection pool is exhausted"
# By their place in the thread: near its start, in its middle and at its end.
PARTS = {
    2: ("sre-lead", "paged the team"),
    150: ("dba", "raised the pool size"),
    299: ("support", "told users"),
}


def plan(request):
    ids, parts = ids_in(request.text), re.findall(r"\] ([\w-]+): I (.*)\.", request.text)
    return (
        spawn("Find the cause", label="cause", prompt="Read the log and the screenshot."),
        *(
            ask(f"Is it right that you {part}?", "Yes", "No", label=name, assignees=[ids[name]])
            for name, part in parts
        ),
        fork(
            "Draft the post-mortem",
            label="draft",
            blocked_by=["cause", *dict(parts)],
            context_query="The timeline of the incident",
        ),
        approval("Publish this post-mortem?", blocked_by=["draft"], assignees=[ids["admin"]]),
        wait_for(result_from="draft"),
    )


def open_files(request):
    names = re.search(r"Files, to open with read_file: (.*)", request.text)[1].split(", ")
    return tuple(call("read_file", name=name) for name in names)


def read_on(request):
    return call("read_file", name="api.log", offset=int(re.search(r"offset=(\d+)", request.last_text)[1]))


def timeline(request):
    began = re.search(r"\[\S+ (\S+)\] [\w-]+: Checkout is down", request.text)[1]
    return f"Checkout went down at {began}."


def draft(request):
    results = results_in(request.text)
    confirmed = sorted(said for asked, said in results.items() if asked.startswith("Is it right"))
    began = re.search(r"<from_parent>\n(.*)", request.text)[1]
    wanted = re.search(r"<earlier_attempt>.*?Add (.*?)\.", request.text, re.S)
    revision = f" Now with {wanted[1]}." if wanted else ""
    return f"{began} {results['Find the cause']} Confirmed: {'; '.join(confirmed)}.{revision}"


SCRIPT = Script(
    {
        "Write the post-mortem": [plan, (call("retry", node="draft"), wait_for(result_from="draft"))],
        "Find the cause": [open_files, read_on, lambda r: f"Cause: {re.search('FATAL.*', r.text)[0]}."],
        "Draft the post-mortem": draft,
    },
    default=timeline,
)


def incident_thread(office, people):
    """Written before the bot starts, so it can know of it only by reading it."""
    slack, eng = office.slack, office.eng
    attached = {10: ("api.log", material.log(CAUSE)), 200: ("errors.png", material.screenshot())}
    root = slack.store(eng, office.requester.id, text="Checkout is down")
    for number in range(1, material.THREAD_MESSAGES):
        name, part = PARTS.get(number, ([*people][number % 3], None))
        files = [slack.add_file(people[name], *attached[number])] if number in attached else []
        text = f"I {part}." if part else material.chatter(number)
        slack.store(eng, people[name].id, text=text, thread_ts=root.ts, files=files)
    return root


async def play(office):
    slack = office.slack
    people = {person.name: person for person in (office.sre, *map(slack.add_user, ("dba", "support")))}
    office.eng.members |= {person.id for person in people.values()}
    thread = incident_thread(office, people)
    await office.open(AtLength(SCRIPT, answer_from="Draft"))
    await slack.say(office.requester, office.eng, f"@cord {GOAL}", thread_ts=thread.ts)

    questions = {name: await office.reply(thread, f"you {part}?", "Yes") for name, part in PARTS.values()}
    await an_hour_passes(office)
    planning = office.model.requests[0].text
    assert len(re.findall(r"^\[(?:2027-03-19 )?09:\d\d\] ", planning, re.M)) == material.THREAD_MESSAGES
    assert CAUSE not in planning
    [shown] = requests_of(office, "Find the cause")[-1].blocks("image")
    assert Image.open(io.BytesIO(base64.b64decode(shown["source"]["data"]))).size == material.SCREEN
    for name, question in questions.items():
        assert question.pings == {people[name].id}
        assert not requests_of(office, "Draft")
        await slack.click(people[name], question, "Yes")
        await office.shows(question, f"{name}:")

    first = await office.reply(thread, "Publish this post-mortem?", "Approve")
    assert CAUSE in first.plain
    await an_hour_passes(office)
    await office.fill(office.admin, first, "Request changes", {"What should change?": "Add action items."})
    second = await office.reply(thread, "Now with action items", "Approve")
    await an_hour_passes(office)
    assert not first.buttons and not office.finals(thread)
    await slack.click(office.admin, second, "Approve")

    final = await office.final(thread)
    answer, _, record = final.plain.partition("Decided")
    assert f"went down at 09:00. Cause: {CAUSE}." in answer
    assert "Confirmed: dba: Yes; sre-lead: Yes; support: Yes. Now with action items." in answer
    assert all(f"you {part}? → {name}: Yes" in record for name, part in PARTS.values())
    assert "Publish this post-mortem? → admin: Approved" in record
    assert slack.thread(thread)[-1] is final
    assert office.pings(thread) == [*people, "admin", "admin", "requester"]
    assert [len(requests_of(office, goal)) for goal in ("Find the cause", "Draft")] == [3, 2]
    assert not any("Update 100." in request.text for request in requests_of(office, ("Find", "Draft")))


async def test_a_postmortem_is_confirmed_by_three_people_sent_back_once_and_approved(office):
    await play(office)
