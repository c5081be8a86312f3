"""Settings from the environment and `.env`, and the structured ones from `cord.toml`."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from dotenv import dotenv_values
from platformdirs import user_data_path
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
    SecretStr,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, SettingsConfigDict

from cordbot.errors import UserError

# What `[channels.…]` calls the runs that have no channel.
TERMINAL = "terminal"

# Never two underscores in a row: those part it from a tool's name.
ServerName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$", max_length=24)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class ServerConfig(BaseModel):
    """In `args`, `env`, `url` and `headers`, `${NAME}` is a secret from the environment or `.env`."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    command: str = ""
    args: list[str] = Field(default=[], repr=False)
    env: dict[str, str] = Field(default={}, repr=False)
    cwd: str | None = None
    url: str = Field(default="", repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    # Whose account agents use, on a server that wants OAuth: one that an admin connects, or the requester's.
    sign_in: Literal["shared", "personal"] | None = None
    scopes: list[Annotated[str, StringConstraints(pattern=r"^[!#-\[\]-~]+$")]] | None = None
    # These are for a service that does not let clients register themselves, such as GitHub.
    issuer: str = ""
    client_id: str = ""
    client_secret: str = Field(default="", repr=False)
    # These run freely. Any other tool waits for one of the approvers, and without them is not offered.
    read_only: list[str] = []
    approvers: list[Annotated[str, StringConstraints(pattern=r"^\S+$")]] = []
    timeout: Seconds = 60
    connect_timeout: Seconds = 30

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if self.url and (self.args or self.env or self.cwd):
            raise ValueError("args, env and cwd go with command, not with url")
        if self.command and self.headers:
            raise ValueError("headers go with url, not with command")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("url must begin with https:// or http://")
        if self.sign_in and not self.url:
            raise ValueError("sign_in goes with url, not with command")
        if not self.sign_in and (self.scopes or self.issuer or self.client_id or self.client_secret):
            raise ValueError(
                'scopes, issuer, client_id and client_secret need sign_in = "shared" or "personal"'
            )
        if (self.client_id and not self.issuer) or (self.client_secret and not self.client_id):
            raise ValueError("client_secret needs client_id, which needs issuer")
        if not (self.read_only or self.approvers):
            raise ValueError("list its read_only tools, or approvers for the others, or both")
        return self


# Where a command finds its node's server. Not CORD_, because those are settings.
URL_VARIABLE, TOKEN_VARIABLE = "CORDBOT_MCP_URL", "CORDBOT_MCP_TOKEN"

_CLAUDE_CODE_FLAGS = [
    *("--print", "--bare", "--no-session-persistence", "--disable-slash-commands"),
    *("--output-format", "json", "--max-budget-usd", "{max_dollars}"),
    *("--system-prompt-file", "{system_prompt}", "--mcp-config", "{mcp_config}", "--strict-mcp-config"),
    *("--tools", "", "--allowedTools", "mcp__cord", "--permission-mode", "dontAsk"),
]
_CLAUDE_CODE_ENV = {
    "ANTHROPIC_API_KEY": "${CLAUDE_CODE_API_KEY}",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # "@/some/path" in a prompt must never attach that file. --bare sees to that too.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "MAX_MCP_OUTPUT_TOKENS": "200000",
}


class CommandConfig(BaseModel):
    """A program that works a node. It reads its prompt on stdin and prints its final text on stdout.

    In `command`, `{mcp_config}` is a file with the node's server under `mcpServers`, `{mcp_url}` is that
    server's address, `{system_prompt}` is a file with what would otherwise begin the prompt, and
    `{max_dollars}` is the setting. In `env`, `${NAME}` is a secret from the environment or `.env`.
    A preset adds its own arguments, variables and output format.
    """

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    preset: Literal["claude-code"] | None = None
    command: list[str] = []
    env: dict[str, str] = Field(default={}, repr=False)
    # json: one object with `result`, and optionally `total_cost_usd` and `is_error`.
    output: Literal["text", "json"] = "text"
    # Reserved for each start of the program, and charged unless it reports its cost.
    max_dollars: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1
    # How long it has to report its cost and exit, once it is told that its turn is over.
    exit_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 30

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not (self.preset or self.command):
            raise ValueError("give a preset or a command")
        if self.preset and not self.max_dollars:
            raise ValueError("max_dollars must be above 0 with a preset")
        return self

    def expanded(self) -> "CommandConfig":
        if self.preset is None:
            return self
        command = [*(self.command or ["claude"]), *_CLAUDE_CODE_FLAGS]
        return CommandConfig.model_validate(
            self.model_dump()
            | {"preset": None, "command": command, "env": _CLAUDE_CODE_ENV | self.env, "output": "json"}
        )


Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Cloud = Literal["aws", "bedrock", "google_cloud", "vertex", "foundry"]
MIN_TOKEN_KEY = 32
ENV_FILE = ".env"
TEXT_ENCODING = "utf-8-sig"
_OUR_OWN = re.compile(r"SLACK_(BOT_TOKEN|APP_TOKEN|SIGNING_SECRET)|ANTHROPIC_API_KEY|CORD_\w+", re.I)


class SettingsError(UserError):
    """A setting is missing or wrong. The message names it."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ChannelConfig(Section):
    instructions: str = ""
    quiet: bool = False
    web: bool = True
    code: bool = True
    # Whether its runs recall earlier ones.
    memory: bool = True
    tools: list[str] = []
    # Servers that are off until an admin switches them on in Slack.
    optional_tools: list[str] = []
    # What a run gets unless its requester says otherwise.
    budget: Dollars | None = None
    monthly_budget: Dollars | None = None


class ChannelOverrides(BaseModel):
    """What an admin has set in chat. It is stored, so its fields' names and defaults must stay."""

    instructions: str = ""
    quiet: bool | None = None
    web: bool = True
    code: bool = True
    # These are the servers that were switched on or off.
    tools: dict[str, bool] = {}
    budget: Dollars | None = None
    monthly_budget: Dollars | None = None

    def applied_to(self, in_file: ChannelConfig) -> ChannelConfig:
        """The file sets the bounds, even if it was tightened after these were saved."""
        allowed = dict.fromkeys((*in_file.tools, *in_file.optional_tools))
        changed = {
            "instructions": "\n\n".join(filter(None, (in_file.instructions, self.instructions))),
            "quiet": in_file.quiet if self.quiet is None else self.quiet,
            "web": in_file.web and self.web,
            "code": in_file.code and self.code,
            "tools": [name for name in allowed if self.tools.get(name, name in in_file.tools)],
            "budget": min(filter(None, (in_file.budget, self.budget)), default=None),
            "monthly_budget": min(filter(None, (in_file.monthly_budget, self.monthly_budget)), default=None),
        }
        return in_file.model_copy(update=changed)


class SettingsChange(NamedTuple):
    version: int
    author: str
    at: float
    overrides: ChannelOverrides


class ProviderConfig(Section):
    """A server that speaks OpenAI's chat completions."""

    base_url: str
    api_key_env: str | None = None


class PriceConfig(Section):
    """Dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    context_window: PositiveInt


class Config(Section):
    """`cord.toml`."""

    admins: list[str] = []
    allowed_channels: list[str] = []
    defaults: ChannelConfig = ChannelConfig()
    channels: dict[str, ChannelConfig] = {}
    mcp: dict[ServerName, ServerConfig] = {}
    providers: dict[str, ProviderConfig] = {}
    commands: dict[str, CommandConfig] = {}
    prices: dict[str, PriceConfig] = {}

    @model_validator(mode="after")
    def _tools_are_servers(self) -> Self:
        sections = {f"channels.{id_}": each for id_, each in self.channels.items()}
        for section, config in {"defaults": self.defaults, **sections}.items():
            for key, names in (("tools", config.tools), ("optional_tools", config.optional_tools)):
                if unknown := set(names) - self.mcp.keys():
                    raise ValueError(f"[{section}] lists {min(unknown)!r} in {key}, but [mcp] lacks it")
        return self

    def channel(self, channel_id: str) -> ChannelConfig:
        """Returns what the file says. `Engine.channel_settings` adds what admins have set in chat."""
        if (own := self.channels.get(channel_id)) is None:
            return self.defaults
        merged = own.model_dump(exclude_unset=True)
        if "tools" in merged:
            merged.setdefault("optional_tools", [])  # A channel's own list is all that it may have.
        return self.defaults.model_copy(update=merged)

    def servers(self, at_terminal: bool) -> set[str]:
        """Names the MCP servers that a run at the terminal, or else in chat, can come to have."""
        if at_terminal:
            return set(self.channel(TERMINAL).tools)
        in_chat = (self.defaults, *(self.channel(id_) for id_ in self.channels if id_ != TERMINAL))
        return {name for each in in_chat for name in (*each.tools, *each.optional_tools)}


class Settings(BaseSettings):
    """Each field is the environment variable of the same name, in capitals."""

    model_config = SettingsConfigDict(
        env_file=ENV_FILE, env_file_encoding=TEXT_ENCODING, env_ignore_empty=True, extra="ignore"
    )

    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_signing_secret: SecretStr | None = None
    slack_api_url: str = "https://slack.com/api/"
    anthropic_api_key: SecretStr | None = None
    anthropic_base_url: str | None = None
    anthropic_workspace_id: Annotated[str | None, Field(pattern=r"^\s*[\w-]+\s*$")] = None

    # Claude through a cloud's account, in place of ANTHROPIC_API_KEY.
    cord_cloud: Cloud | None = None
    # It encrypts the tokens of those who have signed in to tools.
    cord_token_key: SecretStr | None = None
    cord_config: Path | None = None
    cord_database_url: SecretStr = Field(
        default_factory=lambda: SecretStr(f"sqlite:///{user_data_path('cordbot') / 'cord.db'}")
    )
    cord_model_fast: str = "claude-haiku-5-5"
    cord_model_standard: str = "claude-sonnet-5-6"
    cord_model_deep: str = "claude-opus-5-6"
    cord_run_budget_usd: Dollars = 5
    cord_person_daily_budget_usd: Dollars = 25
    cord_daily_budget_usd: Dollars = 100
    cord_monthly_budget_usd: Dollars | None = None
    cord_max_nodes: PositiveInt = 200
    cord_max_depth: Annotated[int, Field(gt=0, le=100)] = 5
    cord_max_turns: Annotated[int, Field(ge=3)] = 50
    cord_max_agents: PositiveInt = 32
    cord_max_runs_per_minute: PositiveInt = 10
    cord_step_seconds: Annotated[float, Field(gt=0)] = 600
    cord_retention_days: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    cord_port: Annotated[int, Field(ge=0, le=65535)] = 3000
    cord_host: str | None = None


def load_settings() -> Settings:
    try:
        _refuse_misspelt([*os.environ, *saved_variables()])
        return Settings()
    except OSError as error:
        raise SettingsError(f"Cannot read {ENV_FILE}: {error.strerror}. Run Cord as its owner.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{ENV_FILE} is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        faults = (f"{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
        raise SettingsError("\n".join(faults)) from None


def load_config(settings: Settings) -> Config:
    path = settings.cord_config or Path("cord.toml")
    if settings.cord_config is None and not path.exists():
        return Config()
    try:
        return Config.model_validate(tomllib.loads(path.read_text(encoding=TEXT_ENCODING)))
    except ValidationError as error:
        raise SettingsError("\n".join(f"{path}: {_explained(fault)}." for fault in error.errors())) from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {path}: {error}") from None


def saved_variables() -> dict[str, str | None]:
    return dotenv_values(ENV_FILE, encoding=TEXT_ENCODING)


def revealed(value: SecretStr | None) -> str:
    """Empty if it is not set, or blank."""
    return value.get_secret_value().strip() if value else ""


def token_key(settings: Settings, config: Config) -> str:
    """The key to the stored sign-ins. It is needed only if some server takes one."""
    key = revealed(settings.cord_token_key)
    if len(key) < MIN_TOKEN_KEY and any(server.sign_in for server in config.mcp.values()):
        raise SettingsError(
            f"sign_in in cord.toml needs CORD_TOKEN_KEY, of at least {MIN_TOKEN_KEY} characters. "
            "Make one with `openssl rand -hex 32`, and keep it apart from the database's backups."
        )
    return key


def secret(variable: str) -> str:
    """A value that `cord.toml` names instead of holding. It goes to others, so it is never one of ours."""
    if _OUR_OWN.fullmatch(variable):
        raise SettingsError(f"{variable} is Cord's own and is given to no server. Give it one of its own.")
    value = (os.environ.get(variable) or saved_variables().get(variable) or "").strip()
    if not value:
        raise SettingsError(
            f"cord.toml needs {variable}, which is not set in the environment or in {ENV_FILE}."
        )
    return value


def _explained(fault: ErrorDetails) -> str:
    problem = "there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
    return ": ".join(filter(None, (".".join(map(str, fault["loc"])), problem.removeprefix("Value error, "))))


def _refuse_misspelt(names: Iterable[str]) -> None:
    known = [name.upper() for name in Settings.model_fields]
    for name in map(str.upper, names):
        # Other programs have SLACK_ and ANTHROPIC_ variables too, so only near misses of ours count.
        if name in known or not name.startswith(("CORD_", "SLACK_", "ANTHROPIC_")):
            continue
        near = difflib.get_close_matches(name, known, n=1, cutoff=0.6 if name.startswith("CORD_") else 0.92)
        if near or name.startswith("CORD_"):
            raise SettingsError(f"{name} is not a setting." + (f" Did you mean {near[0]}?" if near else ""))


OWNER_PREFIX = "terminal-"
