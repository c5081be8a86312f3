"""Schedules and playbooks keep their rules when they are called with no Slack payload."""

import pytest

from cordbot.cadence import Cadence
from cordbot.clock import Clock
from cordbot.errors import Refused
from cordbot.services.access import Actor
from cordbot.services.playbooks import Outdated, filled
from cordbot.services.schedules import NewSchedule, ScheduleAction
from tests.slack.times import at, go_to


@pytest.fixture
def clock():
    return Clock(at("2027-02-01 12:00"))


async def members(office, *users):
    return [await office.bot.people.member(user.id) for user in users]


async def test_a_schedule_runs_and_its_owner_hears_when_an_admin_pauses_it(office):
    await office.open()
    schedules = office.bot.services.schedules
    owner, colleague, admin = await members(office, office.requester, office.sre, office.admin)
    monthly = Cadence((), 30, 9, 0, "Europe/Berlin")
    made = await schedules.create(owner, NewSchedule(office.eng.id, monthly, "Close the books"))
    assert await schedules.listed(colleague, office.eng.id) == [made]

    await go_to(office, "2027-02-28 09:00")
    (ran,) = await schedules.listed(owner)
    assert ran.last_run and ran.next_at == at("2027-03-30 09:00")

    with pytest.raises(Refused, match="Only its owner or an admin can pause"):
        await schedules.change(colleague, made.id, ScheduleAction.PAUSE)
    await schedules.change(admin, made.id, ScheduleAction.PAUSE)
    assert "Close the books" in (await office.told(office.requester, "paused a schedule", hurry=0.1)).plain


async def test_a_colleague_may_use_a_playbook_but_not_change_it(office):
    await office.open()
    playbooks = office.bot.services.playbooks
    owner, colleague = await members(office, office.requester, office.sre)
    shared = await playbooks.save(
        Actor(owner), playbooks.new(owner, office.eng.id, "Check", "Check {vendor}")
    )
    private = await playbooks.save(Actor(owner), playbooks.new(owner, None, "Mine", "Plan my week"))

    found = await playbooks.to_use(Actor(colleague), shared.id)
    assert filled(found, {"vendor": "Acme"}) == ("Check Acme", "")
    with pytest.raises(Refused, match="Only its owner or an admin"):
        await playbooks.save(Actor(colleague), found)
    with pytest.raises(Outdated, match="no such playbook"):
        await playbooks.to_use(Actor(colleague), private.id)
