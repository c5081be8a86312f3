"""The demo's examples, and the script that plays them without a key. The company and figures are made up."""

import html
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from cordbot.sandbox import questionnaire_demo, rest_or_graphql_demo, schedule_demo, teamwork_demo
from cordbot.sandbox.model import Call, Fault, ModelRequest, Reply
from cordbot.sandbox.script import Script, Turn, approval, ask, call, fork, goal_of, node_of, spawn, wait_for

Ids = Mapping[str, str]
LAST = "recommend"  # The label of the child whose result is the answer, in every plan.
ON_NOTE = "Noted. I only follow a script here, so the plan stays as it is; Claude would work this in:"
ON_MATERIAL = (
    "**I only follow a script here.** Claude would work from all of this, which came with your request:"
)
_PEOPLE = re.compile(r"^(?:In this channel|Mentioned):\n(?:.+ \(id \w+\).*\n?)+", re.M)
HALTED = (
    "**This did not go ahead.** A step was refused or stopped, so I stopped the work that depended on it."
)


@dataclass(frozen=True)
class Tour:
    title: str
    hint: str
    goal: str
    plan: Callable[[Ids], list[Call]] | None = None
    # By goal. `{heard}` is what people told that node, and `{notice}` grows when it is redone.
    results: Mapping[str, str] = field(default_factory=dict)
    # How the goal is sent: after `/cord`, in a message, in a thread, or above a forward.
    way: Literal["command", "message", "thread", "forward"] = "command"
    table: str = ""
    # The channel whose first message is forwarded or replied to.
    about: str = ""


FOCUS = [
    "Make the dashboard load in under a second, even if that means putting off every new chart until spring",
    "Let customers export any report as a spreadsheet, on a schedule, to an address of their choice",
    "Replace the permissions screen, which causes one support ticket in five, with roles that teams can copy",
    "Pay down the billing service's debt so that a price change no longer needs an engineer and a release",
]
AREAS = ["Billing", "Search", "Sign-in", "Exports", "Mobile", "Reports"]
ON_ALERT = 'when @monitor posts here with "SEV1": '
CHECKS = ["errors", "latency", "capacity"]

TOURS = [
    Tour(
        "Make a decision", "Switch to sre-lead to answer when the question comes.", rest_or_graphql_demo.GOAL
    ),
    Tour(
        "Launch behind a gate",
        "designer has a task. As legal, try Request changes, then Approve or Reject.",
        "Launch the new pricing page. @designer makes the banner, and @legal must approve the announcement.",
        lambda ids: [
            spawn("Draft the announcement", label="draft"),
            spawn(
                "Make the launch banner",
                label="banner",
                prompt="1200 × 630, with the three plans side by side. Attach the file or describe it.",
                assignee=ids["designer"],
            ),
            approval(
                "May we publish this announcement?",
                label="gate",
                blocked_by=["draft"],
                assignees=[ids["legal"]],
            ),
            fork("Write the launch checklist", label=LAST, blocked_by=["gate", "banner"]),
        ],
        {
            "Draft the announcement": "**Simpler pricing from 1 March.** Three plans replace seven, and "
            "every plan includes unlimited viewers. {notice}",
            "Write the launch checklist": "**Ready to launch on 1 March.**\n\n1. Publish the page at 09:00.\n"
            "2. Send the approved announcement at 10:00.\n3. Watch billing tickets for a week.\n\n{heard}",
        },
    ),
    Tour(
        "Two of three approve",
        "Approve as any two of sre-lead, legal and designer. One Reject is enough to stop it.",
        "Renew the monitoring contract. Two of @reviewers must approve.",
        lambda ids: [
            spawn("Summarise the renewal terms", label="draft"),
            approval(
                "Renew on these terms?",
                label="gate",
                blocked_by=["draft"],
                assignees=[ids["reviewers"]],
                quorum=2,
            ),
            fork("Write the reply to the vendor", label=LAST, blocked_by=["gate"]),
        ],
        {
            "Summarise the renewal terms": "**$48,000 for a year, up 4%.** Retention grows from 15 to "
            "30 days. {notice}",
            "Write the reply to the vendor": "**Renew for one year at $48,000.** Send this:\n\n> We accept "
            "the terms in your quote. Please send the order form.\n\n{heard}",
        },
    ),
    Tour(
        "Backup on a deadline",
        "Leave the question unanswered and press +1 day: it moves to admin. Press it again for the default.",
        "Schedule the database upgrade. Ask @sre-lead; after 20 hours ask @admin, then assume Sunday.",
        lambda ids: [
            ask(
                "When can the database be down for 20 minutes?",
                *("Saturday 06:00", "Sunday 06:00", "Tuesday 23:00"),
                label="window",
                assignees=[ids["sre-lead"]],
                backup=[ids["admin"]],
                deadline="PT20H",
                default="Sunday 06:00",
            ),
            fork("Write the upgrade notice", label=LAST, blocked_by=["window"]),
        ],
        {"Write the upgrade notice": "**The upgrade has a window.** Expect 20 minutes read-only.\n\n{heard}"},
    ),
    Tour(
        "Poll the channel",
        "Vote as several people. Then, as whoever started it, press Close now.",
        "Poll the channel on next quarter's focus. People may pick several; hide the votes until it closes.",
        lambda _: [
            ask(
                "What should we focus on next quarter?",
                *FOCUS,
                label="poll",
                multiple=True,
                assignees=["anyone"],
                quorum="all",
                visibility="after_close",
                deadline="P3D",
            ),
            fork("Report the votes", label=LAST, blocked_by=["poll"]),
        ],
        {"Report the votes": "**The poll is closed.** Here is every vote:\n\n{heard}"},
    ),
    Tour(
        "Split a questionnaire",
        "As each of the five owners, press Review my rows. Close now hands back the rows confirmed so far.",
        f"@Cord {questionnaire_demo.GOAL}",
        lambda ids: questionnaire_demo.plan(ids, LAST),
        {questionnaire_demo.DRAFTING: questionnaire_demo.drafts().replace("{", "{{").replace("}", "}}")},
        way="thread",
        about="security",
    ),
    Tour(
        "Vote anonymously",
        "Vote as three or more people. Then, as whoever started it, press Close now.",
        "Ask everyone here, anonymously, how their workload feels.",
        lambda _: [
            ask(
                "How does your workload feel?",
                *("Light", "About right", "Too heavy"),
                label=LAST,
                assignees=["channel"],
                visibility="anonymous",
            )
        ],
    ),
    Tour(
        "Ask in words",
        "As designer, press Answer, or just type a reply in the thread.",
        "Write a brief for the new onboarding. Ask @designer where people get stuck.",
        lambda ids: [
            ask("Where do new users get stuck today?", label="stuck", assignees=[ids["designer"]]),
            fork("Write the brief", label=LAST, blocked_by=["stuck"]),
        ],
        {"Write the brief": "**Fix the step where people get stuck first.** We heard:\n\n{heard}"},
    ),
    Tour(
        "A status round",
        "Only type. Ask “what is dual write?” as legal. As admin, send /cord away until Friday, then +1 day.",
        teamwork_demo.STATUS_GOAL,
        lambda ids: teamwork_demo.status_plan(ids, LAST),
        {teamwork_demo.SUMMING_UP: "**Here is the week, in everyone's own words.**\n\n{heard}"},
    ),
    Tour(
        "Thread to action items",
        "Type “yes” as each owner. As designer, type “not me, ask @admin” and hand it on.",
        f"@Cord {teamwork_demo.ACTIONS_GOAL}",
        lambda ids: teamwork_demo.actions_plan(ids, LAST),
        way="thread",
        about="incident",
    ),
    Tour(
        "A wide tree",
        "25 agents on two levels. Try Details, Pause and Stop on the card.",
        "Check every service before the holiday freeze.",
        lambda _: [
            *(spawn(f"Review {area}", label=area) for area in AREAS),
            fork("Write the freeze report", label=LAST, blocked_by=AREAS),
        ],
        {
            **{f"Check {check}": f"No {check} problem in the last 30 days." for check in CHECKS},
            "Write the freeze report": "**All six services are ready for the freeze.**\n\n"
            "| Service | Errors | Latency | Capacity |\n|---|---|---|---|\n"
            + "".join(f"| {area} | fine | fine | fine |\n" for area in AREAS)
            + "\nTo begin it:\n\n```\ndeploy freeze --until 2 January\n```",
        },
    ),
    Tour(
        "Schedule in words",
        "Press Confirm, then Run now or +1 week. Try “quarterly” or “every 2 hours” too.",
        "schedule every other Friday at 4pm: Write the sprint report.",
    ),
    Tour(
        "Start on an alert",
        "Press Confirm. Then play the monitor: send /alert SEV1: checkout is down. Approve as sre-lead.",
        f"{ON_ALERT}Investigate it. @sre-lead must approve a rollback.",
        lambda ids: [
            spawn("Compare the alert with recent deploys", label="draft"),
            approval(
                "Roll back that deploy?", label="gate", blocked_by=["draft"], assignees=[ids["sre-lead"]]
            ),
            fork("Write the incident note", label=LAST, blocked_by=["gate"]),
        ],
        {
            "Compare the alert": "**The errors began two minutes after the last deploy of checkout.**",
            "Write the incident note": "**The rollback is approved.** With an MCP tool, Cord would now "
            "apply it.\n\n{heard}",
        },
    ),
    Tour(
        "Paste a table",
        "Paste cells of your own into the message box, and mention @Cord.",
        "@Cord Which quote is cheapest for each seat?",
        way="message",
        table="Vendor\tSeats\tA year\nAcme\t1,200\t$48,000\nGlobex\t1,000\t$43,500\nInitech\t1,500\t$57,000",
    ),
    Tour(
        "Forward a file",
        "Point at any message to forward it. Its files go along.",
        "@Cord What do we have to do about this?",
        way="forward",
        about="vendors",
    ),
    Tour(
        "Ask under an alert",
        "A mention in any thread gives the run that thread, apps' cards included.",
        "@Cord Find the likely cause.",
        way="thread",
        about="alerts",
    ),
    Tour(
        "Edit a request",
        "Point at your message, press Edit and change the number. Then answer as admin.",
        "@Cord Book the offsite. We are 12 people; ask @admin which month.",
        lambda ids: [
            ask("Which month suits the offsite?", "May", "June", label="month", assignees=[ids["admin"]]),
            fork("Write the booking request", label=LAST, blocked_by=["month"]),
        ],
        {"Write the booking request": "**The offsite has a month.**\n\n{heard}"},
        way="message",
    ),
    Tour(
        "Send a note",
        "A mention in a live run's thread is a note.",
        "@Cord Keep it short, please.",
        way="thread",
    ),
    Tour(
        "Follow up",
        "A mention in a finished run's thread starts a follow-up.",
        "@Cord What should we do first?",
        way="thread",
    ),
]
FOLLOW_UP = (
    "**Name an owner and a date for the first step above.** I only follow a script here; Claude would build "
    "on this thread's results and files."
)


def examples() -> list[dict[str, object]]:
    shown = ("title", "hint", "goal", "way", "table", "about")
    return [{name: getattr(tour, name) for name in shown} for tour in TOURS]


def script(ids: Ids, seconds: float = 0) -> Callable[[ModelRequest], Turn]:
    """Plays the tour whose first sentence begins the goal.

    Any other goal is answered with what came with it or, if nothing did, gets the decision.
    """
    fallback = rest_or_graphql_demo.script(seconds)
    plans = {
        tour.goal.removeprefix("@Cord ").removeprefix(ON_ALERT).partition(".")[0]: (
            *tour.plan(ids),
            wait_for(result_from=LAST),
        )
        for tour in TOURS
        if tour.plan
    }
    in_a_run = (tour for tour in TOURS if tour.way == "thread" and not tour.about)
    replies = dict.fromkeys((tour.goal.removeprefix("@Cord ") for tour in in_a_run), FOLLOW_UP)
    replies["Write the sprint report"] = "**Twelve of fourteen stories shipped.** Two wait for a review."
    roots = Script({**plans, **replies, "": lambda request: _material(request) or fallback}, default=_steer)
    results = {goal: _filling(text) for tour in TOURS for goal, text in tour.results.items()}
    children = Script(
        {**results, teamwork_demo.LISTING: teamwork_demo.action_list, "Review ": _review, "": fallback},
        default="Errors, latency and capacity are fine.",
    )

    async def reply(request: ModelRequest) -> Reply | Fault:
        if request.tools == [schedule_demo.TOOL]:
            return Reply(calls=[schedule_demo.read(request)])
        if judged := teamwork_demo.fast_tier(request):
            return Reply(calls=[judged])
        outcome = await (roots if node_of(request) == "#0" else children)(request)
        outcome = Reply(outcome) if isinstance(outcome, str) else outcome
        return replace(outcome, delay=outcome.delay or seconds) if isinstance(outcome, Reply) else outcome

    return reply


def _material(request: ModelRequest) -> Call | None:
    given = re.search(r"<background>\n(.*)\n</background>", request.first_text, re.S)
    # Cord lists people with every request, so that is nothing that the person sent.
    if not (given and (sent := _PEOPLE.sub("", given[1]).strip())):
        return None
    files = re.findall(r"^Files, to open with read_file: .*", request.first_text[given.end() :], re.M)
    return call("complete", result=_showing(ON_MATERIAL, [sent, *files]))


def _showing(lead: str, given: Sequence[str]) -> str:
    """In a code block, so that it reads exactly as the agent has it."""
    text = "\n\n".join(each.strip() for each in given)
    return f"{lead}\n\n{textwrap.indent(text, '    ')}"


def _review(request: ModelRequest) -> Turn:
    area = goal_of(request).removeprefix("Review ")
    return (*(spawn(f"Check {check} in {area}", tier="fast") for check in CHECKS), wait_for())


def _filling(text: str) -> Callable[[ModelRequest], str]:
    def fill(request: ModelRequest) -> str:
        told = re.findall(
            r"<result [^>]*>\n(?:Question|Goal: Make).*?\n\n(.*?)</result>", request.first_text, re.S
        )
        heard = "\n".join(f"- {line}" for each in told for line in html.unescape(each).strip().splitlines())
        redone = "<earlier_attempt>" in request.first_text
        notice = "Changes now need 60 days' written notice." if redone else "Changes need no notice."
        return text.format(heard=heard, notice=notice)

    return fill


def _steer(request: ModelRequest) -> Turn:
    """A root's later turns: answer notes, redo what was sent back, and stop at a refusal."""
    latest = request.last_text
    notes = re.findall(r"<note [^>]*>(.*?)</note>", latest, re.S)
    said = (call("say", text=_showing(ON_NOTE, notes)),) if notes else ()
    if "Call retry on the work that was shown" in latest:
        return (
            *said,
            call("retry", node="draft", prompt="Make the changes asked for."),
            wait_for(result_from=LAST),
        )
    still_open = re.findall(r"(#\d+) \(", latest.partition("Still open:")[2])
    if re.search(r'<result [^>]*status="(rejected|failed|stopped)"', latest) and still_open:
        return (*said, *(call("stop", node=node) for node in reversed(still_open)), wait_for())
    statuses = dict(re.findall(r'<result node="(#\d+)" status="(\w+)"', request.text))
    can_finish = statuses and set(statuses.values()) == {"complete"}
    if "Give your final answer now" not in latest and (still_open or can_finish):
        return (*said, wait_for(result_from=LAST))
    return (*said, call("complete", result=HALTED if statuses else FOLLOW_UP))
