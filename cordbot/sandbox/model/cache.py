"""The prompt cache: written at breakpoints once a response begins, found by looking back from them."""

from dataclasses import dataclass

from cordbot.sandbox.model.billing import Usage
from cordbot.sandbox.model.prompt import LIFETIMES, Prompt
from cordbot.sandbox.model.wire import Json

LOOK_BACK = 20
MINIMUM_TOKENS = 512

Key = tuple[str, str, str]  # The model, the settings that bear on this part, and the prefix's digest.


@dataclass(frozen=True)
class Lookup:
    usage: Usage
    writes: dict[Key, int]  # With their lifetimes.
    started: float


class PromptCache:
    def __init__(self) -> None:
        self._entries: dict[Key, tuple[float, int]] = {}  # When each expires, and its lifetime.
        self._sweep_at = 1024

    def look_up(self, body: Json, prompt: Prompt, now: float) -> Lookup:
        settings = repr((body.get("thinking"), body.get("tool_choice"), body.get("output_config")))

        def key(position: int) -> Key:
            part = settings if position >= prompt.first_message else ""
            return body["model"], part, prompt.prefixes[position].digest

        markers = [each for each in prompt.markers if prompt.prefixes[each[0]].tokens >= MINIMUM_TOKENS]
        writes = {key(position): lifetime for position, lifetime in markers}
        reachable = {
            at for position, _ in markers for at in range(max(0, position - LOOK_BACK + 1), position + 1)
        }
        live = [at for at in sorted(reachable) if self._entries.get(key(at), (0, 0))[0] > now]
        read = prompt.prefixes[live[-1]].tokens if live else 0
        for at in live:
            # A hit renews an entry but does not lengthen its lifetime, which would be a free 1h write.
            if at == live[-1] or key(at) in writes:
                writes[key(at)] = self._entries[key(at)][1]
        ends = [(prompt.prefixes[position].tokens, lifetime) for position, lifetime in markers]
        for_an_hour = max([read, *(tokens for tokens, lifetime in ends if lifetime == LIFETIMES["1h"])])
        cached = max([read, *(tokens for tokens, _ in ends)])
        return Lookup(
            Usage(prompt.tokens - cached, read, cached - for_an_hour, for_an_hour - read), writes, now
        )

    def commit(self, lookup: Lookup) -> None:
        for key, lifetime in lookup.writes.items():
            self._entries[key] = max((lookup.started + lifetime, lifetime), self._entries.get(key, (0, 0)))
        if len(self._entries) > self._sweep_at:
            self._entries = {key: entry for key, entry in self._entries.items() if entry[0] > lookup.started}
            self._sweep_at = 2 * len(self._entries) + 1024
