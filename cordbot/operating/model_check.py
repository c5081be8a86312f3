"""Whether a tier's model answers, for `cordbot setup` and `cordbot doctor`."""

import asyncio

from cordbot.credentials import API_KEY
from cordbot.errors import UserError
from cordbot.models import ModelError, Request, Text
from cordbot.providers import open_tiers
from cordbot.settings import Config, Settings
from cordbot.tree.model import Tier

MODEL_SECONDS = 30
# Some reasoning models refuse a smaller limit.
REPLY_TOKENS = 16


async def check_model(settings: Settings, config: Config, tier: Tier) -> str:
    """One tiny call, because nothing free tells whether the account has credit."""
    async with open_tiers(settings, config, only=tier) as tiers:
        if not tiers.providers:
            return f"{tiers.names[tier]} is an outside command."
        model = tiers.model(tiers.names[tier])
        if model.is_claude:
            API_KEY.of_its_kind(settings)
        messages = model.provider.user_messages([], [Text("Say OK.")])
        request = Request(model.id, "", [], messages, REPLY_TOKENS, cache_conversation=False)
        try:
            async with asyncio.timeout(MODEL_SECONDS):
                reply = await model.provider.call(request, lambda: None)
        except ModelError as error:
            raise UserError(f"{model.id}: {error}") from None
        except TimeoutError:
            raise UserError(f"{model.id} gave no answer in {MODEL_SECONDS} s. Check the network.") from None
    return f"{model.id} answered, for ${reply.cost:.6f}."
