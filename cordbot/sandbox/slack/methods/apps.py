"""auth.* and apps.*"""

from ..content import Json
from ..errors import Invalid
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


@method("apps.manifest.create", 1, token="config")
def create_app(slack: Installation, args: Args) -> Json:
    """Checks only the lengths of names, not the whole manifest schema."""
    manifest = args.structure("manifest", "invalid_manifest")
    try:
        names = [(manifest["display_information"]["name"], 35)]
        names += [(shortcut["name"], 24) for shortcut in manifest.get("features", {}).get("shortcuts", [])]
    except (KeyError, TypeError):
        raise Invalid("invalid_manifest", "a name is missing") from None
    for name, most in names:
        if len(name) > most:
            raise Invalid("invalid_manifest", f"{name!r} is over {most} characters")
    return {
        "app_id": slack.app_id,
        "credentials": {
            "client_id": "1.1",
            "client_secret": "sandbox",
            "signing_secret": slack.signing_secret,
        },
        "oauth_authorize_url": f"{slack.url}/oauth/v2/authorize",
    }
