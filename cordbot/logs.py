"""Log lines on stderr: JSON, unless a person is watching, and never with a secret that we know of."""

import logging
import sys
import threading
from types import TracebackType
from typing import TextIO

import structlog
from structlog.typing import EventDict

from cordbot.operating.redaction import redactor


def configure(level: int = logging.INFO) -> None:
    """Our own lines from `level` up, and libraries' warnings."""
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
        """The default prints the line's arguments as they are."""
        if record.args:
            self.emit(
                logging.makeLogRecord(vars(record) | {"msg": f"{record.msg} {record.args}", "args": ()})
            )


def _crashed(kind: type[BaseException], error: BaseException | None, trace: TracebackType | None) -> None:
    if kind is not SystemExit:
        logging.getLogger("cordbot").critical("uncaught error", exc_info=(kind, error or kind(), trace))
