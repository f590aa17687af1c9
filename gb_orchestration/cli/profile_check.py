"""`gb profiles --check`: one tiny call, with no cache and no retry, and what its failure means."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from gb_orchestration.cli.profile_list import shown_endpoint
from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import CallError, Chat, Exchange, Fault, Judgement, Usage
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.prices import required_price
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import dollars
from gb_orchestration.models.provider import open_provider
from gb_orchestration.models.questions import MEETS_CRITERIA, InvalidAnswer, checked_answers

REQUEST = Judgement(
    {"task": {"prompt": "Name a colour.", "criteria": ["The response names a colour."]}, "response": "Blue."},
    {"correct": MEETS_CRITERIA},
)
GREETING = Chat([{"role": "user", "content": "Say hello."}], max_tokens=8)
MESSAGE_CHARS = 500
MENDS = {
    Fault.THROTTLED: "The provider is limiting requests, and a run would wait its turn. Try again shortly.",
    Fault.OUTAGE: "Check that {server} is running and can be reached, and the profile's base_url and timeout.",
    Fault.INVALID: "The reply was no answer. Check that the profile's provider and mode suit {server}.",
    Fault.UNFINISHED: "The model refused or ran out of tokens. Raise the profile's max_tokens, or lower its reasoning.",
    Fault.REJECTED: "It was refused. Check that the model takes the profile's mode, temperature and reasoning.",
    Fault.QUOTA: "The account's quota is spent. Add credit, or wait for it to renew.",
    Fault.SETUP: "Check the model's name, the address of {server}, and {key}.",
}


@dataclass(frozen=True)
class Checked:
    """Whether a profile answered. If not, `message` names the cause and the mend."""

    name: str
    works: bool
    message: str


def check_profile(name: str, profile: Profile) -> Checked:
    """Ask one typed question, or for a few words from a model that cannot judge."""
    key, started = None, time.monotonic()
    try:
        key, price = profile.api_key(), required_price(profile)
        exchange = run_async(_ask(Profile(**profile.model_dump() | {"batch": False})))  # a batch can take a day
    except GbError as error:
        return Checked(name, False, _without(key, str(error)))
    except CallError as error:
        variable = profile.key_variable
        mend = MENDS[error.fault].format(
            server=shown_endpoint(profile) or "the provider",
            key=f"the key in {variable}" if variable else "whether it needs a key (name its variable in api_key_env)",
        )
        return Checked(name, False, f"{_without(key, str(error))[:MESSAGE_CHARS].rstrip('. ')}. {mend}")
    cost = price.cost(exchange.usage or Usage(0, 0)) if price and (exchange.usage or price.is_free) else None
    version, seconds = exchange.model_version or "not reported", time.monotonic() - started
    return Checked(name, True, f"It answered in {seconds:.1f} s. Version: {version}. Cost: {dollars(cost)}.")


async def _ask(profile: Profile) -> Exchange:
    provider = open_provider(profile)
    try:
        async with asyncio.timeout(profile.timeout if provider.remote else None):
            if profile.provider == "gligabao":
                return (await provider.chat(GREETING)).exchange
            reply = await provider.judge(REQUEST)
        checked_answers(REQUEST.questions, cast(Mapping[str, Any], reply.value))
    except TimeoutError:
        raise CallError(Fault.OUTAGE, f"no reply within {profile.timeout:g} s") from None
    except InvalidAnswer as error:
        raise CallError(Fault.INVALID, str(error)) from None
    finally:
        await provider.close()
    return reply.exchange


def _without(key: str | None, message: str) -> str:
    """Some servers repeat a key that they refuse."""
    return message.replace(key, "[key]") if key else message
