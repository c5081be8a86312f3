"""What a message means: a subcommand, a note to a live run, a new run, or perhaps an answer."""

from cordbot.engine.engine import Command
from cordbot.engine.starting import add_file
from cordbot.slack import access, notices, reading
from cordbot.slack.intake import starting, subcommands
from cordbot.slack.intake.downloads import download_all
from cordbot.slack.requests import Task
from cordbot.slack.views import replies
from cordbot.slack.views.blocks import Ref
from cordbot.store import outbox, reminders
from cordbot.store.outbox import Outgoing
from cordbot.tree import controls
from cordbot.tree.model import Node
from cordbot.tree.tree import Tree


async def addressed(task: Task) -> None:
    """A slash command, a mention or a DM."""
    request = task.request
    if await _offered_for_a_private_question(task) or await subcommands.carry_out(task):
        return
    tree = await _live_run(task)
    if tree is None and (offers := await _answer_or_goal(task)):
        await _finish_with(task, offers)
    elif tree is None:
        await starting.start(task)
    else:
        # In a DM every reply is a note, so one that was meant as an answer gets its offer too.
        await _note(task, tree, _answer_offers(task, tree) if request.fields.get("direct") else [])


async def overheard(task: Task) -> None:
    """A reply in a run's thread that does not mention Cord."""
    tree = await _live_run(task)
    offers = _answer_offers(task, tree) if tree else []
    if tree and not offers and task.request.user == tree.run.requester.id:
        offer = replies.note_offer(tree, task.item.key)
        offers = [notices.notice(task.whereabouts, offer, f"{tree.run.id}:note-offer", tree.run.id)]
    await _finish_with(task, offers)


async def _live_run(task: Task) -> Tree | None:
    request = task.request
    here = (
        await starting.runs_in(task.bot, request.channel, request.thread)
        if request.channel and request.thread
        else []
    )
    live = next((run for run in here if not run.finished), None)
    return await task.bot.engine.view(live.id) if live else None


async def _note(task: Task, tree: Tree, offers: list[Outgoing]) -> None:
    bot, author = task.bot, await task.author()
    access.check_full_member(author)
    text, mentioned = await reading.readable(bot, reading.without_own_mention(bot, task.request.text))
    attached = await download_all(bot.api, task.request.files)
    if not (text or attached):
        return await task.finish(*replies.told("Say what Cord should know, and mention it again."))

    def pass_on(command: Command) -> None:
        names = [add_file(command, file) for file in attached]
        people = ", ".join(f"{person.name} (id {person.id})" for person in mentioned)
        lines = text, people and f"Mentioned: {people}", names and f"Attached: {', '.join(names)}"
        controls.note(
            command.tree, author.person, "\n".join(line for line in lines if isinstance(line, str) and line)
        )
        if offers:
            outbox.queue(command.transaction, *offers)

    if (await bot.engine.view(tree.run.id)).finished:
        return await starting.start(task)
    return await task.finish(
        *([] if offers else replies.told("Passed on to the run.")),
        change=lambda transaction: bot.engine.command_within(transaction, tree.run.id, pass_on),
        keep=bool(offers),
    )


def _answer_offers(task: Task, tree: Tree) -> list[Outgoing]:
    asked = [node for node in tree.each(sorted(tree.alive)) if _waits_for(node, task.request.user)]
    if not asked:
        return []
    return [notices.notice(task.whereabouts, replies.answer_offer(tree, asked, task.item.key, private=False))]


async def _offered_for_a_private_question(task: Task) -> bool:
    """A reply under a question that was sent privately is never a new run."""
    user, thread = task.request.user, task.request.thread
    if not (thread and task.request.fields.get("direct")):
        return False
    row = await task.bot.database.read(lambda connection: outbox.posted_as(connection, user, thread))
    if not (row and row.kind == "private" and row.run_id and row.node_id is not None):
        return False
    tree = await task.bot.engine.view(row.run_id)
    node = tree[row.node_id]
    if node.epoch == row.epoch and _waits_for(node, user):
        reply = replies.answer_offer(tree, [node], task.item.key, private=True)
    else:
        reply = replies.brief(
            "Cord did not pass that on: a reply counts only while the question waits for you."
        )
    await _finish_with(task, [notices.notice(task.whereabouts, reply)])
    return True


async def _answer_or_goal(task: Task) -> list[Outgoing]:
    """In a DM, people answer below a question as often as in its thread."""
    request = task.request
    if request.thread or not request.fields.get("direct"):
        return []
    texts = await task.bot.database.read(
        lambda connection: reminders.sent_privately(connection, request.user)
    )
    sent = []
    for (run_id, node_id, epoch), text in texts.items():
        node = (await task.bot.engine.view(run_id))[node_id]
        if node.epoch == epoch and _waits_for(node, request.user):
            sent.append((Ref(run_id, node_id, epoch), text))
    return [notices.notice(task.whereabouts, replies.answer_or_goal(sent, task.item.key))] if sent else []


def _waits_for(node: Node, user: str) -> bool:
    question = node.question
    return bool(
        question and node.awaits_people and not node.decision and user in {p.id for p in question.missing}
    )


async def _finish_with(task: Task, offers: list[Outgoing]) -> None:
    """An offer's button needs the reply's text later."""
    await task.finish(
        change=(lambda transaction: outbox.queue(transaction, *offers)) if offers else None, keep=bool(offers)
    )
