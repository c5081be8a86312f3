"""Draws what Cord says to one person: refusals, help, their runs, and offers."""

from collections.abc import Sequence
from dataclasses import replace

from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Message,
    Ref,
    actions,
    button,
    context,
    literal,
    section,
    sections,
)
from cordbot.interfaces.slack.views.card import stop_button
from cordbot.interfaces.slack.views.splitting import chunks
from cordbot.interfaces.slack.views.text import escape, line
from cordbot.records import RunSummary
from cordbot.services.reminders import MAX_IN_A_DIGEST
from cordbot.tree.model import Person
from cordbot.tree.tree import Tree

GIVEN_BACK_PER_MESSAGE = 10_000
MAX_LISTED = 15
MAX_THREADS = 8
GREETING = "👋 Hello! Tell Cord what you want done, or type `/cord help`."
NOTHING_ASKED = "Nothing here is waiting for a yes or a no from you, so nothing has started."
ACKNOWLEDGEMENT = "🙂 Any time."


def brief(mrkdwn: str) -> Message:
    return Message(mrkdwn, [section(mrkdwn)])


def told(text: str, typed: str = "") -> list[Message]:
    """Says a sentence or two, and then gives back all of what they typed."""
    return with_text_back(line(text, 2_000), typed)


def with_text_back(said: str, typed: str) -> list[Message]:
    if not typed.strip():
        return [brief(said)]
    first, *rest = chunks(typed, GIVEN_BACK_PER_MESSAGE)
    return [
        Message(said, [section(said), context("Here is what you wrote:"), *literal(first)]),
        *(Message("What you wrote, continued", literal(part)) for part in rest),
    ]


def or_as_goal(message: Message, request_key: str, controls: Sequence[Block], is_note: bool) -> Message:
    """Adds `controls` to the message, and a button that takes the request as if it were no command."""
    as_goal = button("Send as a note" if is_note else "Run as a goal", "as_goal", request_key)
    return Message(message.text, [*message.blocks, actions(*controls, as_goal)])


def command_buttons(labels: Sequence[str], request_key: str) -> list[Block]:
    return [button(label, f"meant:{at}", request_key) for at, label in enumerate(labels)]


def schedule_form_button(request_key: str) -> Block:
    return button("Open the schedule form", "as_schedule", request_key, "primary")


def did_you_mean(commands: Sequence[str]) -> str:
    return f"Did you mean {' or '.join(f'`/cord {each}`' for each in commands)}? Nothing has started."


def passed_on(to: RunSummary, others: Sequence[RunSummary], request_key: str) -> Message:
    """`others` are the thread's other live runs."""
    if not others:
        return brief("Passed on to the run.")
    text = f"Passed on to the run “{line(to.title, 120, 'hidden')}”."
    rows = [
        section(
            line(run.title, 120, "hidden"),
            button("Send there too", "note_to", Ref(run.id, extra=request_key)),
        )
        for run in others[:MAX_LISTED]
    ]
    return Message(text, [section(text), context("Also live in this thread, and not told:"), *rows])


def help_message(usages: Sequence[str]) -> Message:
    lead = "*Give Cord a goal.* It splits up the work, asks people what only they know, and reports back."
    starting = [
        "`/cord your goal` starts a run here; `/cord` alone opens a form for files and a budget",
        "`@Cord your goal` in a thread starts from that thread and its files. A DM works too",
        "`@Cord your note` in a run's thread steers it, or follows up once it has ended",
    ]
    example = context("Try: `/cord Should we move our API to GraphQL? Ask @someone about our scale.`")
    lists = (
        "\n• ".join([f"*{heading}*", *filter(None, entries)])
        for heading, entries in (("Starting and steering", starting), ("Commands", usages))
    )
    return Message("How to use Cord", [*sections([lead, *lists]), example])


def run_list(
    heading: str,
    runs: Sequence[tuple[RunSummary, str]],
    waiting: Sequence[str] = (),
    all_waiting: int = 0,
    verb: str = "stop",
) -> Message:
    """Lists runs. `waiting` links to the first few of the `all_waiting` questions that wait on the reader."""
    blocks = [section(heading)]
    for run, url in runs[:MAX_LISTED]:
        control = stop_button(Ref(run.id)) if verb == "stop" else button(verb.capitalize(), verb, Ref(run.id))
        blocks.append(section(words.listed_run(run, url), None if run.finished else control))
    if len(runs) > MAX_LISTED:
        blocks.append(context(f"and {len(runs) - MAX_LISTED} more"))
    if waiting:
        links = [f"<{url}|thread {number}>" for number, url in enumerate(waiting, start=1)]
        blocks.append(section(f"🙋 *Waiting on you:* {words.series(links, MAX_THREADS, total=all_waiting)}"))
    return Message(heading, blocks)


def answer_or_goal(sent: Sequence[tuple[Ref, str]], reply_key: str) -> Message:
    """Replies to a DM from someone who has yet to answer these privately sent questions."""
    text = "Was that your answer, or a new goal? Nothing happens until you say."
    rows = [
        section(line(asked, 200), button("Use as my answer", "use", replace(ref, extra=reply_key), "primary"))
        for ref, asked in sent[:MAX_IN_A_DIGEST]
    ]
    start = button("Start a run", "dm_goal", replace(sent[0][0], extra=reply_key))
    return Message(text, [context(text), *rows, actions(start)])


def note_offer(tree: Tree, reply_key: str) -> Message:
    text = "Cord leaves this thread's talk alone unless you mention it. Was that meant for Cord?"
    return Message(text, [section(text, button("Send to Cord", "send", Ref.to(tree, tree.root, reply_key)))])


def pointer(tree: Tree, channel: str, url: str) -> Message:
    """Tells an assignee who can read the channel but is not in it, and so would not be notified."""
    return brief(f"🙋 {words.name(tree.run.requester)}'s run in <#{channel}> has <{url}|a question for you>.")


def moved(channel: str, why: str, goal: str) -> list[Message]:
    return with_text_back(
        f"⚠️ Cord could not post in <#{channel}>, so your run goes on here. {escape(why)}", goal
    )


def shut_out(channel: str, live_run: Ref | None, goal: str) -> list[Message]:
    first, *rest = with_text_back(
        f"⚠️ Cord is no longer in <#{channel}>, so it cannot tell who may read your run there. "
        "Nothing is lost: its messages follow as soon as someone there types `/invite @Cord`.",
        goal,
    )
    stop = [actions(stop_button(live_run))] if live_run else []
    return [Message(first.text, [*first.blocks, *stop]), *rest]


def goal_offer(reply_key: str) -> Message:
    """Answers a reply to one of Cord's DMs, from someone who owes no answer that can be typed."""
    text = "Nothing is waiting for a typed answer from you. Was that a new goal?"
    return Message(text, [section(text, button("Start a run", "dm_goal", Ref("dm", extra=reply_key)))])


def requester_left(requester: Person) -> tuple[Message, Message]:
    """Returns one message for the thread and one for the requester, who may be told nothing of the run."""
    name = words.name(requester)
    gone = f"🚪 {name} started this run but has left this channel, so questions for them go unseen."
    fix = "Invite them back, or an admin can reassign those questions or stop the run."
    yours = "🚪 A run of yours is waiting for you in a private channel that you are no longer in."
    ask = "Ask to be invited back, or ask an admin there to reassign your questions or stop the run."
    return Message(gone, [section(gone), context(fix)]), Message(yours, [section(yours), context(ask)])
