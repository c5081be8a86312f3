"""Starting, answering and resuming runs from a program."""

import asyncio
import math
from datetime import date

import pytest
from pydantic import BaseModel, ConfigDict

import cordbot
from cordbot import Config, Cord
from cordbot.sandbox.script import Latch, Script, approval, ask, complete, serial, spawn, wait_for
from tests import processes


class Order(BaseModel):
    model_config = ConfigDict(strict=True)

    units: int
    due: date


def echo(request):
    return request.last_text


async def test_a_result_that_does_not_fit_its_type_goes_back_to_the_agent(model):
    model.script = Script(
        {"Order": [complete({"units": "few"}), complete({"units": 3, "due": "2027-03-01"})]}
    )
    async with Cord() as cord:
        run = await cord.start("Order tea", result_type=Order)
        assert await run.result() == Order(units=3, due=date(2027, 3, 1))
    assert '"format": "date"' in model.requests[0].first_text and len(model.requests) == 2


@pytest.mark.parametrize(
    ("result_type", "reply", "result"),
    [(int, "7", 7), (bool, complete(False), False), (set[int], complete([1]), {1}), (str, "[1]", "[1]")],
)
async def test_any_type_that_pydantic_knows_can_be_the_result(model, result_type, reply, result):
    model.script = Script({"Root": reply})
    async with Cord() as cord:
        assert await (await cord.start("Root", result_type=result_type)).result() == result


async def test_a_result_that_only_pydantic_refuses_is_kept_in_the_error(model):
    model.script = Script({"Order": complete({"units": 3, "due": "soon"})})
    async with Cord() as cord:
        with pytest.raises(cordbot.InvalidResult, match="due: ") as caught:
            await (await cord.start("Order tea", result_type=Order)).result()
    assert caught.value.raw == {"units": 3, "due": "soon"}


async def test_each_person_is_asked_once_and_a_bad_answer_can_be_given_again(model):
    poll = ask("Region?", "EU", "US", assignees=["ana", "ben"], quorum="all")
    model.script = Script({"Root": [(poll, wait_for()), echo]})
    asked = []
    async with Cord() as cord:
        run = await cord.start("Root")
        async for question in run.questions():
            asked.append((question.assignee, question.kind, str(question)))
            with pytest.raises(cordbot.InvalidAnswer):
                await question.answer("9")
            with pytest.raises(cordbot.InvalidAnswer):
                await question.approve()
            await question.answer("2")
            with pytest.raises(cordbot.Refused, match="already answered"):
                await question.answer("1")
        assert "US" in await run.result()
    assert asked == [(name, "choice", "Region?\n  1. EU\n  2. US") for name in ("ana", "ben")]


async def test_a_question_that_another_answer_closed_is_not_yielded(model):
    model.script = Script(
        {"Root": [(ask("Region?", "EU", "US", assignees=["ana", "ben"]), wait_for()), echo]}
    )
    async with Cord() as cord:
        run = await cord.start("Root")
        assert len([await question.answer("EU") async for question in run.questions()]) == 1


async def test_awaiting_a_result_never_hangs_on_a_question_unless_told_to_wait(model):
    model.script = Script({"Root": [(ask("Which region?"), wait_for()), echo]})
    async with Cord() as cord:
        run = await cord.start("Root")
        waiting = asyncio.create_task(run.result(wait_for_answers=True))
        with pytest.raises(cordbot.AnswerNeeded, match="Which region"):
            await run.result()
        [question] = await run.open_questions()
        await question.answer("Iceland")
        assert "Iceland" in await waiting


async def test_a_rejected_run_and_a_stopped_one_raise_their_own_errors(model):
    gated = serial(spawn("Draft"), approval("Send it?"))
    model.script = Script({"Gated": [(gated, wait_for()), "It was not sent."], "Slow": Latch()})
    async with Cord() as cord:
        run, slow = await cord.start("Gated"), await cord.start("Slow")
        async for question in run.questions():
            assert question.material == ("Result of Draft.",) and "Result of Draft." in str(question)
            await question.reject("Too early.")
        with pytest.raises(cordbot.RunRejected) as caught:
            await run.result()
        assert caught.value.raw == "It was not sent."
        await slow.stop()
        await slow.stop()
        with pytest.raises(cordbot.RunStopped):
            await slow.result()


@pytest.mark.stores
async def test_runs_are_resumed_one_by_one_without_repeating_a_finished_call(model):
    second = Latch()
    plan = (serial(spawn("First"), spawn("Second", label="last")), wait_for(result_from="last"))
    model.script = Script({"Root": plan, "Second": second, "Other": [(ask("Region?"), wait_for()), echo]})
    async with Cord() as cord:
        first, other = await cord.start("Root", key="job"), await cord.start("Other")
        await second.entered.wait()
        await anext(other.questions())
        async with Cord() as rival:
            with pytest.raises(cordbot.RunBusy):
                await rival.start("Root", key="job")
    second.release()
    async with Cord() as cord, Cord() as rival:
        run = await cord.start("Root", key="job")
        assert (run.id, await run.result()) == (first.id, "Result of Second.")
        other = await rival.resume(other.id)
        with pytest.raises(cordbot.RunBusy):
            await cord.resume(other.id)
        await (await anext(other.questions())).answer("EU")
        assert "EU" in await other.result()
        assert await (await rival.resume(run.id, result_type=str)).result() == "Result of Second."
    assert len(model.requests) == 6  # Only the call that was cut is made twice.


async def test_a_deadline_fires_after_the_run_is_resumed(model):
    question = ask("Region?", "EU", "US", default="EU", deadline="PT1S")
    model.script = Script({"Root": [(question, wait_for()), echo]})
    async with Cord() as cord:
        run = await cord.start("Root")
        await anext(run.questions())
    async with Cord() as cord:
        assert "EU" in await (await cord.resume(run.id)).result(wait_for_answers=True)


async def test_the_command_line_finishes_what_a_program_began(model, env):
    model.script = Script({"Root": [(ask("Region?"), wait_for()), complete([1, 2])]})
    async with Cord() as cord:
        run = await cord.start("Root", result_type=list[int])
        await anext(run.questions())
    done = await processes.cordbot("run", "--resume", run.id, env=env, typed="EU\n")
    assert (done.status, done.out) == (0, "[1, 2]\n")


async def test_files_and_the_config_reach_the_root(model, tmp_path):
    (tmp_path / "plan.md").write_text("Count the kettles.")
    async with Cord(config=Config(channels={"terminal": {"instructions": "Use metric units."}})) as cord:
        run = await cord.start(files="plan.md")
        await run.result()
        assert await run.file("plan.md") == b"Count the kettles."
    assert all(words in model.requests[0].first_text for words in ("Count the kettles.", "Use metric units."))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "goal is empty"),
        ({"goal": "Root", "budget": 0}, "above"),
        ({"goal": "Root", "budget": math.nan}, "above"),
        ({"goal": "Root", "key": ""}, "printable"),
        ({"goal": "Root", "key": "a\0b"}, "printable"),
        ({"goal": "Root", "files": ["missing.md"]}, "Cannot read missing.md"),
        ({"goal": "Root \udcff"}, "not valid Unicode"),
    ],
)
async def test_bad_input_is_refused_before_any_call(model, arguments, cause):
    async with Cord() as cord:
        with pytest.raises(cordbot.Refused, match=cause):
            await cord.start(**arguments)
    assert not model.requests


async def test_other_mistakes_are_named():
    async with Cord() as cord:
        run = await cord.start("Root", key="job")
        with pytest.raises(cordbot.KeyConflict):
            await cord.start("Another goal", key="job")
        with pytest.raises(cordbot.NoSuchRun):
            await cord.resume("nothing")
    with pytest.raises(RuntimeError, match="async with"):
        await run.result()
