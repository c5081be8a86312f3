"""Which of SQLite's errors are the file's fault, and how to fix each."""

import sqlite3
from pathlib import Path

from cordbot.errors import StoreError

LOCK_WAIT_SECONDS = 5
DAMAGED = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
_FIXES = {
    **dict.fromkeys(DAMAGED, "Check the path. If the file is damaged, run `cordbot restore` with a backup."),
    **dict.fromkeys((sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR), "Check that its disk has room."),
    **dict.fromkeys(
        (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL), "Close the other program that has it locked."
    ),
    **dict.fromkeys(
        (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM),
        "Check that it is a file, and that this user may write to it and its folder.",
    ),
}


def error_code(error: BaseException) -> int:
    return int(getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)) & 0xFF


def is_fault(error: BaseException) -> bool:
    """Whether the file is to blame, and not the statement."""
    return error_code(error) in _FIXES


def explained(path: Path, error: BaseException) -> StoreError:
    cause = getattr(error, "orig", error)
    return StoreError(f"The database {path} cannot be used: {cause}. {_FIXES[error_code(error)]}")
