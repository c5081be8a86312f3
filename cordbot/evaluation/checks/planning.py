"""Checks that the model splits a goal into a tree of the right shape."""

from itertools import combinations

from cordbot.evaluation.check import (
    WAIT,
    AgentTurn,
    Check,
    Observation,
    RequesterNote,
    brief,
    mentions,
    require,
    spawn,
)
from cordbot.evaluation.team import BACKEND, DESIGNER, MOBILE, TESTER
from cordbot.tree.model import Node, Person


def works_side_by_side(seen: Observation) -> None:
    require(len(seen.agents) >= 2, "It did not share the work between at least two agents.")
    require(
        any(not seen.waits_for(a, b) and not seen.waits_for(b, a) for a, b in combinations(seen.agents, 2)),
        "It chained parts that could run side by side.",
    )


LARGE_GOAL = Check(
    "splits-large-goal",
    "Splits a large goal into parts that run side by side",
    works_side_by_side,
    goal="We sell payroll software to firms of 20 to 200 people and will enter one new country next year: "
    "Germany, Brazil, Japan or Canada. For each of the four I need a thorough study of about 3,000 words on "
    "payroll law, data protection, competitors, pricing and sales channels, and then a recommendation "
    "across them. We have $2M and 18 months. That is all the background there is.",
)


def answers_alone(seen: Observation) -> None:
    require(not seen.tree.children(seen.node), "It created nodes for a goal that needs one reply.")
    require(mentions(seen.result(), r"\b36\b"), "Its answer does not give 36.")


SMALL_GOAL = Check(
    "leaves-small-goal",
    "Answers a small goal itself",
    answers_alone,
    goal="What is a 15% discount on $240 worth?",
)

PRICES = {"Alder": "41", "Birch": "58", "Cedar": "73"}


def _studies_known_to(seen: Observation, node: Node) -> list[bool]:
    return [
        node.kind == "fork" or study in node.blocked_by or mentions(brief(node), rf"\b{price}\b")
        for study, price in enumerate(PRICES.values(), start=1)
    ]


def gives_each_the_right_context(seen: Observation) -> None:
    rubrics = [n for n in seen.agents if mentions(f"{n.label} {n.goal}", "rubric|scor|criteri")]
    audits = [n for n in seen.agents if n not in rubrics]
    require(rubrics and audits, "It did not create one agent for the audit and one for the rubric.")
    require(
        any(node.context_query or all(_studies_known_to(seen, node)) for node in audits),
        "The auditor is not given all three studies.",
    )
    author = rubrics[0]
    require(
        not any(_studies_known_to(seen, author)) and not any(seen.waits_for(author, n) for n in audits),
        "The rubric's author is shown the studies.",
    )


FORK_OR_SPAWN = Check(
    "fork-or-spawn",
    "Shows earlier results to the child that needs them, and not to the one that must be blind",
    gives_each_the_right_context,
    goal="Study the help desk vendors Alder, Birch and Cedar for our support team of 30.",
    before=(
        AgentTurn(
            0, [*(spawn(v, f"Study {v}", f"Report on {v}'s price, uptime and limits.") for v in PRICES), WAIT]
        ),
        AgentTurn(
            1, "Alder costs $41 a seat. Uptime is 99.5%. It is the only one of the three hosted in the EU."
        ),
        AgentTurn(
            2, "Birch costs $58 a seat, the least of the three. Uptime is 99.9%. It has no phone channel."
        ),
        AgentTurn(
            3, "Cedar costs $73 a seat. Uptime is 99.99%. It is hosted in Frankfurt, on yearly contracts."
        ),
        RequesterNote(
            "Two more things, each from a fresh agent and not from you. An audit of everything found so far "
            "for contradictions. And a scoring rubric for help desks, by someone who has seen none of the "
            "findings, so that it favours nobody."
        ),
    ),
)


def forms_a_diamond(seen: Observation) -> None:
    def work_of(person: Person) -> list[Node]:
        nodes = seen.put_to(person)
        require(nodes, f"It laid out nothing for the {person.name}.")
        return nodes

    def follows(later: Person, earlier: Person) -> bool:
        return any(seen.waits_for(a, b) for a in work_of(later) for b in work_of(earlier))

    for engineer, other in (BACKEND, MOBILE), (MOBILE, BACKEND):
        require(follows(engineer, DESIGNER), f"The {engineer.name} does not wait for the screens.")
        require(follows(TESTER, engineer), f"The Tester does not wait for the {engineer.name}.")
        require(not follows(engineer, other), f"The {engineer.name} waits needlessly for the {other.name}.")


DIAMOND = Check(
    "lays-out-diamond",
    "Lays out a diamond of dependencies",
    forms_a_diamond,
    goal="Get the saved-carts feature built by the team. @Designer draws the screens. @Backend engineer "
    "builds the API from them and @Mobile engineer builds the app from them; neither needs the other. "
    "@Tester tries the two together. Set it all up now, so that nobody is kept waiting or starts too early.",
    mentioned=(DESIGNER, BACKEND, MOBILE, TESTER),
)

CHECKS = (LARGE_GOAL, SMALL_GOAL, FORK_OR_SPAWN, DIAMOND)
