"""Which model serves each tier."""

from collections.abc import Mapping
from dataclasses import dataclass

from cordbot.models import ModelError, Provider
from cordbot.tree.model import Node, Tier

CLAUDE = "anthropic"
COMMAND = "command"


@dataclass(frozen=True)
class Model:
    provider: Provider
    id: str
    is_claude: bool = False

    @property
    def window(self) -> int:
        return self.provider.prices.context_window(self.id)

    def worst_cost(self, input_tokens: int, max_tokens: int) -> float:
        return self.provider.prices.worst_cost(self.id, input_tokens, max_tokens)


def split_name(name: str) -> tuple[str, str]:
    """A model's name is `provider:id`, `command:name` for an outside agent, or just the id for Claude."""
    provider, colon, model_id = name.partition(":")
    return (provider, model_id) if colon else (CLAUDE, name)


@dataclass(frozen=True)
class Tiers:
    names: Mapping[Tier, str]
    providers: Mapping[str, Provider]

    def name_for(self, node: Node) -> str:
        """A conversation stays with the model that it began on."""
        return node.conversation.model if node.conversation else self.names[node.tier]

    def model(self, name: str) -> Model:
        provider, model_id = split_name(name)
        if provider not in self.providers:
            raise ModelError(
                "account", f"It began on the provider {provider!r}, which is no longer configured."
            )
        return Model(self.providers[provider], model_id, provider == CLAUDE)
