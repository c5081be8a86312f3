"""Split a goal into a durable tree of agents and people. `Cord` is where a program begins."""

from importlib import import_module
from typing import TYPE_CHECKING

from cordbot.errors import (
    AnswerNeeded,
    InvalidAnswer,
    InvalidResult,
    InvalidTool,
    KeyConflict,
    NoResult,
    NoSuchRun,
    Refused,
    RunBusy,
    RunRejected,
    RunStopped,
    StoreError,
    UserError,
)

__all__ = [
    "AnswerNeeded",
    "Config",
    "Cord",
    "InvalidAnswer",
    "InvalidResult",
    "InvalidTool",
    "KeyConflict",
    "NoResult",
    "NoSuchRun",
    "OpenQuestion",
    "Refused",
    "RunBusy",
    "RunHandle",
    "RunRejected",
    "RunStopped",
    "Settings",
    "SettingsError",
    "StoreError",
    "UserError",
]

if TYPE_CHECKING:
    from cordbot.api import Cord, OpenQuestion, RunHandle
    from cordbot.settings import Config, Settings, SettingsError

    __version__: str
else:
    # These are imported on first use, so that `import cordbot` and `cordbot --help` stay quick.
    _MODULES = {
        **dict.fromkeys(("Cord", "OpenQuestion", "RunHandle"), "cordbot.api"),
        **dict.fromkeys(("Config", "Settings", "SettingsError"), "cordbot.settings"),
    }

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("cordbot")
        if name not in _MODULES:
            raise AttributeError(f"module 'cordbot' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
