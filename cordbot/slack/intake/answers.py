"""An answer that comes with files, which must be fetched before it can count."""

from cordbot.engine.engine import Command
from cordbot.engine.starting import add_file
from cordbot.slack import notices
from cordbot.slack.intake.downloads import download_all
from cordbot.slack.requests import Task
from cordbot.slack.views import replies
from cordbot.slack.views.blocks import Ref
from cordbot.tree import answering
from cordbot.tree.model import Answer


async def answer_with_files(task: Task) -> None:
    bot, request, author = task.bot, task.request, await task.author()
    ref = Ref.parse(request.fields["ref"])
    attached = await download_all(bot.api, request.files)

    def answer(command: Command) -> None:
        names = tuple(add_file(command, each) for each in attached)
        given = Answer(author.person, "answer", tuple(request.fields.get("choices", ())), request.text, names)
        if said := answering.answer(command.tree, ref.node, ref.epoch, given, request.fields["changing"]):
            notices.tell_within(command.transaction, task.whereabouts, *replies.told(said))

    await task.finish(change=lambda transaction: bot.engine.command_within(transaction, ref.run, answer))
