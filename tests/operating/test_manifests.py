"""The manifests ask for exactly what the code uses, and a wheel carries them."""

import ast
import json
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from cordbot.interfaces.slack.listeners import ROUTES
from cordbot.interfaces.slack.pacing import PER_MINUTE
from cordbot.sandbox.slack import model as sandbox
from cordbot.sandbox.slack.methods import METHODS

ROOT = Path(__file__).parents[2]
CONVERSATIONS = ("channels", "groups", "im", "mpim")
READ, HISTORY = ({f"{kind}:{access}" for kind in CONVERSATIONS} for access in ("read", "history"))
# The sandbox's table has the scope of every other method. These depend on the conversation.
SCOPES_BY_CONVERSATION = {
    "conversations.info": READ,
    "conversations.members": READ,
    "users.conversations": READ,
    "conversations.history": HISTORY,
    "conversations.replies": HISTORY,
    "conversations.open": {"im:write"},
    "conversations.invite": {"channels:write.invites", "groups:write.invites"},
}
SCOPES_OF_EVENT = {
    "message": HISTORY,
    "app_mention": {"app_mentions:read"},
    "app_home_opened": set(),
    "reaction_added": {"reactions:read"},
}


def manifest(mode):
    return json.loads((ROOT / "manifests" / f"{mode}.json").read_bytes())


def methods_in_the_code():
    sources = (path for path in (ROOT / "cordbot/interfaces/slack").rglob("*.py") if path.name != "pacing.py")
    nodes = (node for path in sources for node in ast.walk(ast.parse(path.read_bytes())))
    return {node.value for node in nodes if isinstance(node, ast.Constant)} & {*METHODS, *PER_MINUTE}


def events_in_the_code():
    return {name for routes in ROUTES for name in routes.events}


@pytest.mark.parametrize("mode", ["socket", "http"])
def test_the_scopes_are_those_of_the_methods_and_events_in_the_code(mode):
    used = {"commands"}.union(
        *(SCOPES_BY_CONVERSATION.get(name, {METHODS[name].scope}) for name in methods_in_the_code()),
        *(SCOPES_OF_EVENT[name] for name in events_in_the_code()),
    ) - {None}
    assert set(manifest(mode)["oauth_config"]["scopes"]["bot"]) == used == sandbox.SCOPES


@pytest.mark.parametrize("mode", ["socket", "http"])
def test_the_events_are_those_that_the_code_listens_to(mode):
    messages = {f"message.{kind}" for kind in CONVERSATIONS}
    used = set().union(*(messages if name == "message" else {name} for name in events_in_the_code()))
    assert set(manifest(mode)["settings"]["event_subscriptions"]["bot_events"]) == used == sandbox.EVENTS


def test_the_two_manifests_differ_only_in_how_events_arrive():
    http = manifest("http")
    del http["features"]["slash_commands"][0]["url"]
    del http["settings"]["interactivity"]["request_url"]
    del http["settings"]["event_subscriptions"]["request_url"]
    assert http["settings"]["socket_mode_enabled"] is False
    http["settings"]["socket_mode_enabled"] = True
    assert http == manifest("socket")


def test_the_wheel_holds_every_file_of_the_package_and_the_manifests(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    files = (path for path in (ROOT / "cordbot").rglob("*") if path.is_file())
    expected = {path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts}
    expected |= {"cordbot/manifests/socket.json", "cordbot/manifests/http.json"}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
