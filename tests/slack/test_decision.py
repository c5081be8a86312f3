"""The first job, REST or GraphQL, from `/cord` to the final."""

from cordbot.sandbox import rest_or_graphql_demo


async def decide(office):
    slack = office.slack
    assert (await slack.command(office.requester, office.eng, rest_or_graphql_demo.GOAL)).ok
    card = await office.until(lambda: slack.messages(office.eng), first=True)
    question = await office.reply(card, rest_or_graphql_demo.QUESTION, "10K-100K")
    assert "47 endpoints" in question.plain
    assert question.buttons == [
        "Full result",
        *rest_or_graphql_demo.OPTIONS,
        "With a comment…",
        "Other…",
        "Don't know",
        "Close now",
    ]
    await office.shows(card, "waiting on sre-lead")
    assert card.buttons == ["Details", "Pause", "Stop"]

    assert (await slack.click(office.sre, question, "10K-100K")).ok

    final = await office.final(card)
    await office.shows(card, "🏁 Stay on REST, and add two batch endpoints.")
    await office.shows(question, "*sre-lead:* 10K-100K")
    assert "Peak concurrent users: 10K-100K" in final.plain
    assert f"#3 {rest_or_graphql_demo.QUESTION} → sre-lead: 10K-100K" in final.plain
    assert slack.thread(card)[-1] is final
    assert office.pings(card) == ["sre-lead", "requester"]
    assert card.buttons == ["Details", "Save as playbook"]
    for step in ("#1 Audit", "#2 Research", "#4 Compare", "#5 Recommend"):
        assert len([reply for reply in office.replies(card, step) if reply is not final]) == 1
    return card


async def test_a_decision_goes_from_the_command_to_the_final(office):
    await office.open(rest_or_graphql_demo.script())
    await decide(office)
