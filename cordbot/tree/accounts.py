"""Calls that wait for an account: for its holder to agree to this run, or for somebody to sign in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from cordbot.errors import Refused
from cordbot.tree import lifecycle, outside_calls
from cordbot.tree.model import AgentNode, Call, Decision, DecisionNode, OptionId, Person, Run
from cordbot.tree.tree import Tree

PURPOSES = ("consent", "sign_in")


@dataclass(frozen=True)
class AccountNeeded:
    """Why a call was not sent."""

    purpose: Literal["consent", "sign_in"]
    server: str
    is_shared: bool = False


def may_use(run: Run, server: str, is_dm: Callable[[str], bool]) -> bool:
    """Says whether the run may act as its requester on that server."""
    is_private = bool(run.places) and all(is_dm(place.channel) for place in run.places)
    return server in run.accounts_allowed or (is_private and not (run.triggered or run.api))


def wait(tree: Tree, agent: AgentNode, call: Call, need: AccountNeeded) -> None:
    """Puts the call aside. However many agents need the account, the run asks once."""
    run, server = tree.run, need.server
    if server in run.accounts_refused or (need.purpose == "consent" and server in run.accounts_allowed):
        outside_calls.update(tree, agent, replace(call, status="pending"))  # It was decided meanwhile.
        return
    outside_calls.update(tree, agent, replace(call, status="unapproved", awaits_account=server))
    if _asking_about(tree, server):
        return
    if need.purpose == "consent":
        text = f"May this run use your {server} account? What it reads there may be shown here."
    elif need.is_shared:
        text = f"This run needs {server}, which is not connected. It goes on once an admin connects it."
    else:
        text = (
            f"This run needs your {server} account, which is not connected. It goes on once you connect it."
        )
    lifecycle.ask_requester(tree, Decision(need.purpose, reason=server), text)


def decide(tree: Tree, asked: DecisionNode, option: OptionId | None, by: Person) -> None:
    run, server = tree.run, asked.decision.reason
    if option == "allow":
        if by.id != run.requester.id:
            raise Refused(f"It is {run.requester.name}'s account, so only they can allow that.")
        tree.change_run(accounts_allowed=(*run.accounts_allowed, server))
    elif option == "go_without":
        tree.change_run(accounts_refused=(*run.accounts_refused, server))


def signed_in(tree: Tree, server: str) -> None:
    if (asked := _asking_about(tree, server)) and asked.decision.purpose == "sign_in":
        lifecycle.end(tree, asked, "complete", f"{server} is connected.")


def awaited_by(agent: AgentNode) -> list[Call]:
    """The agent's calls that wait for an account."""
    return [call for call in agent.calls if call.status == "unapproved" and call.awaits_account]


def is_awaited(tree: Tree, asked: DecisionNode) -> bool:
    return bool(_waiting(tree, asked.decision.reason))


def try_again(tree: Tree, ended: DecisionNode) -> None:
    """However the question ended, each call finds out for itself whether it can now be sent."""
    if _asking_about(tree, ended.decision.reason):
        return
    for agent, call in _waiting(tree, ended.decision.reason):
        outside_calls.update(tree, agent, replace(call, status="pending", awaits_account=""))
        tree.change(agent, status="running")


def _asking_about(tree: Tree, server: str) -> DecisionNode | None:
    about_accounts = (each for each in tree.deciding() if each.decision.purpose in PURPOSES)
    return next((each for each in about_accounts if each.decision.reason == server), None)


def _waiting(tree: Tree, server: str) -> list[tuple[AgentNode, Call]]:
    return [
        (node, call)
        for node in tree.subtree(tree.root)
        if node.is_agent and node.is_open
        for call in awaited_by(node)
        if call.awaits_account == server
    ]
