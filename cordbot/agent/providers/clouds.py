"""The clouds that sell Claude: which of the SDK's clients reaches each, and which tools each lacks."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from cordbot.agent.providers.interface import Json
from cordbot.settings import Cloud, SettingsError, saved_variables

_AWS = {
    "aws_region": "AWS_REGION",
    "aws_profile": "AWS_PROFILE",
    "aws_access_key": "AWS_ACCESS_KEY_ID",
    "aws_secret_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
}
_GOOGLE_TOKEN = "CLOUDSDK_AUTH_ACCESS_TOKEN"
# For each of cordbot's extras, a module that it installs and the base of that library's errors.
_EXTRAS = {
    "aws": ("botocore.exceptions", "BotoCoreError"),
    "google": ("google.auth.exceptions", "GoogleAuthError"),
}


@dataclass(frozen=True)
class CloudAccess:
    name: str
    client_class: str
    # The variable behind each of the client's arguments. The SDK itself does not read `.env`.
    variables: Mapping[str, str]
    extra: str = ""
    lacks: tuple[str, ...] = ()
    # It has only the first version of web search.
    basic_search: bool = False
    model_prefix: str = ""
    rewrites_body: bool = False

    @property
    def summary(self) -> str:
        lacking = f"lacks {', '.join(self.lacks)}, so agents go without" if self.lacks else "has every tool"
        return f"{self.name} {lacking}."

    def client(self, options: Json) -> Any:
        import anthropic

        known = {**saved_variables(), **os.environ}
        given: Json = {
            argument: value
            for argument, name in self.variables.items()
            if (value := (known.get(name) or "").strip())
        }
        if "api_key" in given:  # It would otherwise lose to AWS keys that are there for something else.
            given = {name: value for name, value in given.items() if name not in _AWS or name == "aws_region"}
        if token := given.get("token_provider"):
            given["token_provider"] = lambda: token
        if self.extra and not self._library_errors():
            raise SettingsError(f"{self.name} needs cordbot's `{self.extra}` extra. Install it.")
        try:
            return getattr(anthropic, self.client_class)(**given, **options)
        except (anthropic.AnthropicError, ValueError) as error:
            raise SettingsError(f"{self.name}: {error}") from None

    def credential_errors(self) -> tuple[type[Exception], ...]:
        import anthropic

        # The SDK raises a bare RuntimeError when its search for credentials finds none.
        return (anthropic.AnthropicError, RuntimeError, *self._library_errors())

    def _library_errors(self) -> list[type[Exception]]:
        with suppress(KeyError, ImportError):
            module, name = _EXTRAS[self.extra]
            return [getattr(import_module(module), name)]
        return []


CLOUDS: dict[Cloud, CloudAccess] = {
    "aws": CloudAccess(
        "Claude Platform on AWS",
        "AsyncAnthropicAWS",
        _AWS
        | {
            "api_key": "ANTHROPIC_AWS_API_KEY",
            "workspace_id": "ANTHROPIC_AWS_WORKSPACE_ID",
            "base_url": "ANTHROPIC_AWS_BASE_URL",
        },
        extra="aws",
    ),
    "bedrock": CloudAccess(
        "Amazon Bedrock",
        "AsyncAnthropicBedrockMantle",
        _AWS | {"api_key": "AWS_BEARER_TOKEN_BEDROCK", "base_url": "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"},
        extra="aws",
        lacks=("web_search", "web_fetch", "code_execution", "tool_search_tool_regex"),
        model_prefix="anthropic.",
    ),
    "google_cloud": CloudAccess(
        "Claude Platform on Google Cloud",
        "AsyncAnthropicGoogleCloud",
        {
            "project": "ANTHROPIC_GOOGLE_CLOUD_PROJECT",
            "location": "ANTHROPIC_GOOGLE_CLOUD_LOCATION",
            "workspace_id": "ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID",
            "base_url": "ANTHROPIC_GOOGLE_CLOUD_BASE_URL",
            "token_provider": _GOOGLE_TOKEN,
        },
        extra="google",
    ),
    "vertex": CloudAccess(
        "Vertex AI",
        "AsyncAnthropicVertex",
        {
            "project_id": "ANTHROPIC_VERTEX_PROJECT_ID",
            "region": "CLOUD_ML_REGION",
            "base_url": "ANTHROPIC_VERTEX_BASE_URL",
            "access_token": _GOOGLE_TOKEN,
        },
        extra="google",
        lacks=("web_fetch", "code_execution"),
        basic_search=True,
        rewrites_body=True,
    ),
    "foundry": CloudAccess(
        "Microsoft Foundry",
        "AsyncAnthropicFoundry",
        {
            "resource": "ANTHROPIC_FOUNDRY_RESOURCE",
            "api_key": "ANTHROPIC_FOUNDRY_API_KEY",
            "base_url": "ANTHROPIC_FOUNDRY_BASE_URL",
        },
    ),
}


def available(cloud: Cloud | None, hosted_tools: Sequence[Json]) -> Sequence[Json]:
    """The hosted tools that this cloud has, in the versions that it has."""
    if cloud is None:
        return hosted_tools
    access = CLOUDS[cloud]
    return [
        {"type": "web_search_20250305", "name": tool["name"], "max_uses": tool["max_uses"]}
        if access.basic_search and tool["name"] == "web_search"
        else tool
        for tool in hosted_tools
        if tool["name"] not in access.lacks
    ]
