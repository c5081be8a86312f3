"""Each judge tells right from wrong. The model here is a script, so this says nothing of any real one."""

import pytest

from cordbot.sandbox.script import Script, goal_of
from tests.evaluation.players import PLAYS, WAIT


def playing(goal, way):
    turns = iter(way if isinstance(way, list) else [way])

    async def script(request):
        assert goal_of(request).startswith(goal), "Only the played node may reach the model."
        return await Script(default=next(turns, WAIT))(request)

    return script


async def test_every_check_has_ways_to_be_right_and_wrong(evaluate):
    assert [check["name"] for check in (await evaluate("--list", "--json")).json()] == list(PLAYS)
    assert all(plays.right and plays.wrong for plays in PLAYS.values())


@pytest.mark.parametrize("name", PLAYS)
async def test_a_check_passes_every_right_way(evaluate, model, name):
    for way in PLAYS[name].right:
        model.script = playing(PLAYS[name].goal, way)
        result = await evaluate("--only", name)
        assert result.exit_code == 0, result.output
    assert not model.refusals


@pytest.mark.parametrize("name", PLAYS)
async def test_a_check_fails_every_wrong_way_and_says_why(evaluate, model, name):
    for objection, way in PLAYS[name].wrong.items():
        model.script = playing(PLAYS[name].goal, way)
        result = await evaluate("--only", name, "--json")
        [trial] = result.json()["trials"]
        assert (result.exit_code, trial["status"]) == (1, "fail"), trial
        assert objection in trial["why"]


async def test_a_model_that_only_talks_fails_every_check(evaluate, model):
    model.script = lambda _: "Certainly, I have taken care of it."
    result = await evaluate("--json")
    assert {trial["check"]: trial["status"] for trial in result.json()["trials"]} == dict.fromkeys(
        PLAYS, "fail"
    )
    assert result.json()["cost"] == pytest.approx(model.dollars, abs=1e-5)
