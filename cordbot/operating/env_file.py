"""Changes one variable in `.env`, and nothing else there."""

import io
import tempfile
from pathlib import Path

from dotenv.parser import parse_stream

from cordbot.errors import UserError
from cordbot.settings import ENV_FILE, TEXT_ENCODING


def save(variable: str, value: str) -> None:
    """Set it. The file ends up with mode 0600, and is never readable by others on the way."""
    _write(f"{_without(variable, keep_as_comment=False)}{variable}={value}\n")


def comment_out(variable: str) -> None:
    _write(_without(variable, keep_as_comment=True))


def _without(variable: str, keep_as_comment: bool) -> str:
    # Not dotenv's `set_key`, which misses a first line behind a byte order mark or else writes one.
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
