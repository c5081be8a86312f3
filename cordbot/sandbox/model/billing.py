"""The models on offer and their prices, kept apart from the product's so that each checks the other."""

from dataclasses import dataclass, replace

from cordbot.sandbox.model.wire import Json

MAX_OUTPUT_TOKENS = 128_000
DOLLARS_PER_SEARCH = 0.01


@dataclass(frozen=True)
class Tariff:
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    long_prompt_factor: int = 1  # Applies to every rate past 100,000 prompt tokens.


CLAUDE_MODELS = {
    "claude-fable-5-2": Tariff(8, 40, 0.20),
    "claude-opus-5-6": Tariff(4, 20, 0.20),
    "claude-sonnet-5-6": Tariff(2, 10, 0.10),
    "claude-haiku-5-5": Tariff(0.10, 0.50, 0.01, long_prompt_factor=5),
}
CHAT_MODELS = {"gpt-5-mini": Tariff(0.25, 2, 0.025), "local-model": Tariff(1, 2, 1)}


@dataclass
class Usage:
    input_tokens: int = 0  # Those neither read from the cache nor written to it.
    cache_read_input_tokens: int = 0
    ephemeral_5m_input_tokens: int = 0
    ephemeral_1h_input_tokens: int = 0
    output_tokens: int = 0
    web_search_requests: int = 0

    @property
    def cache_creation_input_tokens(self) -> int:
        return self.ephemeral_5m_input_tokens + self.ephemeral_1h_input_tokens

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_input_tokens + self.cache_creation_input_tokens

    def dollars(self, model: str) -> float:
        tariff = CLAUDE_MODELS.get(model) or CHAT_MODELS[model]
        fresh = self.input_tokens + 1.25 * self.ephemeral_5m_input_tokens + 2 * self.ephemeral_1h_input_tokens
        millionths = (
            fresh * tariff.input
            + self.cache_read_input_tokens * tariff.cache_read
            + self.output_tokens * tariff.output
        )
        factor = tariff.long_prompt_factor if self.prompt_tokens > 100_000 else 1
        return millionths * factor / 1e6 + self.web_search_requests * DOLLARS_PER_SEARCH

    def output_dollars(self, model: str) -> float:
        return self.dollars(model) - replace(self, output_tokens=0).dollars(model)

    def totals(self) -> Json:
        """As in message_delta, which does not split cache writes by lifetime."""
        return {
            "input_tokens": self.input_tokens,
            "cache_read_input_tokens": self.cache_read_input_tokens,
            "cache_creation_input_tokens": self.cache_creation_input_tokens,
            "output_tokens": self.output_tokens,
            "server_tool_use": {"web_search_requests": self.web_search_requests, "web_fetch_requests": 0},
        }

    def in_full(self) -> Json:
        split = {
            "ephemeral_5m_input_tokens": self.ephemeral_5m_input_tokens,
            "ephemeral_1h_input_tokens": self.ephemeral_1h_input_tokens,
        }
        return self.totals() | {"cache_creation": split}
