"""A private reply goes where its reader will see it."""

from tests.slack.times import settle


async def test_one_to_a_reply_that_is_gone_is_shown_in_the_channel(office, slack):
    await office.open()
    topic = await slack.say(office.sre, office.eng, "A topic")
    down = slack.faults.fail("users.info", 503, 10**6)
    await slack.delete(office.legal, await slack.say(office.legal, office.eng, "@cord status", topic.ts))
    down.times = 0
    assert (await office.told(office.legal, "no runs yet", hurry=0.1)).thread_ts is None
    await slack.say(office.legal, office.eng, "@cord help", topic.ts)
    assert (await office.told(office.legal, "Give Cord a goal")).thread_ts == topic.ts


async def test_a_form_that_is_refused_after_it_has_closed_is_answered_where_it_was_opened(office, slack):
    office.settings["CORD_MAX_RUNS_PER_MINUTE"] = "1"
    await office.run()
    topic = await slack.say(office.sre, office.eng, "Look into this")
    await slack.shortcut(office.requester, topic)
    await slack.submit(office.requester)
    refusal = await office.told(office.requester, "Look into this")
    assert (refusal.channel, refusal.thread_ts) == (office.eng.id, None)


async def test_one_that_comes_long_after_its_reader_has_left_is_a_dm(office, slack):
    guest = slack.add_user("guest", guest=True)
    office.eng.members.add(guest.id)
    await office.open()
    await settle(office)
    await office.close()
    slack.store(office.eng, guest.id, text=f"{slack.bot.mention} Plan")
    office.clock.advance(3_600)
    await office.open()
    assert (await office.told(guest, "Only full members")).channel == slack.dm(guest).id
