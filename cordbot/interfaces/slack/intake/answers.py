"""An answer that comes with files, which must be fetched before it can count."""

from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.requests import AnswerWithFiles, Task
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Message, Ref
from cordbot.tree.model import Answer


async def answer_with_files(task: Task[AnswerWithFiles]) -> None:
    bot, request, by = task.bot, task.request, await task.actor()
    ref = Ref.parse(request.ref)
    place = (await bot.services.runs.view(ref.run)).run.place
    assert place
    attached = await download_all(bot, request.files, place.channel)

    def told(said: str) -> list[Message]:
        return [each for words in (said, " ".join(attached.gaps)) if words for each in replies.told(words)]

    given = Answer(by.person, "answer", request.choices, request.text, mentioned=request.mentioned)
    await bot.services.questions.answer(by, ref, given, request.changing, attached, task.receipt(about=told))
