"""The Web API's methods. Importing a module registers its methods in `METHODS`."""

from . import apps, chat, conversations, files, people, views
from .base import METHODS, Args, Method

__all__ = ["METHODS", "Args", "Method", "apps", "chat", "conversations", "files", "people", "views"]
