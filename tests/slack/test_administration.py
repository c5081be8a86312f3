"""Defaults, a channel's settings, caps and the spending report, as an admin and as a member who may not."""

import csv
import io
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from cordbot.clock import Clock
from cordbot.engine.starting import NewRun, start
from cordbot.ops.wiring import open_engine
from cordbot.sandbox.script import ask, spawn, wait_for
from cordbot.settings import Config, Settings
from cordbot.store import spending
from cordbot.tree.model import Person, Place
from tests.slack.office import Office
from tests.slack.times import at, go_to, home_of, settle

WEB, CODE, QUIET = "Search and read the web", "Run code", "Quiet mode"
HOSTED = {"web_search", "web_fetch", "code_execution"}
TRACKER = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "connectors/tracker.py"), "."]}


@pytest.fixture
def clock():
    return Clock(at("2027-03-05 15:00"))


async def reply_to(office, user, text, channel=None):
    await office.open()
    before = office.private(user)
    await office.slack.command(user, channel or office.eng, text)
    return await office.until(lambda: [m for m in office.private(user) if m not in before], first=True)


async def change(office, values):
    await office.fill(office.admin, await reply_to(office, office.admin, "settings"), "Change", values)
    saved = await office.window(office.admin, "Saved.")
    await office.slack.close_modal(office.admin)
    return saved


async def spend(office, person, channel, dollars, days_ago=0):
    when = office.clock.now() - days_ago * 86_400
    await office.database.write(
        lambda t: spending.add_for(t.connection, person.id, channel.id, dollars, when)
    )


def alerts(office, user):
    return [m.plain for m in office.private(user) if "💰" in m.plain]


async def test_defaults_reach_a_dm_and_a_channel_replaces_only_the_keys_that_it_has(office, slack, model):
    defaults = {"web": False, "code": False, "instructions": "Use euros.", "budget": 2}
    office.config = {"defaults": defaults, "channels": {office.eng.id: {"code": True}}}
    for channel, expected in ((slack.dm(office.requester), set()), (office.eng, {"code_execution"})):
        await office.final(await office.run(channel=channel), hurry=0.1)
        assert HOSTED & set(model.requests[-1].tools) == expected
        assert "Use euros." in model.requests[-1].first_text
    shown = await reply_to(office, office.sre, "settings", slack.dm(office.sre))
    assert "Web: *off*" in shown.plain and "$2.00" in shown.plain
    with pytest.raises(ValidationError, match=r"\[defaults\] lists 'nothing' in optional_tools"):
        Config(defaults={"optional_tools": ["nothing"]})


async def test_an_admins_change_holds_from_the_next_step_and_names_its_author(office, slack, model):
    await office.open({"Plan the launch": [(ask("Go?", "Yes", "No"), wait_for())]})
    card = await office.run()
    question = await office.reply(card, "Go?", "Yes")
    assert set(model.requests[-1].tools) >= HOSTED

    wanted = {"Instructions": "Be brief, <!channel>.", "Options": [CODE, QUIET], "Budget for a run": "3"}
    await change(office, wanted)
    model.script = lambda _: "Done."
    await slack.click(office.requester, question, "Yes")
    await office.final(card, hurry=0.1)
    assert HOSTED & set(model.requests[-1].tools) == {"code_execution"}

    card = await office.run(spawn("Part"), wait_for(), goal="Next")
    await office.final(card, hurry=0.1)
    assert "Be brief, <!channel>." in model.requests[-1].first_text
    assert len(office.replies(card)) == 1
    shown = await reply_to(office, office.sre, "settings")
    assert "@admin: web off, quiet mode on, budget for a run $3.00, new instructions" in shown.plain
    assert shown.buttons == [] and not shown.pings


async def test_only_an_admin_changes_settings_and_only_within_the_file(office, slack):
    office.config = {"defaults": {"web": False, "monthly_budget": 50}}
    secret = slack.add_channel("secret", [office.legal], private=True)
    await office.open()
    assert "Channel settings" not in (await home_of(office, office.sre)).buttons
    await slack.click(office.sre, await reply_to(office, office.sre, "spend"), "February")
    await office.refused(office.sre, "Your spend in February")

    home = await home_of(office, office.admin)
    refused = await office.fill(office.admin, home, "Channel settings", {"Channel": secret})
    assert "private channel" in str(refused.errors)
    await slack.submit(office.admin, {"Channel": office.eng})
    form = await office.window(office.admin, "cord.toml has switched off web here")
    assert WEB not in form.plain
    assert "at most $50.00" in str((await slack.submit(office.admin, {"Monthly cap": "51"})).errors)

    other = slack.add_user("other-admin", admin=True)
    office.eng.members.add(other.id)
    theirs = await reply_to(office, other, "settings")
    await office.fill(other, theirs, "Change", {"Monthly cap": "10"})
    assert "Someone else" in str((await slack.submit(office.admin, {"Monthly cap": "20"})).errors)

    await slack.close_modal(other)
    await slack.click(other, theirs, "Change")
    await office.window(other, "Monthly cap")
    other.admin = False
    office.clock.advance(61)
    assert "Only an admin" in str((await slack.submit(other, {"Monthly cap": "40"})).errors)
    assert "Monthly cap: *$10.00*" in (await reply_to(office, office.sre, "settings")).plain


async def test_a_server_that_the_file_offers_is_switched_on_with_no_restart(office, model):
    server = TRACKER | {"read_only": ["search"]}
    office.config = {
        "mcp": {"tracker": server, "payroll": server},
        "defaults": {"optional_tools": ["tracker"]},
    }
    await office.final(await office.run(), hurry=0.1)
    assert "tracker__search" not in model.requests[-1].tools
    await change(office, {"Tools": ["tracker"]})
    await office.final(await office.run(), hurry=0.1)
    assert [name for name in model.requests[-1].tools if "__" in name] == ["tracker__search"]


async def test_another_process_obeys_a_change_at_once(slack, model, postgres_url):

    office = Office(slack, model, postgres_url)
    async with open_engine(Settings(cord_database_url=postgres_url), slack.clock) as (other, _):
        new = NewRun("Plan", "elsewhere", Person("U1", "Ada"), place=Place(office.eng.id))
        assert (await other.read_channel_settings(office.eng.id)).web
        try:
            await change(office, {"Instructions": "Use euros.", "Options": [], "Budget for a run": "1"})
        finally:
            await office.close()
        run = (await other.view(await start(other, new))).run
        assert (run.instructions, run.budget) == ("Use euros.", 1)
        assert not (await other.read_channel_settings(office.eng.id)).web


async def test_admins_hear_once_at_80_percent_and_once_when_a_channels_cap_stops_work(office, slack):
    await change(office, {"Monthly cap": "100"})
    await spend(office, office.sre, office.eng, 79.9999, days_ago=2)
    await spend(office, office.sre, office.eng, 500, days_ago=5)  # That was February.
    for _ in range(2):
        await office.final(await office.run(), hurry=0.1)
    await office.told(office.admin, "The monthly cap in #eng is 80% used", hurry=0.1)

    await spend(office, office.sre, office.eng, 19, days_ago=2)
    cards = [await office.run(goal=goal) for goal in ("First", "Second")]
    for card in cards:
        await office.reply(card, "This conversation's budget for the month is used up", hurry=0.1)
    await office.final(await office.run(channel=slack.dm(office.requester)), hurry=0.1)
    alert = await office.told(office.admin, "has stopped work", hurry=0.1)
    await office.fill(office.admin, alert, "Change the cap", {"Monthly cap": "200"})
    for card in cards:
        await office.final(card, hurry=0.1)
    assert len(alerts(office, office.admin)) == 2 and alerts(office, office.requester) == []


async def test_the_monthly_cap_holds_a_run_until_the_first_of_the_month(office, slack, model):
    office.settings["CORD_MONTHLY_BUDGET_USD"] = "300"
    await office.open()
    await spend(office, office.sre, slack.dm(office.sre), 299, days_ago=3)
    card = await office.run()
    await office.reply(card, "Cord's budget for the month is used up", hurry=0.1)
    await office.told(office.admin, "Cord's monthly cap has stopped work", hurry=0.1)
    await go_to(office, "2027-04-01 01:00")
    assert model.requests == []
    await go_to(office, "2027-04-01 02:01")
    await office.final(card, hurry=0.1)
    assert len(alerts(office, office.admin)) == 1


async def test_a_held_run_goes_on_when_cord_restarts_with_a_higher_cap_and_not_before(office, slack, model):
    office.settings["CORD_MONTHLY_BUDGET_USD"] = "300"
    await office.open()
    await spend(office, office.sre, office.eng, 299, days_ago=3)
    card = await office.run()
    await office.reply(card, "budget for the month is used up", "Add budget", hurry=0.1)
    await office.close()
    await office.open()
    await settle(office)
    assert model.requests == [] and len(office.replies(card)) == 1
    await office.close()
    office.settings["CORD_MONTHLY_BUDGET_USD"] = "400"
    await office.open()
    await office.final(card, hurry=0.1)


async def test_admins_hear_when_one_persons_day_is_80_percent_used(office):
    await office.open()
    await spend(office, office.requester, office.eng, 19.9999)
    await office.final(await office.run(), hurry=0.1)
    await office.told(office.admin, "The daily cap of @requester is 80% used", hurry=0.1)


async def test_all_of_it_works_without_the_optional_scope_and_event(office, slack):
    slack.settings.scopes.remove("reactions:read")
    slack.settings.events.remove("reaction_added")
    await change(office, {"Budget for a run": "3"})
    await office.final(await office.run(), hurry=0.1)
    assert "#eng: $0.0" in (await reply_to(office, office.admin, "spend")).plain
    assert "Channel settings" in (await home_of(office, office.admin)).buttons


async def test_spend_has_names_and_months_and_its_csv_holds_no_formula(office, slack):
    formula = slack.add_user('=HYPERLINK("x");@SUM(1)')
    secret = slack.add_channel("layoffs", [formula], private=True)
    await office.final(await office.run(by=formula, channel=secret), hurry=0.1)
    await office.final(await office.run(), hurry=0.1)
    await spend(office, office.requester, office.eng, 12.5, days_ago=5)

    await spend(office, office.sre, slack.dm(office.sre), 1, days_ago=40)
    assert "@sre-lead: $1.00" in (await reply_to(office, office.admin, "spend 2027-01")).plain
    last = (await reply_to(office, office.admin, "spend last month")).plain
    assert all(each in last for each in ("February 2027: $12.50", "requester: $12.50", "#eng: $12.50"))
    assert "HYPERLINK" not in (await reply_to(office, office.requester, "spend")).plain
    assert "Give the month as 2027-03" in (await reply_to(office, office.admin, "spend 2027-13")).plain

    async def rows_for(user):
        await slack.click(user, await reply_to(office, user, "spend"), "Send me the CSV")
        [sent] = await office.until(lambda: [m for m in slack.messages(slack.dm(user)) if m.files], hurry=0.1)
        return [*csv.DictReader(io.StringIO(sent.files[0].content.decode("utf-8-sig")))]

    found = {(row["month"], row["person"], row["channel"]) for row in await rows_for(office.admin)}
    assert found == {("2027-03", "requester", "#eng"), ("2027-03", "'=HYPERLINK(\"x\");'@SUM(1)", "")}
    assert [row["person"] for row in await rows_for(office.requester)] == ["requester"]
