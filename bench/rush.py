"""What people wait for under the fake's rate limits. Time is virtual: only waiting counts, not computing."""

import asyncio
from contextlib import asynccontextmanager

from bench.office import unopened_office
from bench.table import show
from bench.virtual_time import LoopClock, in_virtual_time
from cordbot.sandbox.script import ask, call, result_of, spawn, wait_for
from cordbot.sandbox.slack.methods import METHODS
from tests.slack.times import at

SCHEDULES, CHANNELS, CROWD = 100, 30, 200
MODEL_SECONDS = 5
NINE = at("2027-03-22 09:00", "UTC")
GIVE_UP_SECONDS = 900


@asynccontextmanager
async def workspace(size):
    """Yields the office, and as many more people as fill the workspace. The first 200 are in `eng`."""
    async with unopened_office(LoopClock(NINE - 900)) as office:
        people = [office.slack.add_user(f"person-{number:05}") for number in range(size)]
        office.eng.members.update(person.id for person in people[:CROWD])
        yield office, people


async def seconds_until(office, predicate):
    began = office.clock.now()
    async with asyncio.timeout(GIVE_UP_SECONDS):
        while not predicate():
            await office.slack.changed(office.slack.version)
            await asyncio.sleep(0.1)
    return office.clock.now() - began


def slowly(turn, seconds=MODEL_SECONDS):
    async def reply(_):
        await asyncio.sleep(seconds)
        return turn

    return reply


def least_seconds(method, calls):
    """Slack's limit is a sliding minute, so each full allowance holds the next call up for one."""
    return 60 * ((calls - 1) // METHODS[method].per_minute)


async def monday_morning(asking, step_seconds):
    """Each schedule has its own owner, and runs two steps. Then it asks its owner, or else ends."""
    async with workspace(CROWD) as (office, people):
        slack, owners = office.slack, people[:SCHEDULES]
        office.settings["CORD_MAX_AGENTS"] = 3 * SCHEDULES  # So that only Slack holds anything up.
        channels = [
            slack.add_channel(f"team-{number}", [office.requester, *owners[number::CHANNELS]])
            for number in range(CHANNELS)
        ]
        steps = slowly((spawn("Step one"), spawn("Step two"), wait_for()))
        await office.open(
            {
                "Check": [steps, slowly((ask("Go?", "Yes", "No"), wait_for()))],
                "Digest": [steps, slowly(result_of)],
                "Step": slowly(result_of, step_seconds),
                "Plan": slowly((ask("Mine?", "Yes", "No"), wait_for())),
            }
        )
        # Each run recalls this one from another channel, and so looks up who may read what.
        await slack.command(office.requester, office.eng, "Explain the billing outage")
        for number, owner in enumerate(owners):
            goal = "Check" if number * asking % SCHEDULES < asking and asking else "Digest"
            text = f"schedule every monday at 09:00 UTC: {goal} the billing outage {number}"
            await slack.command(owner, channels[number % CHANNELS], text)
            await asyncio.sleep(3)
        await office.clock.sleep(NINE + 1 - office.clock.now())
        first_call, drawn = len(slack.calls), {}

        def shown(message):
            if (key := (message.ts, message.edits)) not in drawn:
                drawn[key] = message.plain, message.buttons
            return drawn[key]

        def posted(text, button=None):
            messages = (each for channel in channels for each in slack.messages(channel, replies=True))
            return [each for each in messages if text in shown(each)[0] and button in (None, *shown(each)[1])]

        async def own_run():
            await slack.command(office.requester, channels[0], "Plan the launch")
            card = await seconds_until(office, lambda: posted("Plan the launch"))
            return card, card + await seconds_until(office, lambda: posted("Mine?", "Yes"))

        def all_closed():
            return len(posted("Digest", "Details")) == SCHEDULES - asking and not posted("Digest", "Stop")

        own, asked, closed = await asyncio.gather(
            own_run(),
            seconds_until(office, lambda: len(posted("Go?", "Yes")) == asking),
            seconds_until(office, all_closed),
        )
        throttled = sum(each.outcome == "ratelimited" for each in slack.calls[first_call:])
        return *own, asked + 1, closed + 1, throttled


async def crowd_presses(size, by_name, *options):
    """200 people whom Cord has never seen press a button, evenly over a minute."""
    async with workspace(size) as (office, people):
        slack, crowd = office.slack, people[:: size // CROWD]
        office.eng.members.update(person.id for person in crowd)
        whom = slack.add_group("crowd", crowd).id if by_name else "anyone"
        question = ask("Lunch?", *options, assignees=[whom], quorum="all" if by_name else CROWD + 1)
        button = options[0] if options else "Answer"
        card = await office.run(question, wait_for(), goal="Ask @crowd" if by_name else "Ask")
        message = await office.reply(card, "Lunch?", button)
        await asyncio.sleep(GIVE_UP_SECONDS)
        presses = []
        for person in crowd:
            presses.append(asyncio.create_task(slack.click(person, message, button)))
            await asyncio.sleep(59 / CROWD)
        await slack.click(office.requester, card, "Details")
        await asyncio.gather(*presses)
        await asyncio.sleep(3)
        told = [" ".join(each.plain for each in slack.ephemerals(person)) for person in crowd]
        await asyncio.sleep(180)
        [run] = await office.bot.services.runs.live()
        return {
            "counted": len((await office.engine.view(run.id))[1].question.answers),
            "opened": sum(slack.modal(person) is not None for person in crowd),
            "sent to the thread": sum("thread" in each for each in told),
            "other window": "yes" if slack.modal(office.requester) else "no",
            "windows": sum(each.method == "views.open" and each.outcome == "ok" for each in slack.calls),
        }


async def look_ups(size):
    """Each is the first thing that Cord does after a restart, so nothing is in its memory."""
    async with workspace(size) as (office, people):
        slack, twelve = office.slack, people[:12]
        group = slack.add_group("reviewers", twelve)
        question = ask("Fine?", "Yes", "No", assignees=[group.id]), wait_for()
        await office.open({"Ask": [question], "Find": [call("find_people", query="person-00199")]})

        async def after_a_restart(text, expected, **where):
            await asyncio.sleep(GIVE_UP_SECONDS)
            await office.close()
            await office.open()
            request = await slack.say(office.requester, office.eng, f"@cord {text}", **where)
            took = await seconds_until(
                office, lambda: office.replies(request, expected) or office.finals(request)
            )
            said = str(office.model.requests[-1].body["messages"])
            return "refused" if "Slack cannot" in said or "Slack is not" in said else took

        asked = await after_a_restart("Ask @reviewers", "Fine?")
        mentions = []
        for authors in (twelve, people[:150]):
            root = slack.store(office.eng, authors[0].id, text="What broke?")
            for person in authors:
                slack.store(office.eng, person.id, text="Not mine.", thread_ts=root.ts)
            mentions.append(await after_a_restart("Sum up", "Result", thread_ts=root.ts))
        return asked, *mentions, await after_a_restart("Find them", "Result")


async def schedules():
    rows = []
    for asking, step in ((33, MODEL_SECONDS), (SCHEDULES, MODEL_SECONDS), (0, MODEL_SECONDS), (0, 290)):
        card, question, asked, closed, throttled = await in_virtual_time(monday_morning, asking, step)
        model = 2 * MODEL_SECONDS + step
        least_asked = max(model, least_seconds("chat.postMessage", SCHEDULES + asking))
        least_closed = model + least_seconds("chat.update", SCHEDULES - asking)
        last_question = f"{asked:.0f} ({least_asked})" if asking else "none"
        last_card = f"{closed:.0f} ({least_closed})" if asking < SCHEDULES else "none"
        rows.append((asking, model, card, question, last_question, last_card, throttled))
    columns = (
        "runs that ask",
        "a run's model time",
        "a person's card",
        "their question",
        "last question (least)",
    )
    title = f"Seconds after {SCHEDULES} schedules fire in {CHANNELS} channels"
    show(title, (*columns, "last card to lose Stop (least)", "answered 429"), rows)


async def crowds():
    rows = []
    for size in (CROWD, 20_000):
        votes = await in_virtual_time(crowd_presses, size, False, "Yes", "No")
        forms = await in_virtual_time(crowd_presses, size, True)
        windows = f"{forms['windows']} ({METHODS['views.open'].per_minute})"
        pressed = forms["opened"], forms["sent to the thread"], forms["other window"]
        rows.append((size, votes["counted"], *pressed, windows))
    columns = "people", "votes counted", "forms opened", "sent to the thread", "someone else's window opens"
    show(f"{CROWD} people press a button within a minute", (*columns, "windows in all (allowed)"), rows)


async def large_workspace():
    rows = [(size, *await in_virtual_time(look_ups, size)) for size in (CROWD, 20_000)]
    columns = "people", "asking a group of 12", "a mention under a thread of 12", "of 150", "finding a person"
    show("Seconds in a large workspace", columns, rows)
