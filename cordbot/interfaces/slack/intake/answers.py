"""An answer that comes with files, which must be fetched before it can count."""

from cordbot.engine.engine import Command
from cordbot.engine.starting import add_file
from cordbot.errors import Refused
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Ref
from cordbot.tree import answering
from cordbot.tree.model import Answer, Person


async def answer_with_files(task: Task) -> None:
    bot, request, author = task.bot, task.request, await task.author()
    ref = Ref.parse(request.fields["ref"])
    place = (await bot.engine.view(ref.run)).run.place
    assert place
    got, choices = (
        await download_all(bot, request.files, place.channel),
        tuple(request.fields.get("choices", ())),
    )
    gaps = " ".join(got.gaps)
    if not (got.files or request.text or choices):
        raise Refused(gaps)  # Nothing is left of the answer, so the question stays open.

    def answer(command: Command) -> None:
        names = tuple(add_file(command, each) for each in got.files)
        if got.read_elsewhere:
            command.tree.change_run(read_elsewhere=True)
        text = f"{request.text}\n[{gaps}]".strip() if gaps else request.text
        mentioned = tuple(Person(*each) for each in request.fields.get("mentioned", ()))
        given = Answer(author.person, "answer", choices, text, names, mentioned=mentioned)
        if said := answering.answer(command.tree, ref.node, ref.epoch, given, request.fields["changing"]):
            private_replies.tell_within(command.transaction, task.reply_target, *replies.told(said))

    await task.finish(
        *(replies.told(gaps) if gaps else ()),
        change=lambda transaction: bot.engine.command_within(transaction, ref.run, answer),
    )
