"""A messy thread becomes action items, and one owner hands theirs on."""

import re

from cordbot.sandbox import teamwork_demo
from cordbot.sandbox.script import Script, wait_for
from tests.jobs.acting import ids_in, requests_of


def plan(request):
    """The owners' ids can come only from the thread that the root was given."""
    assert all(text in request.first_text for _, text in teamwork_demo.THREAD)
    return *teamwork_demo.actions_plan(ids_in(request.first_text), "list"), wait_for(result_from="list")


async def test_handing_an_action_item_on_reassigns_it_and_refuses_nothing(office, slack):
    designer = slack.add_user("designer")
    office.eng.members.add(designer.id)
    script = Script({"Turn this": [plan], teamwork_demo.LISTING: teamwork_demo.action_list})
    await office.open(lambda request: Script(default=teamwork_demo.fast_tier(request) or script)(request))
    people, thread = {user.name: user for user in slack.users.values()}, None
    for name, text in [*teamwork_demo.THREAD, ("requester", f"@cord {teamwork_demo.ACTIONS_GOAL}")]:
        message = await slack.say(people[name], office.eng, text, thread and thread.ts)
        thread = thread or message
    notice = await office.reply(thread, "outage notice", "Don't know", hurry=0.1)

    await slack.say(office.sre, office.eng, "yep, by Tuesday", thread.ts)
    comment = {"Your choice": "Yes, I'll do it", "Comment": "Drafting it now."}
    await office.fill(office.legal, notice, "With a comment…", comment)
    await slack.say(designer, office.eng, "not me, ask @admin", thread.ts)
    offer = await office.told(designer, "Should someone else take this?", hurry=0.1)
    assert "admin" not in office.pings(thread)
    await slack.click(designer, offer, "Hand to admin")
    assert (await office.reply(thread, "designer reassigned it", hurry=0.1)).pings == {office.admin.id}
    await slack.say(office.admin, office.eng, "sure", thread.ts)

    final = (await office.final(thread, hurry=0.1)).plain
    assert re.search(r"internal certificates\W+sre-lead\W+Yes, I'll do it; yep, by Tuesday", final)
    assert re.search(r"error page for checkout\W+admin\W+Yes", final)
    assert re.search(r"by Friday\W+legal\W+Yes, I'll do it; Drafting it now", final)
    assert not re.search("(?i)not approved|rejected|no answer|unconfirmed", final)
    handed_on = "designer handed this on to admin.\ndesigner (when handing it on): not me, ask "
    assert handed_on in requests_of(office, teamwork_demo.LISTING)[0].text
    assert len(requests_of(office, "Turn this")) == 1
