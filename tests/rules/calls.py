"""Short ways to write an agent's calls."""

from cordbot.tree.model import ROOT
from tests.rules.table import LEGAL, Table

WAIT = ("wait_for", {})


def spawn(label, **fields):
    return "spawn", {"goal": label, "prompt": "Do it.", "label": label, **fields}


def approval(label, **fields):
    return "ask", {"question": "Go?", "kind": "approval", "label": label, "assignees": ["legal"], **fields}


def change(tool, node, **fields):
    return tool, {"node": node, **fields}


def gated(verdict, *more):
    """A draft, an approval that has been answered, and the sending that waits for it."""
    table = Table()
    plan = spawn("draft"), approval("gate", blocked_by=["draft"]), spawn("send", blocked_by=["gate"])
    table.reply(ROOT, *plan, *more, WAIT)
    table.reply("draft")
    table.answer("gate", LEGAL, verdict)
    return table
