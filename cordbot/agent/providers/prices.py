"""What calls cost. Rates come from genai-prices but are applied here, as its own sum is slow per call."""

import contextlib
import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import genai_prices
from genai_prices.types import TieredPrices

from cordbot.agent.providers.interface import Price

ASSUMED_CONTEXT_WINDOW = 128_000  # A few models are listed with a price but no window.


@dataclass(frozen=True)
class Usage:
    prompt: int  # The three counts below are parts of this one.
    output: int
    cache_read: int = 0
    cache_write_5m: int = 0
    cache_write_1h: int = 0
    searches: int = 0


class Rates(NamedTuple):
    """Dollars per million, for prompts of more than `above` tokens."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write_5m: float
    cache_write_1h: float
    search: float


class Tariff(NamedTuple):
    tiers: tuple[Rates, ...]  # The rates for the longest prompts come first.
    context_window: int


class PriceList:
    def __init__(self, own: Mapping[str, Price], *, anthropic: bool = False, url: str | None = None) -> None:
        self._url, self._provider = url, "anthropic" if anthropic else None
        self._own = {model: _own_tariff(price, anthropic) for model, price in own.items()}

    def cost(self, model: str, usage: Usage) -> float:
        rates = next(rates for rates in self._tariff(model).tiers if usage.prompt > rates.above)
        uncached = usage.prompt - usage.cache_read - usage.cache_write_5m - usage.cache_write_1h
        millionths = (
            uncached * rates.input
            + usage.cache_read * rates.cache_read
            + usage.cache_write_5m * rates.cache_write_5m
            + usage.cache_write_1h * rates.cache_write_1h
            + usage.output * rates.output
            + usage.searches * rates.search
        )
        return millionths / 1e6

    def worst_cost(self, model: str, input_tokens: int, max_tokens: int) -> float:
        return self.cost(model, Usage(input_tokens, max_tokens, cache_write_5m=input_tokens))

    def hosted_cost(self, model: str, input_tokens: int, steps: int, results: int, searches: int) -> float:
        """The cost of `results` tokens that come in over `steps`, each of which reads the cache again."""
        reread = steps * (input_tokens + results // 2)
        return self.cost(model, Usage(reread + results, 0, reread, cache_write_5m=results, searches=searches))

    def context_window(self, model: str) -> int:
        return self._tariff(model).context_window

    def _tariff(self, model: str) -> Tariff:
        half_hour = int(time.time() // 1800)  # Some prices change with the date or the time of day.
        return self._own.get(model) or _public_tariff(model, self._provider, self._url, half_hour)


def _own_tariff(price: Price, anthropic: bool) -> Tariff:
    read, write_5m, write_1h = (0.1, 1.25, 2.0) if anthropic else (1.0, 1.0, 1.0)
    cache = read * price.input, write_5m * price.input, write_1h * price.input
    return Tariff((Rates(-1, price.input, price.output, *cache, search=10_000),), price.context_window)


@functools.lru_cache(maxsize=64)
def _public_tariff(model: str, provider: str | None, url: str | None, half_hour: int) -> Tariff:
    found = _look_up(model, provider, url)
    listed = found.model_price

    def rate(name: str, above: int, default: float = 0) -> float:
        price = getattr(listed, name, None)
        if isinstance(price, TieredPrices):
            price = [price.base, *(tier.price for tier in price.tiers if tier.start <= above)][-1]
        return default if price is None else float(price)

    def rates(above: int) -> Rates:
        fresh = rate("input_mtok", above)
        write = rate("cache_write_mtok", above, fresh)
        cache = rate("cache_read_mtok", above, fresh), write, rate("cache_write_1h_mtok", above, write)
        return Rates(
            above, fresh, rate("output_mtok", above), *cache, rate("web_searches_kcount", above) * 1000
        )

    tiered = [price for price in (listed.input_mtok, listed.output_mtok) if isinstance(price, TieredPrices)]
    starts = {-1, *(tier.start for price in tiered for tier in price.tiers)}
    tiers = tuple(rates(above) for above in sorted(starts, reverse=True))
    return Tariff(tiers, found.model.context_window or ASSUMED_CONTEXT_WINDOW)


def _look_up(model: str, provider: str | None, url: str | None) -> genai_prices.types.PriceCalculation:
    nothing = genai_prices.Usage()
    if url:
        with contextlib.suppress(LookupError):
            return genai_prices.calc_price(nothing, model, provider_api_url=url)
    try:
        return genai_prices.calc_price(nothing, model, provider_id=provider)
    except LookupError:
        raise LookupError(f"No price is known for the model {model}. Give it one in the settings.") from None
