"""The second half of a double click in App Home acts on nothing, whatever has come under the pointer."""

import pytest

from cordbot.sandbox.script import approval, ask, wait_for
from tests.slack.times import home_of, settle


async def click_again(office, user, home, label, redrawn):
    """A moment after the last click, on App Home as it is once `redrawn` holds."""
    at = office.clock.now() + 0.2
    await office.until(redrawn, hurry=0.1)
    control = next(each for each in home.controls if each.label == label)
    await office.slack.use(user, home, control, at=at)
    await settle(office)


async def two_runs_wait(office, question):
    await office.open()
    home = await home_of(office, office.sre)
    for goal in ("Renew Acme", "Renew Globex"):
        await office.run((question(f"{goal}?", assignees=[office.sre.id]), wait_for()), goal=goal)
    await office.shows(home, "Waiting on me (2)", hurry=0.1)
    return home


@pytest.mark.parametrize(
    ("question", "label"),
    [(approval, "Approve"), (lambda text, **to: ask(text, "Yes", "No", **to), "Yes")],
    ids=["approval", "choice"],
)
async def test_the_next_runs_question_is_not_answered_until_it_is_clicked_by_itself(
    office, slack, question, label
):
    home = await two_runs_wait(office, question)
    await slack.click(office.sre, home, label)
    await click_again(office, office.sre, home, label, lambda: "Waiting on me (1)" in home.plain)
    assert "Waiting on me (1)" in home.plain
    await slack.click(office.sre, home, label)
    await office.shows(home, "Nothing is waiting on you", hurry=0.1)


async def test_a_double_click_on_a_forms_button_does_not_reach_the_home_behind_it(office, slack):
    home = await two_runs_wait(office, approval)
    await office.fill(office.sre, home, "Reject", {"Why?": "Too dear."})
    await click_again(office, office.sre, home, "Approve", lambda: "Waiting on me (1)" in home.plain)
    assert "Waiting on me (1)" in home.plain


async def test_a_double_click_on_a_schedules_pause_does_not_resume_it(office, slack):
    me = office.requester
    await office.open()
    await slack.command(me, office.eng, "schedule every Monday at 9: Sum up last week")
    home = await home_of(office, me, "Sum up last week")
    await office.until(lambda: "Pause" in home.buttons)
    await slack.click(me, home, "Pause")
    await click_again(office, me, home, "Resume", lambda: "Resume" in home.buttons)
    assert "Resume" in home.buttons


async def test_an_answered_question_keeps_its_room_until_home_is_opened_again(office, slack):
    home = await two_runs_wait(office, approval)

    def rows():
        return [at for at, block in enumerate(home.definition["blocks"]) if "'approve'" in str(block)]

    _, second = rows()
    await slack.click(office.sre, home, "Approve")
    await office.shows(home, "Waiting on me (1)", hurry=0.1)
    await settle(office)
    office.clock.advance(2)
    await slack.click(office.sre, home, "No longer waiting on you")
    await settle(office)
    assert rows() == [second]
    await home_of(office, office.sre)
    assert "Renew Acme" not in home.plain and "Renew Globex" in home.plain
