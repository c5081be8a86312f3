"""users.*, usergroups.* and dnd.*"""

from ..content import Json
from ..errors import SlackError
from ..installation import Installation
from ..model import Group
from ..shapes import user_json
from .base import Args, find_user, method, page

HOUR = 3600


@method("users.info", 100, "users:read", takes_json=False)
def user_info(slack: Installation, args: Args) -> Json:
    return {"user": user_json(slack, find_user(slack, args.text("user")))}


@method("users.list", 20, "users:read", takes_json=False)
def list_users(slack: Installation, args: Args) -> Json:
    users, paging = page([user for user in slack.users.values() if not user.external], args)
    return {"members": [user_json(slack, user) for user in users], **paging}


@method("dnd.info", 50, "dnd:read", takes_json=False)
def dnd_info(slack: Installation, args: Args) -> Json:
    dnd, now = find_user(slack, args.text("user", slack.bot.id)).dnd, slack.clock.now()
    start, end = (now - HOUR, now + HOUR) if dnd is True else dnd or (1, 1)
    return {"dnd_enabled": bool(dnd), "next_dnd_start_ts": int(start), "next_dnd_end_ts": int(end)}


@method("usergroups.list", 20, "usergroups:read", takes_json=False)
def list_groups(slack: Installation, args: Args) -> Json:
    return {
        "usergroups": [
            {"id": group.id, "handle": group.handle, "name": group.handle, "user_count": len(group.members)}
            | ({"users": sorted(group.members)} if args.flag("include_users") else {})
            for group in _groups(slack).values()
        ]
    }


def _groups(slack: Installation) -> dict[str, Group]:
    if not slack.settings.paid_plan:
        raise SlackError("plan_upgrade_required")
    return slack.groups
