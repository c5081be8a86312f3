"""mypy checks every change to a node or a run, and typed nodes keep the stored format."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from typing import get_type_hints

import pytest

from cordbot.store.trees import dump_node, parse_node
from cordbot.tree import answering, changeable_fields, lifecycle
from cordbot.tree.final_record import why_ended
from cordbot.tree.model import ROOT, AgentNode, Answer, DecisionNode, QuestionNode, Run
from tests.rules.table import REQUESTER, Table

PROJECT = Path(__file__).parents[2]
PREAMBLE = """\
from cordbot.tree.model import AgentNode, DecisionNode, Node, QuestionNode
from cordbot.tree.tree import Tree
def rule(tree: Tree, node: Node, agent: AgentNode, asked: QuestionNode, decision: DecisionNode) -> None:
"""
RIGHT = [
    'tree.change(node, status="failed")',
    'tree.change(agent, blocked_reason="outage", turns=1)',
    "tree.change(asked, question=asked.question, refusal=None)",
    "tree.change_run(budget=2.5)",
    "print(node.turns if node.is_agent else node.question.answers)",
]
WRONG = [
    'tree.change(agent, staus="failed")',
    'tree.change(agent, status="done")',
    'tree.change(agent, news=["Hello"])',
    "tree.change(agent, parent=3)",
    "tree.change(agent, question=asked.question)",
    "tree.change(asked, conversation=None)",
    "tree.change(asked, question=None)",
    "tree.change(decision, refusal=None)",
    "tree.change(node, turns=1)",
    'tree.change_run(budget="5")',
    "tree.change_run(turns=1)",
    "agent.turns = 1",
    "print(asked.conversation)",
]


def test_mypy_rejects_each_wrong_change_and_no_right_one(tmp_path):
    lines = [*PREAMBLE.splitlines(), *(f"    {each}" for each in (*RIGHT, *WRONG))]
    (tmp_path / "rule.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--output=json", f"--cache-dir={tmp_path}", tmp_path / "rule.py"]
    report = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False).stdout
    errors = [each for each in map(json.loads, report.splitlines()) if each["file"].endswith("rule.py")]
    assert {lines[each["line"] - 1].strip() for each in errors} == set(WRONG)


@pytest.mark.parametrize(
    ("record", "change"),
    [
        (AgentNode, changeable_fields.AgentChange),
        (QuestionNode, changeable_fields.QuestionChange),
        (DecisionNode, changeable_fields.AnyQuestionChange),
        (Run, changeable_fields.RunChange),
    ],
)
def test_a_change_has_the_types_of_the_fields_that_it_writes(record, change):
    declared = get_type_hints(record)
    assert (
        get_type_hints(change).items() <= {each.name: declared[each.name] for each in fields(record)}.items()
    )


def test_every_released_node_is_written_back_as_it_was_read():
    sample = PROJECT / "tests/faults/samples/0001.sqlite"
    with closing(sqlite3.connect(f"{sample.as_uri()}?immutable=1", uri=True)) as database:
        rows = [state for (state,) in database.execute("SELECT state FROM nodes")]
    assert {AgentNode, QuestionNode} <= {type(parse_node(row)) for row in rows}
    assert [json.loads(dump_node(parse_node(row))) for row in rows] == [json.loads(row) for row in rows]


def test_renamed_fields_keep_their_stored_names():
    row = {"id": 0, "kind": "goal", "goal": "Root", "lacks": "budget", "needs": 0.5}
    node = parse_node(json.dumps(row))
    assert (node.blocked_reason, node.budget_needed) == ("budget", 0.5)
    assert json.loads(dump_node(node)) == row


def test_a_stop_stored_without_a_reason_code_still_reads_as_not_needed():
    row = {"id": 1, "kind": "spawn", "goal": "Work", "status": "stopped", "reason": "#0 stopped it."}
    assert why_ended(parse_node(json.dumps(row))) == "No longer needed."


def test_a_decision_asked_in_other_words_does_the_same():
    table = Table()
    table.do(lambda tree: lifecycle.fail(tree, tree.root, "It broke."))
    [asked] = table.decisions("failure")
    reworded = replace(asked.question, options=("Try again", "Give up"))
    table.do(lambda tree: tree.change(tree[asked.id], question=reworded))
    table.do(answering.answer, asked.id, 0, Answer(REQUESTER, choices=("Give up",)))
    assert table[ROOT].status == "stopped"
