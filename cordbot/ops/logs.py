"""Writes the log to stderr, as JSON unless a person is watching, and removes any secret from it."""

import contextlib
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import TextIO
from urllib.parse import unquote

import structlog
from structlog.typing import EventDict

from cordbot.agent.tools.mcp_servers.secrets import REFERENCE, SECRET_NAME, Mask, written_out
from cordbot.settings import Config, SettingsError, load_config, load_settings, saved_variables

HIDDEN = "[redacted]"
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)")
_SHAPES = re.compile(
    r"(?:xox[a-z][.-]|xapp-|sk-ant-)[\w.-]{8,}"
    # Whoever has a response URL can post, and whoever has a socket's ticket gets its events.
    r"|(?<=hooks\.slack\.com/)[\w/-]+|(?<=[?&]ticket=)[\w-]+|(?<=[?&]password=)[^\s&\"']+"
)


def redactor() -> Callable[[str], str]:
    mask = Mask()
    for secret in _known_secrets():
        mask.add(secret.strip(), HIDDEN)
    return lambda text: _URL_PASSWORD.sub(rf"\1{HIDDEN}", _SHAPES.sub(HIDDEN, mask.hide(text)))


def _known_secrets() -> Iterator[str]:
    """Yields the secrets in the environment, `.env` and `cord.toml`. A bad file is reported elsewhere."""
    variables, config = list(os.environ.items()), Config()
    with contextlib.suppress(OSError, ValueError, SettingsError):
        variables += [(name, value) for name, value in saved_variables().items() if value]
        config = load_config(load_settings())
    named = {
        *REFERENCE.findall(config.model_dump_json()),
        *(p.api_key_env for p in config.providers.values()),
    }
    written = [each.env | each.headers for each in config.mcp.values()]
    for fields in (*written, *(each.env for each in config.commands.values())):
        variables += written_out(fields)
    for name, value in variables:
        if name in named or SECRET_NAME.search(name):
            yield value
        for _, password in _URL_PASSWORD.findall(value):
            yield from (password, unquote(password))


def use_standard_logging() -> None:
    """Leaves Cord's log to the program that imports it. Left alone, structlog would print it on stdout."""
    if not structlog.is_configured():
        render = structlog.dev.ConsoleRenderer(
            colors=False, exception_formatter=structlog.dev.plain_traceback
        )
        structlog.configure(
            processors=[structlog.contextvars.merge_contextvars, render],
            logger_factory=structlog.stdlib.LoggerFactory(),
        )


def configure(level: int = logging.INFO) -> None:
    """Logs Cord's own lines from `level` up, and libraries' warnings."""
    redact = redactor()

    def without_secrets(_logger: object, _method: str, line: EventDict) -> EventDict:
        return {
            name: value if isinstance(value, int | float | None) else redact(str(value))
            for name, value in line.items()
        }

    stamp: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *stamp,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    plain = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    handler = _Handler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                without_secrets,
                plain if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
            ],
            foreign_pre_chain=stamp,
        )
    )
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("cordbot").setLevel(level)
    # Python would print these by itself, past the redaction.
    logging.captureWarnings(True)
    sys.excepthook = _crashed
    threading.excepthook = lambda crash: _crashed(crash.exc_type, crash.exc_value, crash.exc_traceback)
    sys.unraisablehook = lambda crash: _crashed(crash.exc_type, crash.exc_value, crash.exc_traceback)


class _Handler(logging.StreamHandler[TextIO]):
    def handleError(self, record: logging.LogRecord) -> None:
        """Logs a line that could not be formatted. The default would print its arguments unredacted."""
        if record.args:
            self.emit(
                logging.makeLogRecord(vars(record) | {"msg": f"{record.msg} {record.args}", "args": ()})
            )


def _crashed(kind: type[BaseException], error: BaseException | None, trace: TracebackType | None) -> None:
    if kind is not SystemExit:
        logging.getLogger("cordbot").critical("uncaught error", exc_info=(kind, error or kind(), trace))
