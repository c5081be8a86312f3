"""Random agents and people acting on one run, with the oracle watching every command."""

from copy import copy
from dataclasses import replace

from cordbot.errors import Refused
from cordbot.tree import answering, budget, controls, lifecycle, outages, outside_calls, steps
from cordbot.tree.model import ROOT, Answer, Place
from cordbot.tree.settle import fire_timers
from tests.rules.facts import is_finished
from tests.rules.oracle import Oracle
from tests.rules.responses import Responses, cooperative
from tests.rules.table import ADMIN, PEOPLE, REQUESTER, contents, copied, deliver, respond
from tests.rules.truth import Truth

PLENTY = budget.CapRoom(1e9, 1e9)
CAP_ROOMS = (*[PLENTY] * 60, budget.CapRoom(0, 1e9), budget.CapRoom(0, 0))
AGREEABLE = ("Ask them", "Release", "Retry", "Add budget", "Keep it", "Leave it")
REFUSED = object()


class World:
    def __init__(self, table, seen):
        self.table, self.seen, self.oracle = table, seen, Oracle(seen)
        self.calling, self.log, self.truth = set(), [], Truth(seen)
        table.do(lambda tree: tree.change_run(place=Place("channel")))  # Without one, nobody is pinged.

    @property
    def tree(self):
        return self.table.tree

    def do(self, rule, *arguments, by_person=False, accepted=lambda: None):
        before = copied(self.tree)
        self.log.append(f"{rule.__name__}{arguments}")
        events = []

        def recorded(tree):
            result = rule(tree, *arguments)
            events[:] = tree.changes.events
            return result

        try:
            result = self.table.do(recorded)
        except Refused as refusal:
            self.log.append(f"  refused: {refusal}")
            assert by_person, f"a job's command was refused: {refusal}"
            assert contents(self.tree) == contents(before), "refused: a command changed something"
            return REFUSED
        accepted()
        self.seen["commands"] += 1
        self.oracle.check(before.nodes, self.tree, self.table.jobs, by_person)
        redone = self._redone_by_a_person(before, rule, arguments)
        self.truth.check(before.nodes, self.tree, events, by_person, redone)
        return result

    def _redone_by_a_person(self, before, rule, arguments):
        """The node whose Redo took effect in this command, at once or on being confirmed."""
        node_id = arguments[1] if rule is controls.redo_node else None
        if rule is answering.answer and arguments[2].choices == ("Redo",):
            wish = before[arguments[0]].decision
            node_id = None if wish.answer else wish.subject
        if node_id is None or before[node_id].epoch == self.tree[node_id].epoch:
            return None
        if not any(node.decision.answer for node in before.deciding()):
            self.truth.check_warning(before, self.tree, node_id)
        return node_id

    def live_jobs(self):
        return [job for job in self.table.jobs[::-1] if self.tree[job.node].ticket == job.ticket]

    def work(self, random):
        """Half a step of some job. It may be stale, or be delivered twice."""
        live = self.live_jobs()
        job = random.choice(live if live and random.random() < 0.95 else self.table.jobs[-8:])
        if job not in live:
            before = contents(copied(self.tree))
            assert self.do(steps.claim, job) is None and steps.current_node(self.tree, job) is None, (
                "stale: job"
            )
            assert contents(self.tree) == before, "stale: a late job changed something"
        elif job not in self.calling or random.random() < 0.03:
            self.do(self.prepare, job, random.choice((0.1, 0.1, 0.3)), random.choice(CAP_ROOMS))
        elif any(call.status != "done" for call in self.tree[job.node].calls):
            self.do(self.finish_outside_calls, job, random.random() < 0.1)
        elif random.random() < 0.07:
            self.do(self.fault, job, random.choice(("outage", "transient", "invalid")))
        else:
            if job.node == ROOT and random.random() < 0.1:
                self.note(random.choice(PEOPLE))
            self.seen["news comes in mid-call"] += bool(self.tree[job.node].news)
            calls = Responses(random, self.tree, self.tree[job.node]).any()
            self.do(self.save, job, random.random(), calls)

    def reply(self, name, *calls):
        """One whole step of the agent with this id or label."""
        job = next(job for job in self.live_jobs() if job.node == self.table[name].id)
        self.do(self.prepare, job, 0.01, PLENTY)
        self.do(self.save, job, 1, list(calls))

    def say(self, name, by, verdict="answer", text="One", changing=False):
        node = copy(self.table[name])
        self.give(node, node.epoch, Answer(by, verdict, text=text), changing)

    def prepare(self, tree, job, amount, daily):
        self.calling.add(job)
        if (agent := steps.claim(tree, job)) is None:
            return
        if any(call.status != "done" for call in agent.calls):
            for call in outside_calls.start(tree, agent):
                if call.approvers:
                    self._check_approved(tree, call)
        elif not steps.out_of_turns(tree, agent):
            deliver(tree, agent)
            self.oracle.owed[agent.id].clear()
            self.oracle.steering.delivered(agent.id)
            self.seen["money runs short"] += not budget.reserve(tree, agent, amount, daily)
            if agent.reserved and job.ticket % 2:
                budget.track_stream(tree, agent, amount / 2)

    def finish_outside_calls(self, tree, job, crashed):
        agent = steps.current_node(tree, job)
        if crashed:
            return steps.give_up(tree, agent, "Internal error.", resumable=True)
        for call in agent.calls:
            if call.status == "started":
                outside_calls.update(tree, agent, replace(call, status="done"))
        return steps.end_step(tree, agent)

    def fault(self, tree, job, kind):
        agent = steps.current_node(tree, job)
        lifecycle.charge(tree, agent, None if kind == "transient" else 0)
        if kind == "outage":
            outages.report(tree, agent, "Down.")
        else:
            steps.give_up(tree, agent, "Broken.", resumable=kind == "transient")

    def save(self, tree, job, share, calls):
        agent = steps.current_node(tree, job)
        if not agent.reserved:  # This job ran outside calls, so it has no response to save.
            return steps.end_step(tree, agent)
        lifecycle.charge(tree, agent, share * agent.reserved)
        outages.model_answered(tree, agent)
        before = copied(tree)
        outcomes = respond(tree, agent, *calls)[: len(calls)]
        self.log += [f"  -> {call.output}" for call in outcomes]
        accepted = [call for call, outcome in zip(calls, outcomes, strict=True) if not outcome.is_error]
        named = [(tool, _named(tree, agent, fields["node"])) for tool, fields in accepted if "node" in fields]
        self.oracle.saw_response(before.nodes, tree.nodes, agent.id, named)
        if calls and not accepted:
            before.change(before[agent.id], calls=agent.calls, turns=agent.turns, ticket=None)
            assert contents(tree) == contents(before), "refused: a call changed something"
        return None

    def answer(self, random):
        questions = [node for node in self.tree.nodes.values() if node.question]
        changing = random.random() < 0.2
        fitting = [node for node in questions if (node.question.answers if changing else node.awaits_people)]
        if not (pool := fitting if random.random() < 0.93 else questions):
            return
        node = copy(random.choice(pool))
        asked = node.question
        who = [answer.by for answer in asked.answers] if changing else asked.missing
        by = random.choice(who if who and random.random() < 0.9 else PEOPLE)
        verdicts = {
            "approval": ("approve", "approve", "approve", "changes", "changes", "reject"),
            "task": ("answer", "answer", "decline"),
        }.get(asked.kind, ("answer",) * 5 + ("unknown",))
        verdict = random.choice(verdicts if random.random() < 0.95 else ("approve", "answer"))
        choices = (random.choice((*asked.options, *asked.options[:1] * 2)),) if asked.options else ()
        text = "" if node.decision else random.choice(("One", "Two"))
        self.give(node, node.epoch - (random.random() < 0.04), Answer(by, verdict, choices, text), changing)

    def give(self, node, epoch, given, changing=False):
        entitled = node.question.anyone or given.by in node.question.assignees
        purpose = node.decision and node.decision.purpose
        stands_in = given.by.admin and purpose not in (None, "release", "action", "repeat")
        current = epoch == node.epoch and not node.superseded

        def accepted():
            assert (entitled or stands_in) and current, f"authority: {given.by.name} answered {node.ref}"
            self.oracle.verdicts[node.id, epoch][given.by.id] = given.verdict
            self.seen[f"decided: {purpose}" if purpose else "an answer is changed"] += bool(
                purpose or changing
            )

        self.do(answering.answer, node.id, epoch, given, changing, by_person=True, accepted=accepted)

    def control(self, random):
        by = random.choice((REQUESTER, REQUESTER, ADMIN, random.choice(PEOPLE)))
        node = random.choice(list(self.tree.nodes.values()))
        asked = random.choice([each for each in self.tree.nodes.values() if each.awaits_people] or [node])
        match random.choice("sppuuurrrnnaacdw"):
            case "s" if node.id != ROOT or random.random() < 0.2:
                self.command(controls.stop, by, node.id)
            case "p":
                self.command(controls.pause, by, node.id, then=lambda: self.oracle.paused.add(node.id))
            case "u":
                self.resume(by, random.choice(sorted(self.oracle.paused) or [node.id]))
            case "r":
                self.command(controls.redo_node, by, node.id, node.epoch - (random.random() < 0.1))
            case "n":
                self.note(by)
            case "a":
                self.do(answering.reassign, asked.id, asked.epoch, by, random.choice(PEOPLE), by_person=True)
            case "c":
                self.do(answering.close_now, asked.id, asked.epoch, by, by_person=True)
            case "d":
                self.do(answering.undeliverable, asked.id, asked.epoch, "They left.", by_person=True)
            case "w" if random.random() < 0.2:
                self.do(controls.wrap_up, "Time is up.", by_person=True)

    def note(self, by):
        text, owed = f"note{len(self.log)}", self.oracle.owed[ROOT]

        def accepted():
            owed.append(text)
            self.oracle.steering.unread.add(ROOT)

        self.do(controls.note, by, text, by_person=True, accepted=accepted)

    def command(self, rule, by, *arguments, then=lambda: None):
        def accepted():
            assert by in (REQUESTER, ADMIN), f"authority: {by.name} could {rule.__name__}"
            then()

        return self.do(rule, by, *arguments, by_person=True, accepted=accepted)

    def resume(self, by, node_id):
        return self.command(controls.resume, by, node_id, then=lambda: self.oracle.paused.discard(node_id))

    def pass_time(self, seconds):
        self.table.time += seconds
        self.do(fire_timers)

    def finish(self):
        """From here on everyone helps."""
        for _ in range(600):
            if is_finished(self.tree.nodes):
                return
            nodes = self.tree.nodes.values()
            if self.oracle.paused:
                assert self.resume(ADMIN, min(self.oracle.paused)) is not REFUSED, (
                    "pause: it cannot be resumed"
                )
            elif jobs := self.live_jobs():
                self._work_well(jobs[0])
            elif asked := next((node for node in nodes if node.awaits_people), None):
                self._agree(asked)
            else:
                due = [node.timer for node in nodes if node.timer]
                assert due, "dead end: nobody has anything to do"
                self.pass_time(max(0, min(due) - self.table.time))
        raise AssertionError("dead end: the run does not finish")

    def _work_well(self, job):
        agent = self.tree[job.node]
        if job not in self.calling:
            self.do(self.prepare, job, 0.01, PLENTY)
        elif any(call.status != "done" for call in agent.calls):
            self.do(self.finish_outside_calls, job, False)
        else:
            self.do(self.save, job, 1, cooperative(self.tree, agent))

    def _agree(self, node):
        asked = node.question
        answered = [answer.by for answer in asked.answers]
        if asked.anyone and asked.quorum == "all":
            self.do(answering.close_now, node.id, node.epoch, REQUESTER, by_person=True)
            return
        by = next(each for each in (*asked.missing, *PEOPLE) if each not in answered)
        by = ADMIN if node.decision and node.decision.purpose == "daily_budget" else by
        choices = tuple(each for each in asked.options if each in (*AGREEABLE, "x"))
        verdict = "approve" if asked.kind == "approval" else "answer"
        self.give(copy(node), node.epoch, Answer(by, verdict, choices, "" if node.decision else "Fine"))

    def _check_approved(self, tree, call):
        asked = [node for node in tree.nodes.values() if node.decision and node.decision.call_id == call.id]
        said = self.oracle.verdicts[max(node.id for node in asked), 0].values()
        assert list(said) == ["approve"], f"approval: {call.name} ran without one"
        self.seen["an outside action runs"] += 1


def _named(tree, agent, ref):
    return int(ref[1:]) if ref.startswith("#") else tree.labelled(agent, ref).id
