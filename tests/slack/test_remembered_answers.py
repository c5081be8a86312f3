"""Nothing new shows a recalled answer once its source can no longer be read."""

import pytest

from cordbot.clock import Clock
from cordbot.sandbox.script import ask, wait_for
from cordbot.services import personal_data
from cordbot.services.deletion import delete_run, retention
from cordbot.tree import answering
from cordbot.tree.model import Answer, Person
from tests.slack.test_memory import PACING_SECONDS, command, past
from tests.slack.times import at, go_to, home_of, settle


@pytest.fixture
def clock():
    return Clock(at("2027-03-05 15:00"))  # A Friday.


@pytest.fixture
def sales(slack):
    return slack.add_channel("sales", [slack.add_user("seller")])


def quotes(surface):
    """Whether it has the earlier answer, or the question that it answered."""
    return "SAID-SALES" in surface.plain or "sold, sales" in surface.plain


async def offering(office, sales, *people, answer="As before [m1].", **where):
    """Returns the earlier run, and the card and the question of one that offers its answer."""
    await office.open({})
    source = await past(office, sales, "SALES", by=office.admin)
    assignees = [each.id for each in people or [office.sre]]
    again = ask("Seats now?", assignees=assignees, quorum="all", remembered="m1")
    card = await office.run(goal="Seats sold", then={"Seats": [(again, wait_for()), answer]}, **where)
    question = await office.reply(card, "Seats now?", "Still right", hurry=0.05)
    office.clock.advance(PACING_SECONDS)
    await settle(office)
    assert quotes(question)
    return source, card, question


async def is_dropped_from(office, question):
    await settle(office)
    return not quotes(question) and "Still right" not in question.buttons and "Answer" in question.buttons


@pytest.mark.parametrize("private", [False, True])
async def test_app_home(office, sales, private):
    _, _, question = await offering(office, sales)
    sales.private = private
    assert quotes(await home_of(office, office.sre, "Seats now?")) != private
    assert await is_dropped_from(office, question) == private


@pytest.mark.parametrize("private", [False, True])
async def test_a_reminder(office, sales, private):
    _, _, question = await offering(office, sales)
    sales.private = private
    await go_to(office, "2027-03-08 12:00", office.sre.tz)
    assert quotes(await office.told(office.sre, "Seats now?")) != private
    assert await is_dropped_from(office, question) == private


async def test_a_redraw_for_somebody_elses_answer(office, sales):
    _, _, question = await offering(office, sales, office.sre, office.legal)
    sales.private = True
    await office.slack.click(office.legal, question, "Don't know")
    assert await is_dropped_from(office, question)


async def test_handing_it_on(office, slack, sales):
    _, card, question = await offering(office, sales)
    sales.private = True
    await slack.pick(office.sre, question, office.legal)
    assert await is_dropped_from(office, question)
    assert not any(map(quotes, [*slack.thread(card), *office.private(office.legal)]))


async def test_the_redraw_of_a_private_question(office, slack, sales):
    board = slack.add_channel("board", [office.requester, office.sre], private=True)
    _, card, question = await offering(office, sales, office.admin, office.sre, channel=board)
    prompt = await office.reply(card, button="Send privately", hurry=0.05)
    await office.fill(office.requester, prompt, "Send privately", {"Text to send": "How many?"})
    sent = await office.told(office.admin, "SAID-SALES", hurry=0.05)
    sales.private = True
    await slack.click(office.sre, question, "Don't know")
    assert await is_dropped_from(office, sent)


async def test_the_press_does_not_make_it_an_answer(office, slack, sales):
    _, card, question = await offering(office, sales)
    sales.private = True
    await slack.click(office.sre, question, "Still right")
    await office.told(office.sre, "no longer offers", hurry=0.05)
    assert await is_dropped_from(office, question)
    assert not any(map(quotes, [*slack.thread(card), *office.private(office.sre)]))


async def test_a_press_is_not_taken_while_slack_cannot_say(office, slack, sales):
    _, _, question = await offering(office, sales)
    slack.faults.fail(
        "conversations.info", "internal_error", 99, when=lambda args: args["channel"] == sales.id
    )
    await slack.click(office.sre, question, "Still right")
    await office.until(lambda: office.private(office.sre), hurry=0.05)
    assert "sre-lead:" not in question.plain and "Change answer" not in question.buttons


async def test_details(office, slack, sales):
    _, card, _ = await offering(office, sales)
    sales.private = True
    await slack.click(office.legal, card, "Details")
    window = await office.window(office.legal, "The whole run")
    assert not quotes(window)
    await slack.pick(office.legal, window, "🙋 #1 Seats now?")
    window = await office.window(office.legal, "Question")
    assert not quotes(window)
    await slack.click(office.legal, window, "Read all")
    assert not quotes(await office.until(lambda: (top := slack.modal(office.legal)) is not window and top))


@pytest.mark.parametrize("way", ["deleted", "expired", "forgotten"])
async def test_a_source_that_is_gone_is_taken_off_the_screen_at_once(office, sales, way):
    source, _, question = await offering(office, sales)
    if way == "deleted":
        await delete_run(office.engine, source)
    elif way == "expired":
        await retention(office.engine, 1)(office.clock.now() + 2 * 86_400)
    else:
        await personal_data.forget(office.engine, await personal_data.find(office.database, office.admin.id))
    assert await is_dropped_from(office, question)
    assert not quotes(await home_of(office, office.sre, "Seats now?"))


@pytest.mark.parametrize("private", [False, True])
async def test_the_final_and_its_report(office, slack, sales, private):
    _, card, question = await offering(office, sales, answer="As before [m1]. " + "And so on. " * 2_000)
    sales.private = private
    await slack.click(office.sre, question, "Don't know")
    final = await office.final(card, hurry=0.05)
    [report] = [file for message in slack.thread(card) for file in message.files]
    assert (quotes(final), b"sold, sales" in report.content) == (not private, not private)


async def test_the_full_result_of_a_final_that_was_posted_earlier(office, slack, sales):
    async def last_page():
        await slack.click(office.legal, final, "Full result")
        window = await office.window(office.legal, "And so on.")
        await slack.close_modal(office.legal)
        return window

    _, card, question = await offering(office, sales, answer="As before [m1]. " + "And so on. " * 1_300)
    await slack.click(office.sre, question, "Don't know")
    final = await office.final(card, hurry=0.05)
    assert quotes(await last_page())
    sales.private = True
    assert not quotes(await last_page())


@pytest.mark.parametrize("changed", [False, True])
async def test_the_final_says_if_what_it_relied_on_was_changed(office, slack, sales, changed):
    source, card, question = await offering(office, sales)
    if changed:
        corrected = Answer(Person(office.admin.id, office.admin.name), text="Fewer")
        await office.engine.change(source, answering.answer, 1, 0, corrected, True)
    await slack.click(office.sre, question, "Don't know")
    final = await office.final(card, hurry=0.05)
    assert quotes(final) and ("(later changed) Seats sold" in final.plain) == changed


async def test_the_final_does_not_list_a_note_that_has_been_forgotten(office, slack):
    me, plan = office.requester, [(ask("Go?", assignees=[office.sre.id]), wait_for()), "As noted [m1]."]
    await office.open({"Plan": plan})
    await slack.click(me, await command(office, me, office.eng, "remember We sell to Initech"), "Remember")
    await settle(office)
    card = await office.run(goal="Plan")
    question = await office.reply(card, "Go?", "Don't know", hurry=0.05)
    assert "Initech" in office.model.requests[-1].first_text
    await slack.click(me, await command(office, me, office.eng, "memory"), "Forget")
    await office.told(me, "Forgotten", hurry=0.05)
    await slack.click(office.sre, question, "Don't know")
    assert "Initech" not in (await office.final(card, hurry=0.05)).plain
