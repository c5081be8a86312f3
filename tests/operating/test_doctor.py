import socket
import sys

import pytest

from cordbot.interfaces.cli.doctor import examine
from cordbot.sandbox.model import Fault
from tests.processes import cordbot


def failures(done):
    return [" ".join(line.split()[1:]) for line in done.out.splitlines() if line.startswith("FAIL")]


@pytest.mark.stores
async def test_a_sound_installation_passes_for_next_to_nothing(office, slack, model, tmp_path):
    (tmp_path / "cord.toml").write_text(
        f'admins = ["{office.sre.id}"]\n[channels.{office.eng.id}]\nquiet = true'
    )

    done = await cordbot("doctor", env=office.env)

    assert (done.status, done.err, failures(done)) == (0, "", [])
    assert "is sre-lead" in done.out and "is #eng" in done.out
    assert len(model.requests) == 3 and model.dollars < 0.001
    assert not slack.delivery.connections, "A socket would take events from the running bot."


async def test_one_run_names_every_fault_with_its_fix(office, slack, model, tmp_path):
    slack.settings.scopes -= {"files:read", "dnd:read"}
    gone = slack.add_user("former", deleted=True)
    model.script = lambda request: Fault.no_credit() if "haiku" in request.body["model"] else Fault(404)
    (tmp_path / "cord.toml").write_text(f"""
        admins = ["@sre-lead", "{gone.id}"]
        allowed_channels = ["#eng"]
        [mcp.tracker]
        command = "{tmp_path}/no-such-server"
        approvers = ["U0NOBODY"]
        [commands.coder]
        command = ["{tmp_path}/no-such-agent"]
        [commands.fine]
        command = ["{sys.executable}"]
    """)
    (tmp_path / ".env").write_text("CORD_MAX_AGENT=3\nCORD_MAX_NODES=many\n")
    (tmp_path / ".env").chmod(0o644)
    (tmp_path / "cord.db").write_text("This is not a database. " * 100)
    wrong = {"SLACK_APP_TOKEN": slack.bot_token, "CORD_MODEL_DEEP": "claude-unheard-of"}

    done = await cordbot("doctor", env=office.env | wrong | {"CORD_DATABASE_URL": "sqlite:///cord.db"})

    expected = [
        ("settings", "Did you mean CORD_MAX_AGENTS?"),
        ("settings", "CORD_MAX_NODES"),
        ("settings", "chmod 600 .env"),
        ("scopes", "lacks dnd:read, files:read. Add each"),
        ("admins", "Nobody has the id '@sre-lead'. Use Copy member ID"),
        ("admins", "deactivated"),
        ("mcp.tracker.approvers", "U0NOBODY"),
        ("allowed_channels", "'#eng'. Copy the id"),
        ("SLACK_APP_TOKEN", "That is the bot token, not the app-level token"),
        ("CORD_MODEL_FAST", "Add credit"),
        ("CORD_MODEL_STANDARD", "Check the model's name"),
        ("CORD_MODEL_DEEP", "no price is known for 'claude-unheard-of'"),
        ("database", "cordbot restore"),
        ("mcp.tracker", "Cannot connect"),
        ("commands.coder", "Install it"),
    ]
    assert (done.status, done.err) == (1, "")
    for line, (subject, fix) in zip(failures(done), expected, strict=True):
        assert line.startswith(f"{subject} ") and fix in line
    assert slack.bot_token not in done.out
    slack.calls.clear()


async def test_with_nothing_answering_it_says_what_it_could_not_check(slack, model, monkeypatch, tmp_path):
    (tmp_path / "cord.toml").write_text("admin = []")
    slack.faults.outage = True
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        unreachable = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        for name, value in (slack.env() | model.env() | unreachable).items():
            monkeypatch.setenv(name, value)
        findings = await examine()

    failed = {each.subject: each.text for each in findings if each.ok is False}
    assert "no such setting" in failed["cord.toml"]
    assert "Cannot reach Slack" in failed["SLACK_BOT_TOKEN"] and "Cannot reach" in failed["SLACK_APP_TOKEN"]
    assert "did not answer. Check the network" in failed["CORD_MODEL_DEEP"]
    assert [each.subject for each in findings if each.ok is None] == ["cord.toml", "scopes"]
