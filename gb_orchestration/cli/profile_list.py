"""What `gb profiles` shows of a profile. That is never its key."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from gb_orchestration.models.prices import price_of
from gb_orchestration.models.profile import Profile
from gb_orchestration.report.terminal import print_table


@dataclass(frozen=True)
class Described:
    """Prices are USD per million tokens, or None when unknown. `key_set` is None when no key is needed."""

    name: str
    provider: str
    model: str
    endpoint: str | None
    price_input: float | None
    price_output: float | None
    key_variable: str | None
    key_set: bool | None


def describe(name: str, profile: Profile) -> Described:
    """A profile's line in the list."""
    price, variable = price_of(profile), profile.key_variable
    return Described(
        name,
        profile.provider,
        profile.model,
        shown_endpoint(profile),
        price_input=price.tiers[0].input * price.token_share if price else None,
        price_output=price.tiers[0].output * price.token_share if price else None,
        key_variable=variable,
        key_set=bool(os.environ.get(variable, "").strip()) if variable else None,
    )


def shown_endpoint(profile: Profile) -> str | None:
    """Where requests go, without the password or query that a `_BASE_URL` variable may hold."""
    if profile.endpoint is None:
        return None
    url = urlsplit(profile.endpoint)
    return url._replace(netloc=url.netloc.rpartition("@")[2], query="").geturl()


def print_profiles(profiles: Sequence[Described]) -> None:
    """Print the list as a table."""
    rows = []
    for one in profiles:
        endpoint = one.endpoint or ("in process" if one.provider == "local" else "the provider's own")
        price = "unknown" if one.price_input is None else f"${one.price_input:g} / ${one.price_output:g}"
        key = f"{one.key_variable} is {'set' if one.key_set else 'not set'}" if one.key_variable else "none needed"
        rows.append((one.name, one.provider, one.model, endpoint, price, key))
    print_table(("Profile", "Provider", "Model", "Endpoint", "1M tokens in / out", "Key"), rows)
