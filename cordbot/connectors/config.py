"""`[mcp.NAME]` in `cord.toml`."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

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
        if not (self.read_only or self.approvers):
            raise ValueError("list its read_only tools, or approvers for the others, or both")
        return self
