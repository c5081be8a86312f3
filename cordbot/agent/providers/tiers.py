"""Which model serves each tier, and the client for it, built from the settings."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from cordbot.agent.providers import ModelError, Price, Provider
from cordbot.agent.providers.clouds import CLOUDS
from cordbot.agent.providers.interface import Effort
from cordbot.settings import Config, Settings, SettingsError, secret
from cordbot.tree.model import AgentNode, Tier

CLAUDE = "anthropic"
COMMAND = "command"
EFFORTS: dict[Tier, Effort] = {"fast": "low", "standard": "medium", "deep": "high"}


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

    def name_for(self, node: AgentNode) -> str:
        """A conversation stays with the model that it began on."""
        return node.conversation.model if node.conversation else self.names[node.tier]

    def model(self, name: str) -> Model:
        provider, model_id = split_name(name)
        if provider not in self.providers:
            raise ModelError(
                "account", f"It began on the provider {provider!r}, which is no longer configured."
            )
        return Model(self.providers[provider], model_id, provider == CLAUDE)


@asynccontextmanager
async def open_tiers(settings: Settings, config: Config, only: Tier | None = None) -> AsyncIterator[Tiers]:
    names: dict[Tier, str] = {
        "fast": settings.cord_model_fast,
        "standard": settings.cord_model_standard,
        "deep": settings.cord_model_deep,
    }
    names = {only: names[only]} if only else names
    providers: dict[str, Provider] = {}
    async with AsyncExitStack() as stack:
        for tier, name in names.items():
            provider, model_id = split_name(name)
            setting = f"CORD_MODEL_{tier.upper()}"
            if provider == COMMAND:
                _check_command(setting, model_id, config)
                continue
            try:
                if provider not in providers:
                    providers[provider] = _client(provider, settings, config)
                    stack.push_async_callback(providers[provider].close)
                providers[provider].prices.context_window(model_id)
            except ModelError as error:
                raise SettingsError(str(error)) from None
            except LookupError:
                raise SettingsError(
                    f"{setting}: no price is known for {model_id!r}, and budgets need one. Check the name, "
                    f'or add [prices."{model_id}"] with input, output and context_window to cord.toml.'
                ) from None
        yield Tiers(names, providers)


def _check_command(setting: str, name: str, config: Config) -> None:
    if setting == "CORD_MODEL_FAST":
        raise SettingsError(f"{setting} must be a model, because it also condenses conversations.")
    if name not in config.commands:
        raise SettingsError(f"{setting}: cord.toml has no [commands.{name}].")


def _client(name: str, settings: Settings, config: Config) -> Provider:
    prices = {model: Price(**price.model_dump()) for model, price in config.prices.items()}
    if name == CLAUDE and settings.cord_cloud:
        from cordbot.agent.providers.claude import Claude

        return Claude(CLOUDS[settings.cord_cloud], prices=prices)
    if name == CLAUDE:
        if settings.anthropic_api_key is None:
            raise SettingsError(
                "ANTHROPIC_API_KEY is not set. To look around without it, run `cordbot demo`."
            )
        from cordbot.agent.providers.claude import Claude

        key = settings.anthropic_api_key.get_secret_value()
        return Claude(key, settings.anthropic_base_url, prices, workspace_id=settings.anthropic_workspace_id)
    if name not in config.providers:
        raise SettingsError(
            f"A model is set to the provider {name!r}, but cord.toml has no [providers.{name}]."
        )
    try:
        from cordbot.agent.providers.openai_compatible import OpenAICompatible
    except ImportError:
        raise SettingsError(f"The provider {name!r} needs cordbot's `openai` extra. Install it.") from None
    server = config.providers[name]
    return OpenAICompatible(secret(server.api_key_env) if server.api_key_env else "", server.base_url, prices)
