"""A form offers only the places in which a run can start."""

import pytest

from cordbot.sandbox.slack import NotPossible
from tests.slack.times import home_of


async def test_other_peoples_dms_are_not_offered_and_no_channel_means_ones_own_dm(office, slack):
    await office.open()
    person = office.requester
    await slack.click(person, await home_of(office, person), "New run")
    with pytest.raises(NotPossible, match="does not offer"):
        await slack.submit(person, {"Goal": "Plan", "Channel": slack.dm(person, office.sre)})
    await slack.submit(person, {"Goal": "Plan"})
    await office.final(await office.until(lambda: slack.messages(slack.dm(person)), first=True))


async def test_a_schedule_made_by_form_in_cords_dm_runs_there(office, slack):
    await office.open()
    person, dm = office.requester, slack.dm(office.requester)
    await slack.command(person, dm, "schedule")
    await slack.submit(person, {"Goal": "Sum up"})
    await office.told(person, "Scheduled.")
    await office.until(lambda: [m for m in slack.messages(dm) if "Details" in m.buttons], hurry=3_600)
