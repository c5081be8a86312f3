"""Typed functions as tools."""

import asyncio
import json
import socket
import threading
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import cordbot
from cordbot import Cord
from cordbot.sandbox.script import Script, call


class Line(BaseModel):
    product: str
    units: Annotated[int, Field(gt=0)]


def last_output(request):
    return json.dumps(request.body["messages"][-1])


def offered(model):
    return {tool["name"]: tool for tool in model.requests[0].body["tools"]}


async def result_of(cord):
    async with cord:
        return await (await cord.start("Root")).result()


async def test_the_signature_and_docstring_describe_the_tool_and_its_arguments_arrive_typed(model):
    calls = []

    def quote(lines: "list[Line]", by: date, json: Literal["net", "gross"] = "net") -> Line:
        """Price an order.

        Args:
            by: The latest day of delivery.
        """
        calls.append((lines, by, json, threading.current_thread() is threading.main_thread()))
        return lines[0]

    turn = call("quote", lines=[{"product": "oolong", "units": 2}], by="2027-03-01")
    model.script = Script({"Root": [turn, last_output]})
    assert "oolong" in await result_of(Cord(tools=[quote]))
    assert calls == [([Line(product="oolong", units=2)], date(2027, 3, 1), "net", False)]
    tool = offered(model)["quote"]
    schema = tool["input_schema"]
    assert (tool["description"], schema["required"]) == ("Price an order.", ["lines", "by"])
    assert schema["properties"]["by"]["description"] == "The latest day of delivery."
    assert schema["properties"]["json"]["enum"] == ["net", "gross"]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"day": "soon"}, "day: Input should be a valid date"),
        ({"day": "2027-01-01", "more": 1}, "Additional properties"),
        ({"day": "2027-01-02"}, "We are closed."),
        ({"day": "2027-01-03"}, "hours failed with an internal error"),
        ({"day": "2027-01-04"}, "use read_file"),
    ],
)
async def test_the_agent_is_told_what_went_wrong_but_no_exception_text(model, arguments, told):
    async def hours(day: date) -> str:
        """Give the opening hours."""
        if day.day == 2:
            raise cordbot.Refused("We are closed.")
        if day.day == 3:
            raise ValueError("hunter2")
        return "9 to 5\udcff " * 100_000

    model.script = Script({"Root": [call("hours", **arguments), "Done."]})
    await result_of(Cord(tools=[hours]))
    output = last_output(model.requests[1])
    assert told in output and "hunter2" not in output and len(output) < 100_000


async def test_a_tool_with_approvers_runs_only_the_calls_that_are_approved(model):
    cord, ordered = Cord(), []

    @cord.tool(approvers="dana")
    async def order(units: int) -> None:
        """Order tea."""
        ordered.append(units)

    model.script = Script({"Root": [call("order", units=900), call("order", units=9), "Done."]})
    async with cord:
        run = await cord.start("Root")
        with pytest.raises(cordbot.AnswerNeeded):
            await run.result()
    async with cord:
        async for question in (await cord.resume(run.id)).questions():
            assert (question.assignee, question.tool, ordered) == ("dana", "order", [])
            assert f'"units": {question.arguments["units"]}' in str(question)
            units, question.arguments["units"] = question.arguments["units"], 1
            await (question.reject("Too many.") if units > 10 else question.approve())
    assert ordered == [9] and "Too many." in last_output(model.requests[1])


async def test_an_approved_call_that_was_interrupted_is_not_repeated_unasked(model):
    cord, began, calls = Cord(), asyncio.Event(), []

    @cord.tool(approvers=["dana"])
    async def pay() -> None:
        """Pay the invoice."""
        calls.append("pay")
        began.set()
        await asyncio.Event().wait()

    model.script = Script({"Root": [call("pay"), "Done."]})
    async with cord:
        run = await cord.start("Root")
        await (await anext(run.questions())).approve()
        await began.wait()
    async with cord:
        run = await cord.resume(run.id)
        await (await anext(run.questions())).answer("Leave it")
        assert (await run.result(), calls) == ("Done.", ["pay"])


def undocumented(units: int): ...


def untyped(units):
    """It has no annotation."""


def variadic(*units: int):
    """It takes any number."""


def connected(to: socket.socket):
    """JSON has no such type."""


def unresolved(line: "Unknown"):  # noqa: F821
    """Its type is defined nowhere."""


def generator(units: int):
    """It yields."""
    yield units


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (undocumented, "needs a docstring"),
        (untyped, "`units` of untyped needs a type"),
        (variadic, "by name"),
        (connected, "JSON cannot express"),
        (unresolved, "Unknown"),
        (generator, "Return a list"),
        (lambda: None, "Define it with `def`"),
    ],
)
def test_a_function_that_cannot_be_a_tool_is_refused_with_the_cause(function, cause):
    with pytest.raises(cordbot.InvalidTool, match=cause):
        Cord(tools=[function])


@pytest.mark.parametrize("approvers", [[], "", [" "]])
def test_an_empty_list_of_approvers_is_refused(approvers):
    with pytest.raises(cordbot.InvalidTool, match="without approval"):
        Cord().tool(approvers=approvers)


async def test_a_tool_cannot_come_late_or_take_a_name_that_is_in_use(model):
    def mine() -> None:
        """Do nothing."""

    async with Cord(tools=[mine]) as cord:
        await (await cord.start("Root")).result()
        with pytest.raises(cordbot.InvalidTool, match="before `async with`"):
            cord.tool(mine)
    assert {"mine", "spawn", "read_file", "web_search"} < offered(model).keys()
    for mine.__name__ in offered(model):
        with pytest.raises(cordbot.InvalidTool, match="Rename"):
            cord.tool(mine)
