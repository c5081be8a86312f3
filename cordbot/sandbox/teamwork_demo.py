"""The demo's examples in which people type, and its stand-in for the fast tier. The team is made up."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cordbot.sandbox.model import Call, ModelRequest
from cordbot.sandbox.script import ask, call, fork

STATUS_GOAL = "Collect this week's status. Ask @sre-lead, @legal, @designer and @admin."
STATUS_QUESTION = "What did you finish this week, and does anything block the dual write?"
SUMMING_UP = "Sum up the week"
ACTIONS_GOAL = "Turn this thread into action items. Have each owner confirm theirs."
LISTING = "List the action items"
# Each message of the thread, after its author's name.
THREAD = [
    ("sre-lead", "checkout is back. it was the cert on the payments proxy, expired at 02:10"),
    ("designer", "people just saw a blank page btw, no message at all"),
    ("admin", "didn't we have an alert for that?? also who has the office key"),
    ("sre-lead", "only on the public certs. I'll add one for the internal ones"),
    ("requester", "can someone do a proper error page. designer maybe?"),
    ("legal", "over 2h means the big customers need a notice by Friday. I guess that's me"),
    ("admin", "found the key"),
]
ACTION_ITEMS = {
    "sre-lead": "Add an expiry alert for internal certificates",
    "designer": "Design an error page for checkout",
    "legal": "Send the outage notice by Friday",
}
CONFIRMATIONS = ("Yes, I'll do it", "It isn't needed")
DUAL_WRITE = "Dual write means saving each order in both the old and the new database until we switch over."
_HAND_OFF = re.compile(
    r"\b(not me|not mine|ask (the|@)|(hand|give|pass) (it|this)|should (do|take|own))", re.I
)
_TALK = re.compile(r"\W*(thanks|thank you|lol|ha|on it|will (reply|answer)|one sec|later|lunch)\b", re.I)
_YES = re.compile(r"\W*(yes|yep|sure|ok|okay|will do|mine)\b", re.I)


def status_plan(ids: Mapping[str, str], last: str) -> list[Call]:
    team = [ids[name] for name in ("sre-lead", "legal", "designer", "admin")]
    fields = {"title": "This week's status", "assignees": team, "quorum": "all", "deadline": "PT20H"}
    return [
        ask(STATUS_QUESTION, label="status", **fields),
        fork(SUMMING_UP, label=last, blocked_by=["status"]),
    ]


def actions_plan(ids: Mapping[str, str], last: str) -> list[Call]:
    asked = [
        ask(f"Will you take this? {item}", *CONFIRMATIONS, title=item, label=owner, assignees=[ids[owner]])
        for owner, item in ACTION_ITEMS.items()
    ]
    return [*asked, fork(LISTING, label=last, blocked_by=list(ACTION_ITEMS))]


def action_list(request: ModelRequest) -> str:
    """Each item goes to whoever answered for it, who may not be who was asked."""
    answers = re.findall(
        r"^Question: Will you take this\? (.*)\n(?:.+\n)*\n([^:\n]+): (.*)", request.text, re.M
    )
    rows = "".join(f"| {item} | {owner} | {said} |\n" for item, owner, said in answers)
    return f"**Here is who does what.**\n\n| Action | Owner | Said |\n|---|---|---|\n{rows}"


def fast_tier(request: ModelRequest) -> Call | None:
    """Sorts a typed reply by a few phrases, or explains one term. Returns None for any other request."""
    if request.tools == ["ReplyMeaning"]:
        return call("ReplyMeaning", **_meaning(json.loads(request.first_text)))
    if request.tools == ["Explanation"]:
        is_known = "dual write" in json.loads(request.first_text)["reply"].lower()
        return call("Explanation", text=DUAL_WRITE if is_known else None)
    return None


def _meaning(given: dict[str, Any]) -> dict[str, Any]:
    reply, questions = given["reply"], given["questions"]
    still_open = [each for each in questions if not (each.get("closed") or each.get("their_answer"))]
    questions = still_open or questions
    about = {"questions": [each["number"] for each in questions]}
    if _HAND_OFF.search(reply):
        return about | {"intent": "hand_off", "hand_to": next(iter(given["mentioned"]), None)}
    if re.search(r"\b(don['’]?t know|no idea)\b", reply, re.I):
        return about | {"intent": "dont_know"}
    if reply.endswith("?"):
        return about | {"intent": "question"}
    if _TALK.match(reply) or re.search(r"\bplease\b", reply, re.I):
        return about | {"intent": "other"}
    options = questions[0].get("options", [])
    named = [each for each in options if each.lower() in reply.lower()]
    agreed = [each for each in options if _YES.match(each) and _YES.match(reply)]
    return about | {"intent": "answer", "options": named or agreed}
