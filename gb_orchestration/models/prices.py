"""What a model's tokens cost, and how many a request will use."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import Chat, Judgement, Usage
from gb_orchestration.models.profile import Profile

MAX_WEB_SEARCHES = 5
_TOKENS_PER_SEARCH = 10_000
_USUAL_SEARCH_FEE = 0.01
JUDGE_OUTPUT_TOKENS = 4096
THINKING_TOKENS = {"low": 2048, "medium": 8192, "high": 16384}
_LISTED_AS = {"systemone": "typesafe", "openai": "openai", "anthropic": "anthropic"}


@dataclass(frozen=True, slots=True)
class Rates:
    """USD per million tokens. They hold for all of a request whose input is longer than `above`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = 0


@dataclass(frozen=True, slots=True)
class Price:
    """A model's rates from the shortest context to the longest, and its fee in USD for one web search."""

    tiers: tuple[Rates, ...]
    web_search: float = 0.0
    token_share: float = 1.0

    @property
    def is_free(self) -> bool:
        """Whether no use can cost anything."""
        return not (self.web_search or any(rates.input or rates.output for rates in self.tiers))

    def cost(self, usage: Usage) -> float:
        """The cost in USD."""
        rates = self.tiers[0]
        for tier in self.tiers:
            if usage.input_tokens > tier.above:
                rates = tier
        uncached = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        tokens = (
            uncached * rates.input
            + usage.cache_read_tokens * rates.cache_read
            + usage.cache_write_tokens * rates.cache_write
            + usage.output_tokens * rates.output
        )
        return tokens * self.token_share / 1e6 + usage.web_searches * self.web_search


FREE = Price((Rates(0, 0, 0, 0),))


@lru_cache(maxsize=256)
def price_of(profile: Profile) -> Price | None:
    """The profile's own price, else the listed one. None means unknown."""
    if profile.price_input is not None or profile.price_output is not None:
        price = _own_price(profile)
    else:
        price = _listed_price(profile)
    has_batch_api = profile.provider in ("openai", "anthropic") and not _answers_natively(profile)
    return replace(price, token_share=0.5) if price and profile.batch and has_batch_api else price


def required_price(profile: Profile) -> Price | None:
    """As `price_of`, but a hosted model must have one, or the spending cap could not hold."""
    price = price_of(profile)
    if price is None and profile.is_hosted:
        raise GbError(
            f"The price of {profile.model} is unknown, so its spending cannot be capped. Check the model's name, or "
            "set price_input and price_output (USD per million tokens) in its profile in resources/profiles.yaml."
        )
    return price


def output_limit(profile: Profile, request: Judgement | Chat) -> int:
    """The most output tokens that a request may use. Thinking spends them, so it gets room of its own."""
    asked = request.max_tokens if isinstance(request, Chat) else JUDGE_OUTPUT_TOKENS
    return profile.max_tokens or asked + THINKING_TOKENS.get(profile.reasoning or "", 0)


def requests_for(profile: Profile, request: Judgement | Chat) -> int:
    """How many requests one call makes."""
    return len(request.questions) if profile.provider == "vllm" and isinstance(request, Judgement) else 1


def largest_usage(profile: Profile, request: Judgement | Chat) -> Usage:
    """An upper estimate: a token for every byte, all written to the cache, and the longest reply allowed."""
    tokens = (len(request.content()) + _framing_bytes(profile, request)) * requests_for(profile, request)
    searches = MAX_WEB_SEARCHES if isinstance(request, Chat) and request.web_search else 0
    # After each search the model reads everything so far again.
    tokens = (searches + 1) * tokens + searches * (searches + 1) // 2 * _TOKENS_PER_SEARCH
    output = _unwritten_output(profile, request) or output_limit(profile, request)
    return Usage(tokens, output, cache_write_tokens=tokens, web_searches=searches)


def likely_usage(profile: Profile, request: Judgement | Chat) -> Usage:
    """A middling estimate, at four bytes a token."""
    tokens = (len(request.content()) + _framing_bytes(profile, request)) * requests_for(profile, request) // 4
    searches = int(isinstance(request, Chat) and request.web_search)
    written = 300 if isinstance(request, Chat) else 8 * _label_count(request)
    written += THINKING_TOKENS.get(profile.reasoning or "", 0) // 8
    output = _unwritten_output(profile, request) or min(written, output_limit(profile, request))
    return Usage(tokens + searches * _TOKENS_PER_SEARCH, output, web_searches=searches)


def _answers_natively(profile: Profile) -> bool:
    return profile.provider == "systemone" or profile.resolved_mode == "decisions"


def _label_count(request: Judgement) -> int:
    return sum(len(question.labels) for question in request.questions.values())


def _framing_bytes(profile: Profile, request: Judgement | Chat) -> int:
    """What is sent besides the request's own content: a chat template, or instructions and a schema."""
    if isinstance(request, Chat) or _answers_natively(profile):
        return 100
    return 800 + 40 * _label_count(request)


def _unwritten_output(profile: Profile, request: Judgement | Chat) -> int | None:
    """The output tokens of a judge that writes no text."""
    if isinstance(request, Judgement) and (_answers_natively(profile) or profile.provider in ("vllm", "local")):
        return len(request.questions)
    return None


def _own_price(profile: Profile) -> Price | None:
    """A rate left out comes from the list, and so do the cache's rates, in proportion."""
    listed = _listed_price(profile)
    known = listed.tiers[0] if listed else None
    input_rate, output_rate = profile.price_input, profile.price_output
    if input_rate is None and known:
        input_rate = known.input
    if output_rate is None and (known or profile.provider == "systemone"):
        output_rate = known.output if known else 0.0
    if input_rate is None or output_rate is None:
        return None
    if not (input_rate or output_rate):
        return FREE
    # With no list to go by, a read earns no discount and a write costs the usual quarter more.
    read, write = (
        (known.cache_read / known.input, known.cache_write / known.input) if known and known.input else (1, 1.25)
    )
    rates = Rates(input_rate, output_rate, input_rate * read, input_rate * write)
    return Price((rates,), listed.web_search if listed else _USUAL_SEARCH_FEE)


def _listed_price(profile: Profile) -> Price | None:
    if profile.provider not in _LISTED_AS:
        return FREE if profile.provider == "local" else None
    from genai_prices.data_snapshot import get_snapshot

    # A Decisions profile can also chat, so it has the chat price. Its provider leaves free output out of the usage.
    try:
        _, model = get_snapshot().find_provider_model(profile.model, None, _LISTED_AS[profile.provider], None)
    except LookupError:
        return None
    listed = model.get_prices(datetime.now(UTC))
    if listed.input_mtok is None:
        return None
    rates = (
        listed.input_mtok,
        listed.output_mtok or 0,
        listed.cache_read_mtok or listed.input_mtok,
        listed.cache_write_mtok or listed.input_mtok,
    )
    starts = sorted({0, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))})
    tiers = []
    for start in starts:
        input_rate, output_rate, read, write = (_rate_above(rate, start) for rate in rates)
        tiers.append(Rates(input_rate, output_rate, read, write, start))
    return Price(tuple(tiers), _rate_above(listed.web_searches_kcount or 0, 0) / 1000)


def _rate_above(rate: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))
