"""Builds every service, for an interface to call."""

from dataclasses import dataclass

from cordbot.agent.providers.tiers import Tiers
from cordbot.engine.engine import Engine
from cordbot.engine.timers import TimerSource
from cordbot.services.access import Access
from cordbot.services.administration import Administration
from cordbot.services.availability import Availability
from cordbot.services.fast_model import FastModel
from cordbot.services.inbox import Inbox
from cordbot.services.memory import Memories, Recall
from cordbot.services.outbox import Outbox
from cordbot.services.playbooks import Playbooks
from cordbot.services.questions import Questions
from cordbot.services.reminders import Reminders
from cordbot.services.replies import Replies
from cordbot.services.runs import Runs
from cordbot.services.scheduler import Scheduler
from cordbot.services.schedules import Schedules
from cordbot.services.sign_ins import SignIns
from cordbot.services.triggers import Triggers
from cordbot.services.workspace import Workspace
from cordbot.settings import Config


@dataclass(frozen=True)
class Services:
    access: Access
    administration: Administration
    runs: Runs
    questions: Questions
    inbox: Inbox
    playbooks: Playbooks
    schedules: Schedules
    scheduler: Scheduler
    triggers: Triggers
    outbox: Outbox
    reminders: Reminders
    memories: Memories
    recall: Recall
    sign_ins: SignIns
    availability: Availability
    fast_model: FastModel
    replies: Replies

    @property
    def timers(self) -> list[TimerSource]:
        """What must happen when its time comes. These only queue work, so they never wait for chat."""
        return [self.reminders.queue_due, self.availability.queue_due, self.scheduler.queue_due]


def build_services(
    engine: Engine,
    workspace: Workspace,
    config: Config,
    owner: str,
    tiers: Tiers | None = None,
    token_key: str = "",
) -> Services:
    """`owner` names the interface whose runs these services start and may touch."""
    access = Access(workspace, config.allowed_channels)
    runs = Runs(engine, access, config, owner)
    playbooks = Playbooks(engine, workspace)
    availability = Availability(engine, access)
    scheduler = Scheduler(engine, workspace, access, owner, availability)
    fast_model = FastModel(engine, tiers)
    recall = Recall(engine, access, workspace)
    return Services(
        fast_model=fast_model,
        replies=Replies(runs, fast_model),
        access=access,
        memories=Memories(engine, access, workspace),
        recall=recall,
        administration=Administration(engine, access, owner),
        runs=runs,
        sign_ins=SignIns(runs, token_key),
        questions=Questions(runs, workspace, engine.database, recall),
        inbox=Inbox(engine),
        playbooks=playbooks,
        schedules=Schedules(engine, workspace, access, playbooks, availability, scheduler),
        scheduler=scheduler,
        triggers=Triggers(scheduler),
        outbox=Outbox(engine, access, workspace, scheduler.pause_after_lost_run),
        reminders=Reminders(engine, access, workspace, availability, recall),
        availability=availability,
    )
