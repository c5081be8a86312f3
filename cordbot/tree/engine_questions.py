"""The engine's own questions, such as Release or Add budget: what an answer does, and when one lapses."""

import math
from dataclasses import replace

from cordbot.errors import InvalidAnswer, Refused
from cordbot.tree import (
    accounts,
    approval_gates,
    budget,
    holds,
    lifecycle,
    outages,
    outside_calls,
    pings,
    questions,
    redo,
    sign_off,
)
from cordbot.tree.model import (
    AgentNode,
    Answer,
    Decision,
    DecisionNode,
    Hold,
    OptionId,
    Person,
    QuestionNode,
)
from cordbot.tree.tree import Tree

ADMINS_MAY_DECIDE = ("failure", "budget", "daily_budget", "outage", "redo", "rerun", "outreach")


def decide(tree: Tree, node: DecisionNode, given: Answer) -> None:
    decision, by = node.decision, given.by
    if decision.purpose == "sign_off":
        sign_off.decide(tree, node, given)
        return
    option = node.option_ids[given.choices[0]] if given.choices else None
    if option == "release" and not questions.has_quorum(node.question):
        return
    questions.close(tree, node, by)
    subject = tree[decision.subject]
    match option:
        case "release":
            approval_gates.release(tree, node)
        case "keep_stopped":
            approval_gates.keep_stopped(tree, node, by)
        case "send":
            pings.agree(tree, node)
        case "hold_back":
            pings.hold_back(tree, pings.covered(tree, node), by)
        case "stop":
            lifecycle.stop(tree, tree.root, f"{by.name} stopped the run.", by)
        case "retry" if decision.purpose == "outage":
            budget.unblock(tree, "outage")
        case "retry" if tree.root.resumable:
            tree.record("redone", tree.root, "Retried.", by)
            tree.change(tree.root, status="running", reason="", ended_at=None)
        case "retry":
            redo.restart_failed_root(tree, by)
        case "add_budget":
            check_may_add_budget(decision, by)
            budget.add(tree, _amount(given.text) if given.text.strip() else tree.run.budget, by)
        case "wrap_up":
            budget.wrap_up(tree, f"The budget ran out, and {by.name} chose to wrap up.", by)
        case "redo" if decision.answer and isinstance(subject, QuestionNode):
            redo.change_answer(tree, subject, decision.answer)
        case "redo":
            redo.redo(tree, subject, decision.reason, decision.by or by)
        case "allow" | "connect" | "go_without":
            accounts.decide(tree, node, option, by)
        case _ if decision.call_id:
            _decide_call(tree, tree.agent(decision.subject), decision.call_id, given, option)


def check_may_add_budget(decision: Decision, by: Person) -> None:
    if decision.purpose == "daily_budget" and not by.admin:
        raise Refused("Only an admin can spend past a daily or monthly budget. Ask one to add budget here.")


def close_if_obsolete(tree: Tree, asked: DecisionNode) -> None:
    match asked.decision.purpose:
        case "release" | "rerun":
            held = Hold("refusal", asked.id)
            approved = asked.decision.purpose == "release" and tree[asked.decision.subject].refusal is None
            obsolete = approved or not tree.under_hold(held)
            if obsolete:
                holds.lift(tree, tree.root, lambda hold: hold == held)
        case "outreach":
            obsolete = pings.is_outdated(tree, asked)
        case "sign_off":
            obsolete = sign_off.withdraw_if_outdated(tree)
        case "failure":
            obsolete = tree.root.status != "failed"
        case "budget" | "daily_budget":
            obsolete = not any(
                tree.agent(each).blocked_reason == asked.decision.purpose for each in tree.stalled
            )
        case "consent" | "sign_in":
            obsolete = not accounts.is_awaited(tree, asked)
        case "outage":
            obsolete = not (tree.stalled or tree.working)
        case "redo":
            subject = tree[asked.decision.subject]
            obsolete = subject.is_open or bool(redo.why_impossible(tree, subject))
        case _:
            obsolete = False
    if obsolete:
        lifecycle.end(tree, asked, "stopped", reason="No longer needed.")


def fire_timer(tree: Tree, asked: DecisionNode) -> None:
    if asked.decision.purpose == "outage":
        budget.unblock(tree, "outage")
        outages.retry_later(tree, asked)
    else:
        budget.unblock(tree, "daily_budget")
        lifecycle.end(tree, asked, "complete", "A new day has begun.")


def _decide_call(tree: Tree, agent: AgentNode, call_id: str, given: Answer, option: OptionId | None) -> None:
    call = next(call for call in agent.calls if call.id == call_id)
    if given.verdict == "approve" or option == "run_again":
        outside_calls.update(tree, agent, replace(call, status="pending"))
        tree.change(agent, status="running")
        return
    outcome = (
        "The call was interrupted and may have taken effect. Do not repeat it."
        if option == "leave"
        else f"Not run. {given.by.name}: {questions.spoken(given)}"
    )
    outside_calls.update(tree, agent, replace(call, status="done", output=outcome, is_error=True))
    if all(call.status != "unapproved" for call in agent.calls):
        tree.change(agent, status="running")


def _amount(text: str) -> float:
    try:
        amount = float(text.strip().removeprefix("$"))
    except ValueError:
        amount = math.nan
    if not 0 < amount <= budget.MAX_ADDED_BUDGET:
        most = budget.MAX_ADDED_BUDGET
        raise InvalidAnswer(f"Give the dollars to add as a number such as 5 or 2.50, up to {most}.")
    return amount
