"""`[commands.NAME]` in cord.toml."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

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
