"""A few kinds of run, the tree that each must end as, and the messages that each must leave."""

import asyncio
import re
from collections import Counter

from cordbot.agent.tools.recall import UNCHECKED
from cordbot.sandbox.script import (
    Script,
    approval,
    ask,
    call,
    fork,
    goal_of,
    result_of,
    serial,
    spawn,
    wait_for,
)

REPORT = "".join(f"Line {number} of the report.\n" for number in range(300)).strip()
FIELDS = [{"label": "Team"}, {"label": "Seats", "type": "number"}]


def _repeating(words):
    """An agent that ends with those of the words it was given, so a lost input shows in its result."""
    return lambda request: (
        f"Result of {goal_of(request).rstrip(' 0123456789')} with "
        + " ".join(word for word in words if word in request.text)
    )


async def _recalling(request):
    """Recall shows nothing that it cannot check with Slack, so the agent tries until a limit has passed."""
    if any("Forty seats" in each.text for each in request.tool_results):
        return "Recalled."
    if any(UNCHECKED not in each.text for each in request.tool_results):
        return f"Forgot: {request.tool_results[0].text}"
    await asyncio.sleep(min(15, 0.1 * (2**request.turn - 1)))
    return call("recall", query="how many seats")


def _fast_tier_or_agent(request):
    if request.tools == ["ReplyMeaning"]:
        return call("ReplyMeaning", intent="answer", questions=[1])
    return result_of(request)


def script(office):
    sre, legal = {"assignees": [office.sre.id]}, {"assignees": [office.legal.id]}
    return Script(
        {
            "Decide": [
                (
                    spawn("Audit", label="audit"),
                    spawn("Research"),
                    ask("Which scale?", "Small", "Large", label="scale", blocked_by=["audit"], **sre),
                    fork("Compare", blocked_by=["scale"]),
                    wait_for(),
                ),
                "Decided.",
            ],
            "Publish": [
                (
                    spawn("Draft", label="draft"),
                    approval("May it go out?", label="gate", blocked_by=["draft"], **legal),
                    spawn("Send", blocked_by=["gate"]),
                    wait_for(),
                ),
                (call("retry", node="draft", prompt="Softer"), wait_for()),
                (call("stop", node="#3"), wait_for()),
                "Not published.",
            ],
            "Draft": lambda request: "Soft words" if "Softer" in request.text else "Harsh words",
            "Launch": [(spawn("Phase"), serial(spawn("First"), spawn("Second")), wait_for()), "Launched."],
            "Phase": (
                spawn("Team"),
                approval("Go ahead?", label="go", **legal),
                spawn("Ship", blocked_by=["go"]),
                wait_for(),
            ),
            "Team": [(spawn("Leaf"), ask("What name?", **sre), wait_for()), _repeating(["Zephyr"])],
            "Report": [(spawn("Gather"), wait_for()), REPORT],
            "Survey": [
                (
                    ask("How many seats?", **sre),
                    ask("What do you need?", kind="form", fields=FIELDS, **legal),
                    wait_for(),
                ),
                "Surveyed.",
            ],
            "Recall": [_recalling] * 45,
            "Investigate": [(approval("Roll back?", **legal), wait_for()), "Investigated."],
            "Release": [(approval("Deploy it?", **legal), wait_for()), "Released."],
        },
        _fast_tier_or_agent,
    )


def _done(goal, *children, result=None):
    return goal, "complete", result or f"Result of {goal}.", sorted(children)


# A node is its goal, its status, its result or answers, and its children.
TREES = {
    "Decide": _done(
        "Decide",
        *map(_done, ("Audit", "Research", "Compare")),
        _done("Which scale?", result="sre-lead answer Large"),
        result="Decided.",
    ),
    "Publish": (
        "Publish",
        "rejected",
        "Not published.",
        [
            _done("Draft", result="Soft words"),
            ("May it go out?", "rejected", "legal reject Too late", []),
            ("Send", "stopped", "", []),
        ],
    ),
    "Launch": _done(
        "Launch",
        _done(
            "Phase",
            _done(
                "Team",
                _done("Leaf"),
                _done("What name?", result="sre-lead answer Zephyr"),
                result="Result of Team with Zephyr",
            ),
            _done("Go ahead?", result="legal approve"),
            _done("Ship"),
        ),
        *map(_done, ("First", "Second")),
        result="Launched.",
    ),
    "Report": _done("Report", _done("Gather"), result=REPORT),
    "Survey": _done(
        "Survey",
        _done("How many seats?", result="sre-lead answer Forty seats"),
        _done("What do you need?", result="legal answer Team: Ops\nSeats: 12"),
        result="Surveyed.",
    ),
    "Investigate": _done("Investigate", _done("Roll back?", result="legal approve"), result="Investigated."),
    "Release": _done("Release", _done("Deploy it?", result="legal approve"), result="Released."),
    "Recall": _done("Recall", result="Recalled."),
}
# The first four need only commands and buttons. The rest add a typed reply and a form, a trigger, the HTTP
# API and memory.
KINDS = [*TREES]
BASIC, FURTHER = KINDS[:4], KINDS[4:]
ASKED = {
    "Decide": {"Which scale?": 1},
    "Publish": {"May it go out?": 2},
    "Launch": {"Go ahead?": 1, "What name?": 1},
    "Report": {},
    "Survey": {"How many seats?": 1, "What do you need?": 1},
    "Investigate": {"Roll back?": 1},
    "Release": {"Deploy it?": 1},
    "Recall": {},
}
QUESTIONS = [question for questions in ASKED.values() for question in questions]


def kind_of(goal):
    return goal.split()[0]


def request_of(tree):
    """A trigger's runs share one goal, and differ in the host that their alert names."""
    host = re.search(r"web-(\d+)", tree.root.prompt) if tree.run.triggered else None
    return f"{tree.root.goal} {host[1]}" if host else tree.root.goal


def shape(tree, node=None):
    """Without ids, which depend on which branch was quicker."""
    node = node or tree.root
    answers = node.question.answers if node.question else ()
    said = "; ".join(" ".join([a.by.name, a.verdict, *a.choices, a.text]).strip() for a in answers)
    children = sorted(shape(tree, each) for each in tree.nodes.values() if each.parent == node.id)
    goal = kind_of(node.goal) if node is tree.root else node.goal
    return goal, node.status, said if node.question else node.result or "", children


def check_thread(office, tree, asked_once):
    """`asked_once` lists the questions as they were first posted."""
    slack, kind, place = office.slack, kind_of(tree.root.goal), tree.run.place
    root = slack.channels[place.channel].history[place.thread]
    replies = office.replies(root)
    assert office.finals(root) == [replies[-1]]
    assert Counter(asked_once) == ASKED[kind]
    assert (
        len([each for each in (root, *replies) if each.user == slack.bot.id and "asked:" in each.text]) <= 1
    )
    assert sum(len(each.files) for each in replies) == (kind == "Report")
    bodies = [(each.text, str(each.blocks)) for each in replies]
    assert len(bodies) == len(set(bodies))
    shown = Counter(
        re.findall(r"Result of (\w+)", "\n".join(each.plain for each in replies[:-1] if not each.pings))
    )
    assert set(shown.values()) <= {1}, shown
    # A result that ends while a question is open is left out, so only these are sure to be shown.
    certain = {
        "Decide": ("Audit", "Compare"),
        "Publish": ("Draft",),
        "Launch": ("Phase",),
        "Report": ("Gather",),
    }
    everything = "\n".join(each.plain for each in replies)
    for node in tree.children(tree.root):
        assert node.goal not in certain.get(kind, ()) or node.result in everything
