"""Describes the tokens and keys that people paste: what each looks like, and where to find it."""

from dataclasses import dataclass

from cordbot.errors import UserError
from cordbot.settings import Settings, revealed


@dataclass(frozen=True)
class Credential:
    variable: str
    name: str
    prefix: str
    where: str

    def value_in(self, settings: Settings) -> str:
        return revealed(getattr(settings, self.variable.lower()))

    def checked_value(self, settings: Settings) -> str:
        """Returns the value if it is of the right kind, so that no service is sent another's secret."""
        value = self.value_in(settings)
        if not value:
            raise UserError(
                f"{self.variable} is not set. Run `cordbot setup`, or find it under {self.where}."
            )
        kind = next((kind for prefix, kind in _KINDS.items() if value.startswith(prefix)), self.name)
        if kind != self.name:
            raise UserError(f"That is the {kind}, not the {self.name}, which is under {self.where}.")
        if not (value.isascii() and value.isprintable()) or " " in value:
            raise UserError(f"The {self.name} has stray characters. Copy it again from {self.where}.")
        return value


BOT_TOKEN = Credential("SLACK_BOT_TOKEN", "bot token", "xoxb-", "OAuth & Permissions > Bot User OAuth Token")
APP_TOKEN = Credential("SLACK_APP_TOKEN", "app-level token", "xapp-", "Basic Information > App-Level Tokens")
SIGNING_SECRET = Credential(
    "SLACK_SIGNING_SECRET", "signing secret", "", "Basic Information > App Credentials"
)
API_KEY = Credential("ANTHROPIC_API_KEY", "Anthropic API key", "sk-ant-", "API keys in the Claude Console")
_KINDS = {each.prefix: each.name for each in (BOT_TOKEN, APP_TOKEN, API_KEY)} | {
    "xoxp-": "user token",
    "xoxe": "configuration or rotating token",
}
