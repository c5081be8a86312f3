"""The Slack app's manifests. `manifests/` is their source, and a wheel carries a copy."""

import json
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from cordbot.errors import UserError

EVENTS_PATH = "/slack/events"
# Cord works without these scopes. Each has the feature that needs it, and the events that go with it.
OPTIONAL_SCOPES = {"reactions:read": ("Triggers on a reaction", "reaction_added")}
_PACKAGE = Path(__file__).parents[2]


def manifest(mode: Literal["socket", "http"]) -> dict[str, Any]:
    packaged = _PACKAGE / "manifests"
    folder = packaged if packaged.is_dir() else _PACKAGE.parent / "manifests"
    return dict(json.loads((folder / f"{mode}.json").read_bytes()))


def scopes() -> set[str]:
    return set(manifest("socket")["oauth_config"]["scopes"]["bot"])


def creation_link(public_url: str | None) -> str:
    """Opens Slack's form for a new app. With a `public_url`, the app takes its events over HTTP."""
    filled = manifest("socket") if public_url is None else _over_http(_request_url(public_url))
    return "https://api.slack.com/apps?new_app=1&manifest_json=" + quote(
        json.dumps(filled, separators=(",", ":")), safe=""
    )


def _over_http(url: str) -> dict[str, Any]:
    filled = manifest("http")
    for command in filled["features"]["slash_commands"]:
        command["url"] = url
    for part in ("event_subscriptions", "interactivity"):
        filled["settings"][part]["request_url"] = url
    return filled


def _request_url(public_url: str) -> str:
    url = public_url.strip().rstrip("/").removesuffix(EVENTS_PATH) + EVENTS_PATH
    try:
        parts = urlsplit(url)
        if parts.scheme == "https" and parts.hostname and parts.path.endswith(EVENTS_PATH) and " " not in url:
            return url
    except ValueError:
        pass
    raise UserError(
        "--http takes the https:// address where Slack reaches Cord, as in https://cord.example.com"
    )
