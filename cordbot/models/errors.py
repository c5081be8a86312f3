"""Every way a model call fails, sorted by what the caller should do next."""

import re
from typing import Any, Literal

Kind = Literal["passing", "invalid", "context_full", "account", "tool_disabled"]

# Providers give many of these causes no code of their own, so the words must be read too.
NO_MONEY = re.compile(r"credit balance|spend.limit|usage limits|insufficient.quota|billing.error", re.I)
ACCOUNT_BARRED = re.compile(
    r"organization.(on.hold|has been disabled)|data retention|^cmek_key_(dis|net)", re.I
)
TOO_LONG = re.compile(
    r"prompt is too long|context.(length|size|window)|(too many|at most \d+) (images|PDF)", re.I
)
SERVER_TOOL = re.compile(r"(web.search|web.fetch|code.execution).*(not enabled|disabled|turned off)", re.I)


class ModelError(Exception):
    """Its text names the cause and the fix, and is safe to show."""

    def __init__(
        self,
        kind: Kind,
        message: str,
        *,
        retry_after: float | None = None,
        maybe_billed: bool = False,
        tool: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed  # The stream had begun.
        self.tool = tool  # Which one is off, for "tool_disabled".


def unfinished(cause: str) -> ModelError:
    return ModelError("passing", f"The model's reply {cause}; try again.", maybe_billed=True)


def from_api(provider: str, status: int, error: Any, api_key: str, retry_after: str = "") -> ModelError:
    """Explain an API's error object. `status` is 200 for one that arrived within a stream."""
    if not isinstance(error, dict):  # A proxy's error page, say.
        error = {"message": error if isinstance(error, str) and "<" not in error else ""}
    details = error.get("details")
    code = details.get("error_code") if isinstance(details, dict) else error.get("code")
    said = re.sub(rf"(?<!\w){re.escape(api_key)}(?!\w)", "[key]", str(error.get("message") or ""))
    said = said[:500].rstrip(". ") or f"HTTP {status}"
    clues = f"{code} {error.get('type')} {said}"

    if status == 401:  # What it said may quote part of the key.
        return ModelError("account", f"{provider} did not accept the API key. Set a valid one.")
    if status == 402 or NO_MONEY.search(clues):
        return ModelError(
            "account", f"{provider} will not bill this account ({said}). Add credit or raise its limit."
        )
    if status in (400, 403) and (off := _disabled_tool(code, said)):
        message = (
            f"The organisation has turned {off.replace('_', ' ')} off. An admin can turn it on at {provider}."
        )
        return ModelError("tool_disabled", message, tool=off)
    if status == 403 or ACCOUNT_BARRED.search(clues):
        return ModelError(
            "account", f"{provider} denied this account access ({said}). Check the account's settings."
        )
    if status == 413 or (status != 429 and TOO_LONG.search(clues)):
        return ModelError(
            "context_full", f"The conversation is too large for the model ({said}). Send it less."
        )
    if status in (408, 409, 429) or status >= 500 or (status == 200 and "invalid_request" not in clues):
        seconds = float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after) else None
        message = f"{provider} is busy or unwell ({said}); try again shortly."
        return ModelError("passing", message, retry_after=seconds)
    fix = " Check the model's name and the API's address." if status == 404 else ""
    return ModelError("invalid", f"{provider} refused the request ({said}).{fix}")


def _disabled_tool(code: object, said: str) -> str | None:
    if code == "organization_url_fetch_disabled":
        return "web_fetch"
    found = SERVER_TOOL.search(said)
    return re.sub(r"\W", "_", found[1].lower()) if found else None
