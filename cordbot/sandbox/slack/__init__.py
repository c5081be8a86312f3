"""A strict stand-in for Slack: a real server on loopback, a workspace, and people to act as."""

from .content import Control
from .errors import NotPossible
from .faults import Fault
from .model import Ack, Call, Channel, File, Group, Message, User, View
from .server import FakeSlack

__all__ = [
    "Ack",
    "Call",
    "Channel",
    "Control",
    "FakeSlack",
    "Fault",
    "File",
    "Group",
    "Message",
    "NotPossible",
    "User",
    "View",
]
