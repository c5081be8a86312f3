"""Draws every kind of message and form from made-up data, for Slack to validate.

A view is any public function in `views` that returns messages or a window. Its arguments are looked up here
by name, then by type, so a new view is covered unasked, or else raises `NoSample`.
"""

import inspect
import pkgutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from datetime import date
from importlib import import_module
from itertools import product
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from cordbot.cadence import Cadence
from cordbot.interfaces.slack import views
from cordbot.interfaces.slack.views import administration, blocks, forms, home, replies
from cordbot.interfaces.slack.views.blocks import Block, Message
from cordbot.records import Schedule
from cordbot.services.runs import NodeRef
from cordbot.tree import lifecycle, model
from cordbot.tree.model import AgentNode, FormField, Node, Question, QuestionNode
from cordbot.tree.tree import Tree

NOW = 1_800_000_000.0
URL = "https://example.com/page"
MARKDOWN = (
    f"# Title\n**Bold**, `code` and [a link]({URL}).\n\n- One\n- Two\n\n> A quote\n\n```\ncode\n```\n\n"
    "| A | B |\n|---|---|\n| 1 | 2 |"
)
HOME_PARTS = ("waiting", "runs", "schedules", "playbooks")
# These return only the blocks of a page or a window.
_PAGES = (home.overview, home.part_in_full, administration.spend_blocks)


class NoSample(Exception):
    """A view takes an argument for which this module has no example."""


@dataclass(frozen=True)
class Sample:
    name: str
    # This is the argument of `blocks.validate` that takes the payload.
    surface: Literal["message", "view"]
    payload: Block


def samples(user: str, channel: str) -> list[Sample]:
    """Of the drawings of one view, only those with a kind of block or field not yet seen in it are kept."""
    examples, found = _Examples(user, channel), []
    for name, view in all_views().items():
        seen: set[str] = set()
        for sample in (each for drawn in examples.drawings(name, view) for each in _samples_in(name, drawn)):
            if not (parts := set(_parts(sample.payload))) <= seen:
                seen |= parts
                found.append(sample)
    return found


def all_views() -> dict[str, Callable[..., Any]]:
    modules = (
        import_module(f"{views.__name__}.{each.name}") for each in pkgutil.iter_modules(views.__path__)
    )
    return {
        f"{module.__name__.rpartition('.')[2]}.{name}": function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_") and _is_a_view(function)
    }


def _is_a_view(function: Callable[..., Any]) -> bool:
    returned = get_type_hints(function).get("return")
    if Message in (returned, *get_args(returned)) or function in _PAGES:
        return True
    called = (function.__globals__.get(name) for name in function.__code__.co_names)
    return returned == Block and any(
        each is blocks.modal or (inspect.isfunction(each) and each is not function and _is_a_view(each))
        for each in called
    )


def _samples_in(name: str, drawn: Any) -> list[Sample]:
    if name.startswith("home."):
        return [Sample(name, "view", {"type": "home", "blocks": drawn})]
    if isinstance(drawn, list) and drawn and isinstance(drawn[0], dict):
        drawn = blocks.modal("Title", drawn)
    if isinstance(drawn, dict):
        return [Sample(name, "view", drawn)]
    messages = [drawn] if isinstance(drawn, Message) else drawn or ()
    plain = replies.brief("Text")  # A message without blocks has nothing else to validate.
    return [Sample(name, "message", {"blocks": each.blocks or plain.blocks}) for each in messages]


def _parts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (f"{value.get('type')}.{field}" for field in value)
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _parts(each)


class _Examples:
    def __init__(self, user: str, channel: str) -> None:
        person = model.Person(user, "Name")
        run = model.Run(
            "0123456789ab", "slack", person, 5, NOW, model.Limits(), model.Place(channel, "1.000001")
        )
        self.tree = live = _tree(run)
        root = replace(
            live.root, status="complete", result=MARKDOWN, ended_at=NOW, sources=(model.Source(URL, "Page"),)
        )
        finished = Tree(replace(run), [root, live[1]], NOW)
        rows = [[blocks.section("Text")]]
        cadence = Cadence((0,), 1, 9, 0, "UTC")
        self.by_type: dict[Any, list[Any]] = {
            str: ["Text"],
            int: [0],
            float: [5.0],
            bool: [True, False],
            date: [date.fromordinal(740_000)],
            Tree: [live],
            model.Run: [run],
            model.Place: [run.place],
            model.Person: [person],
            model.Answer: [model.Answer(person, text="Text", at=NOW)],
            Block: [blocks.section("Text")],
            Message: [replies.brief("Text")],
            NodeRef: [NodeRef(run.id, 2), NodeRef(run.id, 3)],
            blocks.Ref: [blocks.Ref(run.id)],
            Cadence: [cadence],
            Schedule: [Schedule("0123abcd", user, channel, "Goal", "", (), cadence, NOW, NOW, NOW)],
        }
        self.by_name: dict[str, list[Any]] = {
            **{name: [user] for name in ("user_id", "owner", "requester", "reader", "to", "by", "author")},
            **{name: [channel] for name in ("channel", "conversation")},
            **{name: [URL] for name in ("url", "run_url")},
            "status": ["complete"],
            "zone": ["UTC"],
            "markdown": [MARKDOWN],
            "mode": list(forms.MODES),
            "part": list(HOME_PARTS),
        }
        # These are for the views that take only some values of an argument.
        questions = [node for node in live.nodes.values() if isinstance(node, QuestionNode)]
        self.by_view: dict[str, list[Any]] = {
            "card.card.tree": [live, finished],
            "finals.message.tree": [finished],
            "filling_in.fields_form.node": [each for each in questions if each.question.fields],
            "filling_in.rows_page.node": [each for each in questions if each.question.rows],
            "home.overview.listings": [dict.fromkeys(HOME_PARTS, home.Listing(rows, 9))],
            "memory.results.link": [lambda *_: URL],
            "replies.or_as_goal.controls": [[]],
            "results.results.nodes": [[live[1]]],
        }

    def drawings(self, name: str, view: Callable[..., Any]) -> Iterator[Any]:
        hints, choices = get_type_hints(view), {}
        for argument in inspect.signature(view).parameters:
            choices[argument] = self.by_view.get(f"{name}.{argument}") or self._values(
                argument, hints[argument], name
            )
        return (view(**dict(zip(choices, values, strict=True))) for values in product(*choices.values()))

    def _values(self, name: str, kind: Any, view: str) -> list[Any]:
        origin, arguments = get_origin(kind), get_args(kind)
        if kind is str and name in self.by_name:
            return self.by_name[name]
        if kind in self.by_type:
            return self.by_type[kind]
        if kind in get_args(Node):
            return [node for node in self.tree.nodes.values() if isinstance(node, kind)]
        if kind is NoneType:
            return [None]
        if origin is Literal:
            return list(arguments)
        if origin in (Union, UnionType):
            return [value for each in arguments for value in self._values(name, each, view)]
        if origin is tuple and ... not in arguments:
            return [tuple(self._values(name, each, view)[0] for each in arguments)]
        if origin in (list, tuple, Sequence, Collection):
            return [(list if origin is list else tuple)(self._values(name, arguments[0], view)[:3])]
        if origin in (dict, Mapping):
            return [{}]
        if isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, BaseModel | tuple)):
            return self._records(kind, view)
        raise NoSample(f"Add an example of {name}: {kind} to {__name__}, for {view}.")

    def _records(self, kind: type, view: str) -> list[Any]:
        """The first has the first example of each required field, and the second has the last."""
        hints = get_type_hints(kind)
        fields = inspect.signature(kind).parameters.values()
        values = {
            each.name: self._values(each.name, hints[each.name], view)
            for each in fields
            if each.default is each.empty
        }
        return [kind(**{name: each[at] for name, each in values.items()}) for at in (0, -1)]


def _tree(run: model.Run) -> Tree:
    """A live run with a finished step, and every kind of question and decision open."""
    person, few, many = run.requester, ("A", "B"), tuple(f"Option {at}" for at in range(30))
    fields = (
        *(FormField(kind, kind) for kind in ("text", "number", "date")),
        *(FormField("Pick", "choice", each, multiple) for each in (few, many) for multiple in (False, True)),
    )
    asked = [
        *(Question(kind) for kind in ("text", "approval", "task")),
        *(
            Question("choice", options=each, multiple=multiple)
            for each in (few, many)
            for multiple in (False, True)
        ),
        Question("choice", options=few, anonymous=True, tally=(0, 0)),
        Question("form", fields=fields),
        Question("form", fields=fields[:1], rows=(model.Row(2, "Row", "Text", person, ("",)),)),
    ]
    nodes: list[Node] = [
        AgentNode(model.ROOT, "goal", "Goal", status="waiting", started_at=NOW),
        AgentNode(
            1,
            "spawn",
            "Step",
            model.ROOT,
            1,
            status="complete",
            result=MARKDOWN,
            started_at=NOW,
            ended_at=NOW,
        ),
        *(
            QuestionNode(
                at,
                "ask",
                "Question?",
                model.ROOT,
                1,
                blocked_by=(1,),
                status="waiting",
                started_at=NOW,
                due_at=NOW + 3_600,
                question=replace(question, assignees=(person,)),
            )
            for at, question in enumerate(asked, start=2)
        ),
    ]
    planned = replace(nodes[2], id=len(nodes), status="blocked")
    tree = Tree(run, [*nodes, planned], NOW)
    for purpose in model.OPTION_IDS:
        call_id = "call" if purpose in ("action", "repeat") else ""
        about = model.Decision(purpose, 1, call_id, "Reason", covers=(planned.id,))
        decision = lifecycle.ask_requester(tree, about, "Question?")
        tree.change(decision, status="waiting", started_at=NOW, prompt="{}")
    return tree
