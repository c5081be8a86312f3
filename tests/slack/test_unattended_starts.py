"""A run that nobody typed is told as much about the people whom it mentions as any other."""

import re

import pytest

from tests.slack.test_away import leave
from tests.slack.test_http_api import program  # noqa: F401
from tests.slack.test_triggers import turn_on


@pytest.mark.parametrize("began_by", ["schedule", "trigger", "token"])
async def test_the_first_message_has_their_time_zone_and_absence(office, slack, program, began_by):  # noqa: F811
    kim, pager = slack.add_user("kim", tz="Asia/Tokyo"), slack.add_user("pager", bot=True)
    office.eng.members.add(kim.id)
    await office.open({})
    await leave(office, kim)
    if began_by == "schedule":
        await slack.command(office.requester, office.eng, "schedule every day at 09:00: Ask @kim")
        await office.told(office.requester, "Scheduled.")
        office.clock.advance(86_400)
    elif began_by == "trigger":
        await turn_on(office, "when @pager posts here: Ask @kim")
        await slack.alert(pager, office.eng, "Down")
    else:
        await program.sign_in()
        await program.start(goal="Ask @kim")
    [first, *_] = await office.until(lambda: office.model.requests, hurry=0.2)
    assert re.search(rf"id {kim.id}\): .*Asia/Tokyo, away through 2027-03-30", first.first_text)
