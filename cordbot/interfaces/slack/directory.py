"""The workspace as agents see it: who can be asked."""

import asyncio
import re

from cordbot.errors import ChatFailure, Refused
from cordbot.interfaces.slack.people import People, is_user_id
from cordbot.services.availability import Availability, described
from cordbot.tree.create import CannotBeAsked
from cordbot.tree.model import Person, Run
from cordbot.tree.names import best_matches

LOOKUP_SECONDS = 20
MAX_MATCHES = 20
_ID = re.compile(r"(?:<?@|<!subteam\^)?([UWS][A-Z0-9]{2,})(?:\|[^>]*)?>?")
# "channel", with neither a name nor an id, is the run's own.
_CHANNEL = re.compile(r"(?:<?#)?(?P<id>[CG][A-Z0-9]{2,})(?:\|[^>]*)?>?|(?P<name>#\S+)|@?channel")
MAX_CHANNEL_MEMBERS = 500
_HOW_TO_FIND = "Use find_people to get the right id."


class SlackDirectory:
    def __init__(self, people: People, availability: Availability) -> None:
        self._people, self._availability = people, availability

    async def resolve(self, run: Run, reference: str) -> tuple[Person, ...]:
        if channel := _CHANNEL.fullmatch(reference.strip()):
            try:
                async with asyncio.timeout(LOOKUP_SECONDS):
                    return await self._members(run, channel["id"] or channel["name"])
            except (ChatFailure, TimeoutError):
                raise CannotBeAsked("Slack cannot list that channel. Ask its people by id.") from None
        if not (match := _ID.fullmatch(reference.strip())):
            raise CannotBeAsked(
                f"{reference!r} is not the id of a user, a group or a channel. {_HOW_TO_FIND}"
            )
        slack_id = match[1]
        if slack_id == run.requester.id:
            return (run.requester,)
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                return await (self._user(run, slack_id) if is_user_id(slack_id) else self._group(slack_id))
        except (ChatFailure, TimeoutError):
            if not is_user_id(slack_id):
                raise CannotBeAsked(
                    "Slack cannot list that group just now. Ask its people by id, or ask the requester."
                ) from None
            # Slack being down must not stop a plan, and everyone is checked again at delivery.
            return (
                next((each for each in run.mentioned if each.id == slack_id), Person(slack_id, slack_id)),
            )

    async def search(self, run: Run, query: str) -> list[str]:
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                roster, groups = await self._people.names(), await self._people.groups()
        except (ChatFailure, TimeoutError):
            raise Refused("Slack is not answering. Ask the requester who is meant.") from None
        away = await self._availability.remarks()
        known = {
            f"@{group['handle']} (id {group['id']}): a group of {len(group.get('users', []))} people": (
                f"{group['handle']} {group['name']}"
            )
            for group in groups.values()
        } | {
            described(member, away): f"{member.name} {member.handle} {member.title}"
            for member in roster.values()
            if not member.cannot_answer
        }
        # A workspace may have a hundred thousand people.
        lines = await asyncio.to_thread(best_matches, query, known)
        more = len(lines) - MAX_MATCHES
        return lines if more <= 0 else [*lines[:MAX_MATCHES], f"{more} more match. Narrow the query."]

    async def _user(self, run: Run, user_id: str) -> tuple[Person, ...]:
        member = await self._people.member(user_id)
        if member is None:
            raise CannotBeAsked(f"Nobody has the id {user_id}. {_HOW_TO_FIND}")
        if member.cannot_answer:
            raise CannotBeAsked(f"{member.cannot_answer} Ask someone else.")
        if member.external and not (run.place and await self._people.can_see(member, run.place.channel)):
            raise CannotBeAsked(
                f"{member.name} is from another organisation and not in this conversation. Ask someone else."
            )
        return (member.person,)

    async def _members(self, run: Run, named: str | None) -> tuple[Person, ...]:
        """Who is in another channel is told only if everybody in the run's own may see that."""
        assert run.place
        own = await self._people.channel(run.place.channel)
        channel_id = own.id
        if named not in (None, own.id, f"#{own.name}"):
            public = (await self._people.public_channels()).items()
            found = next((each for each, name in public if named in (each, f"#{name}")), None)
            if not (found and run.may_reach(found) and await self._people.only_full_members(own.id)):
                raise CannotBeAsked(
                    "Only this conversation can be asked or, if it has no guests, a public channel. "
                    "Ask the people by id."
                )
            channel_id = found
        inside = await self._people.inside(channel_id)
        if len(inside) > MAX_CHANNEL_MEMBERS:
            raise CannotBeAsked(
                f'That channel has over {MAX_CHANNEL_MEMBERS} members. Use "anyone" or a group.'
            )
        members = await self._people.several(sorted(inside))
        able = (
            each for each in members if not each.cannot_answer and (channel_id == own.id or not each.external)
        )
        if not (people := tuple(member.person for member in able)):
            raise CannotBeAsked("That channel has nobody in it who can answer. Ask someone else.")
        return people

    async def _group(self, group_id: str) -> tuple[Person, ...]:
        group = (await self._people.groups()).get(group_id)
        if group is None:
            raise CannotBeAsked(f"No user group has the id {group_id}. {_HOW_TO_FIND}")
        members = await self._people.several(group.get("users", []))
        found = tuple(member.person for member in members if not member.cannot_answer)
        if not found:
            raise CannotBeAsked(f"@{group['handle']} has nobody in it who can answer. Ask someone else.")
        return found
