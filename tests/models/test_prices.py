"""Prices and estimates of usage."""

import genai_prices
import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import Chat, Usage
from gb_orchestration.models.prices import largest_usage, likely_usage, price_of, required_price
from gb_orchestration.models.profile import Profile

OWN_SERVER = "http://127.0.0.1:8009"
MILLION_EACH = Usage(1_000_000, 1_000_000)


@pytest.mark.parametrize(
    ("provider", "listed_as", "model"),
    [
        ("systemone", "typesafe", "jev-1.13.0"),
        ("openai", "openai", "gpt-6-luna"),
        ("openai", "openai", "gpt-4o"),
        ("anthropic", "anthropic", "claude-haiku-5-5"),
        ("anthropic", "anthropic", "claude-sonnet-4-5"),
    ],
)
@pytest.mark.parametrize(
    "counts",
    [
        pytest.param({"input_tokens": 900, "output_tokens": 40}, id="plain"),
        pytest.param({"input_tokens": 9000, "cache_read_tokens": 7000, "cache_write_tokens": 1500}, id="cached"),
        pytest.param({"input_tokens": 100_000, "output_tokens": 40}, id="at a tier's edge"),
        pytest.param({"input_tokens": 300_000, "output_tokens": 40, "cache_read_tokens": 250_000}, id="long context"),
        pytest.param({"input_tokens": 900, "web_searches": 3}, id="searches"),
    ],
)
def test_costs_equal_the_price_librarys(provider, listed_as, model, counts):
    expected = genai_prices.calc_price(genai_prices.Usage(**counts), model, provider_id=listed_as).total_price
    cost = price_of(Profile(provider=provider, model=model)).cost(Usage(**{"output_tokens": 0} | counts))
    assert cost == pytest.approx(float(expected))


def test_cached_tokens_are_not_also_billed_in_full():
    price = price_of(Profile(provider="openai", model="gpt-4o"))
    assert price.cost(Usage(17_903, 0, cache_read_tokens=17_817)) == pytest.approx((86 * 2.5 + 17_817 * 1.25) / 1e6)


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        pytest.param({"provider": "openai", "model": "gpt-4o", "price_input": 1, "price_output": 3}, 4, id="own"),
        pytest.param({"provider": "openai", "model": "gpt-4o", "price_input": 1}, 11, id="output from the list"),
        pytest.param({"provider": "systemone", "model": "kev-latest", "price_input": 1}, 1, id="free output"),
        pytest.param({"provider": "openai", "model": "gpt-4o", "batch": True}, 6.25, id="batch"),
        pytest.param({"provider": "systemone", "model": "jev-1.13.0", "batch": True}, 0.042, id="no batch API"),
    ],
)
def test_a_profile_changes_the_price(fields, cost):
    assert price_of(Profile(**fields)).cost(MILLION_EACH) == pytest.approx(cost)


@pytest.mark.parametrize(
    ("fields", "free"),
    [
        pytest.param({"provider": "local", "model": "any"}, True, id="local"),
        pytest.param({"provider": "openai", "model": "gpt-4o", "price_input": 0, "price_output": 0}, True, id="zero"),
        pytest.param({"provider": "systemone", "model": "jev-1.13.0"}, False, id="only output is free"),
    ],
)
def test_what_is_free(fields, free):
    assert price_of(Profile(**fields)).is_free is free


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"provider": "systemone", "model": "kev-latest"}, id="Kev"),
        pytest.param({"provider": "vllm", "model": "gpt-4o"}, id="vLLM under a listed name"),
        pytest.param({"provider": "openai", "model": "llama", "price_input": 1}, id="half a price"),
    ],
)
def test_a_self_hosted_models_price_is_unknown_and_not_zero(fields):
    assert required_price(Profile(base_url=OWN_SERVER, **fields)) is None


def test_a_hosted_model_without_a_price_does_not_run():
    with pytest.raises(GbError, match="price_input and price_output"):
        required_price(Profile(provider="anthropic", model="claude-unheard-of"))


@pytest.mark.parametrize(
    ("fields", "output"),
    [
        pytest.param({}, 500, id="the caller's limit"),
        pytest.param({"reasoning": "low"}, 2548, id="with thinking"),
        pytest.param({"reasoning": "low", "max_tokens": 70}, 70, id="the profile's limit"),
    ],
)
def test_the_largest_usage_covers_a_token_a_byte_and_the_longest_reply(fields, output):
    profile = Profile(provider="anthropic", model="claude-haiku-5-5", **fields)
    chat = Chat([{"role": "user", "content": "語" * 1000}], max_tokens=500)
    largest, price = largest_usage(profile, chat), price_of(profile)
    assert largest.output_tokens == output
    assert price.cost(largest) >= price.cost(Usage(3000, output, cache_write_tokens=3000))
    assert price.cost(likely_usage(profile, chat)) < price.cost(largest)


def test_searches_are_in_the_estimates():
    profile = Profile(provider="anthropic", model="claude-haiku-5-5")
    chat = Chat([{"role": "user", "content": "Tides?"}], web_search=True)
    assert (likely_usage(profile, chat).web_searches, largest_usage(profile, chat).web_searches) == (1, 5)
