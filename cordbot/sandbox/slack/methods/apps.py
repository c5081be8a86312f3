"""auth.* and apps.*"""

from ..content import Json
from ..installation import Installation
from .base import Args, method


@method("auth.test", 600)
def auth_test(slack: Installation, args: Args) -> Json:
    return {
        "url": f"{slack.url}/",
        "team": slack.domain,
        "team_id": slack.team_id,
        "user": slack.bot.name,
        "user_id": slack.bot.id,
        "bot_id": slack.bot.bot_id,
        "is_enterprise_install": False,
    }


@method("apps.connections.open", 50, token="app")
def open_connection(slack: Installation, args: Args) -> Json:
    return {"url": slack.delivery.new_socket_url()}
