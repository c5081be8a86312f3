"""Ways around an approval that must stay closed."""

from datetime import UTC, datetime

import pytest

from cordbot.errors import Refused
from cordbot.tree import controls, redo, steps
from cordbot.tree.model import ROOT
from tests.rules.calls import WAIT, approval, change, gated, spawn
from tests.rules.table import FINANCE, LEGAL, REQUESTER, START, Table


def test_release_shows_held_work_as_it_is_after_the_whole_response():
    table = gated("reject")
    table.reply(ROOT, spawn("copy", prompt="Apologise."), change("modify", "copy", prompt="Send it anyway."))
    (asked,) = table.decisions("release")
    assert asked.prompt == "#4 copy: Send it anyway."


def test_release_does_not_free_work_that_another_agent_has_reworded_since():
    table = Table()
    table.reply(ROOT, spawn("lead"), approval("gate"), WAIT)
    table.reply("lead", spawn("copy"), WAIT)
    table.reply("copy")
    table.answer("gate", LEGAL, "reject")
    table.reply(ROOT, change("retry", table["copy"].ref, prompt="Apologise."), WAIT)
    (shown,) = table.decisions("release")
    table.reply("lead", change("modify", "copy", prompt="Send it anyway."), WAIT)
    table.answer(shown.id, LEGAL, "answer", "Release")
    assert table["copy"].status == "blocked"
    assert [asked.prompt for asked in table.decisions("release")] == ["#3 copy: Send it anyway."]
    table.decide("release", "Release", LEGAL)
    assert table["copy"].status == "running"


def test_a_release_that_a_note_delays_shows_the_work_as_the_root_has_corrected_it():
    table = Table()
    table.reply(ROOT, spawn("lead"), WAIT)
    table.reply("lead", approval("gate"), WAIT)
    table.answer("gate", LEGAL, "reject")
    table.do(controls.note, REQUESTER, "Only apologise.")
    table.reply("lead", spawn("copy"), WAIT)
    table.reply(ROOT, change("modify", table["copy"].ref, prompt="Apologise."), WAIT)
    assert [asked.prompt for asked in table.decisions("release")] == ["#3 copy: Apologise."]
    assert table["copy"].status == "blocked"


def test_nobody_is_asked_to_release_work_that_was_stopped_at_once():
    table = gated("reject")
    table.reply(ROOT, spawn("copy"), change("stop", "copy"))
    assert table[-1].started_at is None


def test_reopening_a_finished_agent_through_its_question_is_held():
    table = Table()
    table.reply(ROOT, spawn("helper"), approval("gate"), WAIT)
    table.reply("helper", ("ask", {"question": "What now?", "kind": "text", "label": "what"}), WAIT)
    table.answer("what", REQUESTER, text="Nothing.")
    table.reply("helper")
    table.answer("gate", LEGAL, "reject")
    table.reply(ROOT, change("retry", table["what"].ref, prompt="Shall I send it?"))
    assert table["helper"].holds
    table.decide("release", "Release", LEGAL)
    assert not table["helper"].holds


def test_work_is_no_longer_a_revision_once_its_approval_is_stopped():
    table = gated("changes")
    table.reply(ROOT, change("retry", "draft"), change("stop", "gate"), WAIT)
    table.reply("draft")
    table.reply(ROOT, change("retry", "draft", prompt="Send it."))
    assert table["draft"].ticket is None and table.decisions("release")


def test_a_redone_fork_cannot_shake_off_the_open_approval_that_it_waits_for():
    table = gated("approve")
    table.reply("send")
    table.reply(ROOT, ("fork", spawn("fork")[1]), WAIT)
    table.reply("fork")
    table.reply(ROOT, change("retry", "gate"), change("stop", "fork"), change("retry", "fork"))
    assert table["fork"].status == "blocked"


@pytest.mark.parametrize(("verdict", "status"), [("reject", "rejected"), ("approve", "complete")])
def test_an_unconfirmed_change_gives_way_to_its_authors_later_word(verdict, status):
    table = gated("approve", approval("second", blocked_by=["gate"]))
    table.answer("second", LEGAL, "approve")
    table.answer("gate", LEGAL, "approve", text="With a caveat.", changing=True)
    assert table.decisions("redo")
    table.answer("gate", LEGAL, verdict, changing=True)
    assert (table["gate"].status, table.decisions("redo")) == (status, [])


def test_an_approval_can_be_taken_back_while_the_root_is_failed():
    table = gated("approve")
    table.do(steps.give_up, table[ROOT], "Overloaded.", True)
    table.answer("gate", LEGAL, "reject", changing=True)
    assert (table["send"].status, table[ROOT].status) == ("blocked", "failed")


def test_a_backup_who_has_already_approved_does_not_stand_in_for_the_silent():
    table = Table()
    table.reply(ROOT, approval("gate", assignees=["board"], quorum="all", backup="legal", deadline="PT1H"))
    table.answer("gate", LEGAL, "approve")
    table.wait(3_600)
    assert (table["gate"].status, table["gate"].question.missing) == ("waiting", (FINANCE,))


def test_release_needs_no_more_people_than_it_asks():
    table = Table()
    table.reply(ROOT, approval("gate", assignees=["anyone"], quorum=3, deadline="PT1H"), WAIT)
    table.wait(3_600)
    table.reply(ROOT, spawn("report"))
    table.decide("release", "Release")
    assert table["report"].status == "running"


def test_not_knowing_does_not_release_work():
    table = gated("reject")
    table.reply(ROOT, spawn("copy"))
    with pytest.raises(Refused, match="Pick one of"):
        table.answer(-1, LEGAL, "unknown", "Release")


def test_an_approval_that_expired_at_a_fixed_time_can_be_asked_again():
    table = Table()
    table.reply(ROOT, approval("gate", deadline=datetime.fromtimestamp(START + 600, UTC).isoformat()), WAIT)
    table.wait(700)
    table.reply(ROOT, change("retry", "gate"), WAIT)
    table.wait(599)
    assert table["gate"].status == "waiting"
    table.wait(1)
    assert table["gate"].status == "rejected"


def test_work_that_a_skip_would_start_is_held():
    table = gated("reject", spawn("slow"), spawn("next", blocked_by=["slow"]))
    table.reply(ROOT, change("skip", "slow"))
    assert table["next"].status == "blocked" and table.decisions("release")


def test_work_that_is_modified_after_a_refusal_is_held():
    table = gated("reject", spawn("slow"), spawn("next", blocked_by=["slow"]))
    table.reply(ROOT, change("modify", "next", prompt="Send it.", blocked_by=[]))
    assert table["next"].status == "blocked" and table.decisions("release")


def abandoned_halfway():
    """The root stopped the sending, which had an approval of its own, and then its gate was taken back."""
    table = gated("approve")
    table.reply("send", approval("wording"), WAIT)
    table.answer("wording", LEGAL, "approve")
    table.do(controls.note, REQUESTER, "Do not send it.")
    table.reply(ROOT, change("stop", "send"))
    table.answer("gate", LEGAL, "reject", changing=True)
    return table


def test_a_redo_warns_of_what_is_inside_the_abandoned_work_that_it_opens():
    table = abandoned_halfway()
    assert redo.discarded_with(table.tree, table["gate"]) == [table["wording"]]


def test_an_approval_inside_abandoned_work_is_not_voided_unconfirmed():
    table = abandoned_halfway()
    table.answer("gate", LEGAL, "approve", changing=True)
    assert not table["wording"].superseded
    table.decide("redo", "Redo")
    assert table["wording"].superseded and table["send"].status == "running"


def test_a_modified_agent_that_is_held_does_not_keep_back_its_own_release():
    table = Table()
    table.reply(ROOT, spawn("lead"), WAIT)
    table.reply("lead", approval("gate"), WAIT)
    table.answer("gate", LEGAL, "reject")
    table.reply("lead", ("complete", {"result": "Not approved."}))
    table.answer("gate", LEGAL, "changes", changing=True)
    table.reply("lead", ("read_tree", {}))
    table.reply(ROOT, change("modify", "lead", prompt="Apologise."), WAIT)
    assert table["lead"].holds
    table.decide("release", "Release", LEGAL)
    assert table["lead"].ticket and not table["lead"].holds
