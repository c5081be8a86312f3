"""Shows a number in its Excel format. No digit is rounded away, and dates are written as ISO 8601."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import from_excel

from cordbot.agent.tools.documents.tables import plain

TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|[0#?][0#?,.]*(?:E[+-]0+)?|\.[0#?]+|.', re.I | re.S)
DIGITS = re.compile(r"\.?[0#?]|general", re.I)


def formatter(code: str, epoch: datetime) -> Callable[[float], str]:
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    tokens = sections[0]
    if is_timedelta_format(code):
        return _duration
    if is_date_format("".join(token for token in tokens if not DIGITS.match(token))):
        return partial(_date, epoch)
    places = [at for at, token in enumerate(tokens) if DIGITS.match(token)]
    if not places:
        return partial(_worded, [_literal(section) for section in sections])
    if len(places) > 1:
        is_mask = not any("?" in tokens[at] or "." in tokens[at] for at in places) and "/" not in tokens
        return partial(_masked, tokens) if is_mask else plain
    digits = tokens[places[0]]
    before, after = _literal(tokens[: places[0]]).lstrip(), _literal(tokens[places[0] + 1 :]).rstrip()
    # Each comma after the digits shows the number in thousands.
    scale = 100.0 ** tokens.count("%") / 1000.0 ** (len(digits) - len(digits.rstrip(",")))
    width, _, decimals = (part.count("0") for part in digits.upper().partition("E")[0].partition("."))

    def show(value: float) -> str:
        text = f"{abs(value) * scale:.15g}"
        if (width > 1 or decimals) and "e" not in text:
            whole, _, fraction = text.partition(".")
            text = f"{whole.zfill(width)}.{fraction.ljust(decimals, '0')}".rstrip(".")
        return f"{'-' if value < 0 else ''}{before}{text}{after}"

    return show


def _literal(tokens: list[str]) -> str:
    texts = []
    for token in tokens:
        if token.startswith("[$"):
            texts.append(token[2:-1].partition("-")[0])
        elif token[0] not in "[_*@":
            texts.append(token.removeprefix("\\").strip('"'))
    return "".join(texts)


def _worded(words: list[str], value: float) -> str:
    """A format may show a word in place of a positive number, a negative one and zero."""
    at = 0 if value > 0 else 1 if value < 0 else 2
    word = words[at if at < len(words) else 0].strip()
    return f"{word} ({plain(value)})" if word else plain(value)


def _masked(tokens: list[str], value: float) -> str:
    """Spreads the digits over a mask, such as that of a telephone number or a postcode."""
    if value < 0 or not value.is_integer():
        return plain(value)
    rest, texts = f"{value:.0f}", []
    first = next(at for at, token in enumerate(tokens) if DIGITS.match(token))
    for at, token in reversed(list(enumerate(tokens))):
        if DIGITS.match(token):
            cut = 0 if at == first else -len(token)
            texts.append(rest[cut:].zfill(token.count("0")))
            rest = rest[:cut]
        else:
            texts.append(_literal([token]))
    return "".join(reversed(texts))


def _date(epoch: datetime, value: float) -> str:
    try:
        return plain(from_excel(value, epoch))
    except (OverflowError, ValueError):
        return f"{plain(value)} (not a valid date)"


def _duration(days: float) -> str:
    minutes, seconds = divmod(round(abs(days) * timedelta(days=1).total_seconds()), 60)
    return f"{'-' if days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
