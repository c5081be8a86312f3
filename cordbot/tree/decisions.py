"""The engine's own questions, such as Release or Add budget: what an answer does, and when one lapses."""

import math

from cordbot.errors import InvalidAnswer, Refused
from cordbot.tree import budget, controls, gates, holds, lifecycle, outages, outside_calls, questions, redo
from cordbot.tree.model import Answer, Decision, Hold, Node, Person
from cordbot.tree.tree import Tree

ADMINS_MAY_DECIDE = ("failure", "budget", "daily_budget", "outage", "redo", "rerun")


def decide(tree: Tree, node: Node, decision: Decision, given: Answer) -> None:
    assert node.question
    choice, by = next(iter(given.choices), ""), given.by
    if choice == gates.RELEASE and not questions.has_quorum(node.question):
        return
    questions.close(tree, node, by)
    subject = tree[decision.subject]
    match choice:
        case gates.RELEASE:
            gates.release(tree, node)
        case gates.KEEP_STOPPED:
            gates.keep_stopped(tree, node, by)
        case lifecycle.STOP:
            lifecycle.stop(tree, tree.root, f"{by.name} stopped the run.", by)
        case lifecycle.RETRY if decision.purpose == "outage":
            budget.supply(tree, "outage")
        case lifecycle.RETRY if subject.resumable:
            tree.record("redone", subject, "Retried.", by)
            tree.change(subject, status="running", reason="", ended_at=None)
        case lifecycle.RETRY:
            redo.restart_failed_root(tree, by)
        case budget.ADD_BUDGET:
            check_may_add_budget(decision, by)
            budget.add(tree, _amount(given.text) if given.text.strip() else tree.run.budget, by)
        case budget.WRAP_UP:
            budget.wrap_up(tree, f"The budget ran out, and {by.name} chose to wrap up.", by)
        case controls.REDO if decision.answer:
            redo.change_answer(tree, subject, decision.answer)
        case controls.REDO:
            redo.redo(tree, subject, decision.reason, decision.by or by)
        case _ if decision.call_id:
            _decide_call(tree, subject, decision.call_id, given)


def check_may_add_budget(decision: Decision, by: Person) -> None:
    if decision.purpose == "daily_budget" and not by.admin:
        raise Refused("Only an admin can spend past a daily budget. Ask one to add budget here.")


def close_if_moot(tree: Tree, asked: Node) -> None:
    assert asked.decision
    match asked.decision.purpose:
        case "release" | "rerun":
            held = Hold("refusal", asked.id)
            approved = asked.decision.purpose == "release" and tree[asked.decision.subject].refusal is None
            moot = approved or not tree.holding(held)
            if moot:
                holds.lift(tree, tree.root, lambda hold: hold == held)
        case "failure":
            moot = tree.root.status != "failed"
        case "budget" | "daily_budget":
            moot = not any(tree[each].lacks == asked.decision.purpose for each in tree.lacking)
        case "outage":
            moot = not (tree.lacking or tree.working)
        case "redo":
            subject = tree[asked.decision.subject]
            moot = subject.is_open or bool(redo.why_impossible(tree, subject))
        case _:
            moot = False
    if moot:
        lifecycle.end(tree, asked, "stopped", reason="No longer needed.")


def time_has_come(tree: Tree, asked: Node) -> None:
    assert asked.decision
    if asked.decision.purpose == "outage":
        budget.supply(tree, "outage")
        outages.retry_later(tree, asked)
    else:
        budget.supply(tree, "daily_budget")
        lifecycle.end(tree, asked, "complete", "A new day has begun.")


def _decide_call(tree: Tree, agent: Node, call_id: str, given: Answer) -> None:
    if given.verdict == "approve" or outside_calls.RUN_AGAIN in given.choices:
        outside_calls.update(tree, agent, call_id, status="pending")
        tree.change(agent, status="running")
        return
    outcome = (
        "The call was interrupted and may have taken effect. Do not repeat it."
        if outside_calls.LEAVE_IT in given.choices
        else f"Not run. {given.by.name}: {questions.spoken(given)}"
    )
    outside_calls.update(tree, agent, call_id, status="done", output=outcome, is_error=True)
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
