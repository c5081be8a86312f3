"""Draws the private messages and the form with which people connect their accounts."""

from collections.abc import Sequence

from cordbot.interfaces.slack.views.blocks import (
    Block,
    Message,
    actions,
    button,
    confirmed,
    context,
    entry,
    link_button,
    modal,
    section,
)
from cordbot.interfaces.slack.views.text import line
from cordbot.services.sign_ins import Connection

_NONE = "No tool here takes a sign-in. An admin can add one in cord.toml."


def connections(listed: Sequence[Connection]) -> Message:
    if not listed:
        return Message(_NONE, [section(_NONE)])
    return Message("Tools that take a sign-in", [section("*Tools that take a sign-in*"), *map(_row, listed)])


def _row(each: Connection) -> Block:
    whose = "One account for everybody, which an admin connects" if each.is_shared else "Your own account"
    text = f"*{line(each.server, 30)}* is {'connected' if each.is_connected else 'not connected'}\n{whose}"
    if not each.may_change:
        return section(text)
    if not each.is_connected:
        return section(text, button("Connect", "connect", each.server))
    warning = "Runs that need it will wait until it is connected again."
    disconnect = button("Disconnect", "disconnect", each.server)
    return section(text, confirmed(disconnect, f"Disconnect {each.server}?", warning, "Disconnect"))


def invitation(server: str, url: str, is_shared: bool) -> Message:
    steps = (
        f"*Connect {line(server, 30)}*\n1. Sign in, and allow Cord.\n"
        "2. Your browser ends on a `localhost` page that does not load. Copy its address.\n"
        "3. Come back and paste it."
    )
    reach = (
        "Everybody's runs will see what this account can see, wherever the tool is switched on."
        if is_shared
        else "Only your own runs use it. Outside your DM with Cord, each asks you first."
    )
    sign_in = link_button("Sign in", url, server, "primary")
    return Message(
        f"Connect {server}",
        [
            section(steps),
            actions(sign_in, button("Paste address", "paste_address", server)),
            context(f"{reach} The link lasts 30 minutes."),
        ],
    )


def address_form(server: str) -> Block:
    hint = "It begins with http://localhost. Paste it only here, and never into a message."
    box = entry("address", f"The address that {server} sent you to", {"type": "plain_text_input"}, hint=hint)
    return modal("Connect an account", [box], "sign_in", server, "Connect")
