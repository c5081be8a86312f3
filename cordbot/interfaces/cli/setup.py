"""`cordbot setup`: from nothing to a first `/cord` in four steps."""

import getpass
import io
import os
import re
import signal
import sys
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import get_args

from dotenv.parser import parse_stream
from pydantic import SecretStr
from typer import echo

from cordbot.agent.providers.tiers import CLAUDE, split_name
from cordbot.errors import UserError
from cordbot.interfaces.cli.doctor import check_model
from cordbot.interfaces.slack import checks, manifests
from cordbot.ops.credential_formats import API_KEY, APP_TOKEN, BOT_TOKEN, SIGNING_SECRET, Credential
from cordbot.settings import ENV_FILE, TEXT_ENCODING, Settings, load_config, load_settings
from cordbot.tree.model import Tier


def save(variable: str, value: str) -> None:
    """Sets the variable in `.env`, which gets mode 0600 and is never readable by others on the way."""
    _write(f"{_without(variable, keep_as_comment=False)}{variable}={value}\n")


def comment_out(variable: str) -> None:
    _write(_without(variable, keep_as_comment=True))


def _without(variable: str, keep_as_comment: bool) -> str:
    # The `set_key` of dotenv either misses a first line behind a byte order mark or writes such a mark.
    path, text = Path(ENV_FILE), ""
    for entry in parse_stream(io.StringIO(path.read_text(TEXT_ENCODING) if path.exists() else "")):
        written = entry.original.string
        if entry.key != variable:
            text += written
        else:
            line = written.lstrip()
            text += written.removesuffix(line)  # The blank lines before it.
            if keep_as_comment:
                text += f"# {line}"
    return text if text.endswith("\n") or not text else f"{text}\n"


def _write(text: str) -> None:
    path = Path(ENV_FILE).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as private:
            draft = Path(private, path.name)
            draft.touch(0o600)
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Run this in a folder of your own.") from None


# This comes along when a token is copied from a settings file, or pasted into some terminals.
_WRAPPING = re.compile(r"\x1b\[20[01]~|^\ufeff?\s*(export\s+)?([A-Z_]+\s*=)?[\s\"']*|[\s\"']+$")


async def set_up(public_url: str | None) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would not interrupt a prompt.
    link, settings = manifests.creation_link(public_url), load_settings()
    config = load_config(settings)

    echo(f"1. Open this link, pick your workspace, and press Create, then Install to Workspace:\n\n{link}\n")
    echo(f"   Copy the token under {BOT_TOKEN.where}.")
    await _take(BOT_TOKEN, settings, checks.check_bot_token)

    if public_url:
        echo(f"\n2. Copy the Signing Secret under {SIGNING_SECRET.where}.")
        await _take(SIGNING_SECRET, settings, checks.check_signing_secret)
        if settings.slack_app_token:
            comment_out(APP_TOKEN.variable)
            echo(f"   {APP_TOKEN.variable} would turn on Socket Mode, so it is left out of {ENV_FILE}.")
            _warn_if_overridden(APP_TOKEN, "")
    else:
        echo(f"\n2. Under {APP_TOKEN.where}, generate a token with the scope connections:write.")
        await _take(APP_TOKEN, settings, checks.check_app_token)

    tiers = (t for t in get_args(Tier) if split_name(getattr(settings, f"cord_model_{t}"))[0] == CLAUDE)
    if settings.cord_cloud:
        echo("\n3. CORD_CLOUD is set, so no Anthropic key is needed. `cordbot doctor` checks the cloud.")
    elif tier := next(tiers, None):
        echo(f"\n3. Create a key under {API_KEY.where}: https://platform.claude.com/settings/keys")
        await _take(API_KEY, settings, partial(check_model, config=config, tier=tier))
    else:
        echo("\n3. No tier uses Claude, so no Anthropic key is needed.")

    verify = " In the app's Event Subscriptions, press Retry to verify the request URL." if public_url else ""
    echo(f"\n4. Run `cordbot serve` in this folder.{verify} Then type /cord and a goal in Slack.")


async def _take(wanted: Credential, settings: Settings, check: Callable[[Settings], Awaitable[str]]) -> None:
    """Asks until the service accepts it, and saves it at once, so that stopping halfway loses nothing."""
    value, on_enter = wanted.value_in(settings), " (Enter keeps the present one)"
    while True:
        value = _pasted(f"   Paste the {wanted.name}{on_enter if value else ''}: ", wanted) or value
        if not value:
            continue
        trial = settings.model_copy(update={wanted.variable.lower(): SecretStr(value)})
        try:
            wanted.checked_value(trial)
            found = await check(trial)
        except UserError as error:
            echo(f"   {error}")
            on_enter = " (Enter tries the same again)"
        else:
            save(wanted.variable, value)
            echo(f"   Saved in {ENV_FILE}. {found}")
            return _warn_if_overridden(wanted, value)


def _pasted(prompt: str, wanted: Credential) -> str:
    try:
        if sys.stdin.isatty():
            typed = getpass.getpass(prompt)
        else:
            echo(prompt)
            typed = input()
    except EOFError:
        raise UserError(
            f"The input ended without a working {wanted.name}. What was accepted is in {ENV_FILE}; "
            "run `cordbot setup` again."
        ) from None
    return _WRAPPING.sub("", typed)


def _warn_if_overridden(credential: Credential, value: str) -> None:
    if os.environ.get(credential.variable, "").strip() not in ("", value):
        echo(f"   Your environment sets another one, which wins. Run: unset {credential.variable}")
