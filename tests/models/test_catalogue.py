"""What a profile keeps when a replay changes some of its fields."""

import pytest

from gb_orchestration.models.catalogue import resolve_profile

MINE = {"provider": "anthropic", "model": "small", "api_key_env": "MY_KEY", "price_input": 1, "price_output": 2}
GATEWAY = {"base_url": "http://127.0.0.1:9"}


@pytest.mark.parametrize(
    ("fields", "overrides", "key_and_price"),
    [
        pytest.param({}, {"model": "small", "max_tokens": 9}, ("MY_KEY", 1), id="same-model"),
        pytest.param({}, {"model": "large"}, ("MY_KEY", None), id="other-model"),
        pytest.param({}, {"model": "large", "price_input": 5, "price_output": 9}, ("MY_KEY", 5), id="own-prices"),
        pytest.param({}, {"provider": "openai"}, ("OPENAI_API_KEY", None), id="other-provider"),
        pytest.param({}, GATEWAY, (None, 1), id="other-server"),
        pytest.param(GATEWAY, {"provider": "openai", "model": "large"}, ("MY_KEY", 1), id="same-server"),
    ],
)
def test_a_key_stays_with_its_server_and_a_hosted_price_with_its_model(folder, fields, overrides, key_and_price):
    folder.profiles(mine=MINE | fields)
    profile = resolve_profile(folder.project, "mine", overrides)
    assert (profile.key_variable, profile.price_input) == key_and_price
