"""Inbox rows as the first release stored them are still carried out."""

from cordbot.records import InboxItem
from cordbot.sandbox.script import ask, wait_for
from cordbot.store import inbox, runs


async def store(office, kind, text="", encoded=False, files=(), **fields):
    payload = {"user": office.requester.id, "channel": office.eng.id, "text": text, "encoded": encoded}
    payload |= {"thread": None, "ts": None, "files": [*files], "response_url": None, "fields": fields}
    item = InboxItem(f"old:{kind}", f"old:{kind}", kind, payload, office.clock.now())
    await office.database.write(lambda transaction: inbox.add(transaction, item))


async def test_a_start_form_keeps_its_plan_and_budget(office):
    await office.open()
    await store(office, "start", "Sum up", background="First count.", saved_in=None, budget=2.5)
    request = await office.model.until(lambda: office.model.requests)
    (run,) = await office.database.read(runs.newest)
    assert "First count." in request[0].first_text
    assert (await office.engine.view(run.id)).run.budget == 2.5


async def test_a_schedule_form_and_its_button(office):
    await office.open()
    cadence = {"days": [0], "day_of_month": 1, "hour": 9, "minute": 0, "zone": "UTC"}
    await store(office, "schedule", "Sum up", cadence=cadence)
    await office.told(office.requester, "Every Monday at 09:00 UTC")
    (schedule,) = await office.bot.services.schedules.listed(
        await office.bot.people.member(office.requester.id)
    )
    await store(office, "schedule_button", encoded=True, verb="pause", id=schedule.id)
    await office.told(office.requester, "Paused.")


async def test_an_answer_with_a_file(office, slack):
    card = await office.run(ask("Which figures?"), wait_for())
    await office.reply(card, "Which figures?")
    (run,) = await office.database.read(runs.newest)
    (asked,) = [node for node in (await office.engine.view(run.id)).nodes.values() if node.question]
    file = slack.add_file(office.requester, "q3.txt", b"Up")
    slack.store(office.eng, office.requester.id, text="Figures", files=[file])
    url = f"{slack.url}/files-pri/{file.id}/q3.txt"
    listed = {"id": file.id, "name": "q3.txt", "mimetype": "text/plain", "size": 2, "url_private": url}
    ref = f"{run.id}:{asked.id}:{asked.epoch}:answer"
    await store(office, "answer", "These", files=[listed], ref=ref, changing=False, choices=[])
    await office.final(card)
    (answer,) = (await office.engine.view(run.id))[asked.id].question.answers
    assert (answer.text, answer.files) == ("These", ("q3.txt",))
