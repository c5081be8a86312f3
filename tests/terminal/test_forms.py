"""Forms, rows and anonymous polls away from Slack: at the terminal, over MCP and from a program."""

from datetime import date

import pytest
from mcp import types

from cordbot import Cord, InvalidAnswer
from cordbot.sandbox.script import Script, ask, call, wait_for
from tests.outside.test_mcp import connect, use
from tests.processes import cordbot
from tests.python_api.conftest import env as env

FIELDS = [
    {"label": "Seats", "type": "number", "value": "12"},
    {"label": "Start", "type": "date"},
    {"label": "Regions", "options": ["EU", "US"], "multiple": True, "optional": True},
]
FORM = ask("What do you need?", kind="form", fields=FIELDS, label="form")
ROWS = ask(
    "Who keeps their access?",
    kind="form",
    fields=[{"label": "Access", "options": ["Keep", "Revoke"], "value": "Keep"}],
    sheet={"file": "access.csv", "show": ["User"], "owners": {"*": "ada"}},
    label="rows",
)
BOTH = [(FORM, ROWS, wait_for()), lambda request: request.last_text]
FILLED = "Seats: 12\nStart: 2027-04-01\nRegions: EU; US"
CONFIRMED = "7 of 7 rows confirmed: ada 7.\nAccess: Keep 6, Revoke 1."


@pytest.fixture
def access(tmp_path):
    path = tmp_path / "access.csv"
    path.write_text("User,Access\n" + "".join(f"user{n},\n" for n in range(7)))
    return path


async def test_the_terminal_takes_a_field_a_line(model, env, access):
    model.script = Script({"Root": BOTH})
    typed = "\n1/4/27\n2027-04-01\nus;eu\n" + "\nrevoke\n" + "\n" * 5
    done = await cordbot("run", "Root", "--file", str(access), env=env, typed=typed)
    assert FILLED in done.out and CONFIRMED in done.out
    assert "Give a date as year-month-day" in done.err


async def test_an_mcp_client_shows_typed_fields_and_a_few_rows_at_a_time(model, access):
    async def person(_, form):
        fields = form.requested_schema["properties"]
        typed = {"Start": "2027-04-01", "Regions": ["US", "EU"], "Row 8: Access": "Revoke"}
        content = {name: typed.get(each["title"], each.get("default")) for name, each in fields.items()}
        return types.ElicitResult(action="accept", content=content)

    async with connect(model, "Root", "--file", str(access), elicitation_callback=person) as client:
        await use(client, FORM)
        assert "Rows: ada 7." in await use(client, ROWS)
        told = await use(client, call("wait_for"))
    assert FILLED in told and CONFIRMED in told


async def test_a_program_fills_in_a_form_and_votes(model):
    poll = ask("Move?", "Aye", "Nay", assignees=["a", "b", "c"], visibility="anonymous")
    model.script = Script({"Root": [(FORM, poll, wait_for()), lambda request: request.last_text]})
    async with Cord() as cord:
        run = await cord.start("Root")
        async for question in run.questions():
            with pytest.raises(InvalidAnswer):
                await question.answer("Whatever you think")
            if question.fields:
                with pytest.raises(InvalidAnswer, match="no field 'Seat'"):
                    await question.fill({"Seat": 3})
                await question.fill({"Start": date(2027, 4, 1), "Regions": ["EU", "US"]})
            else:
                await question.answer("Nay" if question.assignee == "b" else "1")
        result = await run.result()
        assert FILLED in result and "3 people voted anonymously.\nAye: 2\nNay: 1" in result
        assert not [each for each in await run.events() if each.node == 2 and each.by]


async def test_a_program_sees_no_totals_while_an_anonymous_poll_is_open(model):
    poll = ask("Move?", "Aye", "Nay", assignees=["a", "b", "c"], visibility="anonymous")
    model.script = Script({"Root": [(poll, wait_for()), "Done."]})
    async with Cord() as cord:
        run, totals = await cord.start("Root"), []
        async for question in run.questions():
            await question.answer("Aye")
            totals.append((await run.tree())[1].question.tally)
        assert totals == [(), (), (3, 0)]
