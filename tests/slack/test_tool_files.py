"""What a company tool returns is for agents. The thread gets a file only if an agent hands it over."""

import pytest

from cordbot.sandbox.script import Latch, approval, call, spawn, wait_for
from tests.connectors.conftest import tracker as tracker


@pytest.fixture(autouse=True)
def enabled(office, tracker):
    office.config = {
        "mcp": {"tracker": tracker.config()},
        "channels": {office.eng.id: {"tools": ["tracker"]}},
    }


def fetch_both(request):
    export = next(name for name in request.tools if name.startswith("tracker__export_all_"))
    return call(export), call("tracker__chart")


def uploaded(office, card):
    return [file.name for message in office.replies(card) for file in message.files]


async def test_a_long_result_and_an_image_stay_out_of_the_thread(office):
    card = await office.run(spawn("Count"), wait_for(), then={"Count": [fetch_both, "It has 5,001 rows."]})
    await office.final(card)
    assert uploaded(office, card) == []


async def test_only_the_file_that_is_handed_over_is_posted(office):
    wrong = call("complete", result="Here it is.", files=["chart.png"])
    right = call("complete", result="Here it is.", files=["tracker__chart.png"])
    card = await office.run(goal="Chart it", then={"Chart it": [fetch_both, wrong, right]})
    await office.final(card)
    assert "'chart.png' is not one of this run's files" in office.model.requests[-1].tool_results[0].text
    assert uploaded(office, card) == ["tracker__chart.png"]


@pytest.mark.parametrize("quiet", [True, False])
async def test_a_file_is_posted_once_by_the_time_somebody_is_asked_about_it(office, quiet):
    office.config["channels"][office.eng.id]["quiet"] = quiet
    review = Latch((approval("Is the chart right?", blocked_by=["#1"]), wait_for()))
    chart = [fetch_both, call("complete", result="Here it is.", files=["tracker__chart.png"])]
    card = await office.run(then={"Plan": [(spawn("Chart"), wait_for()), review], "Chart": chart})
    await review.entered.wait()
    await office.settled()
    assert len(uploaded(office, card)) == (not quiet)
    review.release()
    await office.reply(card, button="Approve", hurry=0.05)
    await office.settled()
    assert uploaded(office, card) == ["tracker__chart.png"]
