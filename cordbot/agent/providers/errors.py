"""Every way a model call fails, sorted by what the caller should do next."""

import re
from typing import Any, Literal

ErrorKind = Literal["transient", "invalid", "context_full", "account", "tool_disabled"]
Cause = Literal[
    "key", "workspace", "money", "barred", "too_long", "thinking", "container",
    "web_search", "web_fetch", "code_execution", "tool_search_tool_regex",
]  # fmt: skip

STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}
CAUSE_OF_STATUS: dict[int, Cause] = {401: "key", 402: "money", 403: "barred", 413: "too_long"}
# OpenAI-compatible servers put some of these in the error's type.
CAUSE_OF_CODE: dict[str, Cause] = {
    "invalid_api_key": "key",
    "billing_error": "money",
    "billing_hard_limit_reached": "money",
    "contract_spend_limit_reached": "money",
    "enforced_spend_limit_reached": "money",
    "insufficient_quota": "money",
    "linked_organization_spend_limit_reached": "money",
    "cmek_key_disabled": "barred",
    "cmek_key_network_blocked": "barred",
    "cmek_not_approved": "barred",
    "inference_geo_required": "barred",
    "organization_on_hold": "barred",
    "region_not_supported": "barred",
    "context_length_exceeded": "too_long",
    "document_text_limit_exceeded": "too_long",
    "exceed_context_size_error": "too_long",
    "request_body_too_large_after_decoding": "too_long",
    "request_json_values_limit_exceeded": "too_long",
    "organization_url_fetch_disabled": "web_fetch",
}
# These causes arrive as a plain 400 with no code, so only their wording tells them apart.
CAUSE_OF_WORDING: dict[str, Cause] = {
    r"credit balance is too low|reached your specified .*usage limits": "money",
    r"anthropic-workspace-id ": "workspace",
    r"organization has been disabled|data retention": "barred",
    r"prompt is too long|context (length|size|window)|input token count .*exceeds": "too_long",
    r"(too many|at most \d+|maximum of \d+) (images|PDF)": "too_long",
    r"\bweb.search\b.* (not enabled|disabled|turned off)": "web_search",
    r"\bweb.fetch\b.* (not enabled|disabled|turned off)": "web_fetch",
    r"\bcode.execution\b.* (not enabled|disabled|turned off)": "code_execution",
    r"bound to a different conversation": "thinking",
    r"\bcontainer\b.* (expired|not found|not exist)": "container",
    r"tool_search_tool|defer_loading": "tool_search_tool_regex",
}
# A complaint about a schema quotes it, and its author's words say nothing about the cause.
ABOUT_A_SCHEMA = re.compile(r"input_schema|function\.parameters|^Invalid schema")


class ModelError(Exception):
    """A failed model call. Its text names the cause and the fix, and is safe to show."""

    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        *,
        retry_after: float | None = None,
        maybe_billed: bool = False,
        tool: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed  # This is true if the stream had begun.
        self.tool = tool  # For "tool_disabled", this is the tool that is off.
        self.status: int | None = None
        self.cause: Cause | None = None
        self.request_id: str | None = None  # The provider's support asks for this.


def unfinished(cause: str) -> ModelError:
    return ModelError("transient", f"The model's reply {cause}; try again.", maybe_billed=True)


def from_api(provider: str, status: int, error: Any, api_key: str, retry_after: str = "") -> ModelError:
    """Explain an API's error object. `status` is 200 for one that arrived within a stream."""
    if not isinstance(error, dict):  # It may be a proxy's error page.
        error = {"message": error if isinstance(error, str) and "<" not in error else ""}
    details = error.get("details")
    code = details.get("error_code") if isinstance(details, dict) else None
    if status == 200:
        number = error.get("code")
        status = number if isinstance(number, int) else STATUS_OF_TYPE.get(str(error.get("type")), 503)
    said = re.sub(rf"(?<!\w){re.escape(api_key)}(?!\w)", "[key]", str(error.get("message") or ""))
    said = said[:500].rstrip(". ") or f"HTTP {status}"

    labels = map(str, (code, error.get("code"), error.get("type")))
    cause = next((CAUSE_OF_CODE[label] for label in labels if label in CAUSE_OF_CODE), None)
    if not cause and not code and status in (400, 403, 404) and not ABOUT_A_SCHEMA.search(said):
        cause = next((each for words, each in CAUSE_OF_WORDING.items() if re.search(words, said, re.I)), None)
    cause = cause or CAUSE_OF_STATUS.get(status)
    failure = _explained(provider, status, cause, said, retry_after)
    failure.status, failure.cause = status, cause
    return failure


def _explained(provider: str, status: int, cause: Cause | None, said: str, retry_after: str) -> ModelError:
    match cause:
        case "key":  # The API's own message may quote part of the key.
            return ModelError("account", f"{provider} did not accept the API key. Set a valid one.")
        case "workspace":
            fix = "Set ANTHROPIC_WORKSPACE_ID to its id, from Settings > Workspaces in the Claude Console."
            return ModelError("account", f"{provider} needs to know this key's workspace. {fix}")
        case "money":
            message = f"{provider} will not bill this account ({said}). Add credit or raise its limit."
            return ModelError("account", message)
        case "barred":
            message = f"{provider} denied this account access ({said}). Check the account's settings."
            return ModelError("account", message)
        case "too_long":
            message = f"The conversation is too large for the model ({said}). Send it less."
            return ModelError("context_full", message)
        case "web_search" | "web_fetch" | "code_execution":
            name = cause.replace("_", " ")
            message = f"The organisation has turned {name} off. An admin can turn it on at {provider}."
            return ModelError("tool_disabled", message, tool=cause)
        case "tool_search_tool_regex":
            return ModelError("tool_disabled", f"{provider} has no tool search here ({said}).", tool=cause)
    if status in (408, 409, 429) or status >= 500:
        seconds = float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after) else None
        message = f"{provider} is busy or unwell ({said}); try again shortly."
        return ModelError("transient", message, retry_after=seconds)
    fix = " Check the model's name and the API's address." if status == 404 else ""
    return ModelError("invalid", f"{provider} refused the request ({said}).{fix}")
