"""Tiers on other providers."""

import pytest

from cordbot.sandbox.script import ask, call, spawn, wait_for
from cordbot.settings import PriceConfig, ProviderConfig, SettingsError


@pytest.fixture(autouse=True)
def local_provider(team, model, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", model.api_key)
    team.config.providers["local"] = ProviderConfig(base_url=f"{model.url}/v1", api_key_env="LOCAL_KEY")


async def test_cheap_nodes_run_on_another_provider_and_share_the_tree_and_the_bill(team, model):
    team.config.prices["local-model"] = PriceConfig(input=1, output=2, context_window=1_000_000)
    await team.boot(model_fast="local:local-model")
    cheap = [(call("read_tree"), ask("Colour?"), wait_for()), "Teal, then."]
    run = await team.run({"Root": (spawn("Cheap", tier="fast"), wait_for()), "Cheap": cheap})
    await run.answer("Colour?", text="teal")
    tree = await run.finished()
    assert [request.model for request in team.requests("Cheap")] == ["local-model"] * 2
    assert "web_search" not in team.requests("Cheap")[0].tools
    assert "Teal, then." in team.requests("Root")[1].last_text
    assert tree.run.spent == pytest.approx(model.dollars)


@pytest.mark.parametrize(
    ("name", "explanation"),
    [
        ("local:local-model", r'add \[prices."local-model"\]'),
        ("other:x", "no .providers.other"),
        ("claude-9", "price"),
    ],
)
async def test_a_model_that_cannot_be_priced_or_reached_is_named_at_start(team, name, explanation):
    with pytest.raises(SettingsError, match=explanation):
        await team.boot(model_deep=name)
